"""Rejection sampling for a batch of different targets."""

from collections.abc import Callable

import numpy as np

from geomstats_warped.errors import ConvergenceError
from geomstats_warped.numerics.rows import Array

#: Callers accept at least one proposal in 200, so this many rounds never run out.
MAX_ROUNDS = 10_000
#: Once few draws are left, each gets several proposals a round, up to this many.
MIN_PROPOSALS = 256


def rejection_sample(
    propose: Callable[[Array], tuple[Array, Array]], count: int, rng: np.random.Generator
) -> Array:
    """Draw once for each of `count` rows.

    `propose` takes row numbers, and returns a proposal for each with the log of
    its probability of being accepted.
    """
    pending, result = np.arange(count), None
    for round_ in range(MAX_ROUNDS):
        rows = np.repeat(pending, max(1, min(2**round_, MIN_PROPOSALS) // len(pending)))
        proposals, log_chance = propose(rows)
        if result is None:
            result = np.empty((count, *proposals.shape[1:]))
        accepted = log_chance > -rng.standard_exponential(len(rows))
        result[rows[accepted]] = proposals[accepted]
        pending = pending[~np.isin(pending, rows[accepted], kind="table")]
        if not pending.size:
            return result
    raise ConvergenceError("The sampler rejected every proposal.")
