"""What everything else stands on: sets and their checks, modules, numerics, limits and devices."""
