"""Products, norms and quotients, row by row."""

import functools

import numpy as np

from geomstats_warped.numerics.rows import Array

EPS = float(np.finfo(float).eps)
ROOT_2 = 2**0.5
#: Added to a denominator that may be zero; its square is still a normal number.
TINY = 1e-150


def dot(left: Array, right: Array) -> Array:
    """Return the scalar products along the last axis."""
    return np.einsum("...i,...i->...", left, right)


def norm(vectors: Array) -> Array:
    """Return the Euclidean norms along the last axis."""
    return np.sqrt(dot(vectors, vectors))


def ratio(top: Array, bottom: Array, fill: float = 0.0) -> Array:
    """Return ``top / bottom``, and the limit `fill` where `bottom` is zero."""
    zero = bottom == 0
    return np.where(zero, fill, top / (bottom + zero))


@functools.lru_cache(maxsize=32)
def generic_direction(size: int) -> Array:
    """Return a fixed unit vector that shares no symmetry with any data."""
    vector = np.random.default_rng(size).normal(size=size)
    return vector / norm(vector)
