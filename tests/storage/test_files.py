import functools
import json
import os
import pickle
import sys
import zipfile
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxsets as js
from jaxsets import distances, kernels, weights
from jaxsets.matrix import FeatureMap
from jaxsets.parameters import positive

# It and the other format_1 files were written once, by release 0.1.0. Never
# write them again: if they stop opening, or predict otherwise, so do users' files.
FORMAT_1 = Path(__file__).with_name("format_1.jaxsets")
UTM = np.array([[423974.13, 6151447.21], [427042.57, 6150891.09]])


def decay(x, y, rate, tilt):
    return rate * tilt


class Own(kernels.Kernel):
    width: float = positive(1.0)


CUSTOM = {"decay": decay, "Own": Own}


def catalogue():
    """Every kind of thing that a file holds, but for models."""
    square = np.array([[0, 0], [9, 0], [9, 9], [0, 9]])
    region = weights.Region(around=[1.0, 2.0], extent=3.0)
    return [
        js.fixed(2.0) * kernels.Count() + kernels.MeanMap([1, 2], "matern32", region) * Own(3),
        kernels.Normalized(kernels.Polynomial(js.fixed(kernels.Count(2)), 3, 0)),
        kernels.ScaleSpace(0.1, weights.Power(2, js.fixed(3))),
        kernels.WeightedGaussian(0.5),
        kernels.Fisher(1, 2),
        kernels.Landscape(10, 2, 0.0, 1.0),
        kernels.ProbabilityProduct(1, 0.1),
        kernels.RelevantFeatures([1, 2, 3]),
        kernels.OptimalAssignment(),
        kernels.RBF(distances.MMD(0.3), js.fixed(None)),
        kernels.Matern(distances.Induced(kernels.Features(js.clouds.features)), 1.5),
        kernels.Laplace(distances.DiagramSlicedWasserstein([[0.6, 0.8]])),
        kernels.from_function(decay, positive_definite=False, rate=js.fixed(2), tilt=js.signed(-1)),
        weights.from_function(decay, rate=2),
        weights.Region(around=js.fixed([1.0, 2.0])),
        distances.SlicedWasserstein(np.eye(2), 1, [1, 2]),
        distances.SlicedWasserstein(js.fixed(7)),
        distances.GaussianWasserstein(),
        distances.BuresWasserstein(),
        distances.Wasserstein(1),
        distances.DiagramWasserstein(2),
        distances.EntropicDiagramWasserstein(),
        distances.Bottleneck(2),
        distances.LandscapeDistance(np.inf),
        distances.FisherDistance(0.1),
        js.sites.Box([0, 0, 0], [1, 2, 3], 0.1),
        js.sites.Disc(UTM[0], 1300, 260, fixed=UTM[1:]),
        js.sites.Polygons([square], [square / 9 + 2], 0.5, 1),
        js.PointSet([[[0, 1], [np.nan, np.inf]], [[0, np.inf], [2, 3]]], [[0.5, 0], [1, 1]]),
        {"text": "é", "numbers": (1, 2.5, True, None), "labels": np.array(["a", "bc"])},
        kernels.Channel(kernels.ScaleSpace(), 1, 2.0),
    ]


