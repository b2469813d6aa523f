"""Densities, samples and moments of normals."""

import numpy as np

from geomstats_warped.numerics import linalg
from geomstats_warped.numerics.normal.reduction import Normals
from geomstats_warped.numerics.rows import Array


def _offsets(samples: Array, centers: Array) -> Array:
    """Return samples − centres as columns, so that NumPy's loops run along the samples."""
    return np.subtract(samples.mT, centers[:, :, None], order="C")


def log_pdf(normals: Normals, x: Array) -> Array:
    """Return the log density of every normal at every row of x."""
    white = normals.cov.inverse @ _offsets(x, normals.mean)
    log_std = np.log(linalg.diagonal(normals.cov.factor)).sum(axis=1, keepdims=True)
    return (
        -0.5 * (np.einsum("kic,kic->kc", white, white) + x.shape[1] * np.log(2 * np.pi)) - log_std
    )


def score(normals: Normals, x: Array) -> tuple[Array, Array]:
    """Return the derivatives of the log density by the mean and the covariance."""
    inverse = normals.cov.inverse
    pull = linalg.matvec(inverse.mT, linalg.matvec(inverse, x - normals.mean))
    return pull, 0.5 * (linalg.outer(pull, pull) - inverse.mT @ inverse)


def draw(normals: Normals, count: int, rng: np.random.Generator) -> Array:
    """Return samples, of shape (rows, count, n)."""
    rows, size = normals.mean.shape
    noise = rng.standard_normal((rows, count, size))
    x = noise @ np.ascontiguousarray(normals.cov.factor.mT)
    x += normals.mean[:, None]
    return x


def center(samples: Array, weights: Array) -> tuple[Array, Array]:
    """Return weighted means and the offsets from them.

    Offsets are first taken from a sample, so a constant variable gives exact zeros.
    """
    anchor = samples[np.arange(len(samples)), weights.argmax(axis=1)]
    offsets = _offsets(samples, anchor)
    shift = offsets @ weights[:, :, None]
    offsets -= shift
    return anchor + shift[:, :, 0], offsets.mT


def scatter(offsets: Array, weights: Array, shrinkage: float) -> Array:
    """Return weighted second moments, with their correlations shrunk. Overwrites `offsets`.

    A constant variable has no unit of its own, so it borrows the mean variance.
    """
    offsets *= np.sqrt(weights)[:, :, None]
    cov = linalg.sym(offsets.mT @ offsets)
    if not shrinkage:
        return cov
    variances = linalg.diagonal(cov)
    target = np.where(variances > 0, variances, variances.mean(axis=1, keepdims=True))
    return (1 - shrinkage) * cov + shrinkage * target[:, :, None] * np.eye(cov.shape[1])
