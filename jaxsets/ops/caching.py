"""Remember what a function made of its arguments, so that a loop checks them only once."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from jaxsets.core.limits import LARGE
from jaxsets.core.numerics import is_traced

KEPT = 64
PLAIN = {bool, float, int, str, type(None), np.float32, np.float64, np.int32, np.int64}


def remembered[R](fn: Callable[..., R]) -> Callable[..., R]:
    """`functools.lru_cache` that takes small arrays by their content, and keeps nothing traced."""
    results: dict[Hashable, R] = {}

    def lookup(*args: Any, **kwargs: Any) -> R:
        key = (*map(_key, args), *kwargs, *map(_key, kwargs.values()))
        if (result := results.get(key)) is None:
            result = fn(*args, **kwargs)
            if None not in key and not is_traced((args, kwargs)):
                if len(results) >= KEPT:
                    results.clear()
                results[key] = result
        return result

    return lookup


def _key(value: Any) -> Any:
    """None for a value that may change, or that takes long to compare."""
    kind = type(value)
    if kind in PLAIN or (callable(value) and isinstance(value, Hashable)):
        return kind, value
    if kind is np.ndarray and value.size < LARGE and not value.dtype.hasobject:
        return value.dtype, value.shape, value.tobytes()
    return None
