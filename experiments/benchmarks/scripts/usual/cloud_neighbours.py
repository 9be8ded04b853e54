from itertools import combinations

import numpy as np
import ot


def main(clouds):
    directions = ot.sliced.get_random_projections(2, 50, seed=0)
    distances = np.full((len(clouds),) * 2, np.inf)
    for (i, x), (j, y) in combinations(enumerate(clouds), 2):
        value = ot.sliced_wasserstein_distance(x, y, projections=directions)
        distances[i, j] = distances[j, i] = value
    return distances.min(1).mean()
