"""The formulas as one would write them without this library, for ``jax.numpy`` or PyTorch.

``xp`` is the array module. A set is padded points with weights of 0 or 1.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from jaxsets.ops.directions import evenly_spread


class Formula(NamedTuple):
    """``embed(xp, points, weights)`` for each set, and ``compare(xp, a, b)`` for each pair."""

    compare: Callable[..., Any]
    embed: Callable[..., Any] = lambda xp, points, weights: (points, weights)
    #: How many numbers a pair holds, for sets of n points in d dimensions.
    footprint: Callable[[int, int], int] = lambda n, d: n * n * min(d, 3)
    tolerance: float = 1e-3


def squares(x: Any, y: Any) -> Any:
    if x.shape[1] > 3:
        return (x**2).sum(1)[:, None] + (y**2).sum(1) - 2 * x @ y.T
    return sum((x[:, k, None] - y[:, k]) ** 2 for k in range(x.shape[1]))


def root(xp: Any, value: Any) -> Any:
    return xp.sqrt(xp.clip(value, min=1e-30))


def weighted_sum(terms: Any, a: Any, b: Any) -> Any:
    return (a[:, None] * terms * b).sum()


def probability(xp: Any, points: Any, weights: Any) -> Any:
    return points, weights / weights.sum()


def mean_map(lengthscale: float, base: str = "gaussian") -> Formula:
    def compare(xp: Any, a: Any, b: Any) -> Any:
        if base == "gaussian":
            return weighted_sum(xp.exp(squares(a[0], b[0]) * (-0.5 / lengthscale**2)), a[1], b[1])
        r = root(xp, squares(a[0], b[0]) * (5 / lengthscale**2))
        return weighted_sum((1 + r + r * r / 3) * xp.exp(-r), a[1], b[1])

    return Formula(compare, probability)


def broadcast_mean_map(lengthscale: float) -> Formula:
    """With the coordinates as a last axis, which is how most write it, and slow on a CPU."""

    def compare(xp: Any, a: Any, b: Any) -> Any:
        return a[1] @ xp.exp(((a[0][:, None] - b[0]) ** 2).sum(-1) * (-0.5 / lengthscale**2)) @ b[1]

    return Formula(compare, probability)


def induced(kernel: Formula) -> Formula:
    def embed(xp: Any, points: Any, weights: Any) -> Any:
        a = kernel.embed(xp, points, weights)
        return a, kernel.compare(xp, a, a)

    def compare(xp: Any, a: Any, b: Any) -> Any:
        return root(xp, a[1] + b[1] - 2 * kernel.compare(xp, a[0], b[0]))

    return Formula(compare, embed, kernel.footprint, 1e-2)


def sliced(directions: int = 50) -> Formula:
    def embed(xp: Any, points: Any, weights: Any) -> Any:
        values = points @ xp.asarray(evenly_spread(directions, points.shape[1]).T, points.dtype)
        ranked = xp.sort(xp.where(weights[:, None] > 0, values, 1e9), 0) * weights[:, None]
        return ranked, xp.cumsum(weights, 0) / weights.sum()

    def compare(xp: Any, a: Any, b: Any) -> Any:
        tops = xp.sort(xp.concatenate([a[1], b[1]]), 0)
        widths = tops - xp.concatenate([0 * tops[:1], tops[:-1]])
        left, right = (x[xp.clip(xp.searchsorted(at, tops), max=len(at) - 1)] for x, at in (a, b))
        return root(xp, (widths * ((left - right) ** 2).mean(1)).sum())

    return Formula(compare, embed, lambda n, d: 4 * n * directions)


def moments(xp: Any, points: Any, weights: Any) -> Any:
    masses = weights / weights.sum()
    mean = masses @ points
    return mean, (masses * (points - mean).T) @ (points - mean)


def gaussians(bures: bool) -> Formula:
    def embed(xp: Any, points: Any, weights: Any) -> Any:
        mean, covariance = moments(xp, points, weights)
        values, vectors = xp.linalg.eigh(covariance)
        return mean, (vectors * root(xp, values)) @ vectors.T

    def compare(xp: Any, a: Any, b: Any) -> Any:
        shift = ((a[0] - b[0]) ** 2).sum()
        if not bures:
            return root(xp, shift + ((a[1] - b[1]) ** 2).sum())
        overlap = root(xp, xp.linalg.eigvalsh(a[1] @ b[1] @ b[1] @ a[1])).sum()
        return root(xp, shift + (a[1] ** 2).sum() + (b[1] ** 2).sum() - 2 * overlap)

    return Formula(compare, embed, lambda n, d: 64 * d * d if bures else d * d, 1e-2)


def bhattacharyya(ridge: float) -> Formula:
    def embed(xp: Any, points: Any, weights: Any) -> Any:
        mean, covariance = moments(xp, points, weights)
        factor = xp.linalg.cholesky(covariance + ridge * xp.diag(xp.ones_like(mean)))
        # From the factor, so that the next one waits: two batched ones can deadlock on a CPU.
        return mean, factor @ factor.T, xp.log(xp.diag(factor)).sum()

    def compare(xp: Any, a: Any, b: Any) -> Any:
        factor = xp.linalg.cholesky((a[1] + b[1]) / 2)
        shift = xp.linalg.solve(factor, a[0] - b[0])
        return xp.exp((a[2] + b[2]) / 2 - xp.log(xp.diag(factor)).sum() - (shift**2).sum() / 8)

    return Formula(compare, embed, lambda n, d: 64 * d * d)


def scale_space(sigma: float) -> Formula:
    def compare(xp: Any, a: Any, b: Any) -> Any:
        near, far = (squares(a[0], bars) / (-8 * sigma) for bars in (b[0], xp.flip(b[0], (1,))))
        return weighted_sum(xp.exp(near) - xp.exp(far), a[1], b[1]) / (8 * math.pi * sigma)

    return Formula(compare)


def weighted_gaussian(bandwidth: float) -> Formula:
    def embed(xp: Any, bars: Any, weights: Any) -> Any:
        return bars, weights * xp.arctan(bars[:, 1] - bars[:, 0])

    return mean_map(bandwidth)._replace(embed=embed)


def with_feet(xp: Any, own: Any, other: Any) -> Any:
    return xp.concatenate([own, (other + xp.flip(other, (1,))) / 2])


def diagram_sliced(directions: int = 50) -> Formula:
    def compare(xp: Any, a: Any, b: Any) -> Any:
        lines = xp.asarray(evenly_spread(directions, 2), a[0].dtype)
        sides = with_feet(xp, a[0], b[0]), with_feet(xp, b[0], a[0])
        first, second = (xp.sort(lines @ side.T, 1) for side in sides)
        return xp.abs(first - second).sum(1).mean()

    return Formula(compare, footprint=lambda n, d: 8 * n * directions)


def fisher(bandwidth: float) -> Formula:
    def compare(xp: Any, a: Any, b: Any) -> Any:
        sides = with_feet(xp, a[0], b[0]), with_feet(xp, b[0], a[0])
        weights = xp.concatenate([a[1], b[1]]), xp.concatenate([b[1], a[1]])
        at, live = xp.concatenate(sides), xp.concatenate(weights)
        r, s = (
            live * (xp.exp(squares(at, side) * (-0.5 / bandwidth**2)) * w).sum(1)
            for side, w in zip(sides, weights, strict=True)
        )
        cosine = root(xp, r * s).sum() / xp.sqrt(r.sum() * s.sum())
        return xp.exp(-xp.arccos(xp.clip(cosine, max=1 - 1e-7)))

    return Formula(compare, footprint=lambda n, d: 32 * n * n, tolerance=1e-2)
