"""Hyperbolic space of curvature −1, as a ball and as a hyperboloid.

Both compute in the ball, where tangent vectors are whitened by a scalar.
"""

from abc import abstractmethod
from typing import Any, NamedTuple

import autograd.numpy as anp
import numpy as np

from geomstats_warped.errors import OutOfRangeError
from geomstats_warped.numerics.arithmetic import dot, norm, ratio
from geomstats_warped.numerics.failures import require
from geomstats_warped.numerics.fibers.space_form import SpaceForm
from geomstats_warped.numerics.fibers.sphere import unit
from geomstats_warped.numerics.matrices.covariance import ROUNDING
from geomstats_warped.numerics.rows import Array

#: Rounding moves a point by 1e-16 over its gap; at this gap, 28 from the origin,
#: that is 1e-4.
MIN_GAP = 1e-12


class Ball(NamedTuple):
    """Points x of the unit ball, with 1 − |x|² as a column."""

    x: Array
    gap: Array


def _mirror(vectors: Array, normal: Array) -> Array:
    return vectors - (2 * dot(vectors, normal) / dot(normal, normal))[:, None] * normal


class Hyperbolic(SpaceForm):
    """What does not depend on the model of hyperbolic space."""

    is_hadamard, constant_curvature = True, -1

    @abstractmethod
    def _points(self, state: Ball) -> Array:
        """Return the points that have this state."""

    @abstractmethod
    def _coframe(self, state: Ball, covectors: Array) -> Array:
        """Return the orthonormal coordinates of covectors."""

    def sharp(self, state: Ball, covectors: Array) -> Array:
        return self.unwhiten(state, self._coframe(state, covectors))

    def random(self, count: int, bound: float) -> Array:
        origin = Ball(np.zeros((count, self.dim)), np.ones((count, 1)))
        noise = np.random.uniform(-bound, bound, origin.x.shape) / np.sqrt(self.dim)
        return self.exp(origin, self.unwhiten(origin, noise))

    def curvature(self, state: Ball, a: Array, b: Array, c: Array) -> Array:
        return self.inner(state, a, c)[:, None] * b - self.inner(state, b, c)[:, None] * a

    def _translate(self, state: Ball, velocity: Array) -> tuple[Ball, Array, Array]:
        """Return the ends of Möbius translations, and the two mirrors that turn vectors."""
        direction, length = unit(self.whiten(state, velocity))
        half = 0.5 * length[:, None]
        radius = np.tanh(half)
        normal = direction + radius * state.x
        shrink = state.gap / dot(normal, normal)[:, None]
        end = Ball(state.x + shrink * radius * normal, shrink / np.cosh(half) ** 2)
        require(
            end.gap > MIN_GAP,
            "the result lies too far out in hyperbolic space for float64",
            OutOfRangeError,
        )
        return end, direction, normal

    def exp(self, state: Ball, velocity: Array) -> Array:
        return self._points(self._translate(state, velocity)[0])

    def transport(self, state: Ball, velocity: Array, vectors: Array) -> Array:
        end, first, second = self._translate(state, velocity)
        return self.unwhiten(end, _mirror(_mirror(self.whiten(state, vectors), first), second))

    def _carry_back(self, state: Ball, velocity: Array, covector: Array) -> Array:
        end, first, second = self._translate(state, velocity)
        return self.unwhiten(state, _mirror(_mirror(self._coframe(end, covector), second), first))

    def log(self, start: Ball, end: Ball) -> Array:
        chord = end.x - start.x
        direction = start.gap * chord - dot(chord, chord)[:, None] * start.x
        stretch = ratio(np.sqrt(self.squared_dist(start, end)), norm(direction))
        return self.unwhiten(start, stretch[:, None] * direction)

    def squared_dist(self, start: Ball, end: Ball) -> Array:
        half_sinh = norm(end.x - start.x) / np.sqrt(start.gap * end.gap)[:, 0]
        return (2 * np.arcsinh(half_sinh)) ** 2

    def centroid(self, points: Array, average: Any) -> Array:
        """Return the mean direction in Minkowski space."""
        x, gap = self.prepare(points)
        klein = (average @ (2 * x / gap)) / (average @ (2 / gap - 1))
        root = np.sqrt(np.maximum(1 - dot(klein, klein), MIN_GAP))[:, None]
        x = klein / (1 + root)
        return self._points(Ball(x, 1 - dot(x, x)[:, None]))


