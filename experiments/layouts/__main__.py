"""The tables of layout design: ``python -m experiments.layouts [table ...]``.

The defaults of `Study` and of the layout kernels were chosen on seeds from 100 up.
"""

import argparse
import functools
import multiprocessing
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np

from experiments.layouts import (
    contest,
    methods,
    objectives,
    predictions,
    projects,
    records,
    simulators,
    timing,
)

TABLES = ("time", "predictions", "searches", "records", "simulators", "projects")


def table[P](
    pool: Executor,
    score: Callable[[str, P, int], float],
    columns: Iterable[str],
    problems: dict[str, P],
    seeds: range,
) -> Iterator[str]:
    """Lines of Markdown, with the mean and the deviation over the seeds in each cell."""
    columns = list(columns)
    runs = {
        name: [[pool.submit(score, column, problem, seed) for seed in seeds] for column in columns]
        for name, problem in problems.items()
    }
    yield f"| Problem | {' | '.join(columns)} |\n" + "| --- " * (len(columns) + 1) + "|"
    for name, cells in runs.items():
        texts = [summary([run.result() for run in cell]) for cell in cells]
        yield f"| {name} | {' | '.join(texts)} |"


def summary(values: list[float]) -> str:
    mean, deviation = np.mean(values), np.std(values)
    digits = 0 if abs(mean) > 1000 else 2 if abs(mean) > 1 else 3
    return f"{mean:,.{digits}f} ± {deviation:,.{digits}f}"


def lines(name: str, pool: Executor, options: argparse.Namespace) -> Iterator[str]:
    seeds = range(options.first_seed, options.first_seed + options.seeds)

    def chosen(problems: dict[str, objectives.Problem]) -> dict[str, objectives.Problem]:
        return {
            name: problem._replace(budget=options.budget or problem.budget)
            for name, problem in problems.items()
            if options.match in name
        }

    if name == "time":
        yield f"300 calls with 16 turbines: {timing.whole_run(seeds[0]):.1f} s in the library"
        asks = ", ".join(f"{seconds:.2f}" for seconds in timing.late_asks(seeds[0]))
        yield f"Asks after 1,000 trials of 64 turbines: {asks} s"
    elif name == "predictions":
        problems = chosen(objectives.PREDICTIONS)
        yield from table(pool, predictions.q2, predictions.KERNELS, problems, seeds)
    elif name == "searches":
        problems = chosen(objectives.SEARCHES)
        yield from table(
            pool, methods.best_value, options.methods or methods.METHODS, problems, seeds
        )
    elif name == "simulators":
        names = {name: name for name in simulators.SIMULATORS if options.match in name}
        columns = [c for c in contest.ENTRANTS if options.methods is None or c in options.methods]
        yield from table(pool, contest.best_value, columns, names, seeds)
    elif name == "projects":
        names = {name: name for name in projects.JOBS if options.match in name}
        score = functools.partial(projects.best_value, calls=options.budget)
        yield from table(pool, score, projects.COLUMNS, names, seeds)
    else:
        yield from records.table(pool, seeds[0])


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)}; all by default")
    parser.add_argument("--match", default="", help="run only problems whose name holds this text")
    parser.add_argument("--methods", nargs="+", choices=[*methods.METHODS, *contest.ENTRANTS])
    parser.add_argument("--budget", type=int, help="calls for each run, for a quick look")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=1, help="processes to run side by side")
    options = parser.parse_args(arguments)
    if unknown := set(options.tables) - set(TABLES):
        parser.error(f"there is no table {unknown.pop()!r}")

    # JAX's threads do not survive a fork.
    pool: Executor = (
        ProcessPoolExecutor(options.workers, multiprocessing.get_context("spawn"))
        if options.workers > 1
        else ThreadPoolExecutor(1)
    )
    try:
        for name in options.tables or TABLES:
            print()
            for line in lines(name, pool, options):
                print(line, flush=True)
    finally:
        pool.shutdown(cancel_futures=True)


if __name__ == "__main__":
    main()