def assert_same(loaded, value):
    # A module's structure holds its class, its static fields, and what is fixed or signed.
    assert jax.tree.structure(loaded) == jax.tree.structure(value)
    for ours, theirs in zip(jax.tree.leaves(loaded), jax.tree.leaves(value), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "value.jaxsets"


def rewrite(path, edit):
    with zipfile.ZipFile(path) as archive:
        contents = json.loads(archive.read("contents.json"))
    edit(contents)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("contents.json", json.dumps(contents))


def test_everything_comes_back_as_it_was(path):
    js.save(path, catalogue(), custom=CUSTOM)
    assert_same(js.load(path, custom=CUSTOM), catalogue())


def test_format_1_still_opens_and_predicts_the_same():
    stored = js.load(FORMAT_1, custom=CUSTOM)
    assert_same(stored["catalogue"], catalogue()[: len(stored["catalogue"])])
    for case in stored["models"]:
        mean, variance = case["model"].predict(case["at"])
        np.testing.assert_allclose(mean, case["mean"], rtol=1e-3)
        np.testing.assert_allclose(variance, case["variance"], rtol=1e-2)


def test_a_fitted_model_predicts_the_same(path, rng):
    sets = [rng.random((n, 2)) for n in (1, 2, 3, 4, 5, 6)]
    noise = [0.5, 0.5, np.inf, 0.5, 2, 0.5]
    model = js.gp.fit(kernels.Count(), sets, [104, 109, 0, 118, 127, 130], noise=noise, steps=0)
    js.save(path, model)
    loaded = js.load(path)
    np.testing.assert_allclose(loaded.predict(sets), model.predict(sets), rtol=1e-5)
    np.testing.assert_allclose(loaded.noise, noise, rtol=1e-5)


def test_format_1_s_classifier_and_sparse_models_predict_the_same():
    stored = js.load(FORMAT_1.with_stem("format_1_models"))
    scores = stored["classifier"].scores(stored["at"])
    np.testing.assert_allclose(scores, stored["scores"], atol=1e-3)
    for model, expected in zip(stored["sparse"], stored["predictions"], strict=True):
        np.testing.assert_allclose(model.predict(stored["at"]), expected, rtol=1e-2, atol=1e-4)


def test_features_that_come_out_otherwise_are_refused(monkeypatch):
    monkeypatch.setattr(FeatureMap, "__call__", lambda self, sets: np.ones((1, self.size)))
    with pytest.raises(ValueError, match="features come out otherwise"):
        js.load(FORMAT_1.with_stem("format_1_models"))


def test_a_partial_library_function_needs_no_custom_name(path):
    js.save(path, functools.partial(js.clouds.mmd, lengthscale=0.5))
    loaded = js.load(path)
    assert (loaded.func, loaded.keywords) == (js.clouds.mmd, {"lengthscale": 0.5})


leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
keys = st.sampled_from(["type", "fields", "a"])


@given(st.recursive(leaves, lambda v: st.lists(v) | st.tuples(v) | st.dictionaries(keys, v)))
def test_plain_values_come_back_exactly(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "plain.jaxsets"
    js.save(path, value)
    assert repr(js.load(path)) == repr(value)


def test_map_coordinates_are_not_rounded_silently(path):
    with jax.enable_x64():
        js.save(path, js.PointSet(UTM))
        np.testing.assert_array_equal(js.load(path).points, UTM)
    with pytest.raises(ValueError, match=r"move its float64 points by up to 0\.21.*64-bit mode"):
        js.load(path)
    assert js.load(path, allow_rounding=True).dtype == np.float32
    with jax.enable_x64():
        js.save(path, js.PointSet(UTM - UTM[0]))
    np.testing.assert_allclose(js.load(path).points, UTM - UTM[0], rtol=1e-7)


def test_a_float64_model_warns_in_32_bit_mode(path):
    with jax.enable_x64():
        js.save(path, js.gp.condition(kernels.Count(), [[[0.0, 0.0]]], [2.0], noise=1.0))
    with pytest.warns(UserWarning, match="rebuilt in float32"):
        assert js.load(path).alpha.tolist() == pytest.approx([1])


def test_own_code_must_be_named_on_both_sides(path):
    kernel = kernels.Count() + kernels.from_function(decay, rate=1)
    with pytest.raises(TypeError, match=r"value\.right\.fn.*custom=\{'decay': decay\}"):
        js.save(path, kernel)
    js.save(path, kernel, custom=CUSTOM)
    with pytest.raises(ValueError, match="needs your own 'decay'"):
        js.load(path)


def test_what_would_not_load_is_not_saved(path):
    with pytest.raises(ValueError, match="variance must be positive"):
        js.save(path, jax.tree.map(np.negative, kernels.Count()))
    with pytest.raises(TypeError, match=r"value\[0\], a set"):
        js.save(path, [{1}])
    assert not list(path.parent.iterdir())


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    js.save(path, "old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        js.save(path, "new")
    assert js.load(path) == "old"
    assert list(path.parent.iterdir()) == [path]


def test_damage_never_gives_other_numbers(path):
    js.save(path, np.arange(4.0))
    whole = path.read_bytes()
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x11]) + whole[at + 1 :])
        try:
            assert js.load(path).tolist() == [0, 1, 2, 3]
        except ValueError as error:
            assert "damaged" in str(error)
    for other in (b"", whole[:-30], pickle.dumps([1])):
        path.write_bytes(other)
        with pytest.raises(ValueError, match="damaged"):
            js.load(path)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda c: c.update(version=3), "format 3.*Upgrade"),
        (lambda c: c["value"].update(name="this.s"), "'this.s'.*upgrade"),
        (lambda c: c["value"]["fields"].update(offset=1.0), "no field 'offset'"),
        (lambda c: c["value"]["fields"].update(variance=-1.0), "must be positive"),
    ],
)
def test_unknown_contents_are_refused_and_nothing_is_imported(path, edit, message):
    js.save(path, kernels.Count())
    rewrite(path, edit)
    with pytest.raises(ValueError, match=message):
        js.load(path)
    assert "this" not in sys.modules


def test_format_1_s_models_predict_the_same_outside_their_range():
    stored = js.load(FORMAT_1.with_stem("format_1_ranges"))
    for model, expected in zip(stored["models"], stored["predictions"], strict=True):
        np.testing.assert_allclose(model.predict(stored["at"]), expected, rtol=1e-3, atol=1e-5)
    scores = stored["classifier"].scores(stored["at"])
    np.testing.assert_allclose(scores, stored["scores"], atol=1e-4)
