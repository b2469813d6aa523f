"""Points as estimators take them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from geomstats_warped._base import batching, foreign
from geomstats_warped._base.arguments import as_weights
from geomstats_warped._base.family import Family
from geomstats_warped.numerics.geometry import Geometry, State
from geomstats_warped.numerics.rows import Array, take


class Data(NamedTuple):
    """Valid points of a space, flattened, with their geometry and state."""

    geometry: Geometry
    points: Array
    state: State

    def weighted(self, weights: Any, name: str) -> tuple["Data", Array, Array]:
        """Return the points that have weight, their weights, and their positions."""
        shares = as_weight_vector(weights, name, len(self.points))
        kept = np.flatnonzero(shares)
        if len(kept) == len(shares):
            return self, shares, kept
        return Data(self.geometry, *take((self.points, self.state), kept)), shares[kept], kept


def as_weight_vector(weights: Any, name: str, count: int) -> Array:
    """Return one weight for each of `count` samples, scaled to sum to 1."""
    shares = as_weights(weights, name, count)
    if shares.ndim != 1:
        raise ValueError(f"{name} must have shape ({count},); got {shares.shape}.")
    return shares


def load_rows(geometry: Geometry, shape: tuple[int, ...], X: ArrayLike, name: str) -> Data:
    """Validate a non-empty sequence of points that each have this shape."""
    operand = batching.points(geometry, X, name, shape)
    if len(operand.shape) != 1 or not operand.shape[0]:
        raise ValueError(
            f"{name} must have shape (n_samples, {', '.join(map(str, shape))}), with at least "
            f"one sample; got {operand.shape + shape}."
        )
    return Data(geometry, operand.rows.astype(float, copy=False), operand.load_all())


def load(space: Any, X: ArrayLike, name: str = "X") -> Data:
    """Validate points of an equipped space."""
    return load_rows(foreign.geometry_of(space, "space"), space.shape, X, name)


def load_one(space: Any, point: ArrayLike, name: str) -> Array:
    """Validate one point of an equipped space, and return it as one row."""
    operand = batching.points(foreign.geometry_of(space, "space"), point, name, space.shape)
    if operand.shape:
        raise ValueError(f"{name} must be one point; got the batch shape {operand.shape}.")
    operand.load_all()
    return operand.rows.astype(float)


def load_observations(space: Any, X: ArrayLike) -> Data:
    """Validate observations of a statistical model."""
    if not isinstance(space, Family):
        raise ValueError(
            f"space must be a statistical model of this package; got {type(space).__name__}."
        )
    return load_rows(space._support, space.support_shape, X, "X")
