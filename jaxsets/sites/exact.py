"""The test of feasibility for concrete layouts, in float64 on the host."""

import math
from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Bool, Float

from jaxsets.sites.frame import Region


class ExactLimits(NamedTuple):
    """A site's limits with no margin. Only ``region`` is in local coordinates."""

    origin: Float[np.ndarray, " d"]
    unit: float
    region: Region
    min_spacing: float
    fixed: Float[np.ndarray, "k d"]

    def satisfied(
        self,
        points: Float[np.ndarray, "*batch n d"],
        mask: Bool[np.ndarray, "*batch n"],
        tolerance: float,
    ) -> Bool[np.ndarray, "*batch"]:
        """For each layout. A k-d tree finds close pairs, so no size is too large."""
        batch = mask.shape[:-1]
        owners = np.nonzero(mask.reshape(math.prod(batch), mask.shape[-1]))[0]
        local = (points[mask].astype(np.float64) - self.origin) / self.unit
        with np.errstate(over="ignore", invalid="ignore"):
            inside = np.asarray(self.region.clearance(local)) >= -tolerance / self.unit
        good = np.ones(math.prod(batch), bool)
        good[owners[~inside]] = False
        if (spacing := (self.min_spacing - tolerance) / self.unit) > 0:
            local, owners = local[inside], owners[inside]
            # A further coordinate keeps different layouts apart.
            apart = np.column_stack([local, 2 * spacing * owners])
            nearest = scipy.spatial.KDTree(apart).query(
                apart, [2], distance_upper_bound=2 * spacing
            )[0][:, 0]
            if len(self.fixed):
                fixed = scipy.spatial.KDTree((self.fixed - self.origin) / self.unit)
                nearest = np.minimum(nearest, fixed.query(local)[0])
            good[owners[nearest < spacing]] = False
        return good.reshape(batch)[()]
