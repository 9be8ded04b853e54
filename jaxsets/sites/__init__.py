"""Where points may stand: a region, a minimum spacing, and neighbours that stand already."""

from jaxsets.sites.convex import Box, Disc
from jaxsets.sites.descriptions import from_description
from jaxsets.sites.polygons import Polygons
from jaxsets.sites.site import Site

__all__ = ["Box", "Disc", "Polygons", "Site", "from_description"]
