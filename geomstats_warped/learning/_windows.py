"""Windows of samples, in the layouts that users have them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from geomstats_warped._base.arguments import as_array
from geomstats_warped.errors import ConvergenceError
from geomstats_warped.numerics.rows import Array


class Windows(NamedTuple):
    """Stacks of equally long windows with their positions, and the names of the channels."""

    groups: list[tuple[Array, Array]]
    names: list[str] | None

    def map(self, fit: Callable[[Array], Array], size: int) -> Array:
        """Return a row for each window, from a function of one window or of a stack."""
        if len(self.groups) == 1:
            return _blaming(fit, *self.groups[0])
        points = np.empty((sum(len(stack) for stack, _ in self.groups), size))
        for stack, positions in self.groups:
            points[positions] = _blaming(fit, stack, positions)
        return points


def _blaming(fit: Callable[[Array], Array], stack: Array, positions: Array) -> Array:
    """Fit a stack. If that fails, halve it until the error names one window."""
    try:
        return fit(stack[0])[None] if len(stack) == 1 else fit(stack)
    except (ValueError, ConvergenceError) as error:
        if len(stack) < 2:
            where = f"X[{positions[0]}]" if len(stack) else "X"
            raise type(error)(f"{where}: {error}") from None
    halves = zip(np.array_split(stack, 2), np.array_split(positions, 2), strict=True)
    return np.vstack([_blaming(fit, *half) for half in halves])


def load(X: Any, support_shape: tuple[int, ...], channels_first: bool) -> Windows:
    """Group windows by their length, with the samples first."""
    # An empty shape of the same type says whether numbers may be complex.
    layout, no_axes = [*map(str, support_shape)], type(support_shape)()
    layout.insert(len(layout) if channels_first else 0, "n_samples")

    def checked(value: Any, name: str, *outer: str) -> Array:
        array = given = as_array(value, name, no_axes)
        if channels_first and array.ndim > len(outer):
            array = np.moveaxis(array, -1, len(outer))
        if array.shape[len(outer) + 1 :] != support_shape:
            raise ValueError(
                f"{name} must have shape ({', '.join([*outer, *layout])}); got {given.shape}. "
                "Check channels_first, and the dimension of the space."
            )
        return array

    if not isinstance(X, Sequence) and (getattr(X, "ndim", 0) != 1 or X.dtype != object):
        stack = checked(X, "X", "n_windows")
        return Windows([(stack, np.arange(len(stack)))], None)
    windows, names = [], None
    by_length: dict[int, list[int]] = {}
    for index, window in enumerate(X):
        windows.append(checked(window, f"X[{index}]"))
        by_length.setdefault(len(windows[-1]), []).append(index)
        if hasattr(window, "columns"):
            labels = getattr(window, "index", ()) if channels_first else window.columns
            own = [*map(str, labels)] or None
            if names not in (None, own):
                raise ValueError(f"X[{index}] has the channels {own}; earlier ones have {names}.")
            names = own
    groups = [(np.array([windows[i] for i in at]), np.array(at)) for at in by_length.values()]
    return Windows(groups, names)
