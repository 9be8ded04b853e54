import importlib

import pytest

from experiments.benchmarks.inputs import Inputs
from experiments.benchmarks.scripts import data


@pytest.mark.parametrize(
    ("job", "inputs"),
    [("cluster_diagrams", [Inputs().diagrams(6, 2, 9)]), ("move_pixels", data.noisy_image(0))],
)
def test_both_sides_of_a_job_give_one_answer(job, inputs):
    ours, usual = (
        importlib.import_module(f"experiments.benchmarks.scripts.{side}.{job}").main(*inputs)
        for side in ("ours", "usual")
    )
    assert float(ours) == pytest.approx(usual, rel=1e-2)