class PoincareBall(Hyperbolic):
    """The open unit ball of ℝ^dim."""

    is_open = True

    def __init__(self, dim: int):
        self.size = self.dim = dim

    def _points(self, state: Ball) -> Array:
        return state.x

    def prepare(self, points: Array) -> Ball:
        gap = 1 - dot(points, points)[:, None]
        require(gap > 0, "lies outside the open unit ball; scale it down")
        return Ball(points, gap)

    def contains(self, points: Array, tolerance: float) -> Array:
        return dot(points, points) < 1

    def project(self, points: Array) -> Array:
        length = norm(points)[:, None]
        return np.where(length < 1, points, points * ((1 - ROUNDING) / length))

    def whiten(self, state: Ball, vectors: Array) -> Array:
        return vectors * (2 / state.gap)

    def unwhiten(self, state: Ball, coordinates: Array) -> Array:
        return coordinates * (state.gap / 2)

    def flat(self, state: Ball, vectors: Array) -> Array:
        return vectors * (2 / state.gap) ** 2

    def _coframe(self, state: Ball, covectors: Array) -> Array:
        return self.unwhiten(state, covectors)

    def connection(self, state: Ball, v: Array, w: Array) -> Array:
        x = state.x
        terms = dot(x, v)[:, None] * w + dot(v, w)[:, None] * x - dot(x, w)[:, None] * v
        return terms * (2 / state.gap) ** 3


class Hyperboloid(Hyperbolic):
    """Points (t, y) with t² − |y|² = 1 and t > 0.

    Far out, y tells t better than t tells y, so the time entries of points and
    vectors are always recomputed.
    """

    def __init__(self, dim: int):
        self.size, self.dim = dim + 1, dim

    def _points(self, state: Ball) -> Array:
        return np.hstack([2 / state.gap - 1, 2 * state.x / state.gap])

    def _lift(self, state: Ball, spatial: Array) -> Array:
        time = dot(state.x, spatial)[:, None] * (2 / (2 - state.gap))
        return np.hstack([time, spatial])

    def prepare(self, points: Array) -> Ball:
        require(
            self.contains(points, ROUNDING),
            "is not on the hyperboloid; its first entry must be √(1 + |rest|²)",
        )
        above = 1 + self.project(points)[:, :1]
        return Ball(points[:, 1:] / above, 2 / above)

    def contains(self, points: Array, tolerance: float) -> Array:
        time = self.project(points)[:, 0]
        return np.abs(points[:, 0] / time - 1) <= tolerance

    def project(self, points: Array) -> Array:
        spatial = points[:, 1:]
        return np.hstack([np.sqrt(1 + dot(spatial, spatial))[:, None], spatial])

    def to_tangent(self, vectors: Array, points: Array) -> Array:
        y, v = points[:, 1:], vectors[:, 1:]
        time = anp.sum(y * v, axis=1) / anp.sqrt(1 + anp.sum(y * y, axis=1))
        return anp.concatenate([time[:, None], v], axis=1)

    def tangent(self, state: Ball, vectors: Array) -> Array:
        return self._lift(state, vectors[:, 1:])

    def _squeeze(self, state: Ball, spatial: Array) -> Array:
        along = dot(state.x, spatial)[:, None] * (2 / (2 - state.gap))
        return spatial - along * state.x

    def _stretch(self, state: Ball, spatial: Array) -> Array:
        return spatial + dot(state.x, spatial)[:, None] * (2 / state.gap) * state.x

    def whiten(self, state: Ball, vectors: Array) -> Array:
        return self._squeeze(state, vectors[:, 1:])

    def unwhiten(self, state: Ball, coordinates: Array) -> Array:
        return self._lift(state, self._stretch(state, coordinates))

    def flat(self, state: Ball, vectors: Array) -> Array:
        return np.pad(self._squeeze(state, self.whiten(state, vectors)), ((0, 0), (1, 0)))

    def _coframe(self, state: Ball, covectors: Array) -> Array:
        klein = state.x * (2 / (2 - state.gap))
        spatial = covectors[:, 1:] + covectors[:, :1] * klein
        return self._stretch(state, spatial)

    def connection(self, state: Ball, v: Array, w: Array) -> Array:
        # Γ(a, v) is −⟨a, v⟩ times the point, of which only the spatial part counts.
        return -dot(self.flat(state, w), self._points(state))[:, None] * self.flat(state, v)
