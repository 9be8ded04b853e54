"""The Gaussian wake of IEA Wind Task 37's case studies (Baker et al., 2019)."""

from jaxsets.core.numerics import Values, namespace

THRUST, GROWTH = 8 / 9, 0.0324555


def squared_loss(downwind: Values, across: Values, diameter: float) -> Values:
    """The square of the share of the wind's speed that is lost, as far downwind or upwind."""
    xp = namespace((downwind, across))
    inverse_variance = (GROWTH * xp.abs(downwind) + diameter / 8**0.5) ** -2
    load = THRUST * diameter**2 / 8 * inverse_variance
    # 1 - sqrt(1 - load), in a form that does not cancel far downwind.
    depth = load / (1 + xp.sqrt(1 - load))
    return depth**2 * xp.exp(-(across**2) * inverse_variance)
