"""Three jobs that need gradients through persistence: ``python -m experiments.topology``."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import jaxsets as js
from experiments.topology import cleaning, digits, examples, loops, settings


def show(ax, image, title, **style):
    ax.imshow(image, **style)
    ax.set(title=title, xticks=[], yticks=[])


def draw_loops(axes, seed):
    [before] = examples.cloud(seed)
    after, loss = loops.run(before)
    print(f"cloud: the loss falls from {loops.loss(before):.3f} to {loss:.5f}")
    for ax, points, title in zip(axes, (before, after), ("a random cloud", "moved"), strict=False):
        js.plot.layout(points, ax=ax).set_title(title)
    bars = {"before": js.homology.rips(before), "after": js.homology.rips(after)}
    js.plot.diagram(bars, ax=axes[2]).set_title("its loops")
    cells = js.homology.origins(js.homology.rips, after, longest=len(settings.LOOPS))
    js.plot.layout(after, ax=axes[3], color="0.6").set_title("edges of birth and death")
    for edges, colour in (cells.births, "C2"), (cells.deaths, "C3"):
        axes[3].plot(*after[edges].T, color=colour)


def draw_cleaning(axes, seed):
    [before] = examples.cells(seed)
    (after, count), noisy = cleaning.run(before), cleaning.components(before)
    print(f"image: {noisy} components become {count}")
    style = {"cmap": "magma", "vmin": before.min(), "vmax": before.max()}
    show(axes[0], before, f"{noisy} components", **style)
    show(axes[1], after, f"{count} components", **style)
    bars = {"before": js.homology.cubical(-before), "after": js.homology.cubical(-after)}
    js.plot.diagram(bars, ax=axes[2]).set_title("its components")
    show(axes[3], after - before, "the change", cmap="RdBu_r", vmin=-0.3, vmax=0.3)


def draw_digits(axes, seed):
    train, test = examples.digits(seed)
    fixed, learnt = (digits.run(train, test, learn) for learn in (False, True))
    print(
        f"digits held out: {fixed.answer:.1%} with the fixed filtration, {learnt.answer:.1%} learnt"
    )
    digit, label = test[0][0], test[1][0]
    for ax, (maps, _, accuracy), name in zip(
        axes, (fixed, learnt), ("fixed", "learnt"), strict=False
    ):
        show(ax, digits.filtration(maps, digit), f"{name} filtration: {accuracy:.1%}")
    cells = js.homology.origins(
        js.homology.cubical, digits.filtration(learnt.maps, digit), **digits.BARS
    )
    js.plot.explanation(learnt.model, cells.diagram, label, ax=axes[2]).set_title("which bars")
    scores = cells.spread(learnt.model.explain(cells.diagram))[..., label]
    show(axes[3], digit, "which pixels", cmap="Greys", vmax=32)
    most, (rows, columns) = np.abs(scores).max(), np.nonzero(scores)
    axes[3].scatter(
        columns,
        rows,
        150,
        scores[rows, columns],
        cmap="RdBu_r",
        vmin=-most,
        vmax=most,
        edgecolors="k",
    )


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--picture", type=Path, default=Path("topology.png"))
    options = parser.parse_args(arguments)
    figure, rows = plt.subplots(3, 4, figsize=(13, 9.5), layout="constrained")
    for draw, axes in zip((draw_loops, draw_cleaning, draw_digits), rows, strict=True):
        draw(axes, options.seed)
    figure.savefig(options.picture, dpi=80)
    print(f"The picture is {options.picture}.")


if __name__ == "__main__":
    main()
