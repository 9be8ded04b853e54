"""Small numerical tools that the whole library shares."""

import math
import typing
from collections.abc import Callable
from functools import cache, lru_cache, partial, wraps
from types import ModuleType
from typing import Any

import jax
import jax.core
import jax.numpy as jnp
import numpy as np

# Never import this late: it adds to the keys of JAX's caches, so everything would compile again.
from jax.extend.core import get_opaque_trace_state
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike

from jaxsets.core.programs import PROGRAMS

#: A NumPy array on the host, or a JAX array under a trace.
type Values = np.ndarray | Array

#: The rounding step of float32 at 1, and the ends of its range.
EPSILON, TINY, HUGE = 2.0**-23, 2.0**-126, float(np.finfo(np.float32).max)
USE_64_BITS = "use 64-bit mode: jax.config.update('jax_enable_x64', True)."

# At the default precision a GPU or TPU multiplies matrices with 10 bits.
dot = partial(jnp.matmul, precision=jax.lax.Precision.HIGHEST)


def is_traced(tree: Any) -> bool:
    """Whether a JAX transformation is following any leaf."""
    return any(map(_is_tracer, jax.tree_util.tree_leaves(tree)))


def _is_tracer(leaf: Any) -> bool:
    return type(leaf) is not np.ndarray and isinstance(leaf, jax.core.Tracer)


def is_transformed() -> bool:
    """Whether this runs within a JAX transformation, even one that follows none of its values."""
    current = get_opaque_trace_state()
    with jax.core.eval_context():
        return current != get_opaque_trace_state()


def jit[F: Callable[..., Any]](
    fn: F, static_argnums: int | tuple[int, ...] = (), donate_argnums: int | tuple[int, ...] = ()
) -> F:
    """`jax.jit` of a function that is `broadcasting`, whose programs cannot pile up for ever."""

    @wraps(fn)
    def trace(*args: object, **kwargs: object) -> object:
        PROGRAMS.make_room()
        return broadcasting(fn)(*args, **kwargs)

    compiled = jax.jit(trace, static_argnums=static_argnums, donate_argnums=donate_argnums)
    PROGRAMS.functions.add(compiled)
    return typing.cast(F, compiled)


def broadcasting[F: Callable[..., Any]](fn: F) -> F:
    """``fn`` with NumPy's broadcasting, also for users who have JAX refuse it in their own code."""

    @wraps(fn)
    def call(*args: object, **kwargs: object) -> object:
        with jax.numpy_rank_promotion("allow"):
            return fn(*args, **kwargs)

    return typing.cast(F, call)


def known[Tree](tree: Tree) -> Tree | None:
    """The tree with NumPy leaves, or None if ``jit`` or ``vmap`` hides a value.

    Under ``grad`` alone the values are known, so checks and planning still run.
    """
    leaves, structure = jax.tree.flatten(tree)
    values = [x.to_concrete_value() if isinstance(x, jax.core.Tracer) else x for x in leaves]
    if any(value is None for value in values):
        return None
    return jax.tree.unflatten(structure, [np.asarray(value) for value in values])


def namespace(tree: Any) -> ModuleType:
    """NumPy for concrete values, where reshaping compiles nothing; else ``jax.numpy``."""
    return jnp if is_traced(tree) else np


def product(left: Values, right: Values) -> Values:
    """The matrix product, in full precision, and in NumPy for concrete values."""
    if is_traced((left, right)):
        return dot(left, right)
    if left.ndim < 3 or right.ndim > 2:
        return left @ right
    # NumPy would call BLAS once for each matrix of the batch.
    rows = left.reshape(-1, left.shape[-1]) @ right
    return rows.reshape(*left.shape[:-1], *right.shape[1:])


def with_entries(array: Values, index: Any, values: Any) -> Values:
    """A fresh array with these entries set. On the host that happens in place."""
    if is_traced((array, index, values)):
        return jnp.asarray(array).at[index].set(values)
    array[index] = values
    return array


def default_device() -> jax.Device:
    """Where new arrays go, which ``jax.default_device`` may have changed."""
    chosen = jax.config.jax_default_device
    return jax.local_devices(backend=chosen)[0] if isinstance(chosen, str | None) else chosen


def on_cpu() -> bool:
    """Whether new arrays live in the host's memory."""
    return default_device().platform == "cpu"


def unmasked[T](name: str, values: T) -> T:
    """The values, unless a NumPy mask hides some, which a conversion would bring back."""
    if np.ma.is_masked(values):
        row = np.argwhere(np.atleast_1d(np.ma.getmaskarray(np.asanyarray(values))))[0, 0]
        raise ValueError(f"{name} is masked in row {row}. Leave that row out, or fill it.")
    return values


def floating_type(*dtypes: Any) -> np.dtype:
    """The type to compute in: the widest floating one given, and at least float32."""
    return jax.dtypes.canonicalize_dtype(_widest(*dtypes))


@cache
def _widest(*dtypes: DTypeLike) -> np.dtype:
    floats = [dtype for dtype in dtypes if jnp.issubdtype(dtype, jnp.floating)]
    wide = not floats or any(np.dtype(dtype).itemsize >= 8 for dtype in floats)
    return np.dtype(np.float64 if wide else np.float32)


