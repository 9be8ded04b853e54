"""What a classifier derives from its labels and its Cholesky factor. In NumPy, nothing compiles."""

import bisect

import jax
import numpy as np
import scipy
from jaxtyping import Float

from jaxsets.classify.losses import centred, cross_entropy, frequencies, held_out_scores
from jaxsets.gp.model import Solution

SHARPNESSES = np.geomspace(0.1, 1000, 400)
FAMILIAR_SHARE = 0.95


def calibrated(solution: Solution, indicators: Float[np.ndarray, "rows classes"]) -> list:
    """The fields of a `Classifier` from ``frequencies`` to ``familiar_variances``."""
    factor, noise = jax.device_get((solution.factor, solution.noise))
    weights = scipy.linalg.cho_solve((factor, True), centred(indicators))
    root = scipy.linalg.get_lapack_funcs("trtri", [factor])(factor, lower=True)[0]
    precisions = np.einsum("ij,ij->j", root, root, dtype=float)
    scores = held_out_scores(indicators, weights, precisions)

    def rises_after(index: int) -> bool:
        here, after = (cross_entropy(scores, indicators, s) for s in SHARPNESSES[index : index + 2])
        return bool(after >= here)

    # The loss is convex in the sharpness.
    sharpness = SHARPNESSES[bisect.bisect(range(len(SHARPNESSES) - 1), False, key=rises_after)]
    present = noise != np.inf
    variances = _familiar_variances(factor[present], noise[present], precisions[present])
    return [frequencies(indicators), weights, scores, sharpness, variances]


def _familiar_variances(rows: np.ndarray, noise: np.ndarray, precisions: np.ndarray) -> np.ndarray:
    """From what few held-out sets exceed, to the function's prior variance between sets."""
    priors = np.einsum("ij,ij->i", rows, rows, dtype=float) - noise
    between = priors.mean() - ((rows.sum(0, float) ** 2).sum() - noise.sum()) / len(noise) ** 2
    usual = max(np.quantile(1 / precisions - noise, FAMILIAR_SHARE), 0)
    high = min(max(between, 1.5 * usual), priors.max())
    return np.array([min(usual, 0.95 * high), high])
