"""Kernel ridge regression on RBF of MMD, with a grid for its three hyperparameters."""

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV


def main(clouds, y):
    points, sizes = np.concatenate(clouds), np.array([len(cloud) for cloud in clouds])
    starts, y, fits = np.cumsum(sizes) - sizes, y - y[:200].mean(), []
    for lengthscale in 0.1, 0.3, 1, 3:
        terms = rbf_kernel(points, gamma=0.5 / lengthscale**2)
        means = np.add.reduceat(np.add.reduceat(terms, starts), starts, 1) / np.outer(sizes, sizes)
        squares = means.diagonal()[:, None] + means.diagonal() - 2 * means
        for width in 1, 10, 100:
            gram = np.exp(-squares / (width * np.median(squares)))
            search = GridSearchCV(KernelRidge(kernel="precomputed"), {"alpha": [1e-6, 1e-4, 1e-2]})
            search.fit(gram[:200, :200], y[:200])
            fits.append((search.best_score_, search.score(gram[200:, :200], y[200:])))
    return max(fits)[1]
