"""How the methods that geomstats does not know follow a metric times a number."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

from geomstats.geometry.scalar_product_metric import register_scaled_method

#: The power of that number by which each result grows.
POWERS = {
    "approximate_dist": 0.5,
    "dist_bounds": 0.5,
    "mahalanobis_dist": 0.5,
    "riemannian_gradient": -1.0,
    "vertical_distance": 0.5,
    "warping": 0.5,
}

for _name, _power in POWERS.items():
    # geomstats refuses a name that an earlier import, or other code, has registered.
    with contextlib.suppress(ValueError):
        register_scaled_method(_name, {0.5: "sqrt", -1.0: "inverse"}[_power])


def _times(factor: float, method: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(method)(lambda *args, **kwargs: factor * method(*args, **kwargs))


def scaled_methods(metric: Any, scale: float) -> dict[str, Callable[..., Any]]:
    """Return those methods of ``scale * metric``, whatever rules geomstats was given."""
    return {
        name: _times(scale**power, getattr(metric, name))
        for name, power in POWERS.items()
        if hasattr(metric, name)
    }


def scalable(cls: Any) -> Any:
    """Make a number times a named tuple multiply each field."""
    cls.__rmul__ = lambda self, factor: self._make(factor * field for field in self)
    # Without this, a NumPy number would first turn the tuple into an array.
    cls.__array_priority__ = 1.0
    return cls
