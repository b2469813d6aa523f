"""Online estimation along the natural gradient."""

import contextlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from geomstats_warped._base.arguments import as_count
from geomstats_warped._base.batching import blame
from geomstats_warped.learning._data import load_observations, load_one
from geomstats_warped.learning._stored import StoredEstimator
from geomstats_warped.numerics.rows import Array, rows_of, take

#: One step takes in at most this share of the samples seen, which loses no efficiency.
BATCH_SHARE = 0.05
#: The longest step, so that one outlier early on cannot throw the estimate far.
MAX_STEP = 1.0


class OnlineNaturalGradient(StoredEstimator):
    """Estimates a law from a stream, in constant memory.

    Sample number t moves the estimate along a geodesic, by 1/t times the natural
    gradient of its log density, and by at most 1. For long streams the mean
    squared error reaches the Cramér–Rao bound, ``dim / t``.

    Parameters
    ----------
    space : a statistical model of this package
    init_point : array-like, optional
        A first estimate, which counts as one sample. Without it, the first
        `n_warmup` samples are kept and fitted by maximum likelihood.
    n_warmup : int, optional
        By default 20, or twice the dimension of the space if that is more.

    Attributes
    ----------
    estimate_ : array
        Set as soon as the samples determine it.
    n_samples_seen_ : int
    warmup_samples_ : array or None
        The flattened samples so far, until the warm-up is complete.
    """

    def __init__(self, space: Any, *, init_point: Any = None, n_warmup: int | None = None):
        self.space = space
        self.init_point = init_point
        self.n_warmup = n_warmup

    def fit(self, X: ArrayLike, y: Any = None) -> "OnlineNaturalGradient":
        """Forget all earlier samples, and take in the observations `X`."""
        for name in ("estimate_", "n_samples_seen_"):
            self.__dict__.pop(name, None)
        return self.partial_fit(X)

    def partial_fit(self, X: ArrayLike, y: Any = None) -> "OnlineNaturalGradient":
        """Take in more observations, of shape (n_samples,) + support_shape."""
        _, rows, state = load_observations(self.space, X)
        if not hasattr(self, "n_samples_seen_"):
            self.warmup_samples_: Array | None = rows[:0]
            if self.init_point is not None:
                self.estimate_, self.warmup_samples_ = (
                    load_one(self.space, self.init_point, "init_point")[0],
                    None,
                )
            self.n_samples_seen_ = 0
        kept = self.warmup_samples_
        start = 0 if kept is None else self._warm_up(kept, rows)
        geometry, prior = self.space._geometry, self.init_point is not None
        while start < len(rows):
            count = min(len(rows) - start, max(1, int(BATCH_SHARE * self.n_samples_seen_)))
            with blame("X", (len(rows),)), rows_of(range(start, start + count)):
                point = self.estimate_[None]
                laws = take(self.space._law(point), np.zeros(count, int))
                score = self.space._score(laws, take(state, slice(start, start + count)))[0].sum(
                    axis=0
                )
                here = geometry.prepare(point)
                step = geometry.sharp(here, score[None] / (self.n_samples_seen_ + count + prior))
                step /= max(1.0, np.sqrt(geometry.inner(here, step, step))[0] / MAX_STEP)
                self.estimate_ = geometry.exp(here, step)[0]
            self.n_samples_seen_, start = self.n_samples_seen_ + count, start + count
        return self

    def _warm_up(self, kept: Array, rows: Array) -> int:
        """Keep the first samples, fit them, and return how many of `rows` that took."""
        wanted = (
            max(20, 2 * self.space.dim)
            if self.n_warmup is None
            else as_count(self.n_warmup, "n_warmup")
        )
        samples = np.vstack([kept, rows[: wanted - len(kept)]])
        complete = len(samples) >= wanted
        # Too few samples may determine no law; all of them must.
        with contextlib.nullcontext() if complete else contextlib.suppress(ValueError):
            self.estimate_ = self.space.maximum_likelihood_fit(
                samples.reshape(-1, *self.space.support_shape)
            )
        self.warmup_samples_, self.n_samples_seen_ = None if complete else samples, len(samples)
        return len(samples) - len(kept)

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """Return the mean log density of the observations `X`."""
        check_is_fitted(self, "estimate_")
        return float(np.mean(self.space.log_pdf(self.estimate_, X)))
