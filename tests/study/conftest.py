import numpy as np
import pytest

import jaxsets as js


@pytest.fixture(autouse=True)
def soon_compiled(unoptimized):
    """These studies are tiny, and spend their time compiling."""


@pytest.fixture
def site():
    return js.sites.Box([0, 0], [1, 1], min_spacing=0.1)


@pytest.fixture
def own_kernel():
    return js.kernels.PositionSpectrum(lower=np.zeros(2), extent=np.ones(2))


@pytest.fixture(params=["default", "own kernel"])
def kernel(request, own_kernel):
    """Either kind of surrogate."""
    return None if request.param == "default" else own_kernel


@pytest.fixture
def path(tmp_path):
    return tmp_path / "study.jsonl"
