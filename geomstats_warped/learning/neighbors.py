"""Nearest-neighbour classification."""

import copy
import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from geomstats_warped._base import foreign
from geomstats_warped._base.arguments import as_count, as_option
from geomstats_warped._base.batching import blame
from geomstats_warped._base.items import from_rows, shape_of
from geomstats_warped.learning._data import Data, as_labels, check_features, load
from geomstats_warped.learning._stored import StoredEstimator
from geomstats_warped.numerics.learners import karcher, nearest
from geomstats_warped.numerics.rows import Array


def _sketch(data: Data) -> tuple[Array, nearest.Cloud]:
    """Return a central point, and the points as seen from it."""
    geometry, points, state = data
    with blame("X", (len(points),)):
        origin = geometry.centroid(points, karcher.one_group(np.ones(len(points))))[0]
        return origin, nearest.cloud(geometry, state, origin)


class KNeighborsClassifier(ClassifierMixin, StoredEstimator):
    """A vote of the nearest training points, under the exact distance.

    Lower bounds rule out most pairs unsolved; the result is that of brute force.

    Parameters
    ----------
    space : Manifold
        Equipped with a metric.
    n_neighbors : int
    weights : "uniform" or "distance"
        With "distance", a neighbour's vote is the inverse of its distance.

    Attributes
    ----------
    classes_ : array
    points_ : array, shape=[n_samples, size]
        The training points.
    targets_ : array, shape=[n_samples]
        The index in `classes_` of each one's label.
    """

    _stored_caches = ("_index",)

    def __init__(self, space: Any, n_neighbors: int = 5, *, weights: str = "uniform"):
        self.space = space
        self.n_neighbors = n_neighbors
        self.weights = weights

    def fit(self, X: ArrayLike, y: ArrayLike) -> KNeighborsClassifier:
        """Store the points `X` and their labels `y`."""
        check_features(self, X)
        data = load(self.space, X)
        as_count(self.n_neighbors, "n_neighbors")
        as_option(self.weights, "weights", ("uniform", "distance"))
        self.classes_, self.targets_ = np.unique(as_labels(X, y), return_inverse=True)
        self.points_ = from_rows(data.points, shape_of(self.space)).copy()
        # The state may share memory with X.
        self._index = _sketch(copy.deepcopy(data))
        return self

    @functools.cached_property
    def _index(self) -> tuple[Array, nearest.Cloud]:
        return _sketch(load(self.space, self.points_))

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Return the distances and indices of the nearest training points, nearest first.

        Without `X`, the neighbours of each training point among the others.
        """
        check_is_fitted(self, "points_")
        geometry, size = foreign.geometry_of(self.space, "space"), len(self.targets_)
        wanted = self.n_neighbors if n_neighbors is None else n_neighbors
        count = as_count(wanted, "n_neighbors", 1, size - (X is None))
        origin, known = self._index
        if X is None:
            with blame("X", (size,)):
                dists, indices = nearest.neighbors(geometry, known, known, count + 1)
            others = np.argsort(indices == np.arange(size)[:, None], axis=1, kind="stable")[
                :, :count
            ]
            dists, indices = (
                np.take_along_axis(found, others, axis=1) for found in (dists, indices)
            )
        else:
            check_features(self, X, "points_")
            _, points, state = load(self.space, X)
            with blame("X", (len(points),)):
                queries = nearest.cloud(geometry, state, origin)
                dists, indices = nearest.neighbors(geometry, queries, known, count)
        return (dists, indices) if return_distance else indices

    def predict_proba(self, X: Any) -> Array:
        """Return each class's share of the votes."""
        dists, indices = self.kneighbors(X)
        votes = np.ones_like(dists)
        if self.weights == "distance":
            # Neighbours at distance 0 take all the votes.
            np.divide(dists[:, :1], dists, out=votes, where=dists > 0)
        shares = np.zeros((len(votes), len(self.classes_)))
        np.add.at(shares, (np.arange(len(votes))[:, None], self.targets_[indices]), votes)
        return shares / shares.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> Array:
        """Return the class with the most votes."""
        shares = self.predict_proba(X)
        return self.classes_[shares.argmax(axis=1)]
