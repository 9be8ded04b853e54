"""The public methods that all sites share."""

import abc
import contextlib
import functools
import json
import math
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxsets.core import arguments
from jaxsets.core.numerics import floating_type, is_traced, known, namespace
from jaxsets.core.sets import PointSet, Sets, as_sets
from jaxsets.core.sets.batches import gathered
from jaxsets.core.sets.domains import POINTS
from jaxsets.core.sets.point_set import stored
from jaxsets.core.sets.rows import Rows, name_set
from jaxsets.ops.padding import with_standard_capacity
from jaxsets.sites import batches, filling, framing, room
from jaxsets.sites.exact import ExactLimits
from jaxsets.sites.frame import Frame, Region
from jaxsets.sites.value import SiteValue

#: Numbers in any form that NumPy converts, nested lists included.
type Coordinates = ArrayLike | np.typing.ArrayLike


class Site(SiteValue):
    """A region in which points keep a minimum spacing: the base of `Box`, `Disc` and `Polygons`.

    A site is an immutable, hashable value, with its geometry in float64. Its methods take one
    layout or a batch, in the user's coordinates.

    It is also a pytree, so it can be an argument of a jitted function, and another site of the
    same form does not compile again. A traced site has `feasible`, `project`, `attempt`, `uniform`
    and its numeric attributes, which are then JAX arrays. The other methods raise a `TypeError`.

    >>> from jaxsets.sites import Disc
    >>> project = jax.jit(lambda site, x: site.project(x).points)
    >>> round(float(project(Disc([0], 5), jnp.array([[7.0]]))[0, 0]), 3)
    5.0
    """

    #: The least distance between two points of a layout, and from them to the `fixed` points.
    min_spacing: float
    #: Points that stand already, inside the region or not. They are no part of a layout.
    fixed: Float[np.ndarray, "k d"]

    def _store(
        self, dimension: int, min_spacing: float, fixed: Sets | None, **geometry: object
    ) -> None:
        geometry["min_spacing"] = arguments.length("min_spacing", min_spacing)
        geometry["fixed"] = arguments.positions("fixed", fixed, dimension)
        self._set_arguments(geometry)

    @abc.abstractmethod
    def _bounds(self) -> framing.Bounds:
        """`bounds`, from the geometry."""

    @abc.abstractmethod
    def _rings(self) -> list[np.ndarray]:
        """`outline`, for a site known to be 2-D."""

    @abc.abstractmethod
    def _shifted(self, offset: np.ndarray) -> dict[str, object]:
        """The arguments that change when the region moves."""

    @abc.abstractmethod
    def _region(self, origin: np.ndarray, unit: float, margin: np.ndarray | None) -> Region:
        """The region in local coordinates, less a local margin along each axis."""

    @abc.abstractmethod
    def _log_volume(self) -> float:
        """Of the region's length, area or volume."""

    @abc.abstractmethod
    def _packing_bound(self) -> float:
        """A number of points that no feasible layout exceeds, given a positive spacing."""

    @property
    def dimension(self) -> int:
        """The number of coordinates of a point, d."""
        return self.fixed.shape[-1]

    @functools.cached_property
    def bounds(self) -> tuple[Float[np.ndarray, " d"], Float[np.ndarray, " d"]]:
        """The lower and upper corners of the smallest box around the region, each ``[d]``."""
        lower, upper = (arguments.coordinates("bounds", end) for end in self._bounds())
        return lower, upper

    @functools.cached_property
    def centre(self) -> Float[np.ndarray, " d"]:
        """The middle of `bounds`, ``[d]``."""
        return arguments.coordinates("centre", (self.bounds[0] + self.bounds[1]) / 2)

    @functools.cached_property
    def size(self) -> float:
        """A disc's radius; otherwise half the diagonal of `bounds`."""
        return math.dist(*self.bounds) / 2

    def pitch(self, n: int) -> float:
        """About how far apart n points stand when they are spread evenly.

        :meta private:
        """
        volume_each = self._log_volume() - math.log(n)
        # On a narrow site they stand in a row.
        return max(math.exp(volume_each / self.dimension), self.size / n)

    def outline(self) -> list[Float[np.ndarray, "k 2"]]:
        """The boundary of a 2-D site, for plotting.

        Returns:
            Closed ``[k, 2]`` rings: anticlockwise around the region, clockwise around its holes.

        >>> from jaxsets.sites import Box
        >>> Box([0, 0], [2, 1]).outline()[0].tolist()
        [[0.0, 0.0], [2.0, 0.0], [2.0, 1.0], [0.0, 1.0], [0.0, 0.0]]
        """
        self._concrete_arguments("outline()")
        if self.dimension != 2:
            raise ValueError(f"Only a 2-D site has an outline, and this one is {self.dimension}-D.")
        return self._rings()

    def translated(self, offset: Coordinates) -> Self:
        """The same site, with its fixed points, moved in float64.

        Args:
            offset: The ``[d]`` vector to add to every coordinate.

        Returns:
            A new site of the same class.

        >>> from jaxsets.sites import Disc
        >>> Disc((0, 0), 5).translated([1, 2])
        Disc(centre=[1.0, 2.0], radius=5.0)
        """
        own = self._concrete_arguments("translated()")
        shift = arguments.position("offset", offset)
        if len(shift) != self.dimension:
            raise ValueError(f"offset has shape {shift.shape}, but the site is {self.dimension}-D.")
        return type(self)(**own | self._shifted(shift) | {"fixed": self.fixed + shift})

    def describe(self) -> dict[str, Any]:
        """Plain data for JSON, from which `from_description` rebuilds the site.

        Returns:
            The class's name as ``"kind"``, and the constructor's arguments as numbers and lists.

        >>> from jaxsets.sites import Disc
        >>> Disc((0, 0), 5).describe()
        {'kind': 'Disc', 'centre': [0.0, 0.0], 'radius': 5.0, 'min_spacing': 0.0, 'fixed': []}
        """
        return json.loads(self._identity)

    def feasible(self, sets: Sets, tolerance: float | None = None) -> Bool[ArrayLike, "*batch"]:
        """Whether each layout lies in the region and keeps the minimum spacing.

        Concrete layouts on a concrete site are checked in float64, in any mode.

        Args:
            sets: One ``[n, d]`` layout, a list of them, or a batch ``[*batch, n, d]``.
            tolerance: The length by which a limit may be broken. By default 1e-6 of `size`.

        Returns:
            Booleans of shape ``[*batch]``.

        >>> from jaxsets.sites import Box
        >>> Box([0], [1], min_spacing=0.5).feasible([[[0], [1]], [[0], [0.4]], [[2]]]).tolist()
        [True, False, False]
        """
        slack = None if tolerance is None else arguments.length("tolerance", tolerance)
        if not self._is_concrete or (values := self._on_host(sets)) is None:
            layouts = self.admit(sets)
            frame = self.frame(layouts.dtype)
            local_slack = frame.tolerance if slack is None else slack / frame.unit
            return batches.satisfied(frame, layouts, local_slack)
        self._check_shape(values.points.shape)
        slack = framing.TOLERANCE * self.size if slack is None else slack
        return self._exact.satisfied(np.asarray(values.points), np.asarray(values.mask), slack)

    def project(self, sets: Sets) -> PointSet:
        """A feasible layout near each given one, though not always the nearest.

        It has no gradient. Where none is found, concrete input gets a `ValueError` and traced
        input NaN.

        Args:
            sets: One ``[n, d]`` layout, a list of them, or a batch ``[*batch, n, d]``.

        Returns:
            A `PointSet` of the same shape. Feasible layouts and padding stay as they are.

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
            advice = room.no_room(int(layouts.count[at]), self.min_spacing)
            raise ValueError(f"Cannot repair {name_set('layout', at)}. {advice}")
        return layouts

    def attempt(self, sets: Sets) -> tuple[PointSet, Bool[Array, "*batch"]]:
        """`project`, with a flag for each layout in place of an error or NaN.

        Args:
            sets: One ``[n, d]`` layout, a list of them, or a batch ``[*batch, n, d]``.

        Returns:
            The layouts as far as the repair got, and ``[*batch]`` booleans: which are feasible.

        >>> from jaxsets.sites import Disc
        >>> layout, found = Disc((0, 0), 5).attempt([[30.0, 40.0]])
        >>> bool(found)
        True
        """
        layouts = self.admit(sets)
        frame = self.frame(layouts.dtype)
        if is_traced((frame, layouts)):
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
        """Random feasible layouts. On a sparse site they are close to uniform over all such.

        The key may be traced, but the site may not: the points are drawn on the host.

        Args:
            key: One JAX random key.
            count: The number of layouts.
            n: The number of points in each, or an inclusive range ``(low, high)`` to draw it from.

        Returns:
            A `PointSet` of shape ``[count, n, d]``, padded to ``high`` rows for a range.

        >>> from jaxsets.sites import Disc
        >>> Disc((0, 0), 1300, min_spacing=260).sample(jax.random.key(0), 300, 16)
        PointSet(float32[300, 16, 2])
        """
        self._concrete_arguments("sample()")
        count = arguments.whole("count", count)
        limits = [arguments.whole("n", end) for end in (n if np.ndim(n) else (n, n))]  # ty: ignore
        if len(limits) != 2 or limits[0] > limits[1]:
            raise ValueError(f"n must be a number or (low, high) with low <= high, not {n}.")
        if not isinstance(key, jax.Array | np.ndarray) or jax.random.key_data(key).ndim != 1:
            raise TypeError(f"key must be one JAX key, such as jax.random.key(0), not {key!r}.")
        (low, high), dtype = limits, floating_type()
        self._check_room(high)
        request = filling.Request(self.frame(dtype, host=True), dtype, count, low, high)
        if is_traced(seed := jax.random.key_data(key)):
            return self.project(filling.by_callback(request, seed))
        rings = self._rings if self.dimension == 2 else list
        layouts, certain = filling.on_host(request, seed, self.attempt, rings)
        if not certain and not np.all(self.feasible(layouts)):
            raise ValueError(room.no_room(high, self.min_spacing))
        return layouts

    def uniform(
        self, key: Array, shape: int | tuple[int, ...] = (), dtype: DTypeLike = float
    ) -> Float[Array, "*shape d"]:
        """Independent uniform points of the region, whatever the spacing and the fixed points.

        Args:
            key: One JAX random key.
            shape: The leading axes of the result. The default, ``()``, gives one point.
            dtype: The floating type. By default it is that of JAX's mode.

        Returns:
            An array of shape ``[*shape, d]``.

        >>> from jaxsets.sites import Box
        >>> Box([0, 0, 0], [1, 2, 3]).uniform(jax.random.key(0), 5).shape
        (5, 3)
        """
        shape = tuple(arguments.whole("shape", size) for size in np.atleast_1d(shape))
        return batches.uniform(self.frame(floating_type(dtype)), key, shape)

    def admit(self, sets: Sets) -> PointSet:
        """The layouts as a `PointSet`, or an error if they cannot belong on this site.

        :meta private:
        """
        layouts = as_sets(sets, "layout")
        self._check_shape(layouts.points.shape)
        POINTS.check(layouts)
        if self.frame(layouts.dtype).spacing is not None:
            room.check_pair_count(layouts.capacity, len(self.fixed))
            if self._is_concrete and (weights := known(layouts.weights)) is not None:
                self._check_room(int((weights != 0).sum(-1).max(initial=0)))
        return layouts

    def frame(self, dtype: DTypeLike, *, host: bool = False) -> Frame:
        """The site for code that stores layouts as ``dtype``. On the ``host`` it is float64.

        :meta private:
        """
        dtype = np.dtype(dtype)
        if not self._is_concrete and not host and is_traced(self):
            if (frame := self._flatten()[0].frames.get(dtype.name)) is None:
                raise ValueError(f"{dtype} is too coarse for this site. {framing.TOO_COARSE}")
            return frame
        self._concrete_arguments("This method")
        if (dtype, host) not in self._frames:
            if host:
                geometry = self.bounds, self.centre, self.size, self.min_spacing, self.fixed
                frame = framing.build_frame(self._region, *geometry, dtype)
            else:
                frame = jax.tree.map(lambda x: stored(x, dtype), self.frame(dtype, host=True))
            self._frames[dtype, host] = frame
        return self._frames[dtype, host]

    @functools.cached_property
    def _frames(self) -> dict[tuple[np.dtype, bool], Frame]:
        return {}

    def _for_tracing(self, dtype: np.dtype) -> tuple[dict[str, object], dict[str, Frame]]:
        @np.errstate(over="ignore")
        def rounded[Tree](tree: Tree, kind: np.dtype) -> Tree:
            return jax.tree.map(lambda leaf: np.array(leaf, kind), tree)

        frames = {}
        for kind in {np.dtype(np.float32), dtype}:
            # Flattening must not fail, so a type that is too coarse is refused on use.
            with contextlib.suppress(ValueError):
                frames[kind.name] = rounded(self.frame(kind, host=True), kind)
        # Polygons' rings would be thousands of leaves, and the frames hold their edges.
        own = self._concrete_arguments("Flattening").items()
        attributes = {name: value for name, value in own if not isinstance(value, tuple)}
        attributes |= {"bounds": self.bounds, "centre": self.centre, "size": self.size}
        return rounded(attributes, dtype), frames

    @functools.cached_property
    def _exact(self) -> ExactLimits:
        unit = framing.local_unit(self.size)
        region = self._region(self.centre, unit, None)
        near = framing.within_reach(self.fixed, self.bounds, self.min_spacing)
        return ExactLimits(self.centre, unit, region, self.min_spacing, near)

    @functools.cached_property
    def _most_points(self) -> float:
        return self._packing_bound() * (1 + 1e-4)

    def _on_host(self, sets: Sets) -> PointSet | None:
        """The layouts in NumPy with all their digits, or None if a trace hides them."""
        layouts = gathered(sets, "layout")
        if not isinstance(layouts, Rows):
            return known(layouts)
        points = layouts.points if layouts.points.size else np.zeros((0, self.dimension))
        return PointSet.unchecked(*layouts._replace(points=points).padded(np.dtype(float)))

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        if len(shape) < 2 or shape[-1] != self.dimension:
            raise ValueError(f"Layouts on this site are [..., n, {self.dimension}], not {shape}.")

    def _check_room(self, n: int) -> None:
        if self.min_spacing:
            room.check_packing_bound(n, self._most_points, self.min_spacing)
            room.check_pair_count(n, len(self.fixed))
