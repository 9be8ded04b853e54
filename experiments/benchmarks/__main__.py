"""Run the benchmarks: ``python -m experiments.benchmarks [suite ...]``.

A suite is a module in ``suites/`` whose ``rows(inputs)`` yields `Row` objects.
"""

import argparse
import importlib
import pkgutil
import re
from pathlib import Path

from experiments.benchmarks.harness import HEADER, hardware, measure, table_row
from experiments.benchmarks.inputs import Inputs


def main(arguments: list[str] | None = None) -> None:
    names = [
        module.name for module in pkgutil.iter_modules([str(Path(__file__).parent / "suites")])
    ]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(names)}; all by default")
    parser.add_argument("--match", default="", help="a regular expression for the rows' names")
    parser.add_argument("--no-peers", action="store_true", help="time jaxsets alone")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--shrec", type=Path, help="shrec14.npz, for real diagrams")
    options = parser.parse_args(arguments)

    print(f"{hardware()}\n\n{HEADER}")
    for name in options.suites or names:
        suite = importlib.import_module(f"experiments.benchmarks.suites.{name}")
        for row in suite.rows(Inputs(options.seed, options.shrec)):
            if re.search(options.match, row.name):
                for result in measure(row, with_peers=not options.no_peers):
                    print(table_row(result), flush=True)


if __name__ == "__main__":
    main()
