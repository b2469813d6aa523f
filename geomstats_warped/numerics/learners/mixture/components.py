"""Gaussian mixtures with the four covariance types of scikit-learn."""

from typing import NamedTuple

import numpy as np

from geomstats_warped.numerics.matrices import linalg
from geomstats_warped.numerics.normal import density
from geomstats_warped.numerics.rows import Array

#: Numbers in the working arrays of one block of densities.
BLOCK_NUMBERS = 2**19


class Components(NamedTuple):
    """Weights, means, and covariances: matrices, or for diagonal ones their diagonals."""

    weights: Array
    means: Array
    covs: Array


def constrain(mixture: Components, kind: str) -> Components:
    """Return the nearest mixture of a covariance type, in KL from the components."""
    weights, means, covs = mixture
    if kind == "spherical":
        covs = covs.mean(axis=1, keepdims=True) + 0 * covs
    elif kind == "tied":
        covs = np.average(covs, axis=0, weights=weights) + 0 * covs
    return Components(weights, means, covs)


def spread(offsets: Array, like: Array) -> Array:
    """Return the outer squares of offsets, in the form of the covariances `like`."""
    return offsets**2 if like.ndim == 2 else linalg.outer(offsets, offsets)


def scaled(covs: Array, factors: Array) -> Array:
    """Multiply each covariance by a number."""
    return (covs.T * factors).T


def log_determinants(covs: Array) -> Array:
    """Return the log determinant of each covariance."""
    return np.log(covs).sum(axis=1) if covs.ndim == 2 else np.linalg.slogdet(covs)[1]


def roots(covs: Array) -> tuple[Array, Array]:
    """Return lower triangular square roots and their inverses, in the form of `covs`."""
    if covs.ndim == 2:
        return np.sqrt(covs), covs**-0.5
    factor = np.linalg.cholesky(covs)
    # LAPACK never pivots on an upper triangular matrix, so units do not matter.
    return factor, np.linalg.inv(factor.mT).mT


def precisions(inverse: Array) -> Array:
    """Return inverse covariances, from the inverses of their roots."""
    return inverse**2 if inverse.ndim == 2 else inverse.mT @ inverse


def match_moments(mixture: Components, labels: Array) -> Components:
    """Replace each group of components by the normal with its weight and moments."""
    weights, means, covs = mixture
    totals = np.bincount(labels, weights)
    shares = weights / totals[labels]
    centers = np.zeros((len(totals), means.shape[1]))
    np.add.at(centers, labels, shares[:, None] * means)
    merged = np.zeros((len(totals), *covs.shape[1:]))
    np.add.at(merged, labels, scaled(covs + spread(means - centers[labels], covs), shares))
    return Components(totals, centers, merged)


def joint_log_densities(mixture: Components, offsets: Array) -> Array:
    """Return log(wₖ pₖ(x)), given x − meanₖ of shape (components, n, count)."""
    return density.centered_log_pdf(roots(mixture.covs)[1], offsets, np.log(mixture.weights))


def normalize(joint: Array) -> Array:
    """Turn log joint densities into responsibilities, in place; return log densities."""
    peak = joint.max(axis=0)
    joint -= peak
    # Smaller values count for nothing, and their exponentials are slow.
    np.exp(np.maximum(joint, -300, out=joint), out=joint)
    total = joint.sum(axis=0)
    joint /= total
    return peak + np.log(total)


def log_density(mixture: Components, columns: Array) -> Array:
    """Return the log density at observations of shape (n, count)."""
    blocks = np.array_split(
        columns, 1 + len(mixture.weights) * columns.size // BLOCK_NUMBERS, axis=1
    )
    return np.concatenate(
        [
            normalize(joint_log_densities(mixture, block - mixture.means[:, :, None]))
            for block in blocks
        ]
    )


def best_matches(mixture: Components, simple: Components) -> Array:
    """Return for each component the one of `simple` with the most expected log(w p)."""
    inverses = precisions(roots(simple.covs)[1])
    traces = inverses.reshape(len(inverses), -1) @ mixture.covs.reshape(len(mixture.covs), -1).T
    at_means = joint_log_densities(simple, mixture.means.T - simple.means[:, :, None])
    return (at_means - traces / 2).argmax(axis=0)
