"""Gram matrices under ``jit``, and their gradients beside the forward time."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import numpy as np

import jaxsets as js
from experiments.benchmarks.harness import Peer, Row
from experiments.benchmarks.inputs import Inputs


def loss(kernel: js.kernels.Kernel, points: jax.Array, weights: jax.Array) -> jax.Array:
    return (js.gram(kernel, js.PointSet(points, weights)) ** 2).sum()


def from_lists(fn: Callable[..., Any], kernel: js.kernels.Kernel, arrays: list[np.ndarray]) -> Any:
    def run() -> Any:
        sets = js.pad(arrays)
        return fn(kernel, sets.points, sets.weights)

    return run


def rows(inputs: Inputs) -> Iterator[Row]:
    scale_space, mean_map = js.kernels.ScaleSpace(1e-3), js.kernels.MeanMap(0.14)
    for name, kernel, arrays in [
        ("scale space, 300 x 5-40", scale_space, inputs.diagrams(300, 5, 40)),
        ("scale space, 60 x 100-300", scale_space, inputs.diagrams(60, 100, 300)),
        ("mean map, 1000 x 10-20", mean_map, inputs.clouds(1000, 10, 20)),
        (
            "mean map, 60 x 100-300, d = 16",
            js.kernels.MeanMap(0.8),
            inputs.clouds(60, 100, 300, 16),
        ),
    ]:
        for mode, wrap in ("eager", lambda fn: fn), ("jit", jax.jit):
            forward = Peer(from_lists(wrap(loss), kernel, arrays), 1 / 5, tolerance=None)
            for argument, label in enumerate(["bandwidth", "points"]):
                gradient = from_lists(wrap(jax.grad(loss, argument)), kernel, arrays)
                yield Row(f"{name}, {mode} gradient in {label}", gradient, {"forward": forward})

    yield training_step(inputs)


def training_step(inputs: Inputs) -> Row:
    """Three learnt diagrams of four bars, against sixty."""
    diagrams, learnt = js.pad(inputs.diagrams(60, 10, 40)), np.array(inputs.diagrams(3, 4, 4))

    def step(distance: js.distances.Distance) -> Callable[[], Any]:
        def total(learnt: jax.Array, diagrams: js.PointSet) -> jax.Array:
            return (js.distance_matrix(distance, diagrams, learnt) ** 2).sum()

        return partial(jax.jit(jax.grad(total)), learnt, diagrams)

    exact = Peer(step(js.distances.DiagramWasserstein()), 1 / 2, tolerance=None)
    sliced = step(js.distances.DiagramSlicedWasserstein())
    return Row("diagram sliced, a jitted training step", sliced, {"our exact distance": exact})
