"""Means and covariances of many sets of samples, and what repairs singular ones."""

import math

import numpy as np

from geomstats_warped.numerics.arithmetic import dot, ratio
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
from geomstats_warped.numerics.matrices import linalg
from geomstats_warped.numerics.rows import Array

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


def pullback(offsets: Array, weights: Array, by_mean: Array, by_cov: Array) -> tuple[Array, Array]:
    """Differentiate g · Σ w x + ⟨G, Σ w d dᵀ⟩ by samples and weights: w (g + 2Gd) and d · (g + Gd).

    The offsets d are from a constant or from the weighted mean, whose own motion adds nothing.
    G is symmetric, or given by its diagonal.
    """
    spread = offsets * by_cov[:, None] if by_cov.ndim == 2 else offsets @ by_cov
    by_samples = spread + by_mean[:, None]
    by_weights = dot(by_samples, offsets)
    by_samples += spread
    by_samples *= weights[:, :, None]
    return by_samples, by_weights


def _inner(left: Array, right: Array) -> Array:
    return linalg.frobenius(left.conj(), right).real


def _correlations(cov: Array) -> tuple[Array, Array, Array]:
    """Return correlations with a zero diagonal, how many are of moving variables, and 1/σ."""
    variance = linalg.diagonal(cov).real
    inverse_std, moving = ratio(np.ones(1), np.sqrt(variance)), np.count_nonzero(variance, axis=1)
    r = cov * inverse_std[:, None] * inverse_std[:, :, None]
    np.einsum("rii->ri", r)[:] = 0.0
    return r, moving * (moving - 1), inverse_std


def intensity(cov: Array, weights: Array) -> Array:
    """Return the shrinkage Σ Var r / Σ |r|², over the correlations r of variables that move.

    Var r is (1 + r²) Σw², as for a covariance of normal samples, and Σw² for complex ones.
    So the result is never 0, unlike one from fourth moments.
    """
    r, count, _ = _correlations(cov)
    squares = _inner(r, r)
    noise = (count + np.isrealobj(cov) * squares) * dot(weights, weights)
    return np.minimum(ratio(noise, squares, 1.0), 1.0)


def shrinkage_pullback(
    offsets: Array, weights: Array, by_shrunk: Array, shrinkage: float | str
) -> tuple[Array, Array | float]:
    """Differentiate shrunk covariances by those of the offsets, and by the weights directly.

    "auto" is the `intensity`, which below its cap of 1 is (1 + count / Σr²) Σw².
    """
    apart = 1 - np.eye(offsets.shape[2])
    if not isinstance(shrinkage, str):
        return by_shrunk * (1 - shrinkage * apart), 0.0
    cov = (offsets.mT * weights[:, None]) @ offsets.conj()
    r, count, inverse_std = _correlations(cov)
    squares, share = _inner(r, r), intensity(cov, weights)
    by_share = -_inner(by_shrunk, apart * cov) * (share < 1)
    excess = ratio(by_share * count, squares)
    by_squares = -ratio(excess, squares) * dot(weights, weights)
    # With this diagonal, r is half the derivative of Σr² by the covariance in units of σ.
    np.einsum("rii->ri", r)[:] = -dot(r.conj(), r)
    by_cov = 2 * by_squares[:, None, None] * r * inverse_std[:, None] * inverse_std[:, :, None]
    by_cov += by_shrunk * (1 - share[:, None, None] * apart)
    return by_cov, 2 * (np.isrealobj(cov) * by_share + excess)[:, None] * weights


def pooled_scales(means: Array, variances: Array) -> Array:
    """Return the standard deviation of each variable over all sets, which count equally."""
    return np.sqrt(variances.mean(axis=0) + (means - means[0]).var(axis=0))
