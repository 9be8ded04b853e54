"""Fit and predict over and over at ever-changing sizes, and watch the process level off."""

import argparse
import time

import numpy as np
import psutil

import jaxsets as js
from experiments.benchmarks.compilations import compilations
from jaxsets.core.programs import memory_maps


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    rng, kernel = np.random.default_rng(options.seed), js.kernels.RBF(js.distances.MMD())

    print("| Fits | Seconds | Programs | Most memory maps | Most GB |\n" + "| --- " * 5 + "|")
    for fits in np.array_split(np.arange(options.fits), 10):
        start, held = time.perf_counter(), []
        with compilations() as programs:
            for fit in fits:
                # The sets grow throughout, so that there is no end to the new shapes.
                largest, count, new = 10 + 40 * fit // options.fits, *rng.integers(1, [280, 60])
                clouds = [rng.random((n, 2)) for n in rng.integers(3, largest, 20 + count + new)]
                y = np.array([np.sin(4 * cloud).mean() for cloud in clouds])
                model = js.gp.fit(kernel, clouds[new:], y[new:], steps=5)
                model.predict(clouds[:new]).mean.block_until_ready()
                held.append((memory_maps(), psutil.Process().memory_info().rss))
        (maps, size), seconds = np.max(held, 0), time.perf_counter() - start
        row = f"{fits[-1] + 1:,} | {seconds:.0f} | {len(programs)} | {maps:,} | {size / 1e9:.2f}"
        print(f"| {row} |", flush=True)


if __name__ == "__main__":
    main()
