import numpy as np
import pytest

import jaxsets as js

SQUARE = "{x: [0, 4e3, 4000.0, 0], y: [0, 0, 4000, 4000]}"
CIRCLE = "circle: {center: {x: 1000, y: 1000}, radius: 500}"


@pytest.fixture
def read(tmp_path):
    def read(text, others=(), **options):
        for name, contents in {"plant/system.yaml": text, **dict(others)}.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(contents)
        return js.io.read_site(tmp_path / "plant/system.yaml", **options)

    return read


def test_a_system_s_includes_are_followed_from_each_file_and_only_as_needed(read):
    others = {
        "sites/site.yaml": "boundaries: !include land.yml\nenergy_resource: !include absent.nc\n"
        "exclusions:\n  polygons:\n    - !include ../plant/wreck.yaml",
        "sites/land.yml": f"polygons: [{SQUARE}]",
        "plant/wreck.yaml": "x: [1000, 2000, 1000]\ny: [1000, 1000, 2000]",
    }
    site = read("site: !include ../sites/site.yaml\nwind_farm: !include no.yaml", others, setback=5)
    square, wreck = [[0, 0], [4e3, 0], [4e3, 4e3], [0, 4e3]], [[1e3, 1e3], [2e3, 1e3], [1e3, 2e3]]
    assert site == js.sites.Polygons([square], [wreck], setback=5)


def test_a_circle_is_a_disc(read):
    site = read(f"boundaries: {{{CIRCLE}}}", setback=40, min_spacing=9)
    assert site == js.sites.Disc((1000, 1000), 460, 9)


def test_circles_beside_polygons_err_on_the_safe_side(read, rng):
    ways = (np.exp(2j * np.pi * rng.random((200, 1, 1)))).view(float)
    site = read(f"boundaries: {{polygons: [{SQUARE}]}}\nexclusions: {{{CIRCLE}}}")
    assert (
        not site.feasible(1000 + 499.99 * ways).any() and site.feasible(1000 + 500.1 * ways).all()
    )
    site = read(f"boundaries: {{{CIRCLE}}}\nexclusions: {{{CIRCLE.replace('500', '50')}}}")
    assert (
        site.feasible(1000 + 499.9 * ways).all() and not site.feasible(1000 + 500.01 * ways).any()
    )


def test_degrees_are_refused_or_projected(read):
    text = "boundaries: {polygons: [{x: [9, 9.1, 9], y: [55, 55, 55.1], crs: +proj=longlat}]}"
    with pytest.raises(ValueError, match="seem to be degrees"):
        read(text)
    assert read(text, crs="EPSG:32632").bounds[0][0] == pytest.approx(500_000)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no boundaries"),
        ("a: [", "not YAML"),
        ("site: !include system.yaml\n", "no boundaries"),
        ("!include system.yaml", "round in a circle"),
        ("site: !include absent.yaml", "site includes .*absent.yaml, which is no file"),
        ("site: !!python/name:os.system", "not YAML"),
        ("boundaries: {polygons: 3}", "boundaries must hold a list of polygons"),
        ("boundaries: {polygons: [{x: [0, 1, 2], y: [0, 1]}]}", "has 3 x and 2 y"),
        ("boundaries: {polygons: [{x: [0, 1, a], y: [0, 1, 0]}]}", "polygons.0.x must be an array"),
        ("boundaries: {circle: {center: [0, 0], radius: 5}}", "center.x must be a number"),
        (f"boundaries: {{{CIRCLE}}}\nexclusions: [{SQUARE}]", "exclusions must hold a list"),
    ],
)
def test_faults_are_named_with_the_file(read, text, message):
    with pytest.raises(ValueError, match=f"(?s)system.yaml.*{message}"):
        read(text)
