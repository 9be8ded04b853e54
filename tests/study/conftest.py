import numpy as np
import pytest

import jaxsets as js


@pytest.fixture
def site():
    return js.sites.Box([0, 0], [1, 1], min_spacing=0.1)


@pytest.fixture
def kernel():
    """It compiles far sooner than the default."""
    return js.kernels.PositionSpectrum(lower=np.zeros(2), extent=np.ones(2))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "study.jsonl"
