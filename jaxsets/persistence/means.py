"""The Fréchet mean of diagrams, on the host in float64.

A bar is its midpoint m and half its length h, so the squared distance of two is 2 (dm^2 + dh^2). A
bar of the mean stands for a group with at most one bar of each diagram, and the diagonal for the
others. With weights w that sum to 1, it has the group's mean m and the sum of its w h.
"""

from typing import Any

import numpy as np

from jaxsets.core.arguments import coordinates
from jaxsets.core.limits import check_memory
from jaxsets.core.numerics import is_traced
from jaxsets.core.sets import PointSet, Sets, checked_batches
from jaxsets.core.sets.batches import on_device
from jaxsets.core.sets.channels import GRADES, in_channel
from jaxsets.core.sets.domains import WHOLE_GRADED_DIAGRAM
from jaxsets.persistence.assignment import assign

#: A problem with so few bars in all is solved from so many orders of its diagrams.
FEW_BARS, STARTS = 100, 3
#: Sweeps end when one gains less than this share of the energy.
SETTLED, MOST_SWEEPS = 1e-9, 100
#: The first sweeps weigh the midpoints by these. Easing them lets groups get past one another.
EASING = (1, 0.3, 0.6)


def barycentre(diagrams: Sets, weights: Any = None) -> PointSet:
    r"""A Fréchet mean of diagrams under :math:`W_2` with the Euclidean ground norm.

    .. math:: \operatorname{arg\,min}_Y \sum_i w_i \, W_2(Y, F_i)^2

    Each diagram in turn is taken out of the mean, and matched with the rest exactly, allowing for
    how it will move them. That ends in a local minimum which the iteration of Turner et al. (2014)
    cannot improve, and it escapes many of that iteration's. It runs on the host, with no gradient.

    Args:
        diagrams: A batch of diagrams of finite bars. Each dimension in them has its own mean.
        weights: A number for each diagram, at least 0. By default they are equal.

    Returns:
        One diagram, with its longest bars first.

    >>> barycentre([[[0, 4]], [[2, 8]]]).unpad().tolist()
    [[1.0, 6.0]]
    """
    if is_traced((diagrams, weights)):
        raise TypeError("barycentre cannot be traced. To learn a diagram, descend on wasserstein.")
    [batch] = checked_batches(WHOLE_GRADED_DIAGRAM, diagrams=diagrams)
    if not len(batch):
        raise ValueError("diagrams must hold at least one diagram.")
    shares = coordinates("weights", np.ones(len(batch)) if weights is None else weights)
    if shares.shape != (len(batch),) or shares.min() < 0 or not shares.any():
        raise ValueError(
            f"weights must be {len(batch)} numbers that are at least 0 and not all 0, "
            f"not {shares!s:.200}."
        )
    if batch.dimension == 2:
        bars = _mean(batch.unpad(), shares)
    else:
        means = [_mean(in_channel(batch, k).unpad(), shares) for k in range(GRADES)]
        bars = np.vstack([np.c_[mean, np.full(len(mean), k)] for k, mean in enumerate(means)])
    mean = PointSet.unchecked(bars.astype(batch.dtype), np.ones(len(bars), batch.dtype))
    return on_device(mean.resized(max(len(bars), 1)))


def _mean(diagrams: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    weights = weights / weights.sum()
    bars = [f[f[:, 1] > f[:, 0]].astype(float) * 0.5 for f in diagrams]
    members = [
        (w, f.sum(1), f[:, 1] - f[:, 0]) for w, f in zip(weights, bars, strict=True) if w and len(f)
    ]
    if not members:
        return np.zeros((0, 2))
    most = max(len(m) for _, m, _ in members)
    check_memory(
        64 * most**2, f"A mean of diagrams of {most:,} bars", "Drop the shortest.", on_host=True
    )
    # Of about unit size, so that squares neither overflow nor cancel.
    origin, unit = members[0][1][0], max(h.max() for *_, h in members)
    members = [(w, (m - origin) / unit, h / unit) for w, m, h in members]
    rng, is_small = np.random.default_rng(0), len(members) > 2 and sum(map(len, bars)) <= FEW_BARS
    orders = [rng.permutation(len(members)) for _ in range(STARTS if is_small else 1)]
    _, (mass, moment, height) = min(
        (_grouped([members[i] for i in order]) for order in orders), key=lambda found: found[0]
    )
    middle, order = origin + unit * moment / mass, np.argsort(-height)
    return np.column_stack([middle - unit * height, middle + unit * height])[order]


def _grouped(members: list[tuple[float, np.ndarray, np.ndarray]]) -> tuple[float, np.ndarray]:
    """Half the energy, and for each group the sums of w, w m and w h."""
    shares = [w * np.array([np.ones(len(m)), m, h, np.full(len(m), 1 / w)]) for w, m, h in members]
    sums = np.zeros((4, sum(len(m) for _, m, _ in members)))
    groups, energy = [np.zeros(0, int)] * len(members), np.inf
    for sweep in range(MOST_SWEEPS):
        ease = EASING[sweep] if sweep < len(EASING) and len(members) > 2 else 1
        for i, (w, m, h) in enumerate(members):
            if len(groups[i]):
                sums[:, groups[i]] -= shares[i]
            is_used = sums[3] > 0.5
            used = np.flatnonzero(is_used)
            mass, moment, height = sums[:3, used]
            # What it costs, over w, for a bar to join a group and not to begin one.
            excess = (m[:, None] - moment / mass) ** 2 * (ease * mass / (mass + w))
            excess -= 2 * h[:, None] * height
            rows, columns = assign(np.minimum(excess, 0, out=excess))
            joins = excess[rows, columns] < 0
            groups[i] = np.flatnonzero(~is_used)[: len(m)]
            sums[:, groups[i]] = 0
            groups[i][rows[joins]] = used[columns[joins]]
            sums[:, groups[i]] += shares[i]
        before, energy = energy, _energy(members, groups, sums)
        if len(members) < 3 or (sweep >= len(EASING) and before - energy <= SETTLED * energy):
            break
    return energy, sums[:3, sums[3] > 0.5]


def _energy(members: list[tuple], groups: list[np.ndarray], sums: np.ndarray) -> float:
    own = zip(members, groups, strict=True)
    spread = sum(w * (((m - sums[1, g] / sums[0, g]) ** 2).sum() + h @ h) for (w, m, h), g in own)
    return abs(spread - (sums[2, sums[3] > 0.5] ** 2).sum())
