"""The sweep's rows: a usual case, and one thing changed at a time."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import numpy as np

import jaxsets as js
from experiments.benchmarks.harness import Peer, Row
from experiments.benchmarks.inputs import Inputs
from experiments.benchmarks.peers.plain import fit_peers, plain_peers
from experiments.benchmarks.sweep import subjects
from experiments.benchmarks.sweep.limits import limits
from experiments.benchmarks.sweep.subjects import Subject
from jaxsets.core.numerics import floating_type
from jaxsets.core.sets import as_batch
from jaxsets.core.sets.summaries import typical_lifetime
from jaxsets.matrix.planning import make_plan
from jaxsets.pairwise.composite import calls_host

#: The usual sets have this many points.
SIZES = 10, 50
#: The usual bandwidth in the plane. In more dimensions it grows with the distances.
BANDWIDTH = 0.1
PAIRS_IN_LOOP = 50
FITTED = "MMD", "sliced Wasserstein", "scale space", "pair spectrum"

#: What is timed, how, and the function that builds the row.
Entry = tuple[str, str, Callable[[], Row]]


@dataclasses.dataclass
class Case:
    """A subject on some sets. Each method gives a row for one way of calling it."""

    subject: Subject
    sets: list[np.ndarray]
    #: Whether the peers are libraries, where the subject has any, or plain ``vmap``.
    libraries: bool

    @property
    def node(self) -> Any:
        return self.subject.node

    @property
    def matrix(self) -> Callable[..., Any]:
        return js.distance_matrix if isinstance(self.node, js.distances.Distance) else js.gram

    def others(self, by_library: Callable[[Any], Peer], **options: bool) -> dict[str, Peer]:
        found = [one for one in self.subject.libraries if self.libraries and one.installed]
        if found or self.subject.formula is None:
            return {library.name: by_library(library) for library in found}
        return plain_peers(self.subject.formula, self.sets, **options)

    @functools.cached_property
    def peers(self) -> dict[str, Peer]:
        """For the whole matrix. Every way of calling it shares their times."""
        return self.others(lambda library: library.on_corner(self.sets))

    def floor(self, terms: float) -> float:
        if not self.subject.exponentials:
            return np.nan
        dimension = self.sets[0].shape[1]
        return limits(floating_type()).floor(terms, self.subject.exponentials, dimension)

    def row(self, ours: Callable[[], Any], peers: dict[str, Peer], floor: float = np.nan) -> Row:
        sizes = sorted(map(len, self.sets))
        span = f"{sizes[0]}" if sizes[0] == sizes[-1] else f"{sizes[0]}-{sizes[-1]}"
        return Row(f"{len(sizes)} x {span}", ours, peers, floor)

    def eager(self) -> Row:
        # A sampled landscape would choose finer samples than those of its peer.
        sampled = isinstance(self.node, js.kernels.Landscape)
        node = self.node if sampled else self.node.initialize(self.sets)
        sizes = np.array([len(x) for x in self.sets], float)
        route = make_plan(node, [as_batch(self.sets)]).route
        direct = route.by_pairs
        floor = self.floor((sizes.sum() ** 2 + sizes @ sizes) / 2) if direct else np.nan
        return self.row(partial(self.matrix, node, self.sets), self.peers, floor)

    def traced(self, fn: Callable[..., Any], peers: dict[str, Peer]) -> Row:
        compiled = jax.jit(fn)
        return self.row(lambda: compiled(self.node, js.pad(self.sets)), peers)

    def jitted(self) -> Row:
        return self.traced(self.matrix, self.peers)

    def vmapped(self) -> Row:
        def all_pairs(node: Any, sets: js.PointSet) -> jax.Array:
            return jax.vmap(jax.vmap(self.subject.function or node, (None, 0)), (0, None))(
                sets, sets
            )

        return self.traced(all_pairs, self.peers)

    def gradient(self) -> Row:
        """In the points. Where no peer has one, their time for the values alone stands."""

        def slope(node: Any, sets: js.PointSet) -> jax.Array:
            def loss(points: jax.Array) -> jax.Array:
                return (self.matrix(node, sets.with_points(points)) ** 2).sum()

            return jax.grad(loss)(sets.points)

        if self.subject.formula is not None:
            return self.traced(slope, plain_peers(self.subject.formula, self.sets, gradient=True))
        return self.traced(slope, self.beside("{}, values only"))

    def planned(self) -> Row:
        """Under ``jit``, with the last set far larger than the others."""
        peers = self.others(lambda library: library.on_uneven(self.sets))
        return self.traced(partial(self.matrix, plan=js.plan(self.node, self.sets)), peers)

    def transformed(self) -> Row:
        is_distance = self.matrix is js.distance_matrix
        kind = js.sklearn.DistanceTransformer if is_distance else js.sklearn.KernelTransformer
        return self.row(partial(kind(self.node).fit_transform, self.sets), self.peers)

    def loop(self) -> Row:
        """A Python loop over pairs. It need only match a peer, and so must one call of a solver."""
        pairs = list(zip(self.sets[::2], self.sets[1::2], strict=True))
        function, many = self.subject.function or self.node, len(pairs) > 1
        target = 1 if many or calls_host(self.node) else 2
        peers = self.others(lambda library: library.on_pairs(pairs, target), pair=True)
        if many:
            # A compiled loop of one's own is no library, and would win any call this short.
            peers = {
                name: p
                for name, p in peers.items()
                if name not in ("Numba", "plain vmap", "PyTorch")
            }
        terms = (
            len(pairs[0][0]) * len(pairs[0][1]) * (3 if self.matrix is js.distance_matrix else 1)
        )
        floor = np.nan if many else self.floor(terms)
        return self.row(lambda: np.array([float(function(x, y)) for x, y in pairs]), peers, floor)

    def beside(self, label: str) -> dict[str, Peer]:
        """The matrix's peers, for other work that would need that matrix first."""
        return {
            label.format(name): dataclasses.replace(peer, tolerance=None)
            for name, peer in self.peers.items()
        }

    @property
    def training(self) -> tuple[Any, list[np.ndarray], np.ndarray]:
        kernel = js.kernels.RBF(self.node) if self.matrix is js.distance_matrix else self.node
        return kernel, self.sets, np.array([np.sin(5 * x).mean() for x in self.sets])

    def fit(self) -> Row:
        peers = fit_peers(self.subject.formula, self.sets) if self.subject.formula else {}
        return self.row(partial(js.gp.fit, *self.training), peers)

    def predict(self) -> Row:
        kernel, sets, y = self.training
        model = js.gp.condition(kernel.initialize(sets), sets, y, 0.1)
        return self.row(partial(model.predict, sets), self.beside("{}, half of the matrix"))


