"""Runnalls' (2007) greedy merging, by a bound on the divergence that each merge adds."""

import numpy as np
from scipy.cluster.hierarchy import fcluster

from geomstats_warped.numerics.learners.mixture.components import (
    Components,
    constrain,
    log_determinants,
    scaled,
    spread,
)
from geomstats_warped.numerics.rows import Array, put, take


def merged_with(
    mixture: Components, one: int, others: Array, kind: str
) -> tuple[Components, Array]:
    """Return the merges of a component with others, and their costs."""
    weight, mean, cov = take(mixture, slice(one, one + 1))
    weights, means, covs = take(mixture, others)
    totals, offsets = weight + weights, means - mean
    share, rest = weights / totals, weight / totals
    blend = scaled(covs, share) + scaled(cov, rest) + scaled(spread(offsets, covs), share * rest)
    merged = Components(totals, mean + share[:, None] * offsets, blend)
    # A tied covariance belongs to the whole mixture, so merges are left free.
    merged = constrain(merged, "full" if kind == "tied" else kind)
    costs = totals * log_determinants(merged.covs) - weights * log_determinants(covs)
    return merged, (costs - weight * log_determinants(cov)) / 2


def linkage(mixture: Components, kind: str) -> Array:
    """Return all merges as a SciPy linkage matrix, whose heights are summed costs."""
    mixture, count = Components(*(field.copy() for field in mixture)), len(mixture.weights)
    costs = np.full((count, count), np.inf)
    for one in range(count - 1):
        others = np.arange(one + 1, count)
        costs[one, others] = costs[others, one] = merged_with(mixture, one, others, kind)[1]
    partner, names, sizes = costs.argmin(axis=1), np.arange(count), np.ones(count)
    alive, merges, height = np.arange(count), np.empty((count - 1, 4)), 0.0
    for step in range(count - 1):
        one = alive[costs[alive, partner[alive]].argmin()]
        other = partner[one]
        height += max(costs[one, other], 0.0)
        sizes[one] += sizes[other]
        merges[step], names[one] = (
            (*sorted(names[[one, other]]), height, sizes[one]),
            count + step,
        )
        put(mixture, np.array([one]), merged_with(mixture, one, np.array([other]), kind)[0])

        alive, costs[:, other] = alive[alive != other], np.inf
        others = alive[alive != one]
        costs[one, others] = costs[others, one] = merged_with(mixture, one, others, kind)[1]
        stale = alive[(partner[alive] == one) | (partner[alive] == other)]
        partner[others[costs[others, one] < costs[others, partner[others]]]] = one
        partner[stale] = costs[stale].argmin(axis=1)
    return merges


def cut(merges: Array, size: int) -> Array:
    """Return labels 0 … size − 1, in order of first appearance, after the first merges."""
    if not len(merges):
        return np.zeros(1, int)
    # Heights can tie, so the order of the merges stands in for them.
    ranked = np.column_stack([merges[:, :2], np.arange(len(merges)), merges[:, 3]])
    groups = fcluster(ranked, len(merges) - size + 0.5, "distance")
    _, first, labels = np.unique(groups, return_index=True, return_inverse=True)
    return first.argsort().argsort()[labels]
