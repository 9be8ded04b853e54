"""The three stability experiments: the scale-space and landscape distances, beside matchings.

1. The bar (-t, t) against the empty diagram.
2. The bar (-t, t) against (-t + 1, t + 1).
3. Two classes that differ in a bar of middling persistence, under noise on bars of high
   persistence. The coordinates are ours.
"""

import numpy as np

import jaxsets as js
from experiments.talks import report

SIGMA = 1.0
DISTANCES = {
    "scale space": js.distances.Induced(js.kernels.ScaleSpace(SIGMA)),
    "landscape": js.distances.LandscapeDistance(2),
    "W1": js.distances.DiagramWasserstein(1),
    "bottleneck": js.distances.Bottleneck(),
}
TIMES = 2.0 ** np.arange(-1, 8)
HIGH = np.array([[0.0, 100.0], [20.0, 140.0]])
MIDDLING = np.array([[[40.0, 48.0]], [[46.0, 54.0]]])
JITTER = 0.3
NOISES = (0.0, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0)
DIAGRAMS = 60


def growing_bar(shift: float | None) -> report.Table:
    """Experiment 2, or with no ``shift`` experiment 1."""
    bars = np.stack([-TIMES, TIMES], 1)[:, None]
    others = js.PointSet(bars + (shift or 0), np.full((len(bars), 1), shift is not None))
    values = {name: np.asarray(distance(bars, others)) for name, distance in DISTANCES.items()}
    values["bound on scale space"] = values["W1"] / (SIGMA * np.sqrt(8 * np.pi))
    return [{"t": t} | {name: v[i] for name, v in values.items()} for i, t in enumerate(TIMES)]


def noisy_classes(noise: float) -> dict[str, float]:
    """The percentage of diagrams whose nearest neighbour has their class."""
    rng, labels = np.random.default_rng(0), np.arange(DIAGRAMS) % 2
    high = HIGH + noise * rng.uniform(-1, 1, (DIAGRAMS, *HIGH.shape))
    middling = MIDDLING[labels] + JITTER * rng.normal(size=(DIAGRAMS, 1, 2))
    diagrams = np.concatenate([high, middling], 1)
    found = {name: js.nearest(d, diagrams).indices[:, 0] for name, d in DISTANCES.items()}
    return {"noise": noise} | {n: 100 * np.mean(labels[i] == labels) for n, i in found.items()}


def main(arguments: list[str] | None = None) -> list[report.Table]:
    options = report.parser(__doc__).parse_args(arguments)
    tables = [growing_bar(None), growing_bar(1.0), [noisy_classes(noise) for noise in NOISES]]
    figure, [axes] = report.panels(1, 3)
    for table, ax in zip(tables, axes, strict=True):
        across = next(iter(table[0]))
        for name, style in zip(DISTANCES, ["o-", "s-", "--", ":"], strict=True):
            ax.plot([row[across] for row in table], [row[name] for row in table], style, label=name)
        ax.set_xlabel(across)
    for ax, title in zip(axes, ["1. Against the empty diagram", "2. Moved by 1"], strict=False):
        ax.set(title=title, xscale="log", yscale="log", ylabel="distance")
    axes[2].set(title="3. Noise on the long bars", ylabel="right nearest neighbours, %")
    axes[0].legend()
    report.publish(options.output, "stability", figure, *tables)
    return tables


if __name__ == "__main__":
    main()
