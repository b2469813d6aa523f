"""Transformers into a space, and out of it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from geomstats_warped._base import batching, foreign
from geomstats_warped.learning._data import check_features, load_one
from geomstats_warped.learning._stored import StoredEstimator
from geomstats_warped.learning.mean import KarcherMean
from geomstats_warped.normal.space import ShrinkableFamily
from geomstats_warped.numerics.rows import Array


class WindowsToPoints(TransformerMixin, StoredEstimator):
    """Fits a distribution to each window of raw samples. It learns nothing itself.

    Parameters
    ----------
    space : a statistical model of this package
    shrinkage : float from 0 to 1
        For normals, as in their `maximum_likelihood_fit`.
    """

    def __init__(self, space: Any, *, shrinkage: float = 0.0):
        self.space = space
        self.shrinkage = shrinkage

    def __sklearn_tags__(self) -> Tags:
        """Say that no fit is needed."""
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def fit(self, X: Any, y: Any = None) -> "WindowsToPoints":
        """Do nothing."""
        return self

    def transform(self, X: Any) -> Array:
        """Return a point for each window.

        `X` has the shape (n_windows, n_samples) + support_shape, or is a list
        of windows whose lengths differ.
        """
        if self.shrinkage and not isinstance(self.space, ShrinkableFamily):
            raise ValueError(f"shrinkage: {type(self.space).__name__} has no covariance to shrink.")
        options = {"shrinkage": self.shrinkage} if self.shrinkage else {}
        if isinstance(X, Sequence) and len({np.shape(window) for window in X}) > 1:
            points = []
            for index, window in enumerate(X):
                try:
                    points.append(self.space.maximum_likelihood_fit(window, **options))
                except ValueError as error:
                    raise type(error)(f"X[{index}]: {error}") from None
            return np.array(points)
        if np.ndim(X) != 2 + len(self.space.support_shape):
            raise ValueError(
                f"X must have shape (n_windows, n_samples, {str(self.space.support_shape)[1:-1]}); "
                f"got {np.shape(X)}."
            )
        return self.space.maximum_likelihood_fit(X, **options)


class TangentCoordinates(ClassNamePrefixFeaturesOutMixin, TransformerMixin, StoredEstimator):
    """Orthonormal coordinates of the logarithms at the mean.

    The norm of a point's coordinates is its distance from the mean. A change
    of units does not alter them, and any other isometry only rotates them, so
    PCA and linear models may follow.

    Parameters
    ----------
    space : Manifold
        Equipped with a metric.
    base_point : array-like, optional
        A point to use in place of the Karcher mean.

    Attributes
    ----------
    base_point_ : array
    """

    def __init__(self, space: Any, *, base_point: Any = None):
        self.space = space
        self.base_point = base_point

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> "TangentCoordinates":
        """Find the mean of the points `X`."""
        check_features(self, X)
        if self.base_point is None:
            mean = KarcherMean(self.space).fit(X, sample_weight=sample_weight)
            self.base_point_ = mean.estimate_
        else:
            self.base_point_ = load_one(self.space, self.base_point, "base_point").reshape(
                self.space.shape
            )
        return self

    @property
    def _n_features_out(self) -> int:
        return self._base()[0].dim

    def _base(self) -> tuple[Any, batching.Operand]:
        check_is_fitted(self, "base_point_")
        geometry = foreign.geometry_of(self.space, "space")
        return geometry, batching.points(geometry, self.base_point_, "base_point", self.space.shape)

    def transform(self, X: ArrayLike) -> Array:
        """Return coordinates, of shape (n_samples, dim)."""
        # One point alone has no columns.
        if np.ndim(X) > len(self.space.shape) or not hasattr(self, "base_point_"):
            check_features(self, X, "base_point_")
        geometry, base = self._base()
        return batching.apply(
            lambda origin, point: geometry.whiten(origin, geometry.log(origin, point)),
            [base, batching.points(geometry, X, "X", self.space.shape)],
            (geometry.dim,),
            geometry.footprint,
            costly=geometry.is_costly,
        )

    def inverse_transform(self, X: ArrayLike) -> Array:
        """Return the points that have these coordinates."""
        geometry, base = self._base()
        return batching.apply(
            lambda origin, rows: geometry.exp(origin, geometry.unwhiten(origin, rows)),
            [base, batching.plain(X, "X", (geometry.dim,))],
            self.space.shape,
            geometry.footprint,
            costly=geometry.is_costly,
        )
