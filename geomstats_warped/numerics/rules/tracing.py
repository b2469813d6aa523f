"""An array that shows each step of the NumPy formula that it is passed to."""

from collections.abc import Callable
from typing import Any

import numpy as np

from geomstats_warped.numerics.rows import Array

#: Takes a ufunc, its inputs, its result, and the positions in the traced argument that the
#: entries stem from. It may overwrite the result.
type Watcher = Callable[[np.ufunc, list[Any], Array, Array], None]


def _plain(value: Any) -> Any:
    return value.view(np.ndarray) if isinstance(value, Traced) else value


class Traced(np.ndarray):
    """An array whose ufuncs report to `watchers`, and return such arrays again.

    The trace is lost in `np.asarray` and in compiled code, which see a plain array.
    """

    watchers: list[Watcher]
    positions: Array

    def __array_finalize__(self, source: Any) -> None:
        self.watchers = getattr(source, "watchers", [])
        self.positions = getattr(source, "positions", np.empty(0, int))

    def _traced(self, value: Any) -> Any:
        if type(value) is not np.ndarray:
            return value
        result = value.view(Traced)
        result.watchers, result.positions = self.watchers, self.positions
        return result

    def __getitem__(self, key: Any) -> Any:
        part: Any = super().__getitem__(key)
        # A piecewise function works on a selection of the entries.
        if isinstance(part, Traced) and part.ndim == 1 and self.shape == self.positions.shape:
            part.positions = self.positions[key]
        return part

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        plain, targets = [_plain(value) for value in inputs], options.get("out")
        options = {name: _plain(value) for name, value in options.items()}
        if targets:
            options["out"] = tuple(map(_plain, targets))
        result = getattr(ufunc, method)(*plain, **options)
        if isinstance(result, tuple):
            return tuple(map(self._traced, result))
        if isinstance(result, np.ndarray):
            for watcher in self.watchers:
                watcher(ufunc, plain, result, self.positions)
        return self._traced(result)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        # np.where and its like return plain arrays, from which the trace goes on.
        return self._traced(super().__array_function__(function, types, args, kwargs))


def trace(function: Callable[[Any], Any], x: Array, watcher: Watcher) -> Array:
    """Return the values of a function at a flat array, and show its steps to `watcher`.

    The values are NaN if the function does not accept a traced array.
    """
    argument = np.array(x, float).view(Traced)
    argument.watchers, argument.positions = [watcher], np.arange(len(x))
    try:
        with np.errstate(all="ignore"):
            # The first step shows the argument itself.
            return np.broadcast_to(np.asarray(function(+argument), float), x.shape)
    except Exception:  # A fault of the function itself shows when it is given plain arrays.
        return np.full(x.shape, np.nan)
    finally:
        # The function may have kept an array, which must be an ordinary one from now on.
        argument.watchers.clear()
