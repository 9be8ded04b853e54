"""What all sites share: identity, the test of feasibility, the repair and the sampler."""

import abc
import functools
import json
import math
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxsets.core import arguments
from jaxsets.core.numerics import floating_type, is_traced, known, namespace
from jaxsets.core.sets import PointSet, Sets, as_sets
from jaxsets.core.sets.batches import gathered
from jaxsets.core.sets.domains import POINTS
from jaxsets.core.sets.point_set import stored
from jaxsets.core.sets.rounding import CAST_TOLERANCE
from jaxsets.core.sets.rows import Rows, name_set
from jaxsets.ops.padding import with_standard_capacity
from jaxsets.sites import batches, filling, sampling
from jaxsets.sites.frame import Frame, Region

#: The share of a site's size by which a feasible layout may break a limit.
TOLERANCE = 1e-6
REFUGES = 256
# With a minimum spacing, a repair holds all pairs at once.
MAX_PAIRS = 4096**2


class Site(abc.ABC):
    """A region in which points keep ``min_spacing`` from each other and from ``fixed`` ones.

    A site is an immutable value, with its geometry in float64. Its methods take one layout or a
    batch, in the user's coordinates.
    """

    min_spacing: float
    #: Points that stand already, inside the region or not. They are no part of a layout.
    fixed: Float[np.ndarray, "k d"]

    def _store(self, min_spacing: float, fixed: Any, **geometry: Any) -> None:
        vars(self).update(geometry, _frames={}, _names=[*geometry, "min_spacing", "fixed"])
        vars(self)["min_spacing"] = arguments.length("min_spacing", min_spacing)
        vars(self)["fixed"] = arguments.positions("fixed", fixed, self.dimension)

    @property
    @abc.abstractmethod
    def bounds(self) -> tuple[Float[np.ndarray, " d"], Float[np.ndarray, " d"]]:
        """The lower and upper corners of the smallest box around the region."""

    @abc.abstractmethod
    def _rings(self) -> list[np.ndarray]:
        """`outline`, for a site known to be 2-D."""

    @abc.abstractmethod
    def _shifted(self, offset: np.ndarray) -> dict[str, Any]:
        """The arguments that change when the region moves."""

    @abc.abstractmethod
    def _region(self, origin: np.ndarray, unit: float, margin: np.ndarray | None) -> Region:
        """The region in local coordinates, less a local margin along each axis."""

    @abc.abstractmethod
    def _packing_bound(self) -> float:
        """A number of points that no feasible layout exceeds, given a positive spacing."""

    @property
    def dimension(self) -> int:
        return len(self.bounds[0])

    @property
    def centre(self) -> Float[np.ndarray, " d"]:
        """The middle of `bounds`."""
        return (self.bounds[0] + self.bounds[1]) / 2

    @property
    def size(self) -> float:
        """A disc's radius; otherwise half the diagonal of `bounds`."""
        return math.dist(*self.bounds) / 2

    def outline(self) -> list[Float[np.ndarray, "k 2"]]:
        """Closed rings around a 2-D site: anticlockwise, and clockwise around its holes."""
        if self.dimension != 2:
            raise ValueError(f"Only a 2-D site has an outline, and this one is {self.dimension}-D.")
        return self._rings()

    def translated(self, offset: ArrayLike) -> Self:
        """The same site, with its fixed points, moved by ``offset`` in float64."""
        shift = arguments.position("offset", offset)
        if len(shift) != self.dimension:
            raise ValueError(f"offset has shape {shift.shape}, but the site is {self.dimension}-D.")
        return type(self)(**self._arguments | self._shifted(shift) | {"fixed": self.fixed + shift})

    def describe(self) -> dict[str, Any]:
        """Plain data for JSON, from which `from_description` rebuilds the site."""
        return json.loads(self._identity)

    def feasible(self, sets: Sets, tolerance: float | None = None) -> Bool[ArrayLike, "*batch"]:
        """Whether each layout breaks no limit by more than ``tolerance``, a length.

        The default is 1e-6 of `size`. Concrete input is checked in float64, in any mode.

        >>> from jaxsets.sites import Box
        >>> Box([0], [1], min_spacing=0.5).feasible([[[0], [1]], [[0], [0.4]], [[2]]]).tolist()
        [True, False, False]
        """
        slack = TOLERANCE * self.size if tolerance is None else tolerance
        slack = arguments.length("tolerance", slack)
        layouts = gathered(sets, "layout")
        if isinstance(layouts, Rows):
            points = layouts.points if layouts.points.size else np.zeros((0, self.dimension))
            values = PointSet.unchecked(*layouts._replace(points=points).padded(np.dtype(float)))
        elif (values := known(layouts)) is None:
            frame = self.frame(layouts.dtype)
            return batches.satisfied(frame, self.admit(layouts), slack / frame.unit)
        return self._holds(values.points, values.mask, slack)

    def project(self, sets: Sets) -> PointSet:
        """A feasible layout near each given one. Feasible layouts and padding stay as they are.

        Where none is found, concrete input gets an error and traced input NaN.

        >>> from jaxsets.sites import Disc
        >>> Disc((0, 0), 5).project([[30.0, 40.0]]).unpad().round(4).tolist()
        [[3.0, 4.0]]
        """
        layouts, found = self.attempt(sets)
        if (outcome := known(found)) is None:
            lost = ~found[..., None, None] & layouts.mask[..., None]
            return layouts.with_points(jnp.where(lost, jnp.nan, layouts.points))
        if not outcome.all():
            at = tuple(np.argwhere(~outcome)[0])
            advice = self.no_room(int(layouts.count[at]))
            raise ValueError(f"Cannot repair {name_set('layout', at)}. {advice}")
        return layouts

    def attempt(self, sets: Sets) -> tuple[PointSet, Bool[Array, "*batch"]]:
        """`project` with no error: the layouts as far as they got, and which are feasible."""
        layouts = self.admit(sets)
        frame = self.frame(layouts.dtype)
        if is_traced(layouts):
            return batches.project(frame, layouts)
        keep = np.asarray(self.feasible(layouts))
        if keep.all():
            return jax.tree.map(lambda array: stored(array, array.dtype), (layouts, keep))
        repaired, found = batches.project(frame, with_standard_capacity(layouts))
        # Within the caller's jit, even constant input has a traced result.
        xp = namespace(found)
        moved = xp.asarray(repaired.points)[..., : layouts.capacity, :]
        points = xp.where(keep[..., None, None], xp.asarray(layouts.points), moved)
        found = stored(keep | xp.asarray(found), keep.dtype)
        arrays = (stored(array, layouts.dtype) for array in (points, layouts.weights))
        return PointSet.unchecked(*arrays), found

    def sample(self, key: Array, count: int, n: int | tuple[int, int]) -> PointSet:
        """``count`` feasible layouts of ``n`` points, or of ``(low, high)`` points inclusive.

        On a sparse site they are close to uniform over all feasible layouts.

        >>> from jaxsets.sites import Disc
        >>> Disc((0, 0), 1300, min_spacing=260).sample(jax.random.key(0), 300, 16)
        PointSet(float32[300, 16, 2])
        """
        count = arguments.whole("count", count)
        limits = [arguments.whole("n", end) for end in (n if np.ndim(n) else (n, n))]  # type: ignore
        if len(limits) != 2 or limits[0] > limits[1]:
            raise ValueError(f"n must be a number or (low, high) with low <= high, not {n}.")
        if not isinstance(key, jax.Array | np.ndarray) or jax.random.key_data(key).ndim != 1:
            raise TypeError(f"key must be one JAX key, such as jax.random.key(0), not {key!r}.")
        self._check_room(limits[1])
        return filling.sample(self, key, count, limits[0], limits[1], floating_type())

    def uniform(
        self, key: Array, shape: int | tuple[int, ...] = (), dtype: DTypeLike = float
    ) -> Float[Array, "*shape d"]:
        """Independent uniform points of the region, whatever the spacing. Pure.

        >>> from jaxsets.sites import Box
        >>> Box([0, 0, 0], [1, 2, 3]).uniform(jax.random.key(0), 5).shape
        (5, 3)
        """
        shape = tuple(arguments.whole("shape", size) for size in np.atleast_1d(shape))
        return batches.uniform(self.frame(floating_type(dtype)), key, shape)

    def admit(self, sets: Sets) -> PointSet:
        """The layouts as a `PointSet`, or an error if they cannot belong on this site."""
        layouts = as_sets(sets, "layout")
        self._check_shape(layouts.points.shape)
        POINTS.check(layouts)
        values = known(layouts.weights)
        if self.min_spacing:
            check_pair_count(layouts.capacity, len(self.fixed))
            self._check_room(0 if values is None else int((values != 0).sum(-1).max(initial=0)))
        return layouts

    def no_room(self, n: int) -> str:
        """What to tell a user when the search for a feasible layout has failed."""
        return (
            f"Found no way to fit {n} points on this site with min_spacing={self.min_spacing:g}. "
            "Use fewer points, a smaller spacing or a larger site."
        )

    def frame(self, dtype: DTypeLike, *, host: bool = False) -> Frame:
        """The site for code that stores layouts as ``dtype``. On the ``host`` it is float64."""
        dtype = np.dtype(dtype)
        frames = vars(self)["_frames"]
        if (dtype, host) not in frames:
            frames[dtype, host] = (
                self._build_frame(dtype)
                if host
                else jax.tree.map(lambda leaf: stored(leaf, dtype), self.frame(dtype, host=True))
            )
        return frames[dtype, host]

    def _build_frame(self, dtype: np.dtype) -> Frame:
        lower, upper = self.bounds
        with np.errstate(over="ignore", invalid="ignore"):
            rounding = np.spacing(np.maximum(-lower, upper).astype(dtype)).astype(float) / 2
        if not (rounding <= CAST_TOLERANCE * (upper - lower)).all():
            raise ValueError(
                f"{dtype} is too coarse for a site from {lower} to {upper}. Use "
                "site.translated(-site.centre), or 64-bit mode: "
                "jax.config.update('jax_enable_x64', True)."
            )
        origin, unit = self.centre.astype(dtype).astype(float), self._unit
        half_widths = (upper - lower) / 2 / unit
        # Room for the rounding of local arithmetic, and then for that of storing the result.
        margin = max(4 * float(np.finfo(dtype).eps), 1e-11) * half_widths + rounding / unit
        resolution = np.linalg.norm(margin)
        spacing = self.min_spacing / unit or None
        frame = Frame(
            origin=origin,
            unit=unit,
            half_widths=half_widths,
            tolerance=TOLERANCE * self.size / unit,
            margin=margin,
            resolution=resolution,
            region=self._region(origin, unit, None),
            inner=self._region(origin, unit, margin),
            spacing=spacing,
            safe_spacing=spacing and spacing + 2 * resolution,
            fixed=(self._near_fixed - origin) / unit,
            refuges=None,
        )
        return frame._replace(refuges=sampling.scatter(frame, np.random.default_rng(0), REFUGES))

    @property
    def _unit(self) -> float:
        return 2.0 ** round(math.log2(self.size))

    @functools.cached_property
    def _near_fixed(self) -> np.ndarray:
        """The fixed points that are close enough to matter."""
        lower, upper = self.bounds
        reach = 1.01 * self.min_spacing
        return self.fixed[((self.fixed > lower - reach) & (self.fixed < upper + reach)).all(-1)]

    @functools.cached_property
    def _exact_region(self) -> Region:
        return self._region(self.centre, self._unit, None)

    @functools.cached_property
    def _most_points(self) -> float:
        return self._packing_bound() * (1 + 1e-4) if self.min_spacing else math.inf

    def _holds(self, points: np.ndarray, mask: np.ndarray, slack: float) -> Any:
        """`feasible` in float64. A tree finds close pairs, so no size is too large."""
        self._check_shape(points.shape)
        batch, unit = mask.shape[:-1], self._unit
        owners = np.nonzero(mask.reshape(math.prod(batch), mask.shape[-1]))[0]
        local = (points[mask].astype(np.float64) - self.centre) / unit
        with np.errstate(over="ignore", invalid="ignore"):
            inside = self._exact_region.clearance(local) >= -slack / unit
        good = np.ones(math.prod(batch), bool)
        good[owners[~inside]] = False
        if (spacing := (self.min_spacing - slack) / unit) > 0:
            local, owners = local[inside], owners[inside]
            # A further coordinate keeps different layouts apart.
            apart = np.column_stack([local, 2 * spacing * owners])
            nearest = scipy.spatial.KDTree(apart).query(
                apart, [2], distance_upper_bound=2 * spacing
            )[0][:, 0]
            if len(self._near_fixed):
                fixed = scipy.spatial.KDTree((self._near_fixed - self.centre) / unit)
                nearest = np.minimum(nearest, fixed.query(local)[0])
            good[owners[nearest < spacing]] = False
        return good.reshape(batch)[()]

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        if len(shape) < 2 or shape[-1] != self.dimension:
            raise ValueError(f"Layouts on this site are [..., n, {self.dimension}], not {shape}.")

    def _check_room(self, n: int) -> None:
        if n > self._most_points:
            raise ValueError(
                f"{n} points will not fit on this site with min_spacing={self.min_spacing:g}: "
                f"it has room for at most {int(self._most_points)}."
            )
        if self.min_spacing:
            check_pair_count(n, len(self.fixed))

    @property
    def _arguments(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in vars(self)["_names"]}

    @functools.cached_property
    def _identity(self) -> str:
        description = {"kind": type(self).__name__, **self._arguments}
        return json.dumps(description, default=np.ndarray.tolist)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Site) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __repr__(self) -> str:
        fields = self.describe()
        kind = fields.pop("kind")
        return f"{kind}({', '.join(f'{k}={v!r}' for k, v in fields.items() if v)})"

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A site cannot change. Build a new one with another {name}.")

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), **self._arguments), ()


def check_pair_count(n: int, fixed: int) -> None:
    """Refuse layouts whose pairs would not fit in memory."""
    if n * (n + fixed) > MAX_PAIRS:
        raise ValueError(
            f"{n} points with {fixed} fixed neighbours are too many for a site with a minimum "
            f"spacing: n * (n + fixed) may be at most {MAX_PAIRS:,}, which is 4,096 points alone."
        )
