"""Twelve fits and predictions as the data grow. The answer is how many compile after the first."""

import jaxsets as js
from experiments.benchmarks.compilations import compilations


def main(clouds, y):
    kernel, compiled = js.kernels.RBF(js.distances.MMD()), []
    for n in range(200, 212):
        with compilations() as programs:
            js.gp.fit(kernel, clouds[:n], y[:n]).predict(clouds[n]).mean.block_until_ready()
        compiled.append(bool(programs))
    return sum(compiled[1:])
