"""Design a wind farm from 300 random ones: ``python -m experiments.quickstart``."""

from pathlib import Path

import jax
import matplotlib.pyplot as plt

import jaxsets as js

# The smallest farm of IEA Wind Task 37, in metres.
SITE = js.sites.Disc(centre=(0, 0), radius=1300, min_spacing=260)


def main(seed: int = 0, picture: Path = Path("quickstart.png")) -> tuple[float, float, js.PointSet]:
    """The best true energy before and after, and the new layout."""
    layouts = SITE.sample(jax.random.key(seed), count=300, n=16)
    energy = js.problems.iea37_energy(layouts)
    model = js.gp.fit(js.kernels.PairSpectrum(), layouts, energy)
    result = js.layout.maximize(lambda layout: model.predict(layout).mean, layouts[:8], SITE)

    before, after = float(energy.max()), float(js.problems.iea37_energy(result.layout))
    print(f"Best of 300 random layouts:      {before:9,.0f} MWh")
    print(f"Optimised against the surrogate: {after:9,.0f} MWh (predicted {result.value:,.0f})")

    figure, axes = plt.subplots(1, 2, figsize=(9, 4.5), sharey=True, layout="constrained")
    js.plot.layout(layouts[energy.argmax()], SITE, ax=axes[0]).set_title(
        f"Random: {before:,.0f} MWh"
    )
    js.plot.layout(result.layout, SITE, ax=axes[1]).set_title(f"Optimised: {after:,.0f} MWh")
    figure.savefig(picture, dpi=120)
    plt.close(figure)
    print(f"Saved {picture}")
    return before, after, result.layout


if __name__ == "__main__":
    main()
