"""Flat space."""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from geomstats_warped.numerics.arithmetic import dot
from geomstats_warped.numerics.geometry import Geometry, Pull
from geomstats_warped.numerics.rows import Array


class Euclidean(Geometry):
    """ℝⁿ, with |v|² = |L⁻¹v|² for a lower triangular `factor` L, if one is given."""

    is_hadamard = is_open = True
    constant_curvature = 0

    def __init__(self, size: int, factor: Array | None = None):
        self.size = self.dim = size
        self._factor, self.is_plain = factor, factor is None
        self._inverse = None if factor is None else np.linalg.inv(factor.T).T

    def prepare(self, points: Array) -> Array:
        return points

    def random(self, count: int, bound: float) -> Array:
        noise = np.random.uniform(-bound, bound, (count, self.size))
        return self.unwhiten(noise, noise)

    def whiten(self, state: Array, vectors: Array) -> Array:
        return vectors if self._inverse is None else vectors @ self._inverse.T

    def unwhiten(self, state: Array, coordinates: Array) -> Array:
        return coordinates if self._factor is None else coordinates @ self._factor.T

    def flat(self, state: Array, vectors: Array) -> Array:
        whitened = self.whiten(state, vectors)
        return whitened if self._inverse is None else whitened @ self._inverse

    def sharp(self, state: Array, covectors: Array) -> Array:
        whitened = covectors if self._factor is None else covectors @ self._factor
        return self.unwhiten(state, whitened)

    def connection(self, state: Array, v: Array, w: Array) -> Array:
        return np.zeros_like(v)

    def curvature(self, state: Array, a: Array, b: Array, c: Array) -> Array:
        return np.zeros_like(a)

    def exp(self, state: Array, velocity: Array) -> Array:
        return state + velocity

    def log(self, start: Array, end: Array) -> Array:
        return end - start

    def squared_dist(self, start: Array, end: Array) -> Array:
        shift = self.whiten(start, end - start)
        return dot(shift, shift)

    def cross_squared_dists(self, left: Array, right: Array) -> Array:
        if self._factor is not None:
            return super().cross_squared_dists(left, right)
        return cdist(left, right, "sqeuclidean")

    def transport(self, state: Array, velocity: Array, vectors: Array) -> Array:
        return vectors

    def exp_pullback(self, state: Array, velocity: Array, covector: Array) -> tuple[Array, Array]:
        gradient = self.sharp(state, covector)
        return gradient, gradient

    def log_pullback(self, start: Array, end: Array) -> tuple[Array, Pull]:
        return end - start, lambda vectors: (-vectors, self.flat(end, vectors))

    def centroid(self, points: Array, average: Any) -> Array:
        return average @ points
