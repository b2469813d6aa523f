"""Means and covariances of many sets of samples, and what repairs singular ones."""

import math

import numpy as np

from geomstats_warped.numerics import linalg
from geomstats_warped.numerics.compiled import dense
from geomstats_warped.numerics.compiled.jit import kernel, memory
from geomstats_warped.numerics.compiled.lanes import any_lane, where
from geomstats_warped.numerics.compiled.matrix import (
    constant,
    empty,
    load,
    pack_size,
    store,
    workspace,
)
from geomstats_warped.numerics.rows import Array, dot, ratio

#: Sets of up to this many numbers are summed in lanes; a pack of larger ones leaves the cache.
MAX_LANES_NUMBERS = 2**15


@kernel
def _moments(room: Array, columns: Array, weights: Array, means: Array, covs: Array) -> None:
    """Fill `means` and `covs`, from the offsets to the heaviest sample of each set."""
    for first in range(0, len(columns), pack_size(room)):
        work = workspace(room)
        x, root = load(work, columns, first), load(work, weights, first)
        mean, heaviest = empty(work, x.rows, 1), constant(x, 0.0)
        for j in range(x.columns):
            root[j] = math.sqrt(root[j])
            heavier = heaviest < root[j]
            if any_lane(heavier):
                heaviest = max(heaviest, root[j])
                for i in range(x.rows):
                    mean[i] = where(heavier, x[i, j], mean[i])
        for i in range(x.rows):
            anchor, shift = mean[i], constant(x, 0.0)
            for j in range(x.columns):
                shift += root[j] * root[j] * (x[i, j] - anchor)
            for j in range(x.columns):
                x[i, j] = root[j] * (x[i, j] - anchor - shift)
            mean[i] = anchor + shift
        store(means, first, mean)
        store(covs, first, dense.gram(work, x))


def moments(samples: Array, weights: Array) -> tuple[Array, Array]:
    """Return weighted means and covariances. A constant variable gives exact zeros."""
    rows, count, n = samples.shape
    means, covs = np.empty((rows, n)), np.empty((rows, n, n))
    room = memory(n, 1, max(count, n) * n <= MAX_LANES_NUMBERS, spare=(n + 1) * count)
    _moments(room, samples.mT, weights, means, covs)
    return means, covs


def intensity(cov: Array, weights: Array) -> Array:
    """Return the shrinkage Σ Var r / Σ r², over the correlations r of variables that move.

    Var r is (1 + r²) Σw², as for a covariance of normal samples. So the result is
    never 0, unlike one from fourth moments.
    """
    variance = linalg.diagonal(cov)
    inverse_std, moving = ratio(np.ones(1), np.sqrt(variance)), np.count_nonzero(variance, axis=1)
    r = cov * inverse_std[:, None] * inverse_std[:, :, None]
    np.einsum("rii->ri", r)[:] = 0.0
    squares = linalg.frobenius(r, r)
    noise = (moving * (moving - 1) + squares) * dot(weights, weights)
    return np.minimum(ratio(noise, squares, 1.0), 1.0)


def pooled_scales(means: Array, variances: Array) -> Array:
    """Return the standard deviation of each variable over all sets, which count equally."""
    return np.sqrt(variances.mean(axis=0) + (means - means[0]).var(axis=0))
