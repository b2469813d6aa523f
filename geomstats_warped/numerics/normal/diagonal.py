"""Normals with diagonal covariance: a product of hyperbolic planes and lines."""

from typing import Any, NamedTuple

import numpy as np

from geomstats_warped.numerics.covariance import ROUNDING
from geomstats_warped.numerics.geometry import Geometry
from geomstats_warped.numerics.rows import Array, dot, ratio, require
from geomstats_warped.numerics.warped import half_plane
from geomstats_warped.numerics.warped.profile import Link, Shot, rotate

ROOT_2 = np.sqrt(2)


class Diagonal(NamedTuple):
    """Means, variances and standard deviations, of every variable."""

    mean: Array
    variance: Array
    std: Array


class DiagonalGeometry(Geometry):
    """Points [means, variances], holding only the means of the variables `free`.

    The other means are zero, which is a totally geodesic constraint.
    """

    is_hadamard = is_open = True

    def __init__(self, n: int, free: slice):
        self.n, self.free = n, free
        self.size = self.dim = len(range(n)[free]) + n

    def split(self, rows: Array) -> tuple[Array, Array]:
        """Return the entries for all the means, and for the variances."""
        if self.size == 2 * self.n:
            return rows[:, : self.n], rows[:, self.n :]
        mean = np.zeros((len(rows), self.n))
        mean[:, self.free] = rows[:, : -self.n]
        return mean, rows[:, -self.n :]

    def join(self, mean: Array, variance: Array) -> Array:
        """Return rows from entries for all the means, and for the variances."""
        return np.hstack([mean[:, self.free], variance])

    def prepare(self, points: Array) -> Diagonal:
        mean, variance = self.split(points)
        require(variance > 0, "a variance is not positive; drop that variable")
        return Diagonal(mean, variance, np.sqrt(variance))

    def contains(self, points: Array, tolerance: float) -> Array:
        return self.split(points)[1].min(axis=1) > 0

    def project(self, points: Array) -> Array:
        mean, variance = self.split(points)
        size = np.where(variance < 0, -variance, 1.0)
        return self.join(mean, np.where(variance > 0, variance, ROUNDING**2 * size))

    def random(self, count: int, bound: float) -> Array:
        mean, log_variance = np.random.uniform(-bound, bound, (2, count, self.n))
        return self.join(mean, np.exp(log_variance))

    def _units(self, state: Diagonal) -> Array:
        return self.join(state.std, ROOT_2 * state.variance)

    def whiten(self, state: Diagonal, vectors: Array) -> Array:
        return vectors / self._units(state)

    def unwhiten(self, state: Diagonal, coordinates: Array) -> Array:
        return coordinates * self._units(state)

    def flat(self, state: Diagonal, vectors: Array) -> Array:
        return self.whiten(state, self.whiten(state, vectors))

    def sharp(self, state: Diagonal, covectors: Array) -> Array:
        return self.unwhiten(state, self.unwhiten(state, covectors))

    def _planar(self, state: Diagonal, vectors: Array) -> tuple[Array, Array]:
        """Return orthonormal components (run, rise) in each variable's plane."""
        return self.split(self.whiten(state, vectors))

    def metric_gradient(self, state: Diagonal, left: Array, right: Array) -> Array:
        (u, x), (v, y) = self._planar(state, left), self._planar(state, right)
        return self.join(0 * u, -(u * v + 2 * x * y) / state.variance)

    def curvature(self, state: Diagonal, a: Array, b: Array, c: Array) -> Array:
        (u, x), (v, y), (w, z) = (self._planar(state, t) for t in (a, b, c))
        area = -0.5 * (u * y - v * x)
        return self.unwhiten(state, self.join(area * z, -area * w))

    def _shoot(self, state: Diagonal, velocity: Array) -> tuple[Link, Shot, Diagonal]:
        run, rise = self._planar(state, velocity)
        length = np.hypot(run, rise)
        link = Link(length, ratio(rise, length), ratio(run, length))
        shot = half_plane.shoot(ROOT_2, state.std, link)
        return link, shot, Diagonal(state.mean + shot.travel, shot.sigma**2, shot.sigma)

    def centered(self, state: Diagonal) -> Diagonal:
        return state._replace(mean=np.zeros_like(state.mean))

    def exp(self, state: Diagonal, velocity: Array) -> Array:
        return self.join(*self._shoot(state, velocity)[2][:2])

    def transport(self, state: Diagonal, velocity: Array, vectors: Array) -> Array:
        link, shot, end = self._shoot(state, velocity)
        run, rise = self._planar(state, vectors)
        turned = rotate(link, shot, (rise, run))
        return self.unwhiten(end, self.join(turned.run, turned.rise))

    def _offsets(self, start: Diagonal, end: Diagonal) -> tuple[Array, Array, Array]:
        climb, shift = (
            (end.variance - start.variance) / (end.std + start.std),
            end.mean - start.mean,
        )
        return half_plane.length(ROOT_2, np.sqrt(start.std * end.std), climb, shift), climb, shift

    def log(self, start: Diagonal, end: Diagonal) -> Array:
        length, climb, shift = self._offsets(start, end)
        rise, run = half_plane.heading(ROOT_2, start.std, climb, shift)
        return self.unwhiten(start, self.join(length * run, length * rise))

    def squared_dist(self, start: Diagonal, end: Diagonal) -> Array:
        lengths = self._offsets(start, end)[0]
        return dot(lengths, lengths)

    def centroid(self, points: Array, average: Any) -> Array:
        """Return Galperin's centroids: mean directions in Minkowski space."""
        mean, variance, std = self.prepare(points)
        precision = average @ (1 / std)
        center = average @ (mean / std) / precision
        offset = mean - (average.T != 0) @ center
        return self.join(center, average @ ((variance + offset**2 / 2) / std) / precision)
