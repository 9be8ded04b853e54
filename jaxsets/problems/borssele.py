"""Case studies 3 and 4 of IEA Wind Task 37, from their published files."""

from typing import Any

import numpy as np
from jaxtyping import Float

from jaxsets.core.arguments import coordinates, positions
from jaxsets.core.sets import Sets
from jaxsets.io.files import PathLike, reading
from jaxsets.io.yaml_files import yaml_of
from jaxsets.problems.wakes import squared_loss
from jaxsets.sites import Polygons

# The reference turbine, in metres, seconds and megawatts.
DIAMETER, RATED_POWER, HOURS = 198.0, 10.0, 8760
CUT_IN_SPEED, RATED_SPEED, CUT_OUT_SPEED = 4.0, 11.0, 25.0
MAX_BYTES = 2**22


class Borssele:
    """Turbines of 10 MW on the Borssele parcels, at least two diameters apart.

    Wakes are those of `iea37_energy` with a diameter of 198 m. Power grows with the cube of the
    speed's excess over 4 m/s, up to 11 m/s, and ends at 25 m/s (Thomas et al., 2023).

    Args:
        boundary: The path of ``iea37-boundary-cs3.yaml`` or ``iea37-boundary-cs4.yaml``.
        rose: The path of ``iea37-windrose-cs3.yaml`` or ``iea37-windrose-cs4.yaml``.

    Raises:
        ValueError: A file is malformed. The message names it and the fault.

    >>> import pathlib, tempfile
    >>> wind = "{direction: {bins: [0], frequency: [1]}, speed: {bins: [12], frequency: [[1]]}}"
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     boundary, rose = pathlib.Path(folder, "land.yaml"), pathlib.Path(folder, "rose.yaml")
    ...     _ = boundary.write_text("boundaries: {a: [[0, 0], [900, 0], [0, 900]]}")
    ...     _ = rose.write_text(f"definitions: {{wind_inflow: {{properties: {wind}}}}}")
    ...     Borssele(boundary, rose).energies([[0, 0]]).tolist()
    [87600.0]
    """

    #: The parcels, with the spacing of 396 m.
    site: Polygons

    def __init__(self, boundary: PathLike, rose: PathLike) -> None:
        with reading(boundary, MAX_BYTES) as file:
            parcels = _entry(yaml_of(file), "boundaries")
            parcels = list(parcels.values()) if isinstance(parcels, dict) else parcels
            self.site = Polygons(parcels, min_spacing=2 * DIAMETER)
        with reading(rose, MAX_BYTES) as file:
            wind = _entry(yaml_of(file), "definitions", "wind_inflow", "properties")
            bearings, often, self._speeds, shares = (
                coordinates(f"{name}.{part}", _entry(wind, name, part))
                for name in ("direction", "speed")
                for part in ("bins", "frequency")
            )
            shape = bearings.size, self._speeds.size
            if (bearings.shape, often.shape, shares.shape) != (shape[:1], shape[:1], shape):
                raise ValueError(
                    f"It has {shape[0]} directions and {shape[1]} speeds, but their frequencies "
                    f"have the shapes {often.shape} and {shares.shape}."
                )
        self._bearings, self._hours = np.radians(bearings), HOURS * often[:, None] * shares

    def energies(self, layout: Sets) -> Float[np.ndarray, " n"]:
        """Each turbine's yearly energy in MWh, in float64, for ``[n, 2]`` metres east and north."""
        east, north = (axis[:, None] - axis for axis in positions("layout", layout, 2).T)
        energies = np.zeros(len(east))
        for bearing, hours in zip(self._bearings, self._hours, strict=True):
            sin, cos = np.sin(bearing), np.cos(bearing)
            downwind, across = -east * sin - north * cos, east * cos - north * sin
            loss = np.sqrt((squared_loss(downwind, across, DIAMETER) * (downwind > 0)).sum(1))
            speeds = (1 - loss[:, None]) * self._speeds
            share = np.clip((speeds - CUT_IN_SPEED) / (RATED_SPEED - CUT_IN_SPEED), 0, 1) ** 3
            energies += RATED_POWER * (share * (speeds < CUT_OUT_SPEED)) @ hours
        return energies


def _entry(tree: Any, *keys: str) -> Any:
    for key in keys:
        if not isinstance(tree, dict) or key not in tree:
            raise ValueError(f"It has no entry {'.'.join(keys)}. Are the two files in order?")
        tree = tree[key]
    return tree
