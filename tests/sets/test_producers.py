import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxsets as js

H0, H1 = np.array([[0, 1], [0, np.inf], [0, 2]]), np.array([[3.0, 4.0]])


def as_gudhi(by_dimension):
    return [(k, tuple(bar)) for k, bars in enumerate(by_dimension) for bar in bars.tolist()]


def as_giotto(batch):
    blocks = []
    for k, arrays in enumerate(zip(*batch, strict=True)):
        longest = max(1, *map(len, arrays))
        padded = [np.pad(x, ((0, longest - len(x)), (0, 0)), constant_values=0.5) for x in arrays]
        blocks.append(np.dstack([padded, np.full((len(batch), longest), k)]))
    return np.concatenate(blocks, 1)


FORMS = {
    "gudhi": lambda batch: [as_gudhi(x) for x in batch],
    "ripser": lambda batch: [{"dgms": x, "num_edges": 3} for x in batch],
    "ripser's dgms": lambda batch: batch,
    "giotto": as_giotto,
}


def rows(batch):
    return [bars.tolist() for bars in batch.unpad()]


bar = st.tuples(st.integers(-5, 5), st.sampled_from([0.25, 3, np.inf])).map(np.cumsum)
bars = st.lists(bar, max_size=4).map(lambda found: np.reshape(found, (-1, 2)))


@given(st.lists(st.lists(bars, min_size=3, max_size=3), min_size=1, max_size=3))
def test_every_form_gives_the_same_bars(batch):
    finite = [[[bar for bar in x.tolist() if bar[1] < np.inf] for x in one] for one in batch]
    for form in FORMS.values():
        assert rows(js.diagrams(form(batch), "drop", dimension=1)) == [one[1] for one in finite]
        assert rows(js.diagrams(form(batch), "drop", 9, dimension=[0, 2])) == [
            [[*bar, k] for k in (0, 2) for bar in one[k]] for one in finite
        ]


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_mixed_dimensions_need_a_choice_and_a_single_one_does_not(form):
    with pytest.raises(ValueError, match=r"dimensions \[0, 1\].*dimension=1"):
        js.diagrams(form([[H0, H1]]), "drop")
    assert rows(js.diagrams(form([[H0]]), 7)) == [[[0, 1], [0, 7], [0, 2]]]


@pytest.mark.parametrize("one", [as_gudhi([H0, H1]), {"dgms": [H0, H1]}, [H0, H1]])
def test_one_result_is_a_batch_of_one(one):
    assert rows(js.diagrams(one, dimension=1)) == [[[3, 4]]]


def test_a_channel_can_be_taken_out_again():
    both = js.diagrams([[H0, H1]], "keep", dimension=[0, 1])
    assert rows(js.diagrams(both, dimension=1)) == [[[3, 4]]]


def test_gudhi_s_own_result(rng):
    gudhi = pytest.importorskip("gudhi")
    tree = gudhi.RipsComplex(points=rng.random((30, 2))).create_simplex_tree(2)
    [ours] = js.diagrams([tree.persistence()], dimension=1).unpad()
    theirs = tree.persistence_intervals_in_dimension(1)
    assert len(theirs) > 1
    np.testing.assert_allclose(sorted(ours.tolist()), sorted(theirs.tolist()), rtol=1e-6)


@pytest.mark.parametrize(
    ("arrays", "dimension", "message"),
    [
        ([[H0, H1]], 2, r"diagram 0 has dimensions \[0, 1\], and not 2"),
        (as_giotto([[H0, H1]]), 2, r"has dimensions \[0, 1\], and not 2"),
        ([H1] * 5, 1, "diagram 0 does not tell"),
        ([H0, H0], 0, "diagram 0 does not tell"),
        ([np.array([[0, 0, 0], [1, 2, 3]])], None, "Transpose"),
        ([np.array([[1, 0.5, 0.75]])], 1, "does not tell"),
        ([[(0, (0, 1)), (1, 2, 3)]], 0, "throughout"),
        ([[H0, H1]], -1, "dimension must be"),
        ({"a": H1}, None, "not a dict"),
    ],
)
def test_what_is_ambiguous_is_refused(arrays, dimension, message):
    with pytest.raises((ValueError, TypeError), match=message):
        js.diagrams(arrays, "drop", dimension=dimension)
