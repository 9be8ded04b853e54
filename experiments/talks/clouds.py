"""The clouds talk's table: Q2 of a Gaussian process on wind-farm test functions, by kernel.

The talk does not give its wake term, so `problems.wake_mimic` is a stand-in for it. Every fit
starts from the library's defaults, and is scored on fresh layouts.
"""

import itertools
import sys
from collections.abc import Iterator

import jax
import numpy as np
from matplotlib.axes import Axes

import jaxsets as js
from experiments.talks import report
from jaxsets import distances, kernels

SITE = js.sites.Box((-50, -50), (50, 50))
FUNCTIONS = {"F_0": {}, "F_45": {"angle": 45.0}, "F_40d": {"directions": 40}}
FORMS = ["sum", "product"]
SIZES = {"10 to 20": (10, 20), "16": 16}
STEPS = 50
# A feature with a smaller share of the exponent is dropped before the second fit.
MIN_RELEVANCE = 0.01
KERNELS = {
    "MMD": kernels.RBF(distances.MMD()),
    "MMK": kernels.MeanMap(),
    "Bhattacharyya": kernels.ProbabilityProduct(),
    "RFK": kernels.RelevantFeatures(),
    "SWS": kernels.RBF(distances.SlicedWasserstein()),
    "GWS": kernels.RBF(distances.GaussianWasserstein()),
    # The start is the default one, a quarter of the median distance.
    "MMD, two lengthscales": kernels.RBF(distances.MMD(lengthscale=[13.0, 13.0])),
    "MMD, learnt weights": kernels.RBF(distances.MMD(weight=js.weights.Region())),
    "SWS, learnt directions": kernels.RBF(distances.SlicedWasserstein(8, learn=True)),
    "for_layouts": kernels.for_layouts(SITE),
    "count only": kernels.Count(),
}
PUBLISHED = {
    "MMD": (0.917, 0.887, 0.88),
    "MMK": (0.711, 0.739, 0.279),
    "Bhattacharyya": (0.144, 0.186, 0.314),
    "RFK": (0.813, 0.74, 0.688),
    "SWS": (0.812, 0.841, 0.798),
    "GWS": (0.174, 0.189, 0.259),
}
SHOWN = ("MMD", "for_layouts", "count only")


def selected(kernel: kernels.RelevantFeatures) -> kernels.RelevantFeatures:
    """The kernel with lengthscales so long on its irrelevant features that no fit revives them."""
    parts = np.asarray(kernel.spread / kernel.lengthscale) ** 2
    kept = parts >= MIN_RELEVANCE * parts.sum()
    return kernel.replace(lengthscale=np.where(kept, 1, 1e6) * kernel.lengthscale)


def models(names: list[str], sets: js.PointSet, y: np.ndarray) -> Iterator[tuple[str, js.gp.Model]]:
    for name in names:
        yield name, (model := js.gp.fit(KERNELS[name], sets, y, steps=STEPS))
        if name == "RFK":
            yield "RFK, learnt features", js.gp.fit(selected(model.kernel), sets, y, steps=STEPS)


def draw_wake(ax: Axes, name: str) -> None:
    """What a second turbine costs the farm, by its place beside one at the origin."""
    places = np.stack(np.meshgrid(*[np.linspace(-50, 50, 101)] * 2), -1)
    pairs = np.stack([np.zeros_like(places), places], 2).reshape(-1, 2, 2)
    loss = 2 - np.reshape(js.problems.wake_mimic(pairs, **FUNCTIONS[name]), places.shape[:2])
    image = ax.imshow(loss, origin="lower", extent=(-50, 50, -50, 50), cmap="Blues")
    ax.figure.colorbar(image, label="output that the pair loses")
    ax.set_title(f"{name}: a second turbine")


def main(arguments: list[str] | None = None) -> list[report.Table]:
    parser = report.parser(__doc__, small=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kernels", nargs="+", choices=KERNELS, default=list(KERNELS))
    options = parser.parse_args(arguments)
    train, test, names, sizes, forms = 300, 500, options.kernels, list(SIZES), FORMS
    if options.small:
        train, test, names, sizes, forms = 32, 32, ["count only"], sizes[:1], forms[1:]
    figure, axes = report.panels(len(FUNCTIONS), 1 + len(SHOWN), size=3)
    for name, ax in zip(FUNCTIONS, axes[:, 0], strict=True):
        draw_wake(ax, name)

    tables = []
    for size in sizes:
        layouts = SITE.sample(jax.random.key(options.seed), train + test, SIZES[size])
        rows: dict[str, dict[str, object]] = {}
        for form, (i, function) in itertools.product(forms, enumerate(FUNCTIONS)):
            y = np.asarray(js.problems.wake_mimic(layouts, combine=form, **FUNCTIONS[function]))
            for name, model in models(names, layouts[:train], y[:train]):
                mean = model.predict(layouts[train:]).mean
                row = rows.setdefault(name, {f"Q2, n = {size}": name})
                row[f"{function} {form}"] = js.gp.q2(y[train:], mean)
                if (size, form) == (sizes[0], forms[0]) and name in SHOWN:
                    ax = js.plot.predictions(y[train:], mean, ax=axes[i, 1 + SHOWN.index(name)])
                    ax.set_title(f"{function}, {name}")
            print(f"n = {size}, {function} {form}: done", file=sys.stderr)
        tables.append(list(rows.values()))
    tables.append(
        [{"Q2 in the talk": k} | dict(zip(FUNCTIONS, v, strict=True)) for k, v in PUBLISHED.items()]
    )
    report.publish(options.output, "clouds", figure, *tables, digits="z.3f")
    return tables


if __name__ == "__main__":
    main()
