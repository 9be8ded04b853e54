"""Pure functions of persistence diagrams.

A diagram is an ``[n, 2]`` array or a `PointSet` whose rows are (birth, death), and may be empty.
Only `wasserstein`, `bottleneck` and `matching` take infinite bars. The distances also take each
bar's dimension as a third column, and join the dimensions in their own norm.
Leading batch axes broadcast,
and are written ``*batch``. In the formulas a bar p has birth b, death d and lifetime pers(p) = d -
b. Where weights other than 0 and 1 are allowed, a bar counts with its weight.
"""

from jaxsets.persistence.curves import betti_curve, entropy, landscape, silhouette
from jaxsets.persistence.diffusion import heat, scale_space, scale_space_distance
from jaxsets.persistence.entropic import entropic_wasserstein
from jaxsets.persistence.gaussians import image, weighted_gaussian
from jaxsets.persistence.information import fisher
from jaxsets.persistence.landscapes import landscape_distance, landscape_product
from jaxsets.persistence.means import barycentre
from jaxsets.persistence.projection import project
from jaxsets.persistence.sliced import sliced_wasserstein
from jaxsets.persistence.transport import Matching, bottleneck, matching, wasserstein

__all__ = [
    "Matching",
    "barycentre",
    "betti_curve",
    "bottleneck",
    "entropic_wasserstein",
    "entropy",
    "fisher",
    "heat",
    "image",
    "landscape",
    "landscape_distance",
    "landscape_product",
    "matching",
    "project",
    "scale_space",
    "scale_space_distance",
    "silhouette",
    "sliced_wasserstein",
    "wasserstein",
    "weighted_gaussian",
]
