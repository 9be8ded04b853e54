from itertools import combinations

from gudhi.wasserstein import wasserstein_distance
from scipy.cluster.hierarchy import linkage


def main(diagrams):
    distances = [wasserstein_distance(f, g, order=1) for f, g in combinations(diagrams, 2)]
    return linkage(distances, "average")[-1, 2]
