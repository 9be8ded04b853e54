import importlib

import numpy as np
import pytest

for package in "gudhi", "matplotlib", "ot", "pandas", "sklearn":
    pytest.importorskip(package)


@pytest.fixture
def run(tmp_path):
    def experiment(name, *arguments):
        main = importlib.import_module(f"experiments.talks.{name}").main
        result = main(["--output", str(tmp_path), *map(str, arguments)])
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert "| --- |" in (tmp_path / f"{name}.md").read_text(encoding="utf-8")
        return result

    return experiment


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    """A file in SHREC's form, from a table in teaspoon's. Each body has a loop of its own size."""
    import pandas as pd

    from experiments.talks.shrec_data import convert

    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("shrec")
    rows = []
    for shape in rng.permutation(60):
        births = rng.random(2)
        loops = np.c_[[1, 1], births, births + np.array([4 + 3 * (shape // 20), 0.1])]
        rows.append((shape, 6, np.r_[[[-2, 0, 99], [-1, 0, 99], [0, 1, 2]], loops]))
    pd.DataFrame(rows, columns=["freq", "trial", "CollectedDgm"]).to_pickle(folder / "in.pickle")
    convert(folder / "in.pickle", folder / "shrec.npz")
    return folder / "shrec.npz"


def column(table, heading):
    return np.array([row[heading] for row in table])


def test_the_witness_has_the_known_eigenvalues(run):
    *indefinite, definite = column(run("assignment"), "Smallest eigenvalue")
    np.testing.assert_allclose(indefinite, [-0.150, -0.075, -0.049], atol=5e-4)
    assert definite > 0


def test_short_bars_fade_as_heat_spreads(run):
    assert (np.diff(column(run("heat"), "Short bars' share")) < 0).all()


@pytest.mark.slow
def test_scale_space_stays_bounded_where_landscapes_grow(run):
    alone, moved, classes = run("stability")
    t = column(alone, "t")
    expected = np.sqrt(-np.expm1(-(t**2)) / (8 * np.pi))
    np.testing.assert_allclose(column(alone, "scale space"), expected, rtol=1e-5)
    np.testing.assert_allclose(column(alone, "landscape"), np.sqrt(2 * t**3 / 3), rtol=1e-5)
    np.testing.assert_allclose(column(moved, "landscape")[1:], np.sqrt(2 * t[1:] - 1), rtol=1e-4)
    for table in alone, moved:
        assert (column(table, "scale space") <= column(table, "bound on scale space")).all()
    assert classes[-1]["scale space"] > 90 > 65 > classes[-1]["landscape"]


def test_the_converted_file_holds_each_shapes_finite_loops(shapes):
    from experiments.benchmarks.inputs import read_shrec

    bars, labels = read_shrec(shapes, 6)
    np.testing.assert_array_equal(labels, np.arange(60) // 20)
    np.testing.assert_allclose(np.diff(bars)[:, :, 0], np.c_[4 + 3 * labels, np.full(60, 0.1)])


@pytest.mark.slow
def test_every_method_tells_plain_bodies_apart(run, shapes):
    assert (column(run("shrec", shapes, "--small")[:5], "Mean") > 95).all()


def test_the_pipeline_agrees_with_gudhi(run, shapes):
    assert column(run("shrec_pipeline", shapes, "--small"), "Frequency").tolist() == ["6", "all"]


@pytest.mark.slow
def test_orbits_are_classified_well_above_chance(run):
    assert run("orbits", "--small")[0]["% right"] > 40


@pytest.mark.slow
def test_the_count_explains_most_of_a_farm_of_varying_size(run):
    ours, _ = run("clouds", "--small")
    assert (column(ours, "F_40d product") > 0.7).all()


def test_selection_silences_only_the_irrelevant_features():
    from experiments.talks.clouds import selected
    from jaxsets.kernels import RelevantFeatures

    kernel = RelevantFeatures(lengthscale=[1, 1, 50, 1, 1, 1], spread=np.ones(6))
    np.testing.assert_allclose(selected(kernel).lengthscale, [1, 1, 5e7, 1, 1, 1])


def test_the_diagram_approaches_its_target(run):
    losses = column(run("diagram_loss", "--small"), "W2 to the target")
    assert losses[-1] < losses[0] / 2
