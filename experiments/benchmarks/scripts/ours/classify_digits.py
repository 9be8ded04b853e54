import numpy as np

import jaxsets as js


def main(bars, labels, folds):
    diagrams = js.diagrams(bars, dimension=[0, 1])
    image = js.kernels.RBF(js.distances.Induced(js.kernels.LogImage()))
    kernel, right = js.kernels.over_channels(image, [0, 1]), []
    for train, test in folds:
        model = js.classify.fit(kernel, diagrams[train], labels[train])
        right.append(np.mean(model.predict(diagrams[test]) == labels[test]))
    return np.mean(right)
