"""Methods that a user has replaced, and that our kernels would bypass."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from geomstats_warped.numerics.rows import Array

DISTANCES = "dist", "squared_dist"
#: geomstats derives distances from these. We do not.
SOURCES = "log", "inner_product", "squared_norm"
ALL = *DISTANCES, *SOURCES, "norm", "exp"


def replaced(metric: Any, names: tuple[str, ...]) -> list[str]:
    """Return those methods that come from neither this package nor geomstats."""

    def is_replaced(name: str) -> bool:
        owner = next((cls for cls in type(metric).__mro__ if name in vars(cls)), None)
        is_stock = owner is None or owner.__module__.startswith(("geomstats.", "geomstats_warped."))
        return name in vars(metric) or not is_stock

    return list(filter(is_replaced, names))


def has_own_dist(metric: Any) -> bool:
    """Tell whether tables must call `dist`. Refuse a `dist` that misses an override."""
    if replaced(metric, DISTANCES):
        return True
    if names := replaced(metric, SOURCES):
        raise ValueError(
            f"{type(metric).__name__} overrides {', '.join(names)}, which its distances do not "
            "call; override squared_dist to match."
        )
    return False


def upper_rows(metric: Any, points: Array) -> Iterator[Array]:
    """Yield `dist` from each of some points to itself and to those after it."""
    for index, point in enumerate(points):
        yield np.asarray(metric.dist(point, points[index:]))
