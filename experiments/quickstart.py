"""Design a wind farm in ten runs of its simulator: ``python -m experiments.quickstart``."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import jaxsets as js

# The smallest farm of IEA Wind Task 37, in metres.
SITE = js.sites.Disc(centre=(0, 0), radius=1300, min_spacing=260)


def simulate(layout: np.ndarray) -> js.Outcome:
    return js.Outcome(per_point=js.problems.iea37_energies(layout, directions=360))


def main(seed: int = 0, picture: Path = Path("quickstart.png")) -> js.Study:
    study = js.optimize(simulate, SITE, n=16, budget=10, seed=seed)
    figure, axes = plt.subplots(1, 2, figsize=(9, 4.5), sharey=True, layout="constrained")
    shown = {"Spread out": study.trials[0], "After ten runs": study.best}
    for ax, (name, trial) in zip(axes, shown.items(), strict=True):
        print(title := f"{name}: {trial.value:,.0f} MWh")
        js.plot.layout(trial, SITE, ax=ax).set_title(title)
    figure.savefig(picture, dpi=120)
    plt.close(figure)
    print(f"Saved {picture}")
    return study


if __name__ == "__main__":
    main()
