"""Redesign Horns Rev 1 around an outside simulator: ``python -m experiments.horns_rev``.

It needs PyWake (``pip install py_wake``), which holds the farm's wind, turbines and positions.
Stop it whenever you like: the same command goes on from the study's file.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import shapely
from py_wake.examples.data.hornsrev1 import V80, Hornsrev1Site, wt_x, wt_y
from py_wake.literature.gaussian_models import Bastankhah_PorteAgel_2014

import jaxsets as js

AS_BUILT = np.column_stack([wt_x, wt_y]).astype(float)  # UTM metres
MODEL = Bastankhah_PorteAgel_2014(Hornsrev1Site(), V80(), k=0.0324555)


def yearly_energy(layout: np.ndarray) -> js.Outcome:
    """Each turbine's, in GWh, over 360 bearings and PyWake's default speeds."""
    return js.Outcome(per_point=MODEL(*layout.T).aep().sum(["wd", "ws"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=int, default=10, help="runs of the simulator")
    parser.add_argument("--study", type=Path, default=Path("horns_rev.jsonl"))
    options = parser.parse_args()

    # The area that the farm covers today, with four rotor diameters between turbines.
    site = js.sites.Polygons([shapely.MultiPoint(AS_BUILT).convex_hull], min_spacing=320)
    study = js.Study(site, len(AS_BUILT), path=options.study)
    if not study.trials:
        study.tell(AS_BUILT, yearly_energy(AS_BUILT))
    study.run(yearly_energy, options.budget)

    figure, axes = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
    for ax, name, trial in zip(
        axes, ("As built", "Best"), (study.trials[0], study.best), strict=True
    ):
        print(title := f"{name}: {trial.value:.1f} GWh")
        js.plot.layout(trial.layout, site, ax=ax).set_title(title)
    figure.savefig(options.study.with_suffix(".png"), dpi=120)


if __name__ == "__main__":
    main()
