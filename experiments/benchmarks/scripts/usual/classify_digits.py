"""Persistence images, and an SVC that is tuned and gives calibrated probabilities."""

import numpy as np
from gudhi.representations import PersistenceImage
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC


def main(bars, labels, folds):
    right = []
    for train, test in folds:
        columns = []
        for diagrams in zip(*bars, strict=True):
            image = PersistenceImage(bandwidth=0.5, resolution=[10, 10])
            columns.append(image.fit([diagrams[i] for i in train]).transform(diagrams))
        table = StandardScaler().fit(np.hstack(columns)[train]).transform(np.hstack(columns))
        grid = {"C": [1, 10, 100], "gamma": [0.001, 0.01, 0.1]}
        search = GridSearchCV(SVC(), grid, cv=3).fit(table[train], labels[train])
        model = CalibratedClassifierCV(search.best_estimator_, ensemble=False)
        right.append(model.fit(table[train], labels[train]).score(table[test], labels[test]))
    return np.mean(right)