def cast[Tree](tree: Tree, dtype: DTypeLike) -> Tree:
    """Every floating leaf as ``dtype``, so that a hyperparameter never widens a result."""

    def convert(leaf: Any) -> Array:
        floating = jnp.issubdtype(jnp.result_type(leaf), jnp.floating)
        if floating and isinstance(leaf, float | np.ndarray | np.generic):
            leaf = np.asarray(leaf, dtype)  # Converting it in JAX would compile.
        return jnp.asarray(leaf, dtype if floating else None)

    return jax.tree.map(convert, tree)


def strongly_typed[Tree](tree: Tree, dtype: DTypeLike) -> Tree:
    """Floats as at least ``dtype``, and no weak type, which would make a loop compile twice."""

    def convert(leaf: Any) -> Array:
        if jax.dtypes.issubdtype(jax.typeof(leaf).dtype, jax.dtypes.prng_key):
            return leaf
        kind = jnp.result_type(leaf)
        return jnp.asarray(leaf, jnp.result_type(leaf, dtype) if kind.kind == "f" else kind)

    return jax.tree.map(convert, tree)


@lru_cache(maxsize=4096)
def round_up_size(size: float, *, fine: bool = False) -> int:
    """Round a size up to one of a few, so that new data rarely compiles again.

    >>> sorted({round_up_size(size) for size in range(400)})
    [8, 16, 24, 32, 48, 64, 96, 128, 192, 256, 320, 384, 448]
    >>> sorted({round_up_size(size, fine=True) for size in range(100)})
    [8, 12, 16, 20, 24, 28, 32, 40, 48, 56, 64, 80, 96, 112]
    """
    size = math.ceil(size)
    octave = 1 << max(size - 1, 1).bit_length()
    rung = max(4 if fine else 8, octave // (8 if fine or size > 256 else 4))
    return max(8, -(-size // rung) * rung)


def cropped(values: Array, shape: tuple[int, ...]) -> Array:
    """Without the rows that rounded up a shape, and on a CPU without compiling."""
    if values.shape == shape:
        return values
    corner = tuple(map(slice, shape))
    on_host = on_cpu() and not is_traced(values)
    return jax.device_put(np.asarray(values)[corner]) if on_host else values[corner]


def reshaped(values: Array, shape: tuple[int, ...]) -> Array:
    """``values.reshape(shape)``, and on a CPU without compiling."""
    if values.shape == shape or is_traced(values) or not on_cpu():
        return values.reshape(shape)
    return jax.device_put(np.asarray(values).reshape(shape))


def safe_power(value: ArrayLike, exponent: ArrayLike) -> Array:
    """``value ** exponent``, with value and gradient 0 where ``value <= 0``. NaN stays NaN."""
    zero = jnp.less_equal(value, 0)
    return jnp.where(zero, 0, jnp.where(zero, 1, value) ** exponent)


def safe_sqrt(value: ArrayLike) -> Array:
    """The root, with value and gradient 0 where ``value <= 0``. NaN stays NaN."""
    zero = jnp.less_equal(value, 0)
    return jnp.where(zero, 0, jnp.sqrt(jnp.where(zero, 1, value)))


def safe_divide(numerator: ArrayLike, denominator: ArrayLike) -> Array:
    """The quotient, with value and gradient 0 where the denominator is 0."""
    zero = jnp.equal(denominator, 0)
    return jnp.where(zero, 0, numerator / jnp.where(zero, 1, denominator))


@jax.custom_jvp
def zero_value(value: Array, where: Array) -> Array:
    """Remove the rounding error from values known to be 0, and keep their derivatives."""
    return jnp.where(where, 0, value)


zero_value.defjvps(lambda tangent, _result, _value, _where: tangent, None)


def nan_where(value: Values, where: ArrayLike) -> Array:
    """NaN for input that a check would have refused, had a trace not hidden it."""
    return jnp.where(where, jnp.nan, 0).astype(value.dtype) + value


def exact_sum[V: (np.ndarray, Array)](a: V, b: V) -> tuple[V, V]:
    """``a + b`` as rounded, and what the rounding lost (Knuth's two-sum)."""
    total = a + b
    share = total - a
    lost = (a - (total - share)) + (b - share)
    return total, jax.lax.stop_gradient(lost) if is_traced(lost) else lost


def symmetrized(matrix: Array) -> Array:
    """A matrix that is symmetric up to rounding, made exactly so."""
    # Fused with what made the matrix, the two terms would be rounded differently.
    matrix = jax.lax.optimization_barrier(matrix)
    return matrix / 2 + matrix.T / 2


@jax.custom_jvp
def one_minus_exp(u: Array) -> Array:
    """``1 - exp(-u)`` for u >= 0, with all its digits near 0. XLA's `expm1` takes twice as long."""
    series = jnp.zeros_like(u)
    for k in range(12 if u.dtype == jnp.float64 else 6, 0, -1):
        series = 1 / math.factorial(k) - u * series
    return jnp.where(u < 0.25, u * series, 1 - jnp.exp(-u))


one_minus_exp.defjvps(lambda tangent, _result, u: jnp.exp(-u) * tangent)


def covariance_root(covariance: Array) -> Array:
    """An R with ``R R^T = covariance``, which rounding may have left slightly indefinite."""
    values, vectors = jnp.linalg.eigh(covariance)
    return vectors * safe_sqrt(values)
