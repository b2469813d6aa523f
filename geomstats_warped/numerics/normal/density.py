"""Densities, samples and moments of normals."""

import numpy as np

from geomstats_warped.numerics.compiled.jit import kernel, memory
from geomstats_warped.numerics.compiled.matrix import constant, load, pack_size, store, workspace
from geomstats_warped.numerics.matrices import linalg
from geomstats_warped.numerics.normal.reduction import Normals
from geomstats_warped.numerics.rows import Array


def _offsets(samples: Array, centers: Array) -> Array:
    """Return samples − centres as columns, so that NumPy's loops run along the samples."""
    return np.subtract(samples.mT, centers[:, :, None], order="C")


def transform(root: Array, columns: Array) -> Array:
    """Apply each root, a matrix or a diagonal, to its own columns of shape (rows, n, count)."""
    return root[:, :, None] * columns if root.ndim == 2 else root @ columns


@kernel
def _diagonal_squares(room: Array, means: Array, inverse: Array, x: Array, squares: Array) -> None:
    """Fill `squares` with ‖(x − mean) / σ‖², for every normal and every row of x."""
    for first in range(0, len(x), pack_size(room)):
        sample = load(workspace(room), x, first)
        for law in range(len(means)):
            total = constant(sample, 0.0)
            for i in range(sample.rows):
                white = (sample[i] - means[law, i]) * inverse[law, i]
                total += white * white
            store(squares[law], first, total)


def _from_squares(squares: Array, diagonal: Array, log_weights: Array | float = 0.0) -> Array:
    """Turn squared Mahalanobis distances into log(w p), given the inverse roots' diagonals."""
    squares *= -0.5
    squares += (log_weights + np.log(diagonal / np.sqrt(2 * np.pi)).sum(axis=1))[:, None]
    return squares


def centered_log_pdf(inverse: Array, offsets: Array, log_weights: Array | float = 0.0) -> Array:
    """Return log(w p) at columns x − mean, given the inverses of the covariances' roots."""
    white = transform(inverse, offsets)
    diagonal = inverse if inverse.ndim == 2 else linalg.diagonal(inverse)
    return _from_squares(np.einsum("kic,kic->kc", white, white), diagonal, log_weights)


def log_pdf(mean: Array, inverse: Array, x: Array) -> Array:
    """Return the log density of every normal at every row of x."""
    if inverse.ndim == 2:
        squares = np.empty((len(mean), len(x)))
        _diagonal_squares(memory(1, 1, spare=x.shape[1]), mean, inverse, x, squares)
        return _from_squares(squares, inverse)
    # Several normals repay turning the samples into columns once.
    return centered_log_pdf(inverse, _offsets(np.asfortranarray(x) if len(mean) > 1 else x, mean))


def entropy(std: Array) -> Array:
    """Return entropies, from the diagonals of the covariances' triangular roots."""
    return np.log(np.sqrt(2 * np.pi * np.e) * std).sum(axis=1)


def precision(normals: Normals) -> Array:
    """Return Σ⁻¹, which is twice the derivative of the entropy by Σ."""
    return normals.cov.inverse.mT @ normals.cov.inverse


def pull(normals: Normals, x: Array) -> Array:
    """Return Σ⁻¹(x − mean)."""
    inverse = normals.cov.inverse
    return linalg.matvec(inverse.mT, linalg.matvec(inverse, x - normals.mean))


def score(normals: Normals, x: Array) -> tuple[Array, Array]:
    """Return the derivatives of the log density by the mean and the covariance."""
    by_mean = pull(normals, x)
    return by_mean, 0.5 * (linalg.outer(by_mean, by_mean) - precision(normals))


def total_score(normal: Normals, x: Array, weights: Array) -> tuple[Array, Array]:
    """Return the weighted sum of the `score` of one normal over the rows of x, as one row."""
    inverse = normal.cov.inverse[0]
    pulls = (x - normal.mean) @ inverse.T @ inverse
    scatter = pulls.T @ (weights[:, None] * pulls)
    return weights[None] @ pulls, 0.5 * (scatter - weights.sum() * precision(normal))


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
