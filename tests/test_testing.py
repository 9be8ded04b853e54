import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsets as js
from jaxsets.kernels import from_function
from jaxsets.testing import check_kernel
from tests import definitions

SETS = definitions.clouds(np.random.default_rng(0), 4, 2, 5)


def total(x):
    return x.weights @ x.points[:, 0]


def first(x):
    return x.points[jnp.argmax(x.mask), 0]


@pytest.mark.parametrize(
    ("fn", "fault"),
    [
        (lambda x, y: total(x) * total(y) ** 2, "not symmetric"),
        (lambda x, y: first(x) * first(y), "order of the points"),
        (lambda x, y: x.points.mean() * y.points.mean(), "padding"),
        (lambda x, y: (total(x) - total(y)) ** 2, "claims to be positive definite"),
        (lambda x, y: jax.lax.stop_gradient(total(x)) * total(y), "finite differences"),
        (
            lambda x, y: jnp.exp(-jnp.sqrt((total(x) - total(y)) ** 2)),
            "gradient that is not finite",
        ),
        (lambda x, y: jnp.log(-total(x) * total(y)), "values that are not finite"),
    ],
)
def test_each_fault_is_found(fn, fault):
    with pytest.raises(AssertionError, match=fault):
        check_kernel(from_function(fn), SETS)


def test_a_gradient_that_fails_in_matrices_alone_is_found(monkeypatch):
    def gram(kernel, *sets):
        return js.gram(kernel, *jax.lax.stop_gradient(sets))

    monkeypatch.setattr(js.testing, "gram", gram)
    with pytest.raises(AssertionError, match="in the points of its matrix"):
        check_kernel(from_function(lambda x, y: total(x) * total(y)), SETS)
