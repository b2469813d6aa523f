"""Normals with diagonal covariance: a product of hyperbolic planes and lines."""

from typing import Any, NamedTuple

import numpy as np

from geomstats_warped.numerics.arithmetic import ROOT_2, dot, ratio
from geomstats_warped.numerics.failures import require
from geomstats_warped.numerics.geometry import Geometry, Pull
from geomstats_warped.numerics.matrices.covariance import ROUNDING
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.warped import half_plane
from geomstats_warped.numerics.warped.profile import Link, Shot, rotate


class Diagonal(NamedTuple):
    """Means, variances and standard deviations, of every variable."""

    mean: Array
    variance: Array
    std: Array


def _heading(length: Array, rise: Array, run: Array) -> Array:
    """Return directions as rise + i run, so that products turn vectors. No motion is a rise."""
    return np.where(length == 0, 1.0, rise + 1j * run)


def _growth(length: Array) -> tuple[Array, Array]:
    """Return sinh(r)/r and cosh r, as Jacobi fields grow at the curvature −½."""
    r = length / ROOT_2
    return ratio(np.sinh(r), r, 1.0), np.cosh(r)


def _across(components: Array, factor: Array) -> Array:
    """Multiply the second of the components, along + i across, by `factor`."""
    return components.real + 1j * (factor * components.imag)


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

    def connection(self, state: Diagonal, v: Array, w: Array) -> Array:
        (a, x), (b, y) = self._planar(state, v), self._planar(state, w)
        return self.join(
            (a * y - b * x) / (ROOT_2 * state.std), -(a * b / 2 + x * y) / state.variance
        )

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

    def exp(self, state: Diagonal, velocity: Array) -> Array:
        return self.join(*self._shoot(state, velocity)[2][:2])

    def transport(self, state: Diagonal, velocity: Array, vectors: Array) -> Array:
        link, shot, end = self._shoot(state, velocity)
        run, rise = self._planar(state, vectors)
        turned = rotate(link, shot, (rise, run))
        return self.unwhiten(end, self.join(turned.run, turned.rise))

    def _gaps(self, start: Diagonal, end: Diagonal) -> tuple[Array, Array]:
        """Return the changes of the standard deviations and of the means."""
        return (end.variance - start.variance) / (end.std + start.std), end.mean - start.mean

    def _offsets(self, start: Diagonal, end: Diagonal) -> tuple[Array, Array, Array]:
        climb, shift = self._gaps(start, end)
        return half_plane.length(ROOT_2, np.sqrt(start.std * end.std), climb, shift), climb, shift

    def log(self, start: Diagonal, end: Diagonal) -> Array:
        length, climb, shift = self._offsets(start, end)
        rise, run = half_plane.heading(ROOT_2, start.std, climb, shift)
        return self.unwhiten(start, self.join(length * run, length * rise))

    def squared_dist(self, start: Diagonal, end: Diagonal) -> Array:
        lengths = self._offsets(start, end)[0]
        return dot(lengths, lengths)

    def _vectors(self, state: Diagonal, components: Array) -> Array:
        """Return the vectors with the components rise + i run."""
        return self.unwhiten(state, self.join(components.imag, components.real))

    def exp_pullback(
        self, state: Diagonal, velocity: Array, covector: Array
    ) -> tuple[Array, Array]:
        link, shot, end = self._shoot(state, velocity)
        run, rise = self.split(self.unwhiten(end, covector))
        carried = (rise + 1j * run) * (shot.rise - 1j * shot.run)
        heading, (sinc, cosine) = _heading(link.length, link.rise, link.run), _growth(link.length)
        return (
            self._vectors(state, heading * _across(carried, sinc)),
            self._vectors(state, heading * _across(carried, cosine)),
        )

    def log_pullback(self, start: Diagonal, end: Diagonal) -> tuple[Array, Pull]:
        length, climb, shift = self._offsets(start, end)
        heading = _heading(length, *half_plane.heading(ROOT_2, start.std, climb, shift))
        back_rise, back_run = half_plane.heading(ROOT_2, end.std, -climb, -shift)
        arrival, (sinc, cosine) = _heading(length, -back_rise, -back_run), _growth(length)

        def pull(vectors: Array) -> tuple[Array, Array]:
            run, rise = self._planar(start, vectors)
            by_end = _across((rise + 1j * run) * heading.conj(), 1 / sinc)
            return (
                self._vectors(start, -heading * _across(by_end, cosine)),
                self.flat(end, self._vectors(end, arrival * by_end)),
            )

        return self._vectors(start, length * heading), pull

    def dist_gradients(self, start: Diagonal, end: Diagonal) -> tuple[Array, Array, Array]:
        climb, shift = self._gaps(start, end)
        found = half_plane.gradients(ROOT_2, start.std, end.std, climb, shift)
        by_mean = 2 * shift * found.by_parts
        return (
            found.squares.sum(axis=1),
            self.join(-by_mean, found.by_sigma_a / (2 * start.std)),
            self.join(by_mean, found.by_sigma_b / (2 * end.std)),
        )

    def centroid(self, points: Array, average: Any) -> Array:
        """Return Galperin's centroids: mean directions in Minkowski space."""
        mean, variance, std = self.prepare(points)
        precision = average @ (1 / std)
        center = average @ (mean / std) / precision
        offset = mean - (average.T != 0) @ center
        return self.join(center, average @ ((variance + offset**2 / 2) / std) / precision)
