import csv

import pytest

from experiments.benchmarks import harness
from experiments.benchmarks.sweep.__main__ import main


@pytest.mark.parametrize(
    ("match", "flags", "peers"),
    [
        ("^(entropy|optimal assignment): (usual|loop)", [], {"GUDHI", "SciPy"}),
        ("^Gaussian Wasserstein: usual", ["--gpu"], {"plain vmap", "PyTorch"}),
    ],
)
def test_a_small_sweep_agrees_with_its_peers_and_lists_the_worst_first(
    match, flags, peers, tmp_path, capsys, monkeypatch
):
    pytest.importorskip("gudhi")
    monkeypatch.setattr(harness, "REPEAT_SECONDS", 0)
    # Dropping what the other tests have compiled would slow them down.
    monkeypatch.setattr("jax.clear_caches", lambda: None)
    output = tmp_path / "sweep.csv"
    results = main(
        ["--match", match, "--sets", "6", "--seed", "0", "--output", str(output), *flags]
    )
    assert results
    assert {result.peer for result in results} <= peers
    assert not any(result.difference for result in results)

    with output.open(newline="") as file:
        rows = sorted(csv.DictReader(file), key=lambda r: float(r["ratio"]) / float(r["target"]))
    listing = capsys.readouterr().out.split("\n\n")[1]
    table = [line.split(" | ")[0][2:] for line in listing.splitlines()[2:]]
    assert table == [row["work"] for row in rows]
