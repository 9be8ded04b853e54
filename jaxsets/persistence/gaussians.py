"""Diagrams as sums of Gaussians: the weighted Gaussian kernel, and persistence images."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, ScalarLike

from jaxsets.core.numerics import dot
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import DIAGRAM
from jaxsets.ops.calls import set_function
from jaxsets.ops.pair_sums import GaussianSum
from jaxsets.persistence.arguments import check_arguments
from jaxsets.persistence.diffusion import Weight, masses


def identity(lifetimes: Array) -> Array:
    """Weigh each bar by its lifetime."""
    return lifetimes


def gaussian_embedding(bandwidth: ArrayLike, weight: Weight | None) -> GaussianSum:
    """The structure of `weighted_gaussian`."""
    return GaussianSum(bandwidth, masses=partial(masses, weight=weight))


@set_function(DIAGRAM, positive=("bandwidth",), static=("weight",))
def weighted_gaussian(
    f: PointSet, g: PointSet, bandwidth: ScalarLike, weight: Weight | None = jnp.arctan
) -> Float[Array, ""]:
    r"""The persistence-weighted Gaussian kernel (Kusano, Fukumizu and Hiraoka, 2016).

    .. math:: k(F, G) = \sum_{p \in F, q \in G}
              w(\mathrm{pers}\,p)\, w(\mathrm{pers}\,q)\, e^{-|p-q|^2 / 2h^2}

    Args:
        f, g: Diagrams of shape ``[n, 2]`` and ``[m, 2]``, or batches of them.
        bandwidth: h, a positive number.
        weight: w, a function of ``[n]`` lifetimes, by default ``arctan``. None stands for 1.

    Returns:
        The kernel's value, of shape ``[*batch]``.

    >>> round(float(weighted_gaussian([[0, 1]], [[0, 1]], bandwidth=1)), 4)
    0.6169
    """
    return gaussian_embedding(bandwidth, weight)(f, g)


@set_function(DIAGRAM, sets=1, positive=("bandwidth",), static=("weight",), check=check_arguments)
def image(
    f: PointSet,
    births: Float[ArrayLike, "b"],
    lifetimes: Float[ArrayLike, "l"],
    bandwidth: ScalarLike,
    weight: Weight | None = identity,
) -> Float[Array, "b l"]:
    r"""The persistence image (Adams et al., 2017), on a grid of births and lifetimes.

    .. math:: \rho(x) = \frac{1}{2\pi h^2} \sum_p w(\mathrm{pers}\,p)\,
              e^{-|x - (b_p, \mathrm{pers}\,p)|^2 / 2h^2}

    The surface is evaluated at the nodes, and not integrated over pixels.

    Args:
        f: A diagram of shape ``[n, 2]``, or a batch of them.
        births: The grid's ``[b]`` births.
        lifetimes: The grid's ``[l]`` lifetimes.
        bandwidth: h, a positive number.
        weight: w, a function of ``[n]`` lifetimes, by default the identity. None stands for 1.

    Returns:
        An array of shape ``[*batch, b, l]``.

    >>> pixels = image([[0, 2]], births=[0, 1], lifetimes=[2], bandwidth=1)
    >>> pixels.shape, round(float(pixels[0, 0]), 4)
    ((2, 1), 0.3183)
    """
    widths = jnp.broadcast_to(bandwidth, 2)

    def density(centres: Array, nodes: Array, width: Array) -> Array:
        gaps = (centres - nodes[:, None]) * (1 / width)
        return jnp.exp(gaps * gaps * -0.5) * (1 / (width * jnp.sqrt(2 * jnp.pi)))

    # Without the barrier XLA prepares each bar again for every node.
    starts, ends, heights = jax.lax.optimization_barrier((*f.points.T, masses(f, weight)))
    across = density(starts, jnp.asarray(births), widths[0])
    up = density(ends - starts, jnp.asarray(lifetimes), widths[1])
    return dot(heights * across, up.T)
