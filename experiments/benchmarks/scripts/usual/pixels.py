"""The critical pixels of an image, from GUDHI."""

import gudhi
import numpy as np


def critical_pixels(image):
    """The flat indices of the births and deaths in dimensions 0 and 1, and the essential birth."""
    cubes = gudhi.CubicalComplex(top_dimensional_cells=image.T)
    cubes.compute_persistence()
    finite, essential = cubes.cofaces_of_persistence_pairs()
    return *[*finite, *np.zeros((2, 0, 2), int)][:2], essential[0]
