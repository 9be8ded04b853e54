"""The optimal assignment kernel is not positive definite: four sets of two points show it."""

import numpy as np

import jaxsets as js
from experiments.talks import report

ENDS = np.array([[0.5, 0.0], [0.5, 0.5], [0.0, 0.5], [-0.5, 0.5]])
SETS = np.stack([ENDS, -ENDS], 1)
# With this length each Gaussian is exp(-d^2).
LENGTH = 0.5**0.5
CASES = {
    "optimal assignment": (js.kernels.OptimalAssignment(LENGTH), SETS),
    "exp(-W2²)": (js.kernels.RBF(js.distances.Wasserstein(2), LENGTH), SETS),
    "exp(-Bures²), sets halved": (
        js.kernels.RBF(js.distances.BuresWasserstein(), LENGTH),
        SETS / 2,
    ),
    "mean map": (js.kernels.MeanMap(LENGTH), SETS),
}


def main(arguments: list[str] | None = None) -> report.Table:
    options = report.parser(__doc__).parse_args(arguments)
    figure, [[left, right]] = report.panels(1, 2)
    for pair, marker in zip(SETS, "os^D", strict=True):
        left.plot(*pair.T, ":", marker=marker, color="0.3")
    left.set(title="The four sets", aspect="equal")
    table = []
    for name, (kernel, sets) in CASES.items():
        eigenvalues = np.linalg.eigvalsh(js.gram(kernel, sets))
        right.plot([1, 2, 3], eigenvalues[:3], "o-", label=name)
        table.append(
            {
                "Kernel": name,
                "Smallest eigenvalue": eigenvalues[0],
                "positive_definite": kernel.positive_definite,
            }
        )
    right.axhline(0, color="0.55", linewidth=1)
    right.set(title="The three smallest eigenvalues", xticks=[1, 2, 3])
    right.legend()
    report.publish(options.output, "assignment", figure, table, digits=".3f")
    return table


if __name__ == "__main__":
    main()
