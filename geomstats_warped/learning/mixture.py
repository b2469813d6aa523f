"""Mixtures of any model, by expectation–maximisation."""

import contextlib
import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, softmax
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from geomstats_warped._base.arguments import RandomState, as_count, as_generator, as_real
from geomstats_warped._base.batching import blame
from geomstats_warped.learning._data import load_observations
from geomstats_warped.learning._stored import StoredEstimator
from geomstats_warped.normal.space import ShrinkableFamily
from geomstats_warped.numerics.lloyd import Lloyd
from geomstats_warped.numerics.rows import Array, ratio

#: k-means only has to give a rough start.
SEED_TOLERANCE, SEED_ITERATIONS = np.inf, 10
#: Each sample starts with this share in the other components, so that a small
#: cluster still determines a law.
SEED_SPILL = 1e-3


class _Run(NamedTuple):
    points: Array
    weights: Array
    log_likelihood: float
    n_iter: int
    converged: bool


class Mixture(DensityMixin, StoredEstimator):
    """A mixture of laws from one statistical model.

    With `VonMisesFisherDistributions` it clusters directions, and with
    `RiemannianGaussianDistributions` it clusters covariance matrices.

    Nothing is regularised. A component that collapses onto too few samples to
    determine a law is dropped, with a ConvergenceWarning.

    Parameters
    ----------
    space : a statistical model of this package
    n_components : int
    n_init : int
        The number of k-means starts. Of those that keep the most components,
        the most likely is kept.
    tol : float
        The gain in mean log likelihood at which to stop.
    max_iter : int
    random_state : int or NumPy generator, optional

    Attributes
    ----------
    components_ : array, shape=[n_components, size]
        Points of `space`.
    weights_ : array, shape=[n_components]
    n_components_ : int
        The number that did not collapse.
    n_iter_ : int
    converged_ : bool
    """

    def __init__(
        self,
        space: Any,
        n_components: int = 1,
        *,
        n_init: int = 1,
        tol: float = 1e-5,
        max_iter: int = 500,
        random_state: RandomState = None,
    ):
        self.space = space
        self.n_components = n_components
        self.n_init = n_init
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def _maximize(self, samples: Array, masses: Array) -> tuple[Array, Array]:
        """Return the laws and weights of the components that have not collapsed."""
        fit, totals = self.space.maximum_likelihood_fit, masses.sum(axis=1)
        with contextlib.suppress(ValueError):
            return fit(samples, masses), totals / totals.sum()
        points = {}
        for index, own in enumerate(masses):
            with contextlib.suppress(ValueError):
                points[index] = fit(samples, own)
        if not points:
            return fit(samples, masses.sum(axis=0))[None], np.ones(1)
        totals = totals[list(points)]
        return np.array(list(points.values())), totals / totals.sum()

    def _run(self, samples: Array, shares: Array, labels: Array) -> _Run:
        count, tol = labels.max() + 1, as_real(self.tol, "tol")
        spill = SEED_SPILL * np.bincount(labels, shares)[:, None]
        if self.space._has_bounded_support:
            # Any weight at all would stretch a support over the other clusters.
            spill *= np.bincount(labels)[:, None] < 2
        masses, previous = ((labels == np.arange(count)[:, None]) + spill) * shares, -np.inf
        for iteration in range(1, as_count(self.max_iter, "max_iter") + 1):
            points, weights = self._maximize(samples, masses)
            joint = self.space.log_pdf(points, samples) + np.log(weights)[:, None]
            density = logsumexp(joint, axis=0)
            value = float(density @ shares)
            run = _Run(
                points,
                weights,
                value,
                iteration,
                len(points) == len(masses) and abs(value - previous) <= tol,
            )
            if run.converged:
                break
            masses, previous = np.exp(joint - density) * shares, value
        return run

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> "Mixture":
        """Fit the observations `X`, of shape (n_samples,) + support_shape."""
        (support, rows, state), shares, kept = load_observations(self.space, X).weighted(
            sample_weight, "sample_weight"
        )
        count, rng = (
            as_count(self.n_components, "n_components", 1, len(kept)),
            as_generator(self.random_state),
        )
        samples = rows.reshape(-1, *self.space.support_shape)
        if isinstance(self.space, ShrinkableFamily):
            # These models do not depend on the units, so neither may their start.
            rows = state = ratio(rows, rows.std(axis=0))
        with blame("X", (len(rows),)):
            lloyd = Lloyd(support, rows, state, shares)
            seeds = [lloyd.seed(count, rng) for _ in range(as_count(self.n_init, "n_init"))]
            starts = [lloyd.run(seed, SEED_TOLERANCE, SEED_ITERATIONS).labels for seed in seeds]
        runs = [
            self._run(samples, shares, np.unique(labels, return_inverse=True)[1])
            for labels in starts
        ]
        best = max(runs, key=lambda run: (len(run.points), run.log_likelihood))

        self.components_, self.weights_, _, self.n_iter_, self.converged_ = best
        self.n_components_ = len(best.points)
        if self.n_components_ < count:
            lost = count - self.n_components_
            message = f"{lost} of {count} components collapsed and were dropped; use fewer."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        if not best.converged:
            message = f"EM did not settle in {best.n_iter} iterations; raise max_iter or tol."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _joint(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        rows = load_observations(self.space, X).points
        return self.space.log_pdf(
            self.components_, rows.reshape(-1, *self.space.support_shape)
        ).T + np.log(self.weights_)

    def score_samples(self, X: ArrayLike) -> Array:
        """Return the log density of each observation."""
        return logsumexp(self._joint(X), axis=1)

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """Return the mean log density."""
        return float(self.score_samples(X).mean())

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the responsibilities, of shape (n_samples, n_components)."""
        return softmax(self._joint(X), axis=1)

    def predict(self, X: ArrayLike) -> Array:
        """Return the most responsible component."""
        return self._joint(X).argmax(axis=1)

    def fit_predict(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return the most responsible components."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def bic(self, X: ArrayLike) -> float:
        """Return the Bayesian information criterion; lower is better."""
        densities = self.score_samples(X)
        n_parameters = self.n_components_ * (self.space.dim + 1) - 1
        return float(n_parameters * np.log(len(densities)) - 2 * densities.sum())

    def sample(self, n_samples: int = 1, random_state: RandomState = None) -> tuple[Array, Array]:
        """Draw observations; return them with the component of each."""
        check_is_fitted(self)
        rng = as_generator(self.random_state if random_state is None else random_state)
        counts = rng.multinomial(as_count(n_samples, "n_samples", 0), self.weights_)
        draws = [
            self.space.sample(point, n, rng)
            for point, n in zip(self.components_, counts, strict=True)
        ]
        return np.concatenate(draws), np.arange(len(counts)).repeat(counts)
