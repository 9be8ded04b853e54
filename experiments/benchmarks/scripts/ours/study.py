"""A study's first 24 asks. The simulator is in NumPy, so it compiles nothing."""

import numpy as np

import jaxsets as js
from jaxsets.sites import Disc


def main(seed):
    study = js.Study(Disc((0, 0), 1300, min_spacing=260), 16, seed=seed)
    for _ in range(24):
        layout = study.ask()
        study.tell(layout, -np.exp(-np.linalg.norm(layout[:, None] - layout, axis=2) / 300).sum())
    return study.best.value
