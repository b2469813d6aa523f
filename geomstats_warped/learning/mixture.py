"""Mixtures of any model, by expectation–maximisation."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import logsumexp, softmax
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.extmath import row_norms
from sklearn.utils.validation import check_is_fitted

from geomstats_warped._base.arguments import RandomState, as_count, as_generator, as_option, as_real
from geomstats_warped._base.batching import blame
from geomstats_warped._base.items import from_rows
from geomstats_warped.learning._data import (
    as_weight_vector,
    check_features,
    load_weighted,
    support_of,
    valid_rows,
)
from geomstats_warped.learning._em import directions
from geomstats_warped.learning._em.normal import CircularSteps, NormalSteps
from geomstats_warped.learning._em.scaled import ScaledSteps
from geomstats_warped.learning._em.search import Search
from geomstats_warped.learning._em.steps import Steps
from geomstats_warped.learning._stored import StoredEstimator
from geomstats_warped.models.base import LocationScaleFamily
from geomstats_warped.models.isotropic_normal import IsotropicNormalDistributions
from geomstats_warped.models.riemannian_gaussian import RiemannianGaussianDistributions
from geomstats_warped.models.von_mises_fisher import VonMisesFisherDistributions
from geomstats_warped.normal.complex import CircularFamily
from geomstats_warped.normal.space import MultivariateNormalDistributions
from geomstats_warped.normal.submanifolds import NormalSubmanifold
from geomstats_warped.numerics.failures import rows_of
from geomstats_warped.numerics.matrices.covariance import ROUNDING
from geomstats_warped.numerics.rows import Array

NORMALS = MultivariateNormalDistributions, NormalSubmanifold, IsotropicNormalDistributions


class Mixture(DensityMixin, StoredEstimator):
    """A mixture of laws from one statistical model.

    With `VonMisesFisherDistributions` it clusters directions, which may be sparse rows.
    With `RiemannianGaussianDistributions` it clusters covariance matrices.

    A component on repeated samples would shrink for ever. So none gets narrower than a
    thousandth of the data's resolution, which is a small gap between its values.
    `floored_` tells which ones that holds up; the others are not regularised.

    Parameters
    ----------
    space : a statistical model of this package
    n_components : int
    n_init : "auto" or int
        The number of k-means starts, which race each other; 1 is the quickest. "auto" takes
        16, and then moves, splits and merges components for as long as that helps. It does
        less in many dimensions and above 10 components, and from 33 takes just one start.
        The likeliest run wins, but collapsed and tiny components earn it nothing.
    shared_kappa : bool
        Whether von Mises–Fisher components all have one concentration.
    tol : float
        The gain in mean log likelihood at which to stop.
    max_iter : int
    random_state : int or NumPy generator, optional
    verbose : bool
        Whether to print the progress.

    Attributes
    ----------
    components_ : array, shape=[n_components, size]
        Points of `space`.
    weights_ : array, shape=[n_components]
    floored_ : array of bool, shape=[n_components]
    n_components_ : int
        The number that have samples. Empty ones are dropped, with a ConvergenceWarning.
    n_iter_ : int
    converged_ : bool
    """

    def __init__(
        self,
        space: Any,
        n_components: int = 1,
        *,
        n_init: int | str = "auto",
        shared_kappa: bool = False,
        tol: float = 1e-5,
        max_iter: int = 500,
        random_state: RandomState = None,
        verbose: bool = False,
    ):
        self.space = space
        self.n_components = n_components
        self.n_init = n_init
        self.shared_kappa = shared_kappa
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        """Say whether rows may be sparse."""
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._is_directional
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore the attributes. A pickle without `floored_` comes from a fit without a floor."""
        super().__setstate__(state)
        if "weights_" in state:
            self.__dict__.setdefault("floored_", np.zeros(len(self.weights_), bool))

    @property
    def _is_directional(self) -> bool:
        return isinstance(self.space, VonMisesFisherDistributions)

    def _steps(self) -> type[Steps]:
        if self._is_directional:
            return (
                directions.SharedDirectionSteps if self.shared_kappa else directions.DirectionSteps
            )
        if self.shared_kappa:
            raise ValueError(f"shared_kappa: {type(self.space).__name__} has no κ to share.")
        if isinstance(self.space, CircularFamily):
            return CircularSteps
        is_gaussian = isinstance(self.space, RiemannianGaussianDistributions)
        if isinstance(self.space, NORMALS) or (is_gaussian and self.space._is_isotropic):
            return NormalSteps
        return ScaledSteps if isinstance(self.space, LocationScaleFamily) else Steps

    def _load(self, X: Any, weights: Any, fitted: str | None) -> tuple[Any, Array, Array]:
        """Return the flat samples that have weight, their shares of it, and their positions."""
        support, shape = support_of(self.space)
        check_features(self, X, fitted, accept_sparse=self._is_directional)
        if not sparse.issparse(X):
            data, shares, kept = load_weighted(support, shape, X, weights, "sample_weight")
            return data.state if self._is_directional else data.points, shares, kept
        if X.shape[1:] != shape:
            raise ValueError(f"X must have shape (n_samples, {shape[0]}); got {X.shape}.")
        shares = as_weight_vector(weights, "sample_weight", X.shape[0])
        kept = np.flatnonzero(shares)
        with blame("X", X.shape[:1]), rows_of(kept):
            rows = directions.sparse_directions(sparse.csr_array(X, dtype=float)[kept])
        return rows, shares[kept], kept

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Mixture:
        """Fit the observations `X`, of shape (n_samples,) + support_shape."""
        samples, shares, _ = self._load(X, sample_weight, None)
        count = as_count(self.n_components, "n_components", 1, len(shares))
        if isinstance(self.n_init, str):
            as_option(self.n_init, "n_init", ("auto",))
        n_init = None if self.n_init == "auto" else as_count(self.n_init, "n_init")
        tol, max_iter = as_real(self.tol, "tol"), as_count(self.max_iter, "max_iter")
        search = Search(count, tol, max_iter, print if self.verbose else lambda line: None)
        with blame("X", ()):
            steps = self._steps()(self.space, samples, shares)
            best = search.run(steps, n_init, as_generator(self.random_state))

        if best.floored.any() and not (samples[1:] != samples[:-1]).sum():
            raise ValueError(
                "X holds one sample, or identical ones, so the scale cannot be estimated."
            )
        alive = best.weights[0] > 0
        self.components_, self.floored_ = best.points[0, alive], best.floored[0, alive]
        self.weights_, self.n_components_ = best.weights[0, alive], int(alive.sum())
        self.n_iter_, self.converged_ = int(best.n_iter[0]), bool(abs(best.gain[0]) <= tol)
        if lost := count - self.n_components_:
            message = f"{lost} of {count} components have no samples and were dropped; use fewer."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        if not self.converged_:
            message = f"EM did not settle in {self.n_iter_} iterations; raise max_iter or tol."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _weighted_joint(self, X: Any, sample_weight: Any = None) -> tuple[Array, Array]:
        """Return log(wₖ pₖ(x)) at the samples that have weight, and their shares of it."""
        rows, shares, _ = self._load(X, sample_weight, "components_")
        if self._is_directional:
            table = directions.log_pdf(self.space, self.components_, rows)
        else:
            table = self.space.log_pdf(self.components_, from_rows(rows, self.space.support_shape))
        return table.T + np.log(self.weights_), shares

    def _joint(self, X: Any) -> Array:
        return self._weighted_joint(X)[0]

    def score_samples(self, X: ArrayLike) -> Array:
        """Return the log density of each observation."""
        return logsumexp(self._joint(X), axis=1)

    def score(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> float:
        """Return the mean log density."""
        joint, shares = self._weighted_joint(X, sample_weight)
        return float(logsumexp(joint, axis=1) @ shares)

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the responsibilities, of shape (n_samples, n_components)."""
        return softmax(self._joint(X), axis=1)

    def predict(self, X: ArrayLike) -> Array:
        """Return the most responsible component."""
        return self._joint(X).argmax(axis=1)

    def fit_predict(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return the most responsible components; −1 for invalid samples of weight 0."""
        self.fit(X, sample_weight=sample_weight)
        if sample_weight is None:
            return self.predict(X)
        if sparse.issparse(X):
            valid = np.abs(row_norms(sparse.csr_array(X, dtype=float)) - 1) <= ROUNDING
        else:
            valid = valid_rows(*support_of(self.space), X)[1]
        labels = np.full(len(valid), -1)
        labels[valid] = self._weighted_joint(X, valid)[0].argmax(axis=1)
        return labels

    def bic(self, X: ArrayLike) -> float:
        """Return the Bayesian information criterion; lower is better."""
        densities = self.score_samples(X)
        n_parameters = self.space.dim + (self.n_components_ - 1) * (
            self.space.dim + (not self.shared_kappa)
        )
        return float(n_parameters * np.log(len(densities)) - 2 * densities.sum())

    def sample(self, n_samples: int = 1, random_state: RandomState = None) -> tuple[Array, Array]:
        """Draw observations; return them with the component of each."""
        check_is_fitted(self, "components_")
        rng = as_generator(self.random_state if random_state is None else random_state)
        counts = rng.multinomial(as_count(n_samples, "n_samples", 0), self.weights_)
        draws = [
            self.space.sample(point, n, rng)
            for point, n in zip(self.components_, counts, strict=True)
        ]
        return np.concatenate(draws), np.arange(len(counts)).repeat(counts)