@dataclasses.dataclass
class Sweep:
    """The entries for one seed. ``count`` is the usual number of sets."""

    inputs: Inputs
    count: int
    libraries: bool

    def subjects(self, width: float = 1, d: int = 2, end: float = 1.5) -> dict[str, Subject]:
        h = width * BANDWIDTH
        found = [*subjects.of_clouds(h * d**0.5), *subjects.of_diagrams(h, end)]
        return {subject.name: subject for subject in [*found, *subjects.of_few_rows(h)]}

    def sets(self, subject: Subject, count: int, *sizes: int, d: int = 0) -> list[np.ndarray]:
        if subject.node.domain.bars:
            return self.inputs.diagrams(count, *sizes or SIZES)
        return self.inputs.clouds(count, *sizes or SIZES, d or subject.dimensions[0])

    def case(self, subject: Subject, factor: float = 1, d: int = 0) -> Case:
        count = round(factor * self.count / (10 if subject.slow else 1))
        return Case(subject, self.sets(subject, max(count, 3), d=d), self.libraries)

    def entries(self) -> Iterator[Entry]:
        brief = [subject.name for subject in subjects.of_few_rows(1)]
        for name, subject in self.subjects().items():
            usual, sets = self.case(subject), partial(self.sets, subject)
            on = partial(Case, subject, libraries=self.libraries)
            yield name, "usual", usual.eager
            if name in FITTED:
                yield name, "gp.fit", usual.fit
                yield name, "predict", usual.predict
                yield name, "scikit-learn", usual.transformed
            if subject.libraries or subject.formula:
                yield name, "loop", on(sets(2 * PAIRS_IN_LOOP)).loop
            if name not in brief:
                yield from ((name, *rest) for rest in self.variations(usual))

    def variations(self, usual: Case) -> Iterator[tuple[str, Callable[[], Row]]]:
        subject, name, part = usual.subject, usual.subject.name, 10 if usual.subject.slow else 1
        sets, on = partial(self.sets, subject), partial(Case, subject, libraries=self.libraries)
        yield "jit", usual.jitted
        yield "vmap", self.case(subject, 0.5).vmapped
        yield "gradient", usual.gradient
        yield "float64", self.case(subject).eager
        yield "tiny", on(sets(10)).eager
        yield "ten times", lambda: self.case(subject, 10**0.5 if subject.costly else 10).eager()
        yield (
            "uneven",
            lambda: on(
                sets(1000 // part - 1, 20, 20) + sets(1, 5000 // part, 5000 // part)
            ).planned(),
        )
        yield "two large", lambda: on(sets(2, 20_000 // part, 20_000 // part)).loop()
        for d in subject.dimensions[1:]:
            yield f"d = {d}", self.case(self.subjects(d=d)[name], d=d).eager
        for label, width in [("narrow", 0.01), ("wide", 100)] if subject.has_bandwidth else ():
            yield label, self.case(self.subjects(width)[name]).eager
        if self.inputs.shrec_path and subject.dimensions[0] == 2:
            yield "real", lambda: self.real(name, len(usual.sets)).eager()

    def real(self, name: str, count: int) -> Case:
        """SHREC's diagrams, which serve as clouds too."""
        bars = [f[f[:, 1] > f[:, 0]] for f in self.inputs.shrec(5)]
        width = typical_lifetime(as_batch(bars)) / 2 / BANDWIDTH
        subject = self.subjects(width, end=max(f.max() for f in bars))[name]
        return Case(subject, bars[:count], self.libraries)
