import matplotlib
import pytest

from experiments.topology import __main__ as command
from experiments.topology import cleaning, examples, loops, settings


@pytest.mark.usefixtures("unoptimized")
def test_the_three_jobs_reach_their_goals(tmp_path, capsys, monkeypatch):
    matplotlib.use("Agg")
    monkeypatch.setattr(settings, "DIGIT_STEPS", 25)
    monkeypatch.setattr(settings, "BATCH", 64)
    command.main(["--seed", "3", "--picture", str(picture := tmp_path / "jobs.png")])
    cloud, image, digits, _ = (line.split() for line in capsys.readouterr().out.splitlines())
    assert float(cloud[-1]) < 1e-3 and int(image[-1]) == settings.CELLS < int(image[1])
    assert float(digits[-2][:-1]) > float(digits[3][:-1]) + 10 and picture.stat().st_size > 10_000


def test_the_usual_tools_take_the_same_steps(monkeypatch):
    from experiments.benchmarks.scripts.usual import clean_image, grow_loops

    for module in (loops, grow_loops):
        monkeypatch.setattr(module, "CLOUD_STEPS", 4)
    for module in (cleaning, clean_image):
        # A step levels pairs of pixels, and the two solvers break those ties differently.
        monkeypatch.setattr(module, "CLEANING_STEPS", 1)
    assert loops.run(*examples.cloud(0)).answer == pytest.approx(
        grow_loops.main(*examples.cloud(0)), 1e-3
    )
    assert cleaning.run(*examples.cells(0)).answer == clean_image.main(*examples.cells(0))
