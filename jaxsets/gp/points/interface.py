"""`fit_points`, and the checks on its arguments."""

from typing import Any

import numpy as np

from jaxsets.core.blas import threads_for
from jaxsets.core.numerics import Values, is_traced
from jaxsets.core.outcomes import Outcome, checked_numbers
from jaxsets.core.sets import Sets
from jaxsets.gp.points.fitting import Learner
from jaxsets.gp.points.kinds import check_kinds, checked_kind_count
from jaxsets.gp.points.model import PointModel, in_float64
from jaxsets.gp.points.runs import Run, in_parts
from jaxsets.sites import Site
from jaxsets.sites.room import MAX_POINTS


def fit_points(layouts: Sets, values: Any, site: Site, *, kinds: int | None = None) -> PointModel:
    """Learn what each point of a layout is worth, from where it and its neighbours stand.

    A point's value has terms for its position, for pairs, and for shadows that fall along each
    direction and do not simply add. Gaussian processes take the rest. The evidence decides how
    much each term and the noise matter.

    Args:
        layouts: m layouts, as a list of ``[n, d]`` arrays or a batch. Their counts may differ.
        values: For each layout, its ``[n]`` points' values, or only their total, or an `Outcome`.
            With a padded batch, the values of padding are ignored.
        site: Where points may stand. Its fixed points act on every layout.
        kinds: The number of kinds of points, up to 16. Layouts then have one more column, the kind
            from 0. By default all points are alike.

    Returns:
        A `PointModel`.

    >>> import jaxsets as js
    >>> layouts = np.random.default_rng(0).random((6, 5, 2))
    >>> model = fit_points(layouts, layouts[..., 0], js.sites.Box([0, 0], [1, 1]))
    >>> model.predict_points([[x, 0.5] for x in (0.1, 0.3, 0.5, 0.7, 0.9)]).mean.round(1).tolist()
    [0.1, 0.3, 0.5, 0.7, 0.9]
    """
    if not isinstance(site, Site):
        raise TypeError(f"site must be a Box, a Disc or Polygons, not {site!r}.")
    if is_traced((layouts, values, site)):
        raise TypeError("fit_points cannot be traced. Fit first, and pass the model into jit.")
    kinds = 0 if kinds is None else checked_kind_count(kinds)
    batch = in_float64(layouts, site.dimension + bool(kinds))
    if len(batch.batch_shape) != 1 or not len(batch):
        raise ValueError(f"layouts must be a batch [m, n, d], not {batch.points.shape}.")
    if not hasattr(values, "__len__") or getattr(values, "ndim", 1) == 0:
        raise TypeError(f"values must have an entry for each layout, but is {values!r:.200}.")
    if len(values) != len(batch):
        raise ValueError(f"There are {len(batch)} layouts, but values for {len(values)}.")
    present = batch.weights != 0
    if (most := present.sum(1).max()) > MAX_POINTS:
        raise ValueError(f"A layout has {most:,} points, and may have {MAX_POINTS:,}.")
    if kinds:
        check_kinds(batch.points[present], kinds)
    entries = np.asarray(values) if hasattr(values, "shape") else values
    runs = [
        _run(i, *entry) for i, entry in enumerate(zip(batch.points, present, entries, strict=True))
    ]
    learner, parts = Learner(site, max(int(most), 1), kinds), in_parts(runs)
    with threads_for(len(runs)):
        fitted = [learner.fit(runs).part(runs) for _, runs in parts]
    return PointModel(learner.origin, fitted, np.array([factor for factor, _ in parts]))


def _run(number: int, points: Values, present: Values, told: Any) -> Run:
    if not isinstance(told, Outcome):
        told = Outcome(per_point=told) if np.ndim(told) else Outcome(told)
    layout, each = np.asarray(points)[present], told.per_point
    if each is not None:
        each = np.asanyarray(each)[present] if np.shape(each) == present.shape else each
        each = checked_numbers(f"values[{number}]", each, len(layout))
    total = each.sum() if told.value is None and each is not None else told.value
    return Run(layout, float(checked_numbers(f"values[{number}]", total)[0]), each)
