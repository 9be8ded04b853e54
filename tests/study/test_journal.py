from pathlib import Path

import numpy as np
import pytest

import jaxsets as js


def height(layout):
    return np.sin(3 * layout).sum()


def story(study):
    return [(trial.layout.tolist(), repr(trial.value)) for trial in study.trials]


@pytest.mark.slow
def test_a_kill_at_any_byte_loses_no_finished_tell(site, path):
    whole = js.optimize(height, site, 1, 2, path=path)
    data = path.read_bytes()
    for end in range(len(data)):
        path.write_bytes(data[:end])
        resumed = js.Study(site, 1, path=path)
        # The header, and then an ask and a tell for each trial.
        assert len(resumed.trials) >= (data[:end].count(b"\n") - 1) // 2
        assert story(resumed.run(height, 2)) == story(whole)
        assert path.read_bytes().rstrip() == data.rstrip()


@pytest.mark.slow
def test_a_resumed_study_goes_on_exactly_as_the_unbroken_one(site, kernel, path):
    js.optimize(height, site, 4, 20, kernel=kernel, path=path)
    data = path.read_bytes()
    for share in (0.6, 0.77, 0.9):
        path.write_bytes(data[: int(share * len(data))])
        js.Study.open(path, kernel=kernel).run(height, 20)
        assert path.read_bytes() == data


def test_a_file_that_was_replaced_is_left_alone(site, path):
    first = js.optimize(height, site, 4, 1, path=path)
    path.unlink()
    assert len(first.trials) == 1
    js.optimize(height, site, 4, 2, path=path, seed=1)
    data = path.read_bytes()
    with pytest.raises(RuntimeError, match="was replaced"):
        first.tell(first.best.layout, 2.0)
    assert path.read_bytes() == data and len(first.trials) == 1


@pytest.mark.parametrize(
    "change",
    [
        {"site": js.sites.Box([0, 0], [2, 1])},
        {"n": 5},
        {"seed": 1},
        {"direction": "minimize"},
        {"kinds": 2},
        {"start": [[0, 0], [0, 1], [1, 0], [1, 1]]},
    ],
)
def test_a_file_of_another_study_is_refused(site, path, change):
    js.optimize(height, site, 4, 2, path=path)
    data = path.read_bytes()
    with pytest.raises(ValueError, match=f"another {next(iter(change))}"):
        js.Study(**{"site": site, "n": 4} | change, path=path)
    assert path.read_bytes() == data


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n", "not a jaxsets study"),
        ('{"format": "jaxsets study", "version": 99}\n', "version 99"),
    ],
)
def test_other_files_are_left_alone(site, path, text, message):
    path.write_text(text)
    with pytest.raises(ValueError, match=message):
        js.Study(site, 4, path=path)
    assert path.read_text() == text


def test_a_file_that_an_editor_saved_again_still_opens(site, path):
    study = js.optimize(height, site, 4, 3, path=path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n").rstrip())
    assert story(js.Study.open(path).run(height, 4))[:3] == story(study)
    assert len(js.Study.open(path).trials) == 4


def test_a_damaged_file_opens_or_says_why_not(site, path, rng):
    js.optimize(height, site, 2, 3, path=path)
    data, refused = path.read_bytes(), 0
    pieces = [b"", b"\n", b"\0", b"\xff", b"null", b"[]", b"{}", b'"', b"1e999", b"-", b"9" * 30]
    for _ in range(600):
        start = rng.integers(len(data))
        damaged = data[:start] + pieces[rng.integers(len(pieces))] + data[start + rng.integers(6) :]
        path.write_bytes(damaged)
        try:
            js.Study.open(path)
        except ValueError as error:
            assert path.name in str(error)
            refused += 1
        assert path.read_bytes() == damaged
    assert refused > 200


def test_format_1_opens(path):
    path.write_bytes((Path(__file__).parent / "format_1.jsonl").read_bytes())
    study = js.Study.open(path)
    triangle = [[0, 0], [9, 0], [0, 9]]
    assert study.site == js.sites.Polygons([triangle], setback=0.5, min_spacing=1, fixed=[[2, 2]])
    assert (study.n, study.seed, study.direction) == ((1, 2), 3, ("maximize", "minimize"))
    assert [trial.failed for trial in study.trials] == [False, True, False]
    assert study.best.value == (4.0, 0.5) and study.best.layout.tolist() == [[1.0, 5.0]]
    assert len(study.pending) == 1
    [untold] = study.pending
    assert study.run(lambda layout: layout[0], 5).trials[3].layout.tolist() == untold.tolist()
    assert story(js.Study.open(path)) == story(study)


def test_a_missing_ask_is_damage(site, path):
    js.Study(site, 4, path=path).ask(2)
    header, _, second = path.read_text().splitlines(keepends=True)
    path.write_text(header + second)
    with pytest.raises(ValueError, match=r"Line 2 .*ask 0 should come next"):
        js.Study.open(path)
