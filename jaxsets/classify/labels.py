"""From labels of any kind to the columns that are regressed on."""

from typing import Any

import numpy as np

from jaxsets.core.numerics import is_traced, unmasked
from jaxsets.core.sets import PointSet, Sets, checked_batches
from jaxsets.gp import observations
from jaxsets.pairwise import Kernel


def labelled(kernel: Kernel, sets: Sets, labels: Any) -> tuple[PointSet, tuple, np.ndarray]:
    """The checked sets, the sorted classes, and for each set a row with a 1 at its class."""
    observations.check_kernel_for_gp(kernel)
    if hasattr(sets, "__len__"):
        observations.check_count(len(sets))
    [batch] = checked_batches(kernel.domain, sets=sets)
    if is_traced((kernel, batch, labels)):
        raise ValueError("A classifier is built from concrete values, outside jit, grad and vmap.")
    classes, numbers = np.unique(_checked(labels, len(batch)), return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"All labels are {classes.tolist()[0]!r}: two classes are needed.")
    if len(classes) == len(batch) > 2:
        raise ValueError("No two sets have the same label. To predict a number, use gp.fit.")
    indicators = numbers[:, None] == np.arange(len(classes))
    return batch, tuple(classes.tolist()), indicators.astype(batch.dtype)


def _checked(labels: Any, count: int) -> np.ndarray:
    # As objects, or NumPy would turn a NaN among strings into the class "nan".
    given = np.asarray(unmasked("labels", labels), object)
    if given.shape not in ((count,), (count, 1)):
        raise ValueError(f"labels has shape {given.shape}, but there are {count} sets.")
    values = [np.asarray(label) for label in given.ravel()]
    for row, label in enumerate(values):
        whole = label.dtype.kind == "f" and np.isfinite(label) and label == np.round(label)
        if not (whole or label.dtype.kind in "biuU"):
            raise ValueError(
                f"labels holds {label} in row {row}, but a label is a string or a whole number. "
                "Leave out sets that have none. To predict a number, use gp.fit."
            )
    if len({label.dtype.kind == "U" for label in values}) > 1:
        raise ValueError("labels mixes strings and numbers. Use one kind.")
    return np.array(values)
