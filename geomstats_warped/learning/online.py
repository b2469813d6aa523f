"""Online estimation along the natural gradient."""

import contextlib
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from geomstats_warped._base.arguments import as_count, as_real
from geomstats_warped._base.batching import blame
from geomstats_warped._base.items import from_rows
from geomstats_warped.learning._data import check_features, load_one, load_rows, support_of
from geomstats_warped.learning._stored import StoredEstimator
from geomstats_warped.numerics.failures import rows_of
from geomstats_warped.numerics.geometry import State
from geomstats_warped.numerics.rows import Array, n_rows, take

#: One step takes in at most this share of the weight seen, which loses no efficiency.
BLOCK_SHARE = 0.05
#: Numbers in the scores of one step, at most.
BLOCK_NUMBERS = 2**18
#: The longest step, so that one outlier early on cannot throw the estimate far.
MAX_STEP = 1.0


class OnlineNaturalGradient(StoredEstimator):
    """Estimates a law from a stream, in constant memory.

    The first `n_warmup` samples are fitted by maximum likelihood. After that, sample
    number t moves the estimate along a geodesic, by 1/t times the natural gradient of
    its log density. For long streams the mean squared error reaches the Cramér–Rao
    bound, ``dim / t``.

    Samples move it in blocks, by at most 1 for each. Their position in the stream sets
    the blocks, so the estimate does not depend on how the stream is cut into calls.

    Parameters
    ----------
    space : a statistical model of this package
        Steps follow its Fisher–Rao metric, whichever metric it is equipped with.
    init_point : array-like, optional
        The estimate to move during the warm-up, in which it counts as one sample. The
        fit replaces it, so a poor guess does no lasting harm.
    n_warmup : int, optional
        By default 20, or twice the dimension of the space if that is more.
    forgetting_factor : float, above 0 and up to 1
        Each sample multiplies the weight of all earlier ones by this λ. The estimate then
        follows a drifting stream, with a memory of 1/(1 − λ) samples.

    Attributes
    ----------
    estimate_ : array
        Set as soon as the samples determine it.
    n_samples_seen_ : int
    warmup_samples_ : array or None
        The flattened samples so far, until the warm-up is complete.
    open_block_ : tuple or None
        For a block that is not full yet: the estimate before it, its weighted sum of
        scores, and its number of samples.
    """

    # This default serves pickles that lack the attribute.
    open_block_: tuple[Array, Array, int] | None = None

    def __init__(
        self,
        space: Any,
        *,
        init_point: Any = None,
        n_warmup: int | None = None,
        forgetting_factor: float = 1.0,
    ):
        self.space = space
        self.init_point = init_point
        self.n_warmup = n_warmup
        self.forgetting_factor = forgetting_factor

    def fit(self, X: ArrayLike, y: Any = None) -> OnlineNaturalGradient:
        """Forget all earlier samples, and take in the observations `X`."""
        for name in ("estimate_", "n_samples_seen_"):
            self.__dict__.pop(name, None)
        return self.partial_fit(X)

    def partial_fit(self, X: ArrayLike, y: Any = None) -> OnlineNaturalGradient:
        """Take in more observations, of shape (n_samples,) + support_shape."""
        if not as_real(self.forgetting_factor, "forgetting_factor", 0, 1):
            raise ValueError("forgetting_factor must be above 0; 1 forgets nothing.")
        has_begun = hasattr(self, "n_samples_seen_")
        check_features(self, X, "n_samples_seen_" if has_begun else None)
        _, rows, state = load_rows(*support_of(self.space), X, "X")
        if not has_begun:
            if self.init_point is not None:
                self.estimate_ = load_one(self.space, self.init_point, "init_point")[0]
            self.warmup_samples_: Array | None = rows[:0]
            self.n_samples_seen_, self.open_block_ = 0, None
        with blame("X", (len(rows),)):
            kept = self.warmup_samples_
            start = 0 if kept is None else self._warm_up(kept, rows, state)
            self._follow(state, start, len(rows))
        return self

    def _warm_up(self, kept: Array, rows: Array, state: State) -> int:
        """Keep the first samples, fit them, and return how many of `rows` that took."""
        wanted = max(20, 2 * self.space.dim) if self.n_warmup is None else self.n_warmup
        samples = np.vstack([kept, rows[: as_count(wanted, "n_warmup") - len(kept)]])
        complete, has_guess = len(samples) >= wanted, self.init_point is not None
        if has_guess:
            self._follow(state, 0, len(samples) - len(kept))
        if complete or not has_guess:
            # Too few samples may determine no law. Without a guess, all of them must.
            is_optional = has_guess or not complete
            with contextlib.suppress(ValueError) if is_optional else contextlib.nullcontext():
                self.estimate_ = self.space.maximum_likelihood_fit(
                    from_rows(samples, self.space.support_shape), self._decay(len(samples))
                )
                self.open_block_ = None
        self.warmup_samples_, self.n_samples_seen_ = None if complete else samples, len(samples)
        return len(samples) - len(kept)

    def _decay(self, count: int) -> Array:
        """Return the weights of the last `count` samples."""
        return float(self.forgetting_factor) ** np.arange(count - 1, -1, -1)

    def _total_weight(self, count: int) -> float:
        """Return the weight of the first `count` samples together, and of the guess."""
        count += self.warmup_samples_ is not None
        rate = np.log(float(self.forgetting_factor))
        return np.expm1(count * rate) / np.expm1(rate) if rate else count

    def _follow(self, state: State, start: int, stop: int) -> None:
        """Take in the samples from `start` to `stop`, block by block."""
        space, geometry = self.space, self.space._geometry
        while start < stop:
            origin, total, filled = self.open_block_ or (self.estimate_, 0.0, 0)
            size = BLOCK_SHARE * self._total_weight(self.n_samples_seen_ - filled)
            room = max(1, int(min(size, BLOCK_NUMBERS / geometry.size)) - filled)
            block = take(state, slice(start, min(start + room, stop)))
            count = n_rows(block)
            with rows_of(range(start, stop)):
                scores = space._total_score(space._law(origin[None]), block, self._decay(count))
                total = total * self.forgetting_factor**count + scores
                here = geometry.prepare(origin[None])
                score = total / self._total_weight(self.n_samples_seen_ + count)
                step = geometry.sharp(here, score[None])
                # A covector times its own vector is their squared length.
                step /= math.sqrt(max(1.0, step[0] @ score / MAX_STEP**2))
                self.estimate_ = geometry.exp(here, step)[0]
            self.open_block_ = (origin, total, filled + count) if count < room else None
            self.n_samples_seen_, start = self.n_samples_seen_ + count, start + count

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """Return the mean log density of the observations `X`."""
        check_features(self, X, "estimate_")
        return float(np.mean(self.space.log_pdf(self.estimate_, X)))
