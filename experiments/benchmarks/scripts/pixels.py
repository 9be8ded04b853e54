"""The persistence of an image, which both sides of ``move_pixels`` take from GUDHI."""

import gudhi
import numpy as np

STEPS, RATE = 40, 0.05


def critical_pixels(image: np.ndarray) -> np.ndarray:
    """For each finite bar of dimension 0, the flat indices of its birth and of its death."""
    cubes = gudhi.CubicalComplex(top_dimensional_cells=image.T)
    cubes.compute_persistence()
    return cubes.cofaces_of_persistence_pairs()[0][0]
