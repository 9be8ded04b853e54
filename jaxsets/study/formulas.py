"""What the user knows in closed form: a term of the objective, and limits."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, Float

from jaxsets.core.numerics import Values, floating_type, is_traced, jit, namespace
from jaxsets.core.sets import PointSet
from jaxsets.layout.search import ByIdentity
from jaxsets.ops.batching import over_batches
from jaxsets.study.goal import no_tally
from jaxsets.study.space import Space
from jaxsets.study.trials import Layout, padded

type ClosedForm = Callable[[PointSet], ArrayLike]

#: A limit keeps this many times clear of what a step in the coordinates' last digit changes.
CLEARANCE = 3


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Formula:
    """A user's function of one layout in their coordinates, as a vector.

    It runs in JAX's floating type. Tracing it in a second one would break the NumPy arrays that it
    holds, whose conversions JAX 0.12 caches by identity.
    """

    function: ByIdentity
    name: str
    #: Layouts are padded to this many rows.
    capacity: int
    differentiable: bool = True

    @staticmethod
    def of(name: str, fn: Any, space: Space) -> Formula:
        """Traced once, so that a function which cannot be is refused before any run."""
        if not callable(fn):
            raise TypeError(f"{name} must be a function of a PointSet, not {fn!r:.200}.")
        (low, high), dtype = space.counts, floating_type()
        formula = Formula(ByIdentity(fn), name, high if low < high else 0)

        def failure(transformed: Callable[[PointSet], Any]) -> Exception | None:
            shapes = (2, high, len(space.origin)), (2, high)
            batch = PointSet.unchecked(*(jax.ShapeDtypeStruct(shape, dtype) for shape in shapes))
            try:
                jax.eval_shape(transformed, batch)
            except Exception as error:
                return error
            return None

        if error := failure(formula):
            raise TypeError(
                f"{name} cannot be traced by JAX: {str(error).partition('\n')[0]:.200} It gets a "
                "PointSet, so use jax.numpy on its .points. What needs other code belongs in the "
                "simulator's Outcome."
            ) from error
        gradient = jax.grad(lambda layouts: formula(layouts).sum())
        return dataclasses.replace(formula, differentiable=not failure(gradient))

    def __call__(self, layouts: PointSet) -> Float[Values, "*batch entries"]:
        values = _evaluated(self, layouts)
        return values if is_traced(values) else np.asarray(values)

    def at(self, layout: Layout) -> Float[np.ndarray, " entries"]:
        """On the host."""
        return np.asarray(self(padded([layout], max(self.capacity, len(layout))))[0], float)


@jit
def _evaluated(formula: Formula, layouts: PointSet) -> jax.Array:
    def one(layout: PointSet) -> jax.Array:
        layout = layout if formula.differentiable else jax.lax.stop_gradient(layout)
        return jnp.asarray(formula.function.fn(layout), layout.dtype).ravel()

    return over_batches(one, [layouts])


class Formulas:
    """A study's closed forms, as its history needs them."""

    def __init__(self, space: Space, known: Any = None, constraints: Any = None) -> None:
        listed = [constraints] if callable(constraints) else constraints or []
        if not isinstance(listed, Sequence):
            raise TypeError(f"constraints must be a list of functions, not {listed!r:.200}.")
        self.known = None if known is None else Formula.of("known", known, space)
        self.limits = [Formula.of(f"constraints[{k}]", fn, space) for k, fn in enumerate(listed)]
        self._known_values: dict[bytes, float] = {}

    def known_value(self, layout: Layout) -> float:
        """The term for a trial's layout, or 0 if there is none."""
        if self.known is None:
            return 0.0
        if (key := layout.tobytes()) not in self._known_values:
            if (value := self.known.at(layout)).shape != (1,) or not np.isfinite(value).all():
                raise ValueError(f"known must give one finite number, not {value!s:.200}.")
            self._known_values[key] = float(value[0])
        return self._known_values[key]

    def broken(self, layout: Layout) -> Formula | None:
        """The first limit that the layout does not meet."""
        return next((f for f in self.limits if not (f.at(layout) <= 0).all()), None)


class Excess(NamedTuple):
    """The sum of a formula's entries above some levels, as a `goal.Function` with no tally."""

    formula: Formula
    origin: Float[Values, "d"]
    levels: Float[Values, "entries"]
    units: Float[Values, "entries"]
    #: No entry counts as less than this.
    floor: Float[Values, ""] | float

    @staticmethod
    def of_term(formula: Formula, space: Space, layouts: list[Layout]) -> Excess:
        """Over its mean at some typical layouts, in units of its deviation there."""
        values = np.ma.masked_invalid([formula.at(layout) for layout in layouts])
        return _stored(
            Excess(formula, space.origin, values.mean(0).filled(0), _units(values), -np.inf)
        )

    @staticmethod
    def of_limit(formula: Formula, space: Space, layouts: list[Layout]) -> Excess:
        """Over a little less than 0, so that rounding cannot carry a layout beyond the limit."""
        rng, is_length = (
            np.random.default_rng(0),
            np.arange(len(space.origin)) < space.site.dimension,
        )
        steps = is_length * np.spacing(np.abs(space.site.bounds).max().astype(floating_type()))
        # Points are rounded each on its own, and the formula's constants for all of them at once.
        own = [x + steps * rng.choice([-1, 1], x.shape) for x in layouts]
        shared = [x + steps * rng.choice([-1, 1], steps.shape) for x in layouts]
        values, *moved = (
            np.ma.masked_invalid([*map(formula.at, each)]) for each in (layouts, own, shared)
        )
        nearest = np.abs(values).argsort(0)[: len(layouts) // 3]
        changes = sum(np.abs(each - values) for each in moved).filled(0)
        rounding = np.quantile(np.take_along_axis(changes, nearest, 0), 0.75, 0)
        return _stored(Excess(formula, space.origin, -CLEARANCE * rounding, _units(values), 0))

    def is_clear(self, layout: Layout) -> bool:
        """Whether a limit is met whatever the rounding. One that is clipped at 0 cannot tell."""
        values = self.formula.at(layout)
        return bool(((values <= self.levels / 2) | (values == 0)).all())

    tally = moved = no_tally

    def total(self, tally: None, layouts: PointSet) -> Values:
        values = self.formula(layouts.with_points(layouts.points + self.origin))
        return namespace(values).maximum((values - self.levels) / self.units, self.floor).sum(-1)


def _units(values: np.ma.MaskedArray) -> np.ndarray:
    deviations, sizes = values.std(0).filled(0), np.abs(values).max(0).filled(0)
    return np.where(deviations > 1e-6 * sizes, deviations, np.where(sizes > 0, sizes, 1))


def _stored(excess: Excess) -> Excess:
    return jax.tree.map(functools.partial(np.asarray, dtype=floating_type()), excess)
