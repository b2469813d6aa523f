"""Gaussian mixture simplification."""

import bisect
import functools
from typing import Any

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.mixture import GaussianMixture
from sklearn.utils.validation import check_is_fitted

from geomstats_warped._base.arguments import RandomState, as_count, as_generator, as_option, as_real
from geomstats_warped._base.batching import blame
from geomstats_warped.learning import _gaussian_mixture as convert
from geomstats_warped.learning._data import either_weights, load
from geomstats_warped.learning._stored import StoredEstimator
from geomstats_warped.learning.mean import MAX_ITERATIONS, TOLERANCE, converged_means
from geomstats_warped.numerics.learners import karcher
from geomstats_warped.numerics.learners.mixture import components, refinement, runnalls
from geomstats_warped.numerics.learners.mixture.components import Components
from geomstats_warped.numerics.rows import Array, take

LINKAGES = "single", "complete", "average"
#: Up to this size `max_kl` tries every one in turn; above it, it bisects.
MAX_SCANNED = 64


class MixtureSimplifier(StoredEstimator):
    """Approximates a Gaussian mixture f by a mixture g with fewer components.

    Parameters
    ----------
    n_components : int
        The size of g. If f has no more components of positive weight, g is f.
    method : str
        "refined" starts from "runnalls", then runs EM on samples of f with
        split-and-merge moves; it keeps the result only if that is closer to f.
        "runnalls" merges greedily by a bound on the divergence.
        "single", "complete" and "average" are the linkages of Pinele et al.,
        under the Fisher–Rao distance within the covariance type.
    centroid : str
        What replaces a group: "bregman" matches its moments, "karcher" is its
        Fisher–Rao mean, and "galperin" a closed form near that, for "diag" and
        "spherical" mixtures. The "refined" method only starts from it.
    max_kl : float, optional
        If given, the size is the smallest with KL(f‖g) ≤ `max_kl`, and
        `n_components` is ignored. Above 64, and for "refined", it is bisected.
    random_state : int or NumPy generator, optional

    Attributes
    ----------
    mixture_ : GaussianMixture
        Fitted, and of the covariance type of f. Its weights sum to 1.
    total_weight_ : float
        The sum of the weights of f, which `weights_` keeps.
    labels_ : array
        For each component of f, the one of g that stands for it; −1 for an invalid
        point of weight 0.
    n_components_ : int
    kl_divergence_ : float
        A Monte Carlo estimate of KL(f‖g).
    linkage_ : array
        The merges among the components of positive weight, in SciPy's format.
    source_weights_, source_means_, source_covariances_ : array
        The components of f: a matrix for each, or for "diag" and "spherical" its diagonal.
    source_feature_names_ : array or None
    covariance_type_ : str
    seed_ : int
        The seed of the samples of f.
    """

    _stored_caches = "_mixture", "_judge"

    def __init__(
        self,
        n_components: int = 1,
        *,
        method: str = "refined",
        centroid: str = "bregman",
        max_kl: float | None = None,
        random_state: RandomState = None,
    ):
        self.n_components = n_components
        self.method = method
        self.centroid = centroid
        self.max_kl = max_kl
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any = None, weights: Any = None, sample_weight: Any = None
    ) -> MixtureSimplifier:
        """Simplify a fitted GaussianMixture, or points ``[mean, cov.ravel()]``.

        The weights of points may come under either name, and need not sum to 1.
        """
        if y is not None:
            raise ValueError("y is not used; pass the weights of points as weights=.")
        as_option(self.method, "method", ("refined", "runnalls", *LINKAGES))
        as_option(self.centroid, "centroid", ("bregman", "galperin", "karcher"))
        size = as_count(self.n_components, "n_components")
        weights, name = either_weights(weights, sample_weight)
        whole, kind = convert.read(X, weights, name)
        if self.centroid == "galperin" and kind in ("full", "tied"):
            raise ValueError('centroid: "galperin" needs diagonal covariances; use "karcher".')
        self.source_weights_, self.source_means_, self.source_covariances_ = whole
        self.covariance_type_ = kind
        given = getattr(X, "weights_", weights)
        self.total_weight_ = 1.0 if given is None else float(np.asarray(given, float).sum())
        self.source_feature_names_ = getattr(X, "feature_names_in_", None)
        self.seed_ = int(as_generator(self.random_state).integers(2**31))
        self._forget_caches()

        mixture = self._mixture
        if self.method in LINKAGES and len(mixture.weights) > 1:
            space, points = convert.to_points(mixture, kind)
            self.linkage_ = hierarchy.linkage(
                squareform(space.metric.dist_pairwise(points)), self.method
            )
        else:
            self.linkage_ = runnalls.linkage(mixture, kind)

        reduce = functools.cache(self._reduce)
        if self.max_kl is not None:
            size = self._smallest(reduce, as_real(self.max_kl, "max_kl"))
        simple, labels = reduce(size, self.method == "refined")
        self.mixture_, self.labels_ = self._export(simple, labels)
        self.n_components_, self.kl_divergence_ = len(simple.weights), self._divergence(simple)
        return self

    @property
    def weights_(self) -> Array:
        """The weights of g, in the units of those of f."""
        return self.total_weight_ * self.mixture_.weights_

    def simplify(self, n_components: int) -> tuple[GaussianMixture, Array]:
        """Return the mixture and the labels for another size, from the same hierarchy."""
        check_is_fitted(self, "mixture_")
        return self._export(
            *self._reduce(as_count(n_components, "n_components"), self.method == "refined")
        )

    def __getstate__(self) -> dict[str, Any]:
        """Store `mixture_` as its attributes, which no version of scikit-learn owns."""
        state = super().__getstate__()
        if type(state.get("mixture_")) is GaussianMixture:
            state["mixture_"] = dict(vars(state["mixture_"]))
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore the attributes, and `mixture_` from its own."""
        super().__setstate__(state)
        if "mixture_" in state:
            self.__dict__.setdefault("total_weight_", 1.0)
        if isinstance(state.get("mixture_"), dict):
            self.mixture_ = GaussianMixture()
            vars(self.mixture_).update(state["mixture_"])

    @property
    def _whole(self) -> Components:
        return Components(self.source_weights_, self.source_means_, self.source_covariances_)

    @functools.cached_property
    def _mixture(self) -> Components:
        """The components of f that have weight."""
        return take(self._whole, np.flatnonzero(self.source_weights_))

    @functools.cached_property
    def _judge(self) -> refinement.Sample:
        """The samples of f on which divergences are estimated."""
        rng = np.random.default_rng(self.seed_)
        return refinement.draw(self._mixture, refinement.MANY_SAMPLES, rng)

    def _divergence(self, simple: Components) -> float:
        return float(self._judge.gaps(simple) @ self._judge.weights)

    def _smallest(self, reduce: Any, max_kl: float) -> int:
        def suffices(size: int, refine: bool = False) -> bool:
            return self._divergence(reduce(size, refine)[0]) <= max_kl

        count = len(self._mixture.weights)
        size = next((size for size in range(1, min(count, MAX_SCANNED) + 1) if suffices(size)), 0)
        size = size or bisect.bisect_left(range(count), True, min(count, MAX_SCANNED), key=suffices)
        if self.method == "refined":
            size = bisect.bisect_left(range(size), True, 1, key=lambda size: suffices(size, True))
        return size

    def _reduce(self, size: int, refine: bool) -> tuple[Components, Array | None]:
        """Return g, with the labels of the hierarchy unless it has left that."""
        mixture = self._mixture
        if size >= len(mixture.weights):
            return mixture, np.arange(len(mixture.weights))
        labels = runnalls.cut(self.linkage_, size)
        simple = start = components.constrain(self._centroids(labels, size), self.covariance_type_)
        # For one component, matching the moments is best already.
        if refine and (size > 1 or self.centroid != "bregman"):
            simple = refinement.refine(
                mixture,
                start,
                self.covariance_type_,
                self._judge,
                np.random.default_rng([self.seed_, size]),
            )
        return simple, labels if simple is start else None

    def _centroids(self, labels: Array, size: int) -> Components:
        mixture = self._mixture
        if self.centroid == "bregman":
            return components.match_moments(mixture, labels)
        space, points = convert.to_points(
            mixture, "diag" if self.centroid == "galperin" else self.covariance_type_
        )
        average = karcher.averaging(labels, mixture.weights, size)
        with blame("group", (size,)):
            if self.centroid == "galperin":
                centers = space._geometry.centroid(points, average)
            else:
                data = load(space, points)
                centers = converged_means(data, average, TOLERANCE, MAX_ITERATIONS).points
        return convert.from_points(space, centers, np.bincount(labels, mixture.weights))

    def _export(self, simple: Components, labels: Array | None) -> tuple[GaussianMixture, Array]:
        matches = components.best_matches(self._whole, simple)
        matches[np.isnan(self.source_means_[:, 0])] = -1
        if labels is not None:
            matches[self.source_weights_ > 0] = labels
        return convert.write(
            simple, self.covariance_type_, self.seed_, self.source_feature_names_
        ), matches
