"""Hermitian positive definite matrices, with |V|² = tr (X⁻¹V)².

Their lifts are totally geodesic among SPD matrices of twice the size, at twice the metric.
"""

from typing import Any

import numpy as np

from geomstats_warped.numerics.fibers.spd import SPD
from geomstats_warped.numerics.geometry import Geometry, Pull
from geomstats_warped.numerics.matrices import linalg, realification
from geomstats_warped.numerics.matrices.covariance import Factored
from geomstats_warped.numerics.matrices.realification import as_hermitian, to_complex, to_pairs
from geomstats_warped.numerics.matrices.stacks import congruence
from geomstats_warped.numerics.rows import Array


class HPD(Geometry):
    """Flattened n × n matrices. With `split`, determinant and shape are two parts.

    A state is that of the lift.
    """

    is_hadamard = is_open = is_costly = True

    def __init__(self, n: int, split: bool = False):
        self.n, self.size, self.dim = n, 2 * n * n, n * n
        self._real = SPD(2 * n, split and n > 1)
        self.n_parts = self._real.n_parts

    @property
    def footprint(self) -> int:
        return self._real.footprint

    def lift(self, rows: Array) -> Array:
        """Return the flattened real matrices of rows."""
        matrices = realification.lift(to_complex(rows).reshape(-1, self.n, self.n))
        return matrices.reshape(-1, self._real.size)

    def lower(self, lifted: Array) -> Array:
        """Undo `lift`. For a covector, that also halves the metric."""
        matrices = realification.lower(lifted.reshape(-1, 2 * self.n, 2 * self.n))
        return to_pairs(matrices).reshape(-1, self.size)

    def _through(self, method: Any, state: Factored, *rows: Array) -> Array:
        return self.lower(method(state, *map(self.lift, rows)))

    def prepare(self, points: Array) -> Factored:
        with as_hermitian():
            return self._real.prepare(self.lift(points))

    def contains(self, points: Array, tolerance: float) -> Array:
        return self._real.contains(self.lift(points), tolerance)

    def project(self, points: Array) -> Array:
        return self.lower(self._real.project(self.lift(points)))

    def random(self, count: int, bound: float) -> Array:
        return self.lower(self._real.random(count, bound))

    def to_tangent(self, vectors: Array, points: Array) -> Array:
        mirror = (2 * linalg.transposition(self.n)[:, None] + [0, 1]).ravel()
        return 0.5 * (vectors + vectors[:, mirror] * np.tile([1, -1], self.dim))

    def is_tangent(self, vectors: Array, points: Array, tolerance: float) -> Array:
        return self._real.is_tangent(self.lift(vectors), self.lift(points), tolerance)

    def tangent(self, state: Factored, vectors: Array) -> Array:
        with as_hermitian():
            return self._through(self._real.tangent, state, vectors)

    def whiten(self, state: Factored, vectors: Array) -> Array:
        whitened = congruence(state.inverse, self.lift(vectors).reshape(state.inverse.shape))
        return realification.to_coordinates(realification.lower(whitened))

    def unwhiten(self, state: Factored, coordinates: Array) -> Array:
        whitened = realification.lift(realification.from_coordinates(coordinates, self.n))
        return self.lower(congruence(state.factor, whitened))

    def flat(self, state: Factored, vectors: Array) -> Array:
        return self._through(self._real.flat, state, vectors)

    def sharp(self, state: Factored, covectors: Array) -> Array:
        return self._through(self._real.sharp, state, covectors)

    def connection(self, state: Factored, v: Array, w: Array) -> Array:
        return self._through(self._real.connection, state, v, w)

    def curvature(self, state: Factored, a: Array, b: Array, c: Array) -> Array:
        return self._through(self._real.curvature, state, a, b, c)

    def exp(self, state: Factored, velocity: Array) -> Array:
        return self._through(self._real.exp, state, velocity)

    def transport(self, state: Factored, velocity: Array, vectors: Array) -> Array:
        return self._through(self._real.transport, state, velocity, vectors)

    def log(self, start: Factored, end: Factored) -> Array:
        return self.lower(self._real.log(start, end))

    def squared_dist(self, start: Factored, end: Factored) -> Array:
        return self._real.squared_dist(start, end) / 2

    def exp_pullback(
        self, state: Factored, velocity: Array, covector: Array
    ) -> tuple[Array, Array]:
        found = self._real.exp_pullback(state, self.lift(velocity), self.lift(covector))
        return self.lower(found[0]), self.lower(found[1])

    def log_pullback(self, start: Factored, end: Factored) -> tuple[Array, Pull]:
        velocity, real_pull = self._real.log_pullback(start, end)

        def pull(vectors: Array) -> tuple[Array, Array]:
            by_start, by_end = real_pull(self.lift(vectors))
            return self.lower(by_start), self.lower(by_end)

        return self.lower(velocity), pull

    def dist_gradients(self, start: Factored, end: Factored) -> tuple[Array, Array, Array]:
        squares, by_start, by_end = self._real.dist_gradients(start, end)
        return squares / 2, self.lower(by_start), self.lower(by_end)

    def part_squared_dists(self, start: Factored, end: Factored) -> Array:
        return self._real.part_squared_dists(start, end) / 2

    def part_inner(self, state: Factored, left: Array, right: Array) -> Array:
        lifted = self.lift(left)
        other = lifted if right is left else self.lift(right)
        return self._real.part_inner(state, lifted, other) / 2

    def scale_parts(self, state: Factored, vectors: Array, weights: Array) -> Array:
        return self.lower(self._real.scale_parts(state, self.lift(vectors), weights))

    def centroid(self, points: Array, average: Any) -> Array:
        return self.lower(self._real.centroid(self.lift(points), average))
