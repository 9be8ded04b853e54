import numpy as np
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

import jaxsets as js


def main(diagrams, labels):
    gram = np.asarray(js.gram(js.kernels.ScaleSpace(0.01), diagrams))
    return cross_val_score(SVC(kernel="precomputed"), gram / gram.std(), labels).mean()
