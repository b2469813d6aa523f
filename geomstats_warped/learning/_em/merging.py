"""Greedy merging of components, by the likelihood of the samples that each one holds."""

import numpy as np

from geomstats_warped.learning._em.steps import Steps
from geomstats_warped.numerics.arithmetic import dot
from geomstats_warped.numerics.rows import Array


def _worth(steps: Steps, masses: Array) -> Array:
    """Return Σ mass · log(w p) for the law and the weight that fit each row of masses."""
    laws, weights = steps.maximize(masses, None, 1), masses.sum(axis=1)
    if steps.is_partial:
        laws = steps.maximize(masses, laws.points, 1)
    return dot(masses, np.where(masses > 0, laws.table, 0.0)) + weights * np.log(weights)


def merged(steps: Steps, masses: Array, size: int) -> Array:
    """Return `size` rows of masses, by joining in turn the two that lose least."""
    masses = masses[np.argsort(-masses.sum(axis=1))]
    alive = np.flatnonzero(masses.any(axis=1))
    if len(alive) <= size:
        return masses[:size]
    own, joint = _worth(steps, masses[alive]), np.full((len(alive),) * 2, -np.inf)
    for one in alive[1:]:
        joint[one, :one] = _worth(steps, masses[one] + masses[:one])
    while True:
        gains = np.fmax(joint - own - own[:, None], -np.finfo(float).max)
        first, second = (alive[at] for at in np.tril_indices(len(alive), -1))
        best = gains[first, second].argmax()
        gone, one = first[best], second[best]
        masses[one], own[one], alive = (
            masses[one] + masses[gone],
            joint[gone, one],
            alive[alive != gone],
        )
        if len(alive) == size:
            return masses[alive]
        others = alive[alive != one]
        joint[one, others] = joint[others, one] = _worth(steps, masses[one] + masses[others])
