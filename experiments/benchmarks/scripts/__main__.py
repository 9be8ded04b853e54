"""Time whole scripts, each in a new process, beside the script that the usual tools would need."""

import argparse
import importlib.util
import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

from experiments.benchmarks.harness import duration, hardware, times
from experiments.benchmarks.scripts import data

#: For each job, the usual tools and what its answer is.
JOBS = {
    "classify_digits": ("GUDHI, scikit-learn", "accuracy"),
    "diagram_svm": ("GUDHI, scikit-learn", "accuracy"),
    "cluster_diagrams": ("GUDHI, SciPy", "height of the tree"),
    "move_pixels": ("GUDHI, NumPy", "last loss"),
    "grow_loops": ("GUDHI, NumPy", "last loss"),
    "clean_image": ("GUDHI, NumPy", "components"),
    "learn_filtration": ("GUDHI, PyTorch", "accuracy"),
    "cloud_neighbours": ("POT", "mean distance"),
    "regress_clouds": ("scikit-learn", "Q²"),
}
#: For each piece of first work, its target in plain fits.
FIRST_WORK = {"gp_fit": 1.5, "growing_fits": None, "study": 4, "classify_digits": 4}


def run(job: str, side: str, folder: Path, *, cache: bool = False) -> dict[str, Any]:
    """The child's report, with the seconds from its start to its end as ``"wall"``."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("JAX_COMPILATION")}
    if cache:
        environment["JAX_COMPILATION_CACHE_DIR"] = str(folder / "cache" / job)
        environment["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    start = time.perf_counter()
    command = [sys.executable, "-m", f"{__package__}.child", job, side, str(folder)]
    subprocess.run(command, env=environment, check=True)
    wall = time.perf_counter() - start
    return pickle.loads((folder / "report").read_bytes()) | {"wall": wall}


def typical(job: str, side: str, folder: Path, repeats: int, *, cache: bool = False) -> dict:
    """`run` with median times. With the cache, an earlier process has filled it."""
    runs = [run(job, side, folder, cache=cache) for _ in range(cache + repeats)][cache:]
    return runs[-1] | {clock: median(r[clock] for r in runs) for clock in ("wall", "cpu")}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(JOBS | FIRST_WORK)}")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args(arguments)
    chosen = options.jobs or list(JOBS | FIRST_WORK)
    if not options.jobs and importlib.util.find_spec("torch") is None:
        chosen.remove("learn_filtration")
    print(hardware())
    with tempfile.TemporaryDirectory() as name:
        folder, ours = Path(name), {}
        for job in {"plain_fit", *chosen}:
            (folder / job).write_bytes(pickle.dumps(data.MAKERS[job](options.seed)))
        plain = []
        for job in chosen:
            plain.append(typical("plain_fit", "usual", folder, 1)["cpu"])
            ours[job] = [
                typical(job, "ours", folder, options.repeats, cache=cache)
                for cache in (False, True)
            ]

        print(f"\nCPU time after the imports. A plain fit takes {duration(median(plain))}.\n")
        print("| Work | Programs | Plain fits | Target | With the cache | Answer |")
        print("| --- " * 6 + "|")
        for job in filter(FIRST_WORK.__contains__, chosen):
            cold, cached = (f"{report['cpu'] / median(plain):.2f}" for report in ours[job])
            first, target = ours[job][0], FIRST_WORK[job] or ""
            print(line(job, first["programs"], cold, target, cached, f"{first['answer']:.4g}"))

        print("\n| Script | Ours | With the cache | Usual tools | Their time | Ratio | Answers |")
        print("| --- " * 7 + "|")
        for job in filter(JOBS.__contains__, chosen):
            (tools, quantity), usual = JOBS[job], typical(job, "usual", folder, options.repeats)
            walls = [duration(report["wall"]) for report in ours[job]]
            ratios = ", ".join(times(usual["wall"] / report["wall"]) for report in ours[job])
            answers = f"{quantity} {ours[job][0]['answer']:.4g} and {usual['answer']:.4g}"
            print(line(job, *walls, tools, duration(usual["wall"]), ratios, answers), flush=True)


def line(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


if __name__ == "__main__":
    main()
