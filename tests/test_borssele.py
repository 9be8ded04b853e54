import numpy as np
import pandas as pd
import pytest
import yaml

import jaxsets as js
from experiments import borssele


@pytest.fixture
def files(shared):
    folder = shared / "data" / "iea37"
    return lambda case: [
        folder / f"iea37-{kind}-cs{case}.yaml" for kind in ("boundary", "windrose")
    ]


def test_case_study_4_gives_the_published_energies(files):
    farm, folder = js.problems.Borssele(*files(4)), files(4)[0].parent
    layouts = js.io.read_points(folder / "cs4-layouts.csv", key="entry")
    for entry, energy in pd.read_csv(folder / "cs4-published.csv").to_numpy():
        assert farm.energies(layouts[entry]).sum() == pytest.approx(energy, abs=0.01)
    assert len(farm.site.outline()) == 5 and farm.site.feasible(layouts["debo"], tolerance=1)


@pytest.mark.slow
def test_the_command_beats_the_baseline_of_case_study_3(files, tmp_path, capsys):
    example = yaml.safe_load((files(3)[0].parent / "iea37-ex-opt3.yaml").read_text())
    baseline = js.problems.Borssele(*files(3)).energies(example["definitions"]["position"]["items"])
    assert baseline.sum() == pytest.approx(938_573.6295)
    options = "--told points --seeds 0 --turbines 25 --budget 5 --picture".split()  # noqa: SIM905
    borssele.main([*map(str, files(3)), *options, str(picture := tmp_path / "farm.png")])
    cells = capsys.readouterr().out.splitlines()[2].replace(",", "").split("|")
    assert float(cells[4]) > max(float(cells[3]), baseline.sum()) + 5000
    assert picture.stat().st_size > 5000


@pytest.mark.parametrize(
    ("text", "message"),
    [("a: [", "not YAML"), ("", "no entry boundaries"), ("boundaries: {a: [[0, 0]]}", "3 corners")],
)
def test_a_bad_file_is_named(files, tmp_path, text, message):
    (path := tmp_path / "land.yaml").write_text(text)
    with pytest.raises(ValueError, match=rf"(?s)land\.yaml.*{message}"):
        js.problems.Borssele(path, files(3)[1])


def test_each_turbines_energy_adds_up_and_padding_has_none(rng):
    layouts = js.pad([rng.uniform(-900, 900, (n, 2)) for n in (5, 3)])
    each = js.problems.iea37_energies(layouts, 36)
    np.testing.assert_allclose(each.sum(1), js.problems.iea37_energy(layouts, 36), rtol=1e-6)
    assert each.shape == (2, 5) and not each[1, 3:].any()
