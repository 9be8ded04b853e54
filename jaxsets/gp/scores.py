"""How well predictions match the truth."""

from jaxtyping import ArrayLike, Float

from jaxsets.core.numerics import is_traced, namespace, unmasked


def q2(y: Float[ArrayLike, "n"], mean: Float[ArrayLike, "n"]) -> Float[ArrayLike, ""]:
    """The share of the variance of ``y`` that predictions explain.

    Args:
        y: ``[n]`` true values.
        mean: ``[n]`` predictions.

    Returns:
        1 minus the residual sum of squares over the total sum of squares.

    >>> float(q2([1.0, 2.0, 3.0], [1.0, 2.0, 4.0]))
    0.5
    """
    y, mean = unmasked("y", y), unmasked("mean", mean)
    xp, dtype = namespace((y, mean)), None if is_traced((y, mean)) else float
    truth, guess = (xp.ravel(xp.asarray(values, dtype)) for values in (y, mean))
    if truth.shape != guess.shape:
        raise ValueError(f"y has {len(truth)} values, but mean has {len(guess)}.")
    total = ((truth - truth.mean()) ** 2).sum()
    if not is_traced(total) and total == 0:
        raise ValueError("y is constant, so there is no variance to explain.")
    return 1 - ((truth - guess) ** 2).sum() / total
