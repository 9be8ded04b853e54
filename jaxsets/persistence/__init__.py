"""Pure functions of persistence diagrams, whose rows are (birth, death)."""

from jaxsets.persistence.diffusion import heat, scale_space, scale_space_distance

__all__ = ["heat", "scale_space", "scale_space_distance"]
