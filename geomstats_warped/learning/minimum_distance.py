"""Classification by the nearest class mean."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from geomstats_warped._base import foreign
from geomstats_warped._base.arguments import as_count, as_real
from geomstats_warped._base.batching import blame
from geomstats_warped._base.items import from_rows, shape_of
from geomstats_warped.learning._data import as_labels, check_features, load_weighted
from geomstats_warped.learning._stored import StoredEstimator
from geomstats_warped.learning.mean import MAX_ITERATIONS, TOLERANCE, converged_means
from geomstats_warped.learning.pairwise import pairwise_distances
from geomstats_warped.numerics.learners import karcher
from geomstats_warped.numerics.rows import Array


class MinimumDistanceToMean(
    ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, StoredEstimator
):
    """Gives each point the class whose Karcher mean is nearest (Barachant et al., 2012).

    Parameters
    ----------
    space : Manifold
        Equipped with a metric.
    tol, max_iter
        As in `KarcherMean`. A mean that does not converge raises `ConvergenceError`.

    Attributes
    ----------
    classes_ : array
        The labels that have weight.
    means_ : array, shape=[n_classes, size]
    n_iter_ : int
        The most passes that a class took over its points.
    """

    def __init__(self, space: Any, *, tol: float = TOLERANCE, max_iter: int = MAX_ITERATIONS):
        self.space = space
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: Any = None) -> MinimumDistanceToMean:
        """Find the mean of each class."""
        limits = as_real(self.tol, "tol"), as_count(self.max_iter, "max_iter")
        geometry, shape = foreign.geometry_of(self.space, "space"), shape_of(self.space)
        check_features(self, X)
        data, shares, kept = load_weighted(geometry, shape, X, sample_weight, "sample_weight")
        classes, groups = np.unique(as_labels(X, y)[kept], return_inverse=True)
        with blame("classes_", classes.shape):
            means = converged_means(data, karcher.averaging(groups, shares, len(classes)), *limits)
        self.classes_, self.means_ = classes, from_rows(means.points, shape)
        self.n_iter_ = 1 + int(means.n_iter.max())
        return self

    @property
    def _n_features_out(self) -> int:
        return len(self.means_)

    def _distances(self, X: ArrayLike) -> Array:
        """Return what `transform` does, as an array whatever `set_output` says."""
        check_features(self, X, "means_")
        return pairwise_distances(self.space, X, self.means_)

    def transform(self, X: ArrayLike) -> Array:
        """Return the distances to the means, of shape (n_samples, n_classes)."""
        return self._distances(X)

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the softmax of minus the squared distances, as geomstats and pyRiemann do."""
        return softmax(-(self._distances(X) ** 2), axis=1)

    def predict(self, X: ArrayLike) -> Array:
        """Return the class of the nearest mean."""
        nearest = self._distances(X).argmin(axis=1)
        return self.classes_[nearest]
