"""A formula under plain double ``vmap``, in JAX and in PyTorch, in blocks that fit in memory."""

import importlib.util
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from experiments.benchmarks.harness import Peer
from experiments.benchmarks.peers.formulas import Formula
from jaxsets.core.numerics import floating_type, on_cpu

FIT_EVALUATIONS = 20


class Torch:
    """PyTorch under the names that ``jax.numpy`` uses."""

    def __init__(self) -> None:
        self.module = importlib.import_module("torch")
        self.device = "cpu" if on_cpu() else "cuda"

    def __getattr__(self, name: str) -> Any:
        return getattr(self.module, name)

    def sort(self, values: Any, axis: int) -> Any:
        return self.module.sort(values, axis).values

    def asarray(self, values: Any, dtype: Any = None) -> Any:
        return self.module.as_tensor(values, dtype=dtype, device=self.device)


def torch_is_usable() -> bool:
    """Whether PyTorch is installed for the device that JAX uses."""
    found = importlib.util.find_spec("torch") is not None
    return found and (on_cpu() or Torch().cuda.is_available())


def padded(sets: list[np.ndarray], capacity: int) -> tuple[np.ndarray, np.ndarray]:
    live = np.arange(capacity) < np.array([len(x) for x in sets])[:, None]
    points = np.zeros((*live.shape, sets[0].shape[1]), floating_type())
    points[live] = np.concatenate(sets)
    return points, live.astype(points.dtype)


def double_vmap(xp: Any, vmap: Callable, formula: Formula, points: Any, weights: Any) -> Any:
    embedded = vmap(partial(formula.embed, xp))(points, weights)
    return vmap(vmap(partial(formula.compare, xp), (None, 0)), (0, None))(embedded, embedded)


def one_pair(xp: Any, vmap: Callable, formula: Formula, points: Any, weights: Any) -> Any:
    embedded = vmap(partial(formula.embed, xp))(points, weights)
    return formula.compare(xp, *(jax.tree.map(lambda a, k=k: a[k], embedded) for k in (0, 1)))[None]


def in_jax(work: Callable, formula: Formula, gradient: bool) -> tuple[Callable, Callable]:
    def values(points: Any, weights: Any) -> Any:
        with jax.default_matmul_precision("highest"):
            return work(jnp, jax.vmap, formula, points, weights)

    slope = jax.grad(lambda *arrays: (values(*arrays) ** 2).sum())
    return jax.jit(slope if gradient else values), jax.device_put


def in_torch(work: Callable, formula: Formula, gradient: bool) -> tuple[Callable, Callable]:
    torch = Torch()

    def run(points: Any, weights: Any) -> Any:
        points = points.detach().requires_grad_(gradient)
        values = work(torch, torch.vmap, formula, points, weights)
        if gradient:
            [values] = torch.autograd.grad((values**2).sum(), points)
        # Fetching one corner waits for all of it.
        return values[(slice(8),) * values.ndim].cpu().numpy()

    return run, torch.asarray


def plain_peers(
    formula: Formula, sets: list[np.ndarray], *, gradient: bool = False, pair: bool = False
) -> dict[str, Peer]:
    """The matrix of ``sets``, its gradient, or the value of their one ``pair``.

    Work that does not fit is timed on one block, whose arrays are on the device already.
    """
    capacity, dimension = max(map(len, sets)), sets[0].shape[1]
    room = (2**24 if on_cpu() else 2**29) / formula.footprint(capacity, dimension)
    few = 2 if pair else min(max(int(math.sqrt(room)), 1), len(sets))
    kept = capacity if room >= 1 or not on_cpu() else max(int(capacity * math.sqrt(room)), 1)
    work_share = formula.footprint(kept, dimension) / formula.footprint(capacity, dimension)
    share, block = (few / len(sets)) ** 2 * work_share, [x[:kept] for x in sets[:few]]
    tolerance = None if gradient or kept < capacity else formula.tolerance

    def peer(run: Callable, put: Callable) -> Peer:
        if share == 1:
            return Peer(lambda: run(*map(put, padded(block, kept))), tolerance=tolerance)
        return Peer(partial(run, *map(put, padded(block, kept))), 2, share, tolerance)

    makers = {"plain vmap": in_jax} | ({"PyTorch": in_torch} if torch_is_usable() else {})
    work = one_pair if pair else double_vmap
    return {name: peer(*make(work, formula, gradient)) for name, make in makers.items()}


def fit_peers(formula: Formula, sets: list[np.ndarray], target: float = 2) -> dict[str, Peer]:
    """The least that a fit would take: the Gram matrices with their gradients, and nothing else."""
    return {
        f"{FIT_EVALUATIONS} gradients by {name}": Peer(
            peer.run, target, peer.share / FIT_EVALUATIONS, None
        )
        for name, peer in plain_peers(formula, sets, gradient=True).items()
    }
