"""Points as estimators take them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    assert_all_finite,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from geomstats_warped._base import batching, foreign
from geomstats_warped._base.arguments import FOR_COMPLEX, as_weights
from geomstats_warped._base.family import Family
from geomstats_warped._base.items import ComplexShape, from_rows, shape_of
from geomstats_warped.numerics.failures import require, rows_of
from geomstats_warped.numerics.geometry import Geometry, State
from geomstats_warped.numerics.matrices.covariance import ROUNDING
from geomstats_warped.numerics.rows import Array

#: How scikit-learn refuses complex input.
NOT_COMPLEX = "Complex data not supported"


class Data(NamedTuple):
    """Valid points of a space, flattened, with their geometry and state."""

    geometry: Geometry
    points: Array
    state: State


def as_weight_vector(weights: Any, name: str, count: int) -> Array:
    """Return one weight for each of `count` samples, scaled to sum to 1."""
    shares = as_weights(weights, name, count)
    if shares.ndim != 1:
        raise ValueError(f"{name} must have shape ({count},); got {shares.shape}.")
    return shares


def either_weights(weights: Any, sample_weight: Any) -> tuple[Any, str]:
    """Return the weights that came under geomstats' name or scikit-learn's, and that name."""
    if weights is not None and sample_weight is not None:
        raise ValueError("weights and sample_weight mean the same; pass only one.")
    return (sample_weight, "sample_weight") if weights is None else (weights, "weights")


def as_labels(X: ArrayLike, y: ArrayLike) -> Array:
    """Return one class label for each sample."""
    labels = column_or_1d(y, warn=True)
    assert_all_finite(labels, input_name="y")
    check_consistent_length(X, labels)
    check_classification_targets(labels)
    return labels


def check_features(estimator: Any, X: Any, fitted: str | None = None, **options: Any) -> None:
    """Record the columns of `X`; or given a `fitted` attribute, compare them with those."""
    if fitted:
        check_is_fitted(estimator, fitted)
    space = getattr(estimator, "space", None)
    shapes = shape_of(space) if hasattr(space, "shape") else (), getattr(space, "support_shape", ())
    # scikit-learn checks real arrays only. Ours are checked as they are loaded.
    is_complex = ComplexShape in map(type, shapes)
    # It has nothing to refuse in a filled table of floats, and is slow to find that out.
    is_plain = type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim > 1 and X.size > 0
    options["skip_check_array"] = is_complex or is_plain
    try:
        validate_data(
            estimator, X, reset=not fitted, allow_nd=True, ensure_all_finite=False, **options
        )
    except ValueError as error:
        if str(error).startswith(NOT_COMPLEX):
            raise ValueError(f"X: {NOT_COMPLEX} by this space. {FOR_COMPLEX}") from None
        raise


def _as_rows(
    geometry: Geometry, shape: tuple[int, ...], X: ArrayLike, name: str
) -> batching.Operand:
    operand = batching.points(geometry, X, name, shape)
    if len(operand.shape) != 1 or not operand.shape[0]:
        raise ValueError(
            f"{name} must have shape (n_samples, {', '.join(map(str, shape))}), with at least "
            f"one sample; got {operand.shape + shape}."
        )
    return operand


def _load_all(geometry: Geometry, operand: batching.Operand) -> Data:
    return Data(geometry, operand.rows.astype(float, copy=False), operand.load_all())


def load_rows(geometry: Geometry, shape: tuple[int, ...], X: ArrayLike, name: str) -> Data:
    """Validate a non-empty sequence of points that each have this shape."""
    return _load_all(geometry, _as_rows(geometry, shape, X, name))


def load_selection(geometry: Geometry, operand: batching.Operand, kept: Array) -> Data:
    """Validate only the rows `kept`."""
    points = operand.rows[kept].astype(float, copy=False)
    with batching.blame(operand.name, operand.shape), rows_of(kept):
        require(np.isfinite(points), "contains NaN or infinity; drop or fill them")
        return Data(geometry, points, geometry.prepare(points))


def load_weighted(
    geometry: Geometry, shape: tuple[int, ...], X: ArrayLike, weights: Any, name: str
) -> tuple[Data, Array, Array]:
    """Return the points of `X` that have weight, their shares of it, and their positions.

    The others may be invalid.
    """
    operand = _as_rows(geometry, shape, X, "X")
    shares = as_weight_vector(weights, name, len(operand.rows))
    kept = np.flatnonzero(shares)
    if len(kept) == len(shares):
        return _load_all(geometry, operand), shares, kept
    return load_selection(geometry, operand, kept), shares[kept], kept


def valid_rows(geometry: Geometry, shape: tuple[int, ...], X: ArrayLike) -> tuple[Array, Array]:
    """Return the points of `X` that are valid, and a mask of them."""
    rows = _as_rows(geometry, shape, X, "X").rows.astype(float, copy=False)
    valid = np.isfinite(rows).all(axis=1)
    with np.errstate(all="ignore"):
        valid[valid] = geometry.contains(rows[valid], ROUNDING)
    return from_rows(rows[valid], shape), valid


def load(space: Any, X: ArrayLike, name: str = "X") -> Data:
    """Validate points of an equipped space."""
    return load_rows(foreign.geometry_of(space, "space"), shape_of(space), X, name)


def load_one(space: Any, point: ArrayLike, name: str) -> Array:
    """Validate one point of an equipped space, and return it as one row."""
    operand = batching.points(foreign.geometry_of(space, "space"), point, name, shape_of(space))
    if operand.shape:
        raise ValueError(f"{name} must be one point; got the batch shape {operand.shape}.")
    operand.load_all()
    return operand.rows.astype(float)


def support_of(space: Any) -> tuple[Geometry, tuple[int, ...]]:
    """Return the geometry and the shape of a statistical model's observations."""
    if not isinstance(space, Family):
        raise ValueError(
            f"space must be a statistical model of this package; got {type(space).__name__}."
        )
    return space._support, space.support_shape
