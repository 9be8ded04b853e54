"""The conformance test that every kernel and distance should pass."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsets.core.parameters import unconstrain
from jaxsets.core.sets import PointSet, Sets, as_batch
from jaxsets.matrix import distance_matrix, gram
from jaxsets.pairwise import Distance, Kernel

__all__ = ["check_kernel"]

TOLERANCES = {np.dtype("float32"): 1e-4, np.dtype("float64"): 1e-9}
GRADIENT_TOLERANCE = 1e-4
NOT_FINITE = "has a gradient that is not finite"

#: Unconstrained hyperparameters, and points.
type Inputs = tuple[dict[str, jax.Array], jax.Array]


def check_kernel(kernel: Kernel | Distance, sets: Sets) -> None:
    """Test that a kernel or distance has the properties that the library relies on.

    It checks:

    - symmetry, and invariance to the points' order and to padding, even padding of NaN;
    - that the matrix, ``jit`` and ``vmap`` agree with calls on pairs;
    - definiteness, where it is claimed;
    - that the floating type is kept;
    - in float64, the gradients of pairs and of the matrix against finite differences.

    Args:
        kernel: A `Kernel`, or a `Distance`, which is checked through its square. Unset
            hyperparameters are chosen from the sets.
        sets: A batch, or a list of ``[n_i, d]`` arrays. A handful in general position is enough.

    Raises:
        AssertionError: The message names the first property that fails.

    >>> import jaxsets as js
    >>> check_kernel(js.kernels.Count(), [[[0.0, 1.0]], [[0.5, 1.0], [2.0, 3.0]]])
    """
    sets = as_batch(sets, kernel.domain.noun)
    kernel = kernel.initialize(sets)
    _check_values(kernel, sets)
    with jax.enable_x64():
        wide = PointSet(np.asarray(sets.points, float), np.asarray(sets.weights, float))
        _check_gradients(kernel, wide)
        if sets.dtype == np.float32:
            result = jax.eval_shape(_value, _widened(kernel), sets[0], sets[-1])
            _require(result.dtype == np.float32, kernel, "turns float32 sets into float64 values")


def _value(node: Kernel | Distance, x: PointSet, y: PointSet) -> jax.Array:
    return node.squared(x, y) if isinstance(node, Distance) else node(x, y)


def _matrix_and_power(node: Kernel | Distance) -> tuple[Callable[..., jax.Array], int]:
    return (distance_matrix, 2) if isinstance(node, Distance) else (gram, 1)


def _widened(node: Kernel | Distance) -> Kernel | Distance:
    floating = lambda leaf: jnp.issubdtype(jnp.result_type(leaf), jnp.floating)  # noqa: E731
    return jax.tree.map(lambda leaf: np.asarray(leaf, float) if floating(leaf) else leaf, node)


def _require(holds: Any, node: Kernel | Distance, fault: str) -> None:
    if not holds:
        raise AssertionError(f"{node!r} {fault}.")


def _check_values(node: Kernel | Distance, sets: PointSet) -> None:
    singles, tolerance = list(sets), TOLERANCES[sets.dtype]

    def by_pairs(rows: list[PointSet], columns: list[PointSet]) -> np.ndarray:
        return np.array([[_value(node, x, y) for y in columns] for x in rows])

    expected = by_pairs(singles, singles)
    _require(np.isfinite(expected).all(), node, "has values that are not finite")
    size = np.abs(expected).max()

    def agrees(values: np.ndarray, fault: str) -> None:
        error = np.abs(values - expected).max()
        _require(error <= tolerance * size, node, f"{fault}: off by {error:.3g} in {size:.3g}")
        _require(values.dtype == sets.dtype, node, f"gives {values.dtype} for {sets.dtype} sets")

    agrees(expected.T, "is not symmetric")
    order = np.random.default_rng(0).permutation(sets.capacity)
    shuffled = [PointSet(np.asarray(x.points)[order], np.asarray(x.weights)[order]) for x in sets]
    agrees(by_pairs(shuffled, singles), "depends on the order of the points")
    padded = _padded_with_nan(sets)
    agrees(by_pairs(list(padded), singles), "depends on the padding")

    matrix, power = _matrix_and_power(node)
    own = np.asarray(matrix(node, padded))
    agrees(own**power, "has a matrix that differs from its calls on pairs")
    _require((own == own.T).all(), node, "has a matrix that is not exactly symmetric")
    agrees(np.asarray(jax.jit(matrix)(node, padded, sets)) ** power, "differs under jit")
    mapped = jax.vmap(jax.vmap(_value, (None, None, 0)), (None, 0, None))
    agrees(np.asarray(jax.jit(mapped)(node, sets, padded)), "differs under vmap")
    _check_definiteness(node, expected.astype(float), tolerance)


def _padded_with_nan(sets: PointSet) -> PointSet:
    weights = np.pad(sets.weights, ((0, 0), (1, 0)))
    points = np.pad(sets.points, ((0, 0), (1, 0), (0, 0)))
    return PointSet(np.where(weights[..., None] != 0, points, np.nan), weights)


def _check_definiteness(node: Kernel | Distance, values: np.ndarray, tolerance: float) -> None:
    claims = {"positive definite": values} if getattr(node, "positive_definite", False) else {}
    if isinstance(node, Distance):
        _require(not values.diagonal().any(), node, "is not exactly 0 between equal sets")
        centring = np.eye(len(values)) - 1 / len(values)
        if node.hilbertian:
            claims["Hilbertian"] = -centring @ values @ centring
        if node.negative_type:
            claims["of negative type"] = -centring @ np.sqrt(values) @ centring
    for claim, matrix in claims.items():
        lowest, *_, highest = np.linalg.eigvalsh(matrix)[[0, -1]]
        fault = f"claims to be {claim}, but has the eigenvalue {lowest:.3g}"
        _require(lowest >= -tolerance * abs(highest), node, fault)


def _check_gradients(node: Kernel | Distance, sets: PointSet) -> None:
    raw, rebuild = unconstrain(_widened(node))
    padded, rng = _padded_with_nan(sets), np.random.default_rng(0)
    x, y = padded[0], sets[-1].resized(padded.capacity)
    spread = np.concatenate(sets.unpad()).std(0).max() or 1.0
    mix = rng.normal(size=(len(sets),) * 2)

    @jax.jit
    @jax.value_and_grad
    def of_pair(inputs: Inputs, y: PointSet) -> jax.Array:
        return _value(rebuild(inputs[0]), x.with_points(inputs[1]), y)

    @jax.jit
    @jax.value_and_grad
    def of_matrix(inputs: Inputs) -> jax.Array:
        matrix, power = _matrix_and_power(node)
        return (matrix(rebuild(inputs[0]), padded.with_points(inputs[1])) ** power * mix).sum()

    at_equal_sets = jax.tree.leaves(of_pair((raw, x.points), x)[1])
    _require(all(np.isfinite(a).all() for a in at_equal_sets), node, NOT_FINITE)
    _check_slopes(node, "", lambda inputs: of_pair(inputs, y), raw, x, spread)
    _check_slopes(node, " of its matrix", of_matrix, raw, padded, spread)


def _check_slopes(
    node: Kernel | Distance,
    subject: str,
    value_and_grad: Callable[[Inputs], tuple[jax.Array, Inputs]],
    raw: dict[str, jax.Array],
    sets: PointSet,
    spread: float,
) -> None:
    """Compare with finite differences, along each hyperparameter and along the points."""
    inputs, rng, step = (raw, sets.points), np.random.default_rng(0), 1e-6
    value, gradient = value_and_grad(inputs)
    _require(all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradient)), node, NOT_FINITE)
    _require(
        not np.asarray(gradient[1])[~np.asarray(sets.mask)].any(), node, "pulls on the padding"
    )

    moves: dict[str, Any] = {
        name: ({name: rng.normal(size=leaf.shape)}, 0.0) for name, leaf in raw.items()
    }
    moves["the points"] = ({}, spread * rng.normal(size=sets.points.shape))
    for name, (changes, shift) in moves.items():
        move = ({key: changes.get(key, 0.0) for key in raw}, shift)
        rates = jax.tree.map(lambda g, m: (np.asarray(g) * m).sum(), gradient, move)
        ahead, behind = (
            value_and_grad(jax.tree.map(lambda a, m, h=h: np.asarray(a) + h * m, inputs, move))[0]
            for h in (step, -step)
        )
        claimed, measured = sum(jax.tree.leaves(rates)), (ahead.item() - behind.item()) / (2 * step)
        allowed = GRADIENT_TOLERANCE * (abs(measured) + abs(value.item()))
        fault = f"has the slope {claimed:.6g} in {name}{subject}, but finite differences give"
        _require(abs(claimed - measured) <= allowed, node, f"{fault} {measured:.6g}")
