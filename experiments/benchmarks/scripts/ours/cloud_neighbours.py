"""Each cloud's nearest neighbour. The directions differ from those of POT."""

import jaxsets as js


def main(clouds):
    return js.nearest(js.distances.SlicedWasserstein(50), clouds).distances.mean()
