from gudhi.representations import PersistenceScaleSpaceKernel
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC


def main(diagrams, labels):
    gram = PersistenceScaleSpaceKernel(bandwidth=0.2).fit_transform(diagrams)
    return cross_val_score(SVC(kernel="precomputed"), gram / gram.std(), labels).mean()
