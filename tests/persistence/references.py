"""The definitions, written the slow and obvious way in float64, and diagrams to try them on."""

import numpy as np
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment


def random_bars(rng, n, lifetime=0.2):
    return np.c_[rng.random(n), rng.exponential(lifetime, n)].cumsum(1)


def as_bars(rows):
    return np.array(rows, float).reshape(-1, 2).cumsum(1) / 4


#: On a coarse grid, so that ties, repeated bars, diagonal points and empty diagrams are common.
tied_bars = st.lists(st.tuples(st.integers(-6, 6), st.integers(0, 9)), max_size=8).map(as_bars)


def lifetimes(f):
    return f[:, 1] - f[:, 0]


def feet(f):
    return f.mean(1, keepdims=True).repeat(2, 1)


def move_lengths(f, g, ground=np.inf):
    """Between f with g's feet and g with f's feet, where moves along the diagonal are free."""
    n, m = len(f), len(g)
    lengths = np.zeros((n + m, n + m))
    lengths[:n, :m] = np.linalg.norm(f[:, None] - g, ground, 2)
    lengths[:n, m:] = (lifetimes(f) / 2 * 2 ** (1 / ground))[:, None]
    lengths[n:, :m] = lifetimes(g) / 2 * 2 ** (1 / ground)
    return lengths


def least_sum(costs):
    return costs[linear_sum_assignment(costs)].sum()


def wasserstein(f, g, p=1, ground=np.inf):
    lengths = move_lengths(f, g, ground)
    if p < np.inf:
        return least_sum(lengths**p) ** (1 / p)
    return next(r for r in np.unique([0, *lengths.ravel()]) if not least_sum(lengths > r))


def sliced_wasserstein(f, g, directions=50):
    angles = -np.pi / 2 + np.arange(directions) * np.pi / directions
    lines = np.array([np.cos(angles), np.sin(angles)])
    a, b = np.sort(np.r_[f, feet(g)] @ lines, 0), np.sort(np.r_[g, feet(f)] @ lines, 0)
    return np.abs(a - b).sum(0).mean()


def fisher(f, g, bandwidth):
    a, b = np.r_[f, feet(g)], np.r_[g, feet(f)]
    gaps = (np.r_[a, b][:, None] - x for x in (a, b))
    r, s = (np.exp(-(gap**2).sum(2) / (2 * bandwidth**2)).sum(1) for gap in gaps)
    return 2 * np.arcsin(np.linalg.norm(np.sqrt(r / r.sum()) - np.sqrt(s / s.sum())) / 2)


def landscape(f, t, levels):
    tents = np.minimum(t - f[:, :1], f[:, 1:] - t).clip(0)
    return -np.sort(-np.r_[tents, np.zeros((levels, len(t)))], 0)[:levels]


def _on_pieces(f, g):
    """Both landscapes at every time where either could bend."""
    ends = np.unique(np.r_[f.ravel(), g.ravel(), 0, 1])
    t = np.unique((ends[:, None] + ends) / 2)
    return t, *(landscape(x, t, 1 + max(len(f), len(g))) for x in (f, g))


def landscape_product(f, g):
    t, a, b = _on_pieces(f, g)
    middle = (a[:, 1:] + a[:, :-1]) * (b[:, 1:] + b[:, :-1])
    return (np.diff(t) * ((a * b)[:, 1:] + middle + (a * b)[:, :-1])).sum() / 6


def landscape_distance(f, g, p=2):
    t, a, b = _on_pieces(f, g)
    if p == np.inf:
        return np.abs(a - b).max()
    start, end = (a - b)[:, :-1], (a - b)[:, 1:]
    flat = np.abs(end - start) <= 1e-6 * np.abs(end)
    rise = (end * np.abs(end) ** p - start * np.abs(start) ** p) / (p + 1)
    means = np.where(flat, np.abs((start + end) / 2) ** p, rise / np.where(flat, 1, end - start))
    return (np.diff(t) * means).sum() ** (1 / p)
