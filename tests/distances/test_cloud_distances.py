import jax
import numpy as np
import pytest

import jaxsets as js
from jaxsets.distances import BuresWasserstein, GaussianWasserstein, SlicedWasserstein, Wasserstein
from jaxsets.kernels import RBF, Laplace, OptimalAssignment
from jaxsets.matrix.planning import make_plan
from jaxsets.matrix.routes.cells import OnCells
from jaxsets.testing import check_kernel

WITNESS = np.array([[[u, v], [-u, -v]] for u, v in [(0.5, 0), (0.5, 0.5), (0, 0.5), (-0.5, 0.5)]])


def shares_cells(distance, sets):
    return isinstance(make_plan(distance, [sets]).route.route, OnCells)


def lowest_eigenvalue(matrix):
    return np.linalg.eigvalsh(np.asarray(matrix, float))[0]


def conditional_extreme(distances):
    """The lowest eigenvalue of -D on vectors that sum to 0, relative to the highest."""
    centring = np.eye(len(distances)) - 1 / len(distances)
    values = np.linalg.eigvalsh(-centring @ np.asarray(distances, float) @ centring)
    return values[0] / values[-1]


def available(distance):
    if isinstance(distance, Wasserstein):
        pytest.importorskip("ot")
    return distance


@pytest.mark.parametrize(
    "distance",
    [SlicedWasserstein(3, learn=True), GaussianWasserstein(), BuresWasserstein(), Wasserstein()],
    ids=lambda distance: type(distance).__name__,
)
@pytest.mark.usefixtures("unoptimized")
@pytest.mark.slow
def test_conforms(distance, rng, x64):
    check_kernel(available(distance), [rng.random((n, 2)) for n in (7, 3, 5, 6)])


@pytest.mark.parametrize(
    ("distance", "sets", "expected"),
    [(Wasserstein(), WITNESS, -0.075), (BuresWasserstein(), WITNESS / 2, -0.049)],
    ids=["exact", "bures"],
)
def test_the_witnesses_are_indefinite(distance, sets, expected):
    squares = (
        np.asarray(js.distance_matrix(available(distance), np.resize(sets, (24, 2, 2))))[:4, :4]
        ** 2
    )
    assert lowest_eigenvalue(np.exp(-squares)) == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize(
    "distance",
    [
        *(SlicedWasserstein(8, p) for p in (1, 2, 12)),
        *(GaussianWasserstein(), BuresWasserstein(), Wasserstein()),
    ],
    ids=repr,
)
def test_random_search_confirms_both_flags(distance, rng):
    """A flag that is true survives the search, and one that is false is refuted by it."""
    plain = squared = 0
    for trial in range(12):
        points = rng.normal(size=(24, 2, 2))
        if trial % 2:
            points[:, 1] = -points[:, 0]
        distances = np.asarray(js.distance_matrix(available(distance), points))
        plain = min(plain, conditional_extreme(distances))
        squared = min(squared, conditional_extreme(distances**2))
    assert (squared > -1e-5) == distance.hilbertian
    assert (plain > -1e-5) == distance.negative_type


@pytest.mark.parametrize(
    ("kernel", "advice"),
    [
        (RBF(BuresWasserstein()), "GaussianWasserstein"),
        (RBF(Wasserstein()), "SlicedWasserstein"),
        (RBF(SlicedWasserstein(p=1)), "Laplace"),
        (Laplace(SlicedWasserstein(p=3)), "p=2"),
        (OptimalAssignment(), "MeanMap"),
    ],
)
def test_a_fit_refuses_what_is_indefinite(kernel, advice):
    with pytest.raises(ValueError, match=f"not positive definite.*{advice}"):
        js.gp.fit(kernel, WITNESS, [1, 2, 3, 4])


@pytest.mark.parametrize(("high", "weighted"), [(8, False), (150, False), (150, True)])
def test_each_route_of_the_sliced_matrix_agrees_with_pot(high, weighted, rng):
    ot = pytest.importorskip("ot")
    origin, units = np.array([420_000, 6_100_000]), np.array([[1, 0], [0.6, 0.8], [0, 1]])
    sizes = [high, *rng.integers(1, high, 7)]
    clouds = [rng.integers(900, size=(n, 2)).astype(float) for n in sizes]
    masses = [rng.dirichlet(np.ones(n)) if weighted else np.full(n, 1 / n) for n in sizes]
    sets, distance = js.pad([x + origin for x in clouds], masses), SlicedWasserstein(units)
    pairs = list(zip(clouds, masses, strict=True))
    expected = [
        [ot.sliced_wasserstein_distance(x, y, a, b, projections=units.T) for y, b in pairs]
        for x, a in pairs
    ]
    assert shares_cells(distance, sets) != weighted
    # A trace hides the counts, and so takes the merge.
    matrix = jax.jit(js.distance_matrix) if high > 8 else js.distance_matrix
    np.testing.assert_allclose(matrix(distance, sets), expected, rtol=1e-5, atol=1e-5)


def test_clouds_that_lie_far_apart_share_no_origin(rng):
    clouds = [rng.random((4, 2)) + shift for shift in (0, 0, 0, 1e4, 1e4)]
    assert not shares_cells(SlicedWasserstein(), js.pad(clouds))


def test_only_an_array_of_directions_is_a_hyperparameter():
    def free(distance):
        return set(js.unconstrain(distance.initialize(WITNESS))[0])

    assert free(SlicedWasserstein(4)) == set()
    assert free(SlicedWasserstein([[1, 0]])) == {"directions"}
    assert free(SlicedWasserstein([[1, 0]]).replace(directions=3)) == set()
    assert free(SlicedWasserstein(4, learn=True)) == {"directions", "weights"}
    assert free(SlicedWasserstein(js.fixed(4), learn=True)) == {"weights"}


@pytest.mark.usefixtures("unoptimized")
@pytest.mark.slow
def test_a_fit_finds_the_planted_direction(rng):
    clouds, truth = rng.random((96, 8, 2)), np.array([np.cos(0.6), np.sin(0.6)])
    y = (clouds @ truth).std(1) + np.median(clouds @ truth, 1) / 2
    y += 0.05 * y.std() * rng.normal(size=96)
    learnt, plain = (
        js.gp.fit(RBF(distance), clouds[:48], y[:48])
        for distance in (SlicedWasserstein(4, learn=True), SlicedWasserstein())
    )
    found = learnt.kernel.distance
    assert found.shares @ np.abs(found.unit_directions @ truth) > 0.98
    errors = [1 - js.gp.q2(y[48:], model.predict(clouds[48:]).mean) for model in (learnt, plain)]
    assert errors[0] < 0.7 * errors[1]
