"""The unit sphere, accurate for equal and for opposite points."""

from typing import Any

import autograd.numpy as anp
import numpy as np

from geomstats_warped.numerics.arithmetic import dot, norm, ratio
from geomstats_warped.numerics.failures import require
from geomstats_warped.numerics.fibers.space_form import SpaceForm
from geomstats_warped.numerics.matrices.covariance import ROUNDING
from geomstats_warped.numerics.rows import Array


def unit(vectors: Array) -> tuple[Array, Array]:
    """Return directions and lengths; the direction of zero is the first axis."""
    length = norm(vectors)
    zero = length == 0
    direction = vectors / (length + zero)[:, None]
    direction[:, 0] += zero
    return direction, length


def reject(vectors: Array, points: Array) -> Array:
    """Remove from vectors their component along unit vectors."""
    return vectors - dot(vectors, points)[:, None] * points


def _reflect(points: Array, vectors: Array) -> Array:
    """Apply the reflection that swaps each point with ± the first axis."""
    mirror = points.copy()
    mirror[:, 0] += np.where(points[:, 0] < 0, -1, 1)
    return vectors - (dot(vectors, mirror) / np.abs(mirror[:, 0]))[:, None] * mirror


def perpendicular(points: Array) -> Array:
    """Return some unit tangent vector at each point."""
    second_axis = np.zeros_like(points)
    second_axis[:, 1] = 1
    return _reflect(points, second_axis)


def angle(start: Array, end: Array) -> Array:
    """Return the angles between unit vectors."""
    chord = norm(end - start)
    result = 2 * np.arcsin(0.5 * chord)
    # The chord tells a wide angle poorly, and the chord to the antipode well.
    wide = np.flatnonzero(~(chord < 1.9))
    if wide.size:
        result[wide] = np.pi - 2 * np.arcsin(0.5 * norm(end[wide] + start[wide]))
    return result


def heading(start: Array, end: Array) -> Array:
    """Return unit tangent vectors at `start` that point to `end`."""
    side = np.where(dot(start, end) < 0, -1.0, 1.0)[:, None]
    direction, length = unit(reject(end - side * start, start))
    # What is left of parallel vectors is rounding, in no direction at all.
    lost = np.flatnonzero((length == 0) | (np.abs(dot(direction, start)) > 1e-14))
    if lost.size:
        again, size = unit(reject(direction[lost], start[lost]))
        found = ((length[lost] > 0) & (size > 0.5))[:, None]
        direction[lost] = np.where(found, again, perpendicular(start[lost]))
    return direction


class Sphere(SpaceForm):
    """Unit vectors of ℝ^size. Vectors that are not tangent are projected."""

    constant_curvature = 1
    injectivity_radius = np.pi

    def __init__(self, size: int):
        self.size, self.dim = size, size - 1

    def prepare(self, points: Array) -> Array:
        length = norm(points)
        require(np.abs(length - 1) <= ROUNDING, "is not a unit vector; divide it by its norm")
        return points / length[:, None]

    def contains(self, points: Array, tolerance: float) -> Array:
        return np.abs(norm(points) - 1) <= tolerance

    def project(self, points: Array) -> Array:
        return unit(points)[0]

    def random(self, count: int, bound: float) -> Array:
        return self.project(np.random.normal(size=(count, self.size)))

    def to_tangent(self, vectors: Array, points: Array) -> Array:
        along = anp.sum(vectors * points, axis=1) / anp.sum(points * points, axis=1)
        return vectors - along[:, None] * points

    def tangent(self, state: Array, vectors: Array) -> Array:
        return reject(vectors, state)

    def flat(self, state: Array, vectors: Array) -> Array:
        return reject(vectors, state)

    def sharp(self, state: Array, covectors: Array) -> Array:
        return reject(covectors, state)

    def whiten(self, state: Array, vectors: Array) -> Array:
        return _reflect(state, vectors)[:, 1:]

    def unwhiten(self, state: Array, coordinates: Array) -> Array:
        return _reflect(state, np.pad(coordinates, ((0, 0), (1, 0))))

    def inner(self, state: Array, left: Array, right: Array) -> Array:
        return dot(left, right)

    def connection(self, state: Array, v: Array, w: Array) -> Array:
        return np.zeros_like(v)

    def curvature(self, state: Array, a: Array, b: Array, c: Array) -> Array:
        return dot(b, c)[:, None] * a - dot(a, c)[:, None] * b

    def exp(self, state: Array, velocity: Array) -> Array:
        arc = norm(velocity)[:, None]
        return np.cos(arc) * state + ratio(np.sin(arc), arc, 1.0) * velocity

    def log(self, start: Array, end: Array) -> Array:
        return angle(start, end)[:, None] * heading(start, end)

    def squared_dist(self, start: Array, end: Array) -> Array:
        return angle(start, end) ** 2

    def _turn(self, state: Array, velocity: Array) -> tuple[Array, Array]:
        """Return the directions of geodesics, and how much those change on the way."""
        direction, arc = unit(velocity)
        return direction, (np.cos(arc) - 1)[:, None] * direction - np.sin(arc)[:, None] * state

    def transport(self, state: Array, velocity: Array, vectors: Array) -> Array:
        direction, turn = self._turn(state, velocity)
        return vectors + dot(vectors, direction)[:, None] * turn

    def _carry_back(self, state: Array, velocity: Array, covector: Array) -> Array:
        direction, turn = self._turn(state, velocity)
        return reject(covector + dot(covector, turn)[:, None] * direction, state)

    def centroid(self, points: Array, average: Any) -> Array:
        return self.project(average @ points)
