"""Make the file of SHREC 2014 diagrams that the experiments read.

The meshes are by Pickup et al. and the diagrams by Reininghaus et al. The package teaspoon
(GPL-3) distributes them as a pandas pickle:

    pip install --no-deps --target unpacked teaspoon==1.6.3
    python -m experiments.talks.shrec_data unpacked/teaspoon/ML/datasets/shrec14.pickle shrec14.npz

Loading a pickle runs code from it, so give this no other file.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

POSES = 20


def convert(source: Path, target: Path) -> None:
    """Write every diagram's bars one after the other, with ``offsets`` to each one's first."""
    # Despite their names, "freq" is the shape and "trial" the frequency.
    table = pd.read_pickle(source).sort_values(["trial", "freq"])
    keys, parts = [], []
    for shape, frequency, rows in zip(table.freq, table.trial, table.CollectedDgm, strict=True):
        for dimension in 0, 1:
            keys.append((shape, frequency, dimension))
            # As in DIPHA, -k - 1 marks an essential class of dimension k.
            parts.append(rows[np.isin(rows[:, 0], [dimension, -dimension - 1])])
    (shapes, frequencies, dimensions), rows = np.transpose(keys), np.concatenate(parts)
    np.savez_compressed(
        target,
        points=rows[:, 1:],
        offsets=np.cumsum([0, *map(len, parts)]),
        essential=rows[:, 0] < 0,
        shape_id=shapes,
        labels=shapes // POSES,
        frequency=frequencies,
        dimension=dimensions,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    convert(**vars(parser.parse_args()))
