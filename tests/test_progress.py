import io

import numpy as np
import pytest

import jaxsets as js
from jaxsets.core import progress

# A smaller matrix would be a single tile.
SETS = np.random.default_rng(0).random((80, 40, 1))
WORK = {
    "tiles": lambda **options: js.gram(js.kernels.MeanMap(1.0, "matern32"), SETS, **options),
    "fit": lambda **options: js.gp.fit(
        js.kernels.Count(), [np.zeros((n, 2)) for n in (1, 2, 3, 5)], [1, 2, 3, 5], **options
    ),
}


@pytest.mark.parametrize("label", WORK)
@pytest.mark.parametrize(
    ("terminal", "choice", "shown"),
    [(True, None, True), (False, None, False), (True, False, False), (False, True, True)],
)
def test_long_work_shows_a_bar_on_a_terminal_only(monkeypatch, label, terminal, choice, shown):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    WORK[label](progress=choice)
    assert (label in stream.getvalue()) if shown else not stream.getvalue()
