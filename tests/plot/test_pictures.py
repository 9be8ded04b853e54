import numpy as np
import pytest

import jaxsets as js
from jaxsets import plot

figures = pytest.importorskip("matplotlib.figure")

SITE = js.sites.Box([0, 0], [4, 4], min_spacing=1)


@pytest.fixture
def ax():
    figure = figures.Figure()
    yield figure.add_subplot()
    figure.draw_without_rendering()


def study_of(values, **settings):
    study = js.Study(SITE, 1, **settings)
    for value in values:
        study.tell([[1, 1]], value)
    return study


def test_a_diagram_has_a_colour_for_each_dimension_and_a_line_for_infinity(ax):
    plot.diagram([(1, (1.0, 2.0)), (0, (0.0, np.inf))], ax=ax)
    h0, h1 = (dots.get_offsets().tolist() for dots in ax.collections)
    assert h1 == [[1, 2]] and h0 == [[0, ax.get_yticks()[-1]]] and h0[0][1] > 2
    assert ax.get_yticklabels()[-1].get_text() == "∞"


def test_names_stay_text(ax):
    plot.diagram({r"$\bad$": [[0, 1]], "_hidden": []}, ax=ax)
    assert [text.get_text() for text in ax.get_legend().texts] == [r"\$\bad\$", "_hidden"]


def test_a_matching_joins_partners_and_drops_the_rest_to_the_diagonal(ax):
    plot.matching([[1, 2], [0, 8]], [[1, 8]], ax=ax)
    pairs, drops = (np.array(lines.get_segments()).tolist() for lines in ax.collections[:2])
    assert pairs == [[[0, 8], [1, 8]]] and drops == [[[1, 2], [1.5, 1.5]]]


def test_heat_peaks_at_the_bar_even_far_from_the_origin(ax):
    [image] = plot.heat([[1e7, 1e7 + 1]], sigma=0.01, ax=ax).images
    values, (low, high, *_) = image.get_array(), image.get_extent()
    death, birth = low + (np.array(divmod(values.argmax(), 200)) + 0.5) * (high - low) / 200
    assert (birth - 1e7, death - 1e7) == pytest.approx((0, 1), abs=0.01)
    assert values.max() == pytest.approx(1 / (4 * np.pi * 0.01), rel=1e-2)


def test_a_landscape_keeps_its_peaks(ax):
    lines = plot.landscape([[0, 4], [1, 3]], ax=ax).lines
    assert [line.get_ydata().max() for line in lines] == pytest.approx([2, 1])


def test_a_matrix_is_grouped_by_class(ax):
    [image] = plot.gram(np.diag([1, 2, 3]), ["b", "a", "b"], ax=ax).images
    assert image.get_array().diagonal().tolist() == [2, 1, 3]


def test_predictions_have_bars_of_two_deviations(ax):
    plot.predictions([1, 3], js.gp.Prediction(np.array([1, 4]), np.array([1, 0.25])), ax=ax)
    assert np.array(ax.collections[0].get_segments())[:, :, 1].tolist() == [[-1, 3], [3, 5]]
    assert ax.texts[0].get_text() == "Q² = 0.500"


def test_the_surrogate_moves_only_the_chosen_point(ax):
    class Linear:
        def predict(self, layouts):
            mean = np.array(layouts)[:, 1] @ [1, 10] + np.array(layouts)[:, 0, 0]
            return js.gp.Prediction(mean, 0 * mean)

    plot.surrogate(Linear(), [[3, 3], [1, 1]], 1, SITE, resolution=5, ax=ax)
    expected = 3 + np.arange(5) + 10 * np.arange(5)[:, None]
    np.testing.assert_allclose(ax.collections[0].get_array(), expected)


def test_the_best_so_far_passes_over_failed_runs(ax):
    plot.best_so_far(study_of([np.nan, 3, 4, -np.inf, 1], direction="minimize"), ax=ax)
    best, failed = ax.lines
    np.testing.assert_equal(best.get_ydata(), [np.nan, 3, 3, 3, 1])
    assert failed.get_xdata().tolist() == [1, 4]


def test_the_pareto_front_holds_the_undominated_trials(ax):
    study = study_of([(2, 2), (1, 3), np.nan, (1, 1)], direction=["maximize", "minimize"])
    assert plot.pareto(study, ax=ax).lines[0].get_xydata().tolist() == [[1, 1], [2, 2]]
    with pytest.raises(ValueError, match="several objectives"):
        plot.pareto(study_of([1]))
