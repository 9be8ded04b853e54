import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxsets import layout
from jaxsets.sites import Box, Disc, Polygons

KEY = jax.random.key(0)
UTM = np.array([423_974.3, 6_151_447.1])
ELL = 100.0 * np.array([[0, 0], [20, 0], [20, 8], [8, 8], [8, 20], [0, 20]])
SKEWED = ELL @ [[1.2, 0.3], [-0.1, 0.9]]
# Two of each form. Of the fixed points, one site has none within reach.
PAIRS = {
    "box": (Box([0, 0], [1, 2], 0.1, fixed=[[9, 9]]), Box(UTM, UTM + 900, 70, fixed=[UTM + 400])),
    "disc": (Disc((0, 0), 1), Disc(UTM, 1300)),
    "polygons": (Polygons(ELL, (), 20, 100), Polygons(SKEWED + UTM, (), 50, 200)),
}
every_pair = pytest.mark.parametrize("pair", PAIRS.values(), ids=PAIRS)


@every_pair
def test_sites_of_one_form_share_a_trace_and_lose_no_accuracy(pair, rng):
    traces = []

    @jax.jit
    def use(site, x):
        traces.append(site)
        return site.project(x), site.feasible(x), site.uniform(KEY, (500, 1))

    for site in pair:
        x = np.float32(site.centre + site.size * rng.normal(0, 0.4, (40, 2, 2)))
        repaired, feasible, points = use(site, x)
        assert site.feasible(repaired, tolerance=0).all()
        assert 0 < feasible.sum() < 40
        np.testing.assert_array_equal(feasible, site.feasible(x))
        np.testing.assert_allclose(points, site.uniform(KEY, (500, 1)), 1e-7, 1e-6 * site.size)
    assert len(traces) == 1


@every_pair
def test_a_site_passes_through_jit_to_the_last_bit(pair, dtype):
    identity = jax.jit(lambda site: site)
    for site in pair:
        back = identity(site)
        assert {back, pickle.loads(pickle.dumps(back))} == {site}
        assert not back.fixed.flags.writeable
        assert back.feasible(back.sample(KEY, 2, 3)).all()


def test_layouts_keep_their_type_on_a_traced_site_in_64_bit_mode(x64):
    site, project = Disc(UTM, 1300), jax.jit(lambda site, x: site.project(x).points)
    for dtype, margin in ((np.float32, 1), (np.float64, 1e-6)):
        points = project(site, (UTM + 5000)[None].astype(dtype))
        assert points.dtype == dtype
        assert 1300 - margin < np.linalg.norm(np.float64(points) - UTM) <= 1300


def test_stacked_sites_work_under_vmap_alone():
    stacked = jax.tree.map(lambda *leaves: jnp.stack(leaves), Disc([0], 1), Disc([3], 2))
    assert jax.vmap(lambda site: site.feasible([[4.0]]))(stacked).tolist() == [False, True]
    for mapped in (stacked, jax.tree.map(lambda leaf: 2 * leaf, Disc([0], 1))):
        with pytest.raises(TypeError, match="stacked or changed"):
            mapped.feasible([[4.0]])


def test_a_static_site_stays_concrete():
    draw = jax.jit(lambda site: site.sample(KEY, 1, 2).points, static_argnums=0)
    assert Box(5, 6).feasible(draw(Box(5, 6)))


def test_a_search_takes_sites_in_its_args_and_a_traced_site():
    traces = []

    def nearness(x, other):
        traces.append(other)
        return -((x.points - other.centre) ** 2).sum()

    def best(site, other):
        return layout.maximize(nearness, [[0.0, 0.0]], site, args=(other,)).layout.points

    for centre in ([3, 4], [-4, 3]):
        found = best(Disc((0, 0), 1), Disc(centre, 2))
        np.testing.assert_allclose(found, [np.divide(centre, 5)], atol=2e-3)
    assert len(traces) == 1
    found = jax.jit(best)(Disc((0, 0), 2.5), Disc([3, 4], 2))
    np.testing.assert_allclose(found, [[1.5, 2]], atol=5e-3)


@pytest.mark.parametrize(
    "call",
    [
        lambda site: site.sample(KEY, 1, 1),
        lambda site: site.translated([1, 1]),
        lambda site: site.outline(),
        lambda site: site.describe(),
        lambda site: site.boundaries,
        hash,
        pickle.dumps,
    ],
)
def test_what_needs_the_host_refuses_a_traced_site(call):
    with pytest.raises(TypeError, match="needs a concrete site, but this Polygons is traced"):
        jax.jit(call)(Polygons(ELL))


def test_a_site_too_small_for_float32_is_refused_on_use():
    site = Disc(UTM, 1)
    assert jax.jit(lambda site: site.radius)(site) == 1
    with pytest.raises(ValueError, match="float32 is too coarse"):
        jax.jit(lambda site: site.uniform(KEY))(site)
