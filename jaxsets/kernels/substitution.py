"""Kernels that put a distance between sets into a radial profile."""

from typing import TYPE_CHECKING, Self

from jaxtyping import Array

from jaxsets.core.parameters import Parameter, positive, static
from jaxsets.core.sets import PointSet
from jaxsets.ops.profiles import profile
from jaxsets.pairwise import Composite, Derived, Distance, Kernel
from jaxsets.pairwise.base import check_kind
from jaxsets.pairwise.scales import median_distance

MATERN_PROFILES = {0.5: "matern12", 1.5: "matern32", 2.5: "matern52"}


class Substitution(Derived, Kernel):
    """``variance * profile(distance / scale)``. The default scale is the median distance."""

    distance: Distance
    has_variance = True
    if TYPE_CHECKING:
        # Subclasses declare these, because Matern takes nu before them.
        scale: Parameter = None
        variance: Parameter = None

    @property
    def base(self) -> str:
        """The name of the profile."""
        raise NotImplementedError

    def validate(self) -> None:
        check_kind(self, "distance", Distance, "Induced(kernel) is the distance of a kernel.")

    def choose(self, sets: PointSet) -> Self:
        return self.fill(scale=lambda: median_distance(self.distance, sets))

    @property
    def positive_definite(self) -> bool:
        return self.distance.negative_type if self.base == "matern12" else self.distance.hilbertian

    @property
    def alternative(self) -> str:
        if self.distance.negative_type:
            return f"Laplace({type(self.distance).__name__}(...)), as it is of negative type"
        return self.distance.alternative

    def structure(self) -> Composite:
        def of_distance(value: Array) -> Array:
            squared = value if self.distance.compare_is_squared else value * value
            return self.variance * profile(self.base).value(squared / self.scale / self.scale)

        return Composite([self.distance], of_distance)


class RBF(Substitution):
    """``variance * exp(-d^2 / (2 scale^2))``: positive definite if the distance is Hilbertian.

    Args:
        distance: A distance d between sets, such as ``MMD()`` or ``Induced(kernel)``.
        scale: The distance over which it decays. By default, the median between the sets.
        variance: The value between equal sets.

    >>> from jaxsets.distances import Bottleneck
    >>> round(float(RBF(Bottleneck(), scale=1)([[0, 2]], [])), 4)
    0.6065
    """

    scale: Parameter = positive()
    variance: Parameter = positive(1.0)
    base = "gaussian"


class Laplace(Substitution):
    """``variance * exp(-d / scale)``: positive definite if the distance is of negative type.

    Args:
        distance: A distance d between sets, such as ``MMD()`` or ``Induced(kernel)``.
        scale: The distance over which it decays. By default, the median between the sets.
        variance: The value between equal sets.

    >>> from jaxsets.distances import Bottleneck
    >>> round(float(Laplace(Bottleneck(), scale=1)([[0, 2]], [])), 4)
    0.3679
    """

    scale: Parameter = positive()
    variance: Parameter = positive(1.0)
    base = "matern12"


class Matern(Substitution):
    r"""The Matern kernel of a distance: positive definite if that is Hilbertian.

    With :math:`a = \sqrt{2 \nu}\, d / \mathrm{scale}` it is ``variance`` times :math:`e^{-a}`,
    :math:`(1 + a) e^{-a}` or :math:`(1 + a + a^2 / 3) e^{-a}`.

    Args:
        distance: A distance d between sets, such as ``MMD()`` or ``Induced(kernel)``.
        nu: The smoothness: 0.5, 1.5 or 2.5, which is the default. It is not fitted.
        scale: The distance over which it decays. By default, the median between the sets.
        variance: The value between equal sets.

    >>> from jaxsets.distances import Bottleneck
    >>> round(float(Matern(Bottleneck(), scale=1)([[0, 2]], [])), 4)
    0.524
    """

    nu: float = static(2.5)
    scale: Parameter = positive()
    variance: Parameter = positive(1.0)

    def validate(self) -> None:
        super().validate()
        if self.nu not in MATERN_PROFILES:
            raise ValueError(f"nu must be one of {list(MATERN_PROFILES)}, not {self.nu}.")

    @property
    def base(self) -> str:
        return MATERN_PROFILES[self.nu]
