"""The input of each job, from a seed."""

import numpy as np
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from experiments.topology.settings import CELLS


def cloud(seed):
    return [np.random.default_rng(seed).random((100, 2))]


def cells(seed):
    """Bright blobs on a ring, under noise."""
    rng, places = np.random.default_rng(seed), np.indices((96, 96)).T @ [1, 1j]
    centres = 48 + 48j + 29 * np.exp(2j * np.pi * (np.arange(CELLS) / CELLS + rng.random()))
    blobs = np.exp(-((np.abs(places[..., None] - centres) / 9) ** 2)).sum(-1)
    return [blobs + 0.4 * gaussian_filter(rng.normal(size=blobs.shape), 1)]


def digits(seed):
    """Two thirds of scikit-learn's digits with their labels, and the third that is held out."""
    images, labels = load_digits(return_X_y=True)
    images = images.reshape(-1, 8, 8).astype(np.float32)
    parts = train_test_split(images, labels, test_size=1 / 3, random_state=seed, stratify=labels)
    return parts[::2], parts[1::2]
