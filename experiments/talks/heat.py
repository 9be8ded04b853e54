"""One diagram's heat embedding over scales: short bars fade first, and neighbours merge."""

import numpy as np

import jaxsets as js
from experiments.talks import report

SIGMAS = (1e-4, 1e-3, 1e-2, 1e-1)
LONG = np.array([[0.1, 0.8], [0.2, 0.9], [0.45, 0.85]])


def main(arguments: list[str] | None = None) -> report.Table:
    options = report.parser(__doc__).parse_args(arguments)
    short = np.random.default_rng(0).uniform([0, 0.01], [0.9, 0.06], (20, 2)).cumsum(1)
    bars = np.concatenate([LONG, short])
    figure, [axes] = report.panels(1, len(SIGMAS), size=3)
    table = []
    for sigma, ax in zip(SIGMAS, axes, strict=True):
        js.plot.heat(bars, sigma, ax=ax).set_title(f"sigma = {sigma:g}")
        norm = float(js.persistence.scale_space(bars, bars, sigma)) ** 0.5
        change = float(js.persistence.scale_space_distance(bars, LONG, sigma))
        table.append({"sigma": sigma, "Norm": norm, "Short bars' share": change / norm})
    report.publish(options.output, "heat", figure, table, digits=".3g")
    return table


if __name__ == "__main__":
    main()
