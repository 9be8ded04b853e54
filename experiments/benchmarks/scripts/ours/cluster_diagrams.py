from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

import jaxsets as js


def main(diagrams):
    distances = js.distance_matrix(js.distances.DiagramWasserstein(p=1), diagrams)
    return linkage(squareform(distances), "average")[-1, 2]
