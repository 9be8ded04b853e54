"""Weights that depend on where a point lies."""

from typing import Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxsets.core.parameters import Parameter, check_complete, fixed, measured, positive, real
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.summaries import pooled_points, typical
from jaxsets.pairwise import Tunable


class Region(Tunable):
    r"""A soft region whose points count for more, for the ``weight=`` of `MMD` and `MeanMap`.

    .. math:: w(x) = \mathrm{background} + e^{-|x - \mathrm{centre}|^2 / 2 \, \mathrm{extent}^2}

    The `centre` is ``around + shift * unit``. A fit moves it through ``shift`` alone, so that
    metres and unit squares give the same model.

    Args:
        around: The ``[d]`` point at which the centre starts; ``fixed(...)`` holds it there. By
            default `initialize` takes the median of the points.
        extent: The region's width, one positive number or ``[d]`` of them. By default `initialize`
            takes the spread of the points.
        background: The weight far from the centre, by default 0.01. A 0 stays 0 in a fit.
        shift: The centre's ``[d]`` displacement, by default 0.
        unit: The length of a unit of ``shift``, which is never fitted. By default it is 1 until
            `initialize` makes it the spread of the points.

    >>> region = Region(around=[0.0, 0.0], extent=1.0, background=0.0)
    >>> [round(weight, 4) for weight in region([[0.0, 0.0], [1.0, 0.0]]).tolist()]
    [1.0, 0.6065]
    """

    around: Parameter = real()
    extent: Parameter = positive()
    background: Parameter = positive(0.01, allow_zero=True)
    shift: Parameter = real(optional=True)
    unit: Parameter = measured(optional=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        # The centre is fitted through its shift alone, so a fixed start means a fixed shift.
        for name in ("around", "shift") if self.tags["around"].fixed else ("around",):
            self._assign(name, fixed(getattr(self, name)), self.tags[name])

    def choose(self, sets: PointSet) -> Self:
        points = pooled_points(sets)
        points = points if len(points) else np.zeros((1, sets.dimension))
        middle = np.median(points, 0)
        spread = typical(np.linalg.norm(points - middle, axis=1)) / np.sqrt(sets.dimension)
        return self.fill(
            around=lambda: middle,
            extent=lambda: spread,
            shift=lambda: np.zeros(sets.dimension),
            unit=lambda: spread,
        )

    @property
    def centre(self) -> Float[np.ndarray, "d"]:
        """The centre of the region, in the points' own coordinates."""
        check_complete(self)
        return np.asarray(self.around, float) + np.asarray(self._displacement(), float)

    def __call__(self, points: Float[Array, "n d"]) -> Float[Array, "n"]:
        check_complete(self)
        points = jnp.asarray(points)
        for name in ("around", "extent", "shift"):
            if (shape := np.shape(getattr(self, name))) not in ((), points.shape[-1:]):
                raise ValueError(
                    f"{name} has shape {shape}, but the points have {points.shape[-1]} coordinates."
                )
        # Subtracting in turn keeps a small shift from being rounded away on map coordinates.
        gaps = ((points - self.around) - self._displacement()) / self.extent
        return self.background + jnp.exp(-(gaps**2).sum(-1) / 2)

    def _displacement(self) -> ArrayLike:
        return 0 if self.shift is None else self.shift * (1 if self.unit is None else self.unit)
