import copy
import dataclasses

import jax
import numpy as np
import optax
import pytest

import jaxsets as js
from jaxsets.distances import MMD
from jaxsets.kernels import RBF, MeanMap, ScaleSpace, from_function

X, Y = [[0.0, 0.0], [1.0, 0.5]], [[0.5, 1.0]]


@pytest.mark.parametrize("value", [0, -1.0, np.nan, np.inf, [1.0, 0.0]])
def test_a_scale_out_of_range_is_named(value):
    with pytest.raises(ValueError, match="lengthscale"):
        MeanMap(value)
    with pytest.raises(ValueError, match="sigma"):
        ScaleSpace(value)
    with pytest.raises(ValueError, match="lengthscale"):
        js.clouds.mmd(X, Y, value)


def test_a_scale_that_an_update_made_negative_gives_no_plausible_number():
    kernel = jax.tree.map(lambda leaf: -leaf, MeanMap(1.0))
    with pytest.raises(ValueError, match="lengthscale"):
        kernel(X, Y)
    assert np.isnan(jax.jit(lambda k: k(X, Y))(kernel))
    assert np.isnan(jax.jit(lambda scale: js.clouds.mean_map(X, Y, scale))(-1.0))


def test_an_unset_hyperparameter_is_named():
    with pytest.raises(ValueError, match=r"distance\.lengthscale, scale.*initialize"):
        RBF(MMD())(X, Y)


def test_kernels_are_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        MeanMap(1.0).lengthscale = 2.0


def test_unconstrain_gives_logs_of_what_is_free():
    kernel = from_function(lambda x, y, a, b, c: a + b + c, a=2, b=js.signed(-3), c=js.fixed(5))
    raw, rebuild = js.unconstrain(kernel)
    assert raw == {"a": pytest.approx(np.log(2)), "b": -3}
    moved = rebuild({"a": np.log(4), "b": -1.0})
    assert (moved.a, moved.b, moved.c) == (pytest.approx(4), -1, 5)


def test_a_fixed_value_survives_initialize_and_a_fixed_part_is_left_out():
    kernel = RBF(MMD(js.fixed(0.3))).initialize([X, Y])
    assert kernel.distance.lengthscale == 0.3
    assert sorted(js.unconstrain(kernel)[0]) == ["scale", "variance"]
    assert sorted(js.unconstrain(RBF(js.fixed(MMD(1)), 1))[0]) == ["scale", "variance"]


def test_a_loop_of_ones_own_fits_an_integer_lengthscale():
    raw, rebuild = js.unconstrain(MeanMap(1))
    target, optimizer = MeanMap(0.5)(X, Y), optax.adam(0.05)
    slope = jax.grad(lambda raw: (rebuild(raw)(X, Y) - target) ** 2)

    def step(carry, _):
        updates, state = optimizer.update(slope(carry[0]), carry[1])
        return (optax.apply_updates(carry[0], updates), state), None

    (raw, _), _ = jax.lax.scan(step, (raw, optimizer.init(raw)), length=300)
    assert rebuild(raw).lengthscale == pytest.approx(0.5, rel=1e-3)


def test_new_values_do_not_compile_again():
    traces = []

    @jax.jit
    def value(kernel):
        traces.append(kernel)
        return kernel(X, Y)

    assert value(MeanMap(1)) != value(MeanMap(2.5))
    assert len(traces) == 1


def test_copy_replace_is_the_method():
    kernel = copy.replace(js.kernels.ScaleSpace(js.fixed(0.1)), sigma=0.2)
    assert kernel.sigma == 0.2 and not js.unconstrain(kernel)[0]
    own = js.kernels.from_function(lambda x, y, a, b: a * b, a=2, b=js.signed(-1))
    assert copy.replace(own, a=3)([[0.0]], [[0.0]]) == -3
