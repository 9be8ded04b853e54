"""Pure functions of point clouds, each of which is taken as a probability measure."""

from jaxsets.clouds.mean_maps import mean_map, mmd, mmd_squared

__all__ = ["mean_map", "mmd", "mmd_squared"]
