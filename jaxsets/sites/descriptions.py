"""Sites from the plain data that `Site.describe` writes."""

from collections.abc import Mapping
from typing import Any

from jaxsets.sites.convex import Box, Disc
from jaxsets.sites.polygons import Polygons
from jaxsets.sites.site import Site

KINDS: dict[str, type[Site]] = {kind.__name__: kind for kind in (Box, Disc, Polygons)}


def from_description(description: Mapping[str, Any]) -> Site:
    """Rebuild a site from the plain data of `Site.describe`.

    Args:
        description: ``"kind"``, which is ``"Box"``, ``"Disc"`` or ``"Polygons"``, and the arguments
            of that class.

    Returns:
        A site equal to the one that was described.

    >>> from_description(Disc((0, 0), 5).describe())
    Disc(centre=[0.0, 0.0], radius=5.0)
    """
    arguments = dict(description)
    if (kind := arguments.pop("kind", None)) not in KINDS:
        raise ValueError(f"A site's kind must be one of {list(KINDS)}, not {kind!r}.")
    return KINDS[kind](**arguments)
