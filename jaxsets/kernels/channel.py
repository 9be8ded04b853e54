"""A kernel on one homology dimension, or on one kind of point."""

import functools
import operator
import warnings
from collections.abc import Iterable
from typing import Self

import numpy as np

from jaxsets.core.parameters import Parameter, positive, static
from jaxsets.core.sets import Sets, checked_batches, pad
from jaxsets.core.sets.channels import in_channel
from jaxsets.core.sets.domains import Domain
from jaxsets.core.sets.summaries import typical
from jaxsets.pairwise import Composite, Kernel
from jaxsets.pairwise.base import check_kind
from jaxsets.pairwise.kernel import WRAP_FUNCTION, scaled

# The weight of a channel is chosen from at most this many of the sets.
CALIBRATION_SETS = 32


class Channel(Kernel):
    r"""A kernel on one homology dimension, or on one kind of point.

    .. math:: k(X, Y) = \mathrm{variance} \, k_0(X_c, Y_c)

    :math:`X_c` holds the points whose last column is c, without that column.
    ``diagrams(..., dimension=[0, 1])`` makes such sets.

    Args:
        kernel: The inner kernel.
        channel: c, a whole number.
        variance: The channel's weight. By default it is 1 until `initialize` scales a kernel with
            no variance of its own to a typical size of 1, so that in a sum the channels start level
            and their weights are fitted.

    >>> from jaxsets.kernels import Count
    >>> labelled = [[0.0, 1.0, 0], [0.0, 2.0, 0], [3.0, 4.0, 1]]
    >>> float((Channel(Count(), 0) + Channel(Count(), 1, variance=10))(labelled, labelled))
    14.0
    """

    kernel: Kernel
    channel: int = static()
    variance: Parameter = positive(optional=True)

    def validate(self) -> None:
        check_kind(self, "kernel", Kernel, WRAP_FUNCTION)
        if not isinstance(self.channel, int | np.integer):
            raise TypeError(f"channel must be a whole number, not {self.channel!r}.")

    @property
    def domain(self) -> Domain:
        return Domain(essential=True, channels=((int(self.channel), self.kernel.domain),))

    @property
    def has_variance(self) -> bool:
        return self.variance is not None or self.kernel.has_variance

    def initialize(self, sets: Sets) -> Self:
        own = in_channel(checked_batches(self.domain, sets=sets)[0], self.channel)
        if not own.weights.any():
            warnings.warn(f"No set has a point in channel {self.channel}.", stacklevel=2)
        # At one capacity, all channels share their programs.
        own = pad(own.unpad(), [row[row != 0] for row in own.weights]).resized(own.capacity)
        kernel = self.kernel.initialize(own)
        if kernel.has_variance or self.variance is not None:
            return self.replace(kernel=kernel)
        sample = own[np.resize(np.random.default_rng(0).permutation(len(own)), CALIBRATION_SETS)]
        return self.replace(kernel=kernel, variance=1 / typical(np.asarray(kernel(sample, sample))))

    def structure(self) -> Composite:
        variance = 1 if self.variance is None else self.variance
        return scaled(self.kernel, variance, int(self.channel))


def over_channels(kernel: Kernel, channels: Iterable[int]) -> Kernel:
    """The sum of a `Channel` for each of ``channels``, each with hyperparameters of its own.

    Args:
        kernel: The kernel for every channel.
        channels: At least one whole number, such as homology dimensions.

    Returns:
        A `Sum`, nested to the left, or the `Channel` itself if there is only one.

    >>> from jaxsets.kernels import ScaleSpace
    >>> over_channels(ScaleSpace(), [0, 1]).right.channel
    1
    """
    if not (parts := [Channel(kernel, channel) for channel in channels]):
        raise ValueError("channels must hold at least one channel.")
    return functools.reduce(operator.add, parts)
