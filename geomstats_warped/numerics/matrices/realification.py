"""Complex vectors and matrices as real ones of twice the size.

In rows, a complex number is its real part and then its imaginary part. In a matrix, a + ib
is the block [[a, −b], [b, a]]. Products and Cholesky factors then carry over, Hermitian
matrices become symmetric ones, and each eigenvalue appears twice.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from geomstats_warped.numerics.failures import RowError
from geomstats_warped.numerics.matrices.covariance import NOT_SYMMETRIC
from geomstats_warped.numerics.rows import Array

NOT_HERMITIAN = "the matrix is not Hermitian; if that is intended, pass (M + M.conj().T) / 2"


def to_pairs(numbers: Array) -> Array:
    """Return complex numbers as real ones, with a last axis twice as long."""
    return np.ascontiguousarray(numbers, complex).view(float)


def to_complex(pairs: Array) -> Array:
    """Undo `to_pairs`."""
    return np.ascontiguousarray(pairs, float).view(complex)


def lift(matrices: Array) -> Array:
    """Return the real matrices (rows, 2n, 2n) of complex ones."""
    count, n, _ = matrices.shape
    blocks = np.empty((count, n, 2, n), complex)
    np.conjugate(matrices, out=blocks[:, :, 0])
    np.multiply(blocks[:, :, 0], 1j, out=blocks[:, :, 1])
    return blocks.view(float).reshape(count, 2 * n, 2 * n)


def lower(matrices: Array) -> Array:
    """Return the complex matrices whose lifts are nearest to real ones."""
    rows = to_complex(matrices)
    return (0.5 * rows[:, ::2] - 0.5j * rows[:, 1::2]).conj()


def to_coordinates(matrices: Array) -> Array:
    """Return orthonormal coordinates of Hermitian matrices: symmetric plus skew entries."""
    return (matrices.real + matrices.imag).reshape(len(matrices), matrices.shape[1] ** 2)


def from_coordinates(coordinates: Array, n: int) -> Array:
    """Return the Hermitian matrices with these orthonormal coordinates."""
    both = coordinates.reshape(-1, n, n)
    return (0.5 + 0.5j) * both + (0.5 - 0.5j) * both.mT


@contextmanager
def as_hermitian() -> Iterator[None]:
    """Report a lift that is not symmetric as a matrix that is not Hermitian."""
    try:
        yield
    except RowError as error:
        if error.cause == NOT_SYMMETRIC:
            error.cause = NOT_HERMITIAN
        raise
