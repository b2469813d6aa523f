"""Transformers into a space, and out of it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from geomstats_warped._base import batching, foreign
from geomstats_warped._base.arguments import as_finite
from geomstats_warped._base.autodiff import detached
from geomstats_warped._base.family import Family
from geomstats_warped._base.items import from_rows, shape_of
from geomstats_warped.learning import _windows
from geomstats_warped.learning._data import check_features, load_one
from geomstats_warped.learning._stored import StoredEstimator
from geomstats_warped.learning.mean import KarcherMean
from geomstats_warped.normal.complex import CircularFamily
from geomstats_warped.normal.fitting import ShrinkableFamily, as_shrinkage
from geomstats_warped.numerics.rows import Array


class WindowsToPoints(ClassNamePrefixFeaturesOutMixin, TransformerMixin, StoredEstimator):
    """Fits a distribution to each window of raw samples.

    `X` has the shape (n_windows, n_samples) + support_shape. It may also be a list,
    a Series or an object array of windows, which may be data frames and may differ
    in length. Without `fit`, each call takes its scales from its own windows.

    Parameters
    ----------
    space : a statistical model of this package
    shrinkage : float from 0 to 1, or "auto"
        For normals, as in their `maximum_likelihood_fit`.
    estimator : scikit-learn covariance estimator, optional
        For normals, in place of `shrinkage`. A clone is fitted to each window, and
        gives its `location_` and `covariance_`.
    channels_first : bool
        Whether samples run along the last axis, as in aeon, MNE and pyRiemann.

    Attributes
    ----------
    scales_ : array of shape (n_channels,), or None without shrinkage
        The standard deviation of each channel over the training windows, which sets
        its variance in any window where it is constant. A channel that never moved has
        its absolute value, or 1 for 0; where it moves later, it has its own variance.
    n_features_in_ : int
        The number of channels, if a sample is a vector.
    feature_names_in_ : array of str
        The names of the channels, if the windows are data frames.
    """

    def __init__(
        self,
        space: Any,
        *,
        shrinkage: float | str = 0.0,
        estimator: Any = None,
        channels_first: bool = False,
    ):
        self.space = space
        self.shrinkage = shrinkage
        self.estimator = estimator
        self.channels_first = channels_first

    def __sklearn_tags__(self) -> Tags:
        """Say that no fit is needed."""
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    @property
    def _n_features_out(self) -> int:
        return self.space.shape[0]

    def _load(self, X: Any) -> tuple[_windows.Windows, float | str]:
        shrinkage, kind = as_shrinkage(self.shrinkage), type(self.space).__name__
        if not isinstance(self.space, Family):
            raise ValueError(f"space must be a statistical model of this package; got {kind}.")
        if shrinkage and self.estimator is not None:
            raise ValueError("Pass either shrinkage or estimator, not both.")
        if not isinstance(self.space, ShrinkableFamily):
            if shrinkage:
                raise ValueError(f"shrinkage: {kind} has no covariance to shrink.")
            if self.estimator is not None:
                raise ValueError(f"estimator: {kind} has no covariance to estimate.")
        if self.estimator is not None and isinstance(self.space, CircularFamily):
            raise ValueError("estimator: those of scikit-learn take real samples; use shrinkage.")
        return _windows.load(X, self.space.support_shape, self.channels_first), shrinkage

    def _by_estimator(self, windows: Array) -> Array:
        if windows.ndim == 3:
            return np.reshape([*map(self._by_estimator, windows)], (-1, *self.space.shape))
        model = clone(self.estimator).fit(as_finite(windows, "samples", windows.shape[1:]).copy())
        if not (hasattr(model, "location_") and hasattr(model, "covariance_")):
            raise TypeError(f"estimator: {model!r} sets no location_ and covariance_.")
        point = self.space._match(model.location_[None], model.covariance_[None])[0]
        batching.validate([batching.points(self.space._geometry, point, "estimator")])
        return point

    def _drafts(self, windows: _windows.Windows, shrinkage: float | str) -> Array:
        def fit(stack: Array) -> Array:
            if self.estimator is not None:
                return self._by_estimator(stack)
            if shrinkage:
                return self.space._draft(stack, None, shrinkage)
            return self.space.maximum_likelihood_fit(stack)

        return windows.map(fit, self._n_features_out)

    def _finish(self, drafts: Array, shrinkage: float | str) -> Array:
        scales = getattr(self, "scales_", None)
        return self.space._fill(drafts, shrinkage, scales, "X") if shrinkage else drafts

    def _learn(self, X: Any, with_points: bool) -> Any:
        windows, shrinkage = self._load(X)
        if not any(len(stack) for stack, _ in windows.groups):
            raise ValueError("X has no windows; pass at least one.")
        drafts: Any = self._drafts(windows, shrinkage) if shrinkage or with_points else None
        with batching.blame("X", ()):
            self.scales_ = self.space._scales(drafts) if shrinkage else None
        for name in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        if len(self.space.support_shape) == 1:
            self.n_features_in_ = self.space.support_shape[0]
        if windows.names is not None:
            self.feature_names_in_ = np.array(windows.names, dtype=object)
        return self._finish(drafts, shrinkage) if with_points else self

    def fit(self, X: Any, y: Any = None) -> WindowsToPoints:
        """Learn the names of the channels, and with shrinkage their scales."""
        return self._learn(X, with_points=False)

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit, and return a point for each window, in one pass."""
        return self._learn(X, with_points=True)

    def transform(self, X: Any) -> Array:
        """Return a point for each window."""
        windows, shrinkage = self._load(X)
        known = list(getattr(self, "feature_names_in_", ()))
        if known and windows.names not in (None, known):
            raise ValueError(f"X has the channels {windows.names}, but fit saw {known}.")
        return self._finish(self._drafts(windows, shrinkage), shrinkage)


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

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> TangentCoordinates:
        """Find the mean of the points `X`."""
        check_features(self, X)
        if self.base_point is None:
            mean = KarcherMean(self.space).fit(detached(X), sample_weight=sample_weight)
            self.base_point_ = mean.estimate_
        else:
            given = load_one(self.space, self.base_point, "base_point")[0]
            self.base_point_ = from_rows(given, shape_of(self.space))
        return self

    @property
    def _n_features_out(self) -> int:
        return self._base()[0].dim

    def _base(self) -> tuple[Any, batching.Operand]:
        check_is_fitted(self, "base_point_")
        geometry = foreign.geometry_of(self.space, "space")
        return geometry, batching.points(
            geometry, self.base_point_, "base_point", shape_of(self.space)
        )

    def transform(self, X: ArrayLike) -> Array:
        """Return coordinates, of shape (n_samples, dim)."""
        geometry, base = self._base()
        # One point alone has no columns.
        if np.asarray(X).shape != self.space.shape:
            check_features(self, X, "base_point_")
        return batching.apply(
            lambda origin, point: geometry.whiten(origin, geometry.log(origin, point)),
            [base, batching.points(geometry, X, "X", shape_of(self.space))],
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
            shape_of(self.space),
            geometry.footprint,
            costly=geometry.is_costly,
        )
