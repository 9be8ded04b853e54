"""Errors for layouts with more points than a site, or the memory, can take."""

# With a minimum spacing, a repair holds all pairs at once.
MAX_PAIRS = 4096**2
#: In a layout that is modelled or studied.
MAX_POINTS = 2048


def check_pair_count(n: int, fixed: int) -> None:
    """Refuse layouts whose pairs would not fit in memory."""
    if n * (n + fixed) > MAX_PAIRS:
        raise ValueError(
            f"{n} points with {fixed} fixed neighbours are too many for a site with a minimum "
            f"spacing: n * (n + fixed) may be at most {MAX_PAIRS:,}, which is 4,096 points alone."
        )


def check_packing_bound(n: int, bound: float, min_spacing: float) -> None:
    """Refuse a count that no search could fit."""
    if n > bound:
        raise ValueError(
            f"{n} points will not fit on this site with min_spacing={min_spacing:g}: "
            f"it has room for at most {int(bound)}."
        )


def no_room(n: int, min_spacing: float) -> str:
    """What to tell a user when the search for a feasible layout has failed."""
    return (
        f"Found no way to fit {n} points on this site with min_spacing={min_spacing:g}. "
        "Use fewer points, a smaller spacing or a larger site."
    )
