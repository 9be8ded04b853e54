"""Time every kernel, distance and summary beside its fastest peer, and print the worst first."""

import argparse
import csv
import dataclasses
import itertools
import re
import sys
import time
from pathlib import Path

import jax
import numpy as np

from experiments.benchmarks.harness import HEADER, Result, hardware, measure, table_row
from experiments.benchmarks.inputs import Inputs
from experiments.benchmarks.sweep import vectors
from experiments.benchmarks.sweep.limits import limits
from experiments.benchmarks.sweep.overview import overview
from experiments.benchmarks.sweep.scenarios import Entry, Sweep
from jaxsets.core.numerics import on_cpu

#: A device compiles slowly, so by default it gets these rows, and in this order.
GPU_SCENARIOS = (
    "usual",
    "ten times",
    "gradient",
    "two large",
    "d = 16",
    "d = 128",
    "narrow",
    "jit",
)


def chosen_entries(options: argparse.Namespace) -> list[Entry]:
    inputs, count = (
        Inputs(options.seed, options.shrec),
        options.sets or (1000 if options.gpu else 200),
    )
    sweep = Sweep(inputs, count, libraries=not options.gpu)
    entries = list(itertools.chain(sweep.entries(), vectors.entries(inputs, count)))
    if options.gpu and not options.match:
        plain = {name for name, subject in sweep.subjects().items() if subject.formula}
        entries = [e for label in GPU_SCENARIOS for e in entries if e[1] == label and e[0] in plain]
    return [entry for entry in entries if re.search(options.match, "{}: {}".format(*entry))]


def run(entry: Entry, with_peers: bool) -> Result:
    """The entry beside its fastest peer."""
    subject, scenario, build = entry
    with jax.enable_x64(scenario == "float64"):
        row = build()
        row.name = f"{subject}: {scenario}, {row.name}"
        return min(measure(row, with_peers=with_peers), key=lambda result: result.theirs)


def main(arguments: list[str] | None = None) -> list[Result]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--match", default="", help='a regular expression for "subject: scenario"')
    parser.add_argument("--output", type=Path, default=Path("sweep.csv"), help="for the results")
    parser.add_argument("--shrec", type=Path, help="shrec14.npz, for real diagrams")
    parser.add_argument("--seed", type=int, default=int(time.time()), help="fresh by default")
    parser.add_argument("--sets", type=int, help="the usual number: 200, or 1,000 with --gpu")
    parser.add_argument("--seconds", type=float, help="start no row after this; 220 with --gpu")
    parser.add_argument("--no-peers", action="store_true", help="time jaxsets alone")
    parser.add_argument(
        "--gpu",
        action="store_true",
        default=not on_cpu(),
        help="the peers are plain vmap and PyTorch; automatic on an accelerator",
    )
    options = parser.parse_args(arguments)
    entries = chosen_entries(options)
    deadline = time.monotonic() + (options.seconds or (220 if options.gpu else np.inf))

    results: dict[tuple[str, str], Result] = {}
    with options.output.open("w", newline="", buffering=1) as file:
        writer = csv.writer(file)
        writer.writerow([*(field.name for field in dataclasses.fields(Result)), "ratio"])
        for entry in itertools.takewhile(lambda _: time.monotonic() < deadline, entries):
            try:
                results[entry[:2]] = result = run(entry, not options.no_peers)
            except Exception as error:  # A peer's fault or a lack of memory must not end the run.
                print(f"{entry[0]}: {entry[1]} failed: {error!r:.300}", file=sys.stderr)
                continue
            writer.writerow([*dataclasses.astuple(result), result.ratio])
            print(table_row(result), file=sys.stderr, flush=True)

    rates = "{:.3g} exponentials and {:.3g} multiply-adds a second".format(*limits(np.dtype("f4")))
    print(f"{hardware()}; at best {rates} in float32.")
    print(f"Seed {options.seed}; {len(results)} of {len(entries)} rows.\n\n{HEADER}")
    for result in sorted(
        results.values(), key=lambda r: np.nan_to_num(r.ratio / r.target, nan=np.inf)
    ):
        print(table_row(result))
    print(f"\n{overview(results)}")
    return list(results.values())


if __name__ == "__main__":
    main()
