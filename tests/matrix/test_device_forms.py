"""Some sums and sorts take another form off the CPU. Here that form runs on whatever is at hand."""

from types import SimpleNamespace

import jax
import numpy as np
import pytest

import jaxsets as js
from jaxsets import distances, kernels
from jaxsets.core import numerics
from jaxsets.pairwise.composite import calls_host
from tests import definitions


@pytest.mark.parametrize(
    "node",
    [
        kernels.ScaleSpace(0.01),
        distances.MMD(0.3, base="matern32"),
        distances.SlicedWasserstein(5, p=1),
        distances.GaussianWasserstein(),
        distances.DiagramSlicedWasserstein(5),
        distances.DiagramWasserstein(),
    ],
    ids=lambda node: type(node).__name__,
)
def test_the_form_for_devices_agrees_and_lowers(node, rng, monkeypatch):
    matrix = js.gram if isinstance(node, kernels.Kernel) else js.distance_matrix
    sets = definitions.diagrams(rng, 5, 3, 8)
    expected = matrix(node, sets)
    # Sets of another capacity are traced afresh.
    wider = js.pad(sets, size=11)
    monkeypatch.setattr(numerics, "default_device", lambda: SimpleNamespace(platform="gpu"))
    program = jax.jit(lambda sets: matrix(node, sets))
    np.testing.assert_allclose(program(wider), expected, rtol=1e-4, atol=1e-6)
    if not calls_host(node):
        lowered = program.trace(wider).lower(lowering_platforms=("cuda", "tpu"))
        assert "callback" not in lowered.as_text()
