"""Heat flow from a diagram's points, and the scale-space kernel (Reininghaus et al.)."""

from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, ScalarLike

from jaxsets.core.numerics import safe_sqrt
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import DIAGRAM, GRADED_DIAGRAM
from jaxsets.ops.calls import set_function
from jaxsets.ops.pair_sums import MirroredGaussianSum, mirrored_gaussian
from jaxsets.ops.structures import induced_square
from jaxsets.ops.sums import field

#: Gives each bar a weight, from an array of lifetimes.
type Weight = Callable[[Array], Array]


def lifetimes(f: PointSet) -> Float[Array, "n"]:
    """Death minus birth."""
    return f.points[..., 1] - f.points[..., 0]


def masses(f: PointSet, weight: Weight | None) -> Float[Array, "n"]:
    """Each bar's mass, times the weight of its lifetime."""
    if weight is None:
        return f.weights
    # A weight such as log or a root is singular at the padding's lifetime of 0.
    factors = weight(jnp.where(f.mask, lifetimes(f), 1))
    return jnp.where(f.mask, f.weights * factors, 0).astype(f.dtype)


def heat_embedding(sigma: ScalarLike, weight: Weight | None) -> MirroredGaussianSum:
    """The structure of `scale_space`."""
    return MirroredGaussianSum(2 * sigma**0.5, masses=partial(masses, weight=weight))


@set_function(DIAGRAM, sets=1, positive=("sigma",), static=("weight",))
def heat(
    f: PointSet, at: Float[ArrayLike, "*places 2"], sigma: ScalarLike, weight: Weight | None = None
) -> Float[Array, "*places"]:
    r"""The solution of the heat equation that starts from the bars and is 0 on the diagonal.

    .. math:: \Psi(x) = \frac{1}{4\pi\sigma} \sum_p e^{-|x-p|^2/4\sigma} - e^{-|x-\bar p|^2/4\sigma}

    The bar :math:`\bar p` is p mirrored in the diagonal. This is the feature map of `scale_space`
    (Reininghaus et al., 2015).

    Args:
        f: A diagram of shape ``[n, 2]``, or a batch of them.
        at: The ``[*places, 2]`` points (birth, death) at which to evaluate it.
        sigma: The diffusion time, a positive number in squared units of the diagram.
        weight: A function from ``[n]`` lifetimes to ``[n]`` factors on the bars' masses. By default
            there is none.

    Returns:
        An array of shape ``[*batch, *places]``. Below the diagonal its sign is reversed.

    >>> [round(float(v), 4) for v in heat([[0.0, 1.0]], [[0.0, 1.0], [0.5, 0.5]], sigma=0.5)]
    [0.1006, 0.0]
    """
    at = jnp.asarray(at)
    if at.shape[-1:] != (2,):
        raise ValueError(f"at has shape {at.shape}, but must be [..., 2].")
    places, rate = at.reshape(-1, 2), 1 / (4 * jnp.asarray(sigma))
    # The heat is odd about the diagonal, and below it the mirror factor would overflow.
    below = places[:, 1] < places[:, 0]
    places = jnp.where(below[:, None], places[:, ::-1], places)
    values = field(
        lambda p, q: mirrored_gaussian(p, q, rate),
        PointSet.unchecked(f.points, masses(f, weight)),
        places,
    )
    return jnp.where(below, -values, values).reshape(at.shape[:-1])


@set_function(DIAGRAM, positive=("sigma",), static=("weight",))
def scale_space(
    f: PointSet, g: PointSet, sigma: ScalarLike, weight: Weight | None = None
) -> Float[Array, ""]:
    r"""The persistence scale-space kernel (Reininghaus et al., 2015).

    .. math:: k(F, G) = \frac{1}{8\pi\sigma} \sum_{p \in F, q \in G}
              e^{-|p-q|^2/8\sigma} - e^{-|p-\bar q|^2/8\sigma}

    The bar :math:`\bar q` is q mirrored in the diagonal. The kernel is the inner product of the
    diagrams' `heat` above the diagonal.

    Args:
        f, g: Diagrams of shape ``[n, 2]`` and ``[m, 2]``, or batches of them.
        sigma: The diffusion time, a positive number in squared units of the diagrams.
        weight: A function from ``[n]`` lifetimes to ``[n]`` factors on the bars' masses. By default
            there is none.

    Returns:
        The kernel's value, of shape ``[*batch]``.

    >>> bar = [[0.0, 1.0]]
    >>> round(float(scale_space(bar, bar, sigma=0.5)), 4)
    0.0313
    """
    return heat_embedding(sigma, weight)(f, g)


@set_function(GRADED_DIAGRAM, positive=("sigma",), static=("weight",), order=2)
def scale_space_distance(
    f: PointSet, g: PointSet, sigma: ScalarLike, weight: Weight | None = None
) -> Float[Array, ""]:
    r"""The L2 distance between two diagrams' heat embeddings, for the `scale_space` kernel k.

    .. math:: d(F, G) = \sqrt{k(F, F) + k(G, G) - 2 k(F, G)}

    Args:
        f, g: Diagrams of shape ``[n, 2]`` and ``[m, 2]``, or batches of them.
        sigma: The diffusion time, a positive number in squared units of the diagrams.
        weight: A function from ``[n]`` lifetimes to ``[n]`` factors on the bars' masses. By default
            there is none.

    Returns:
        The distance, of shape ``[*batch]``.

    >>> round(float(scale_space_distance([[0.0, 1.0]], [], sigma=0.5)), 4)
    0.1769
    """
    return safe_sqrt(induced_square(heat_embedding(sigma, weight), f, g))
