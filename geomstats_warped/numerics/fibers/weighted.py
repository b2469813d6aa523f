"""A geometry whose parts are stretched by constant factors."""

from typing import Any

import numpy as np

from geomstats_warped.numerics.geometry import Geometry, Pull, State
from geomstats_warped.numerics.rows import Array


class Weighted(Geometry):
    """The metric Σ β_q² Q_q, which has the geodesics of the metric Q of `base`."""

    def __init__(self, base: Geometry, betas: Array):
        self._base, self._betas = base, np.reshape(betas, (1, -1))
        self.size, self.dim = base.size, base.dim
        self.is_hadamard, self.is_open = base.is_hadamard, base.is_open
        self.is_costly = base.is_costly

    def prepare(self, points: Array) -> State:
        return self._base.prepare(points)

    def contains(self, points: Array, tolerance: float) -> Array:
        return self._base.contains(points, tolerance)

    def project(self, points: Array) -> Array:
        return self._base.project(points)

    def random(self, count: int, bound: float) -> Array:
        return self._base.random(count, bound)

    def to_tangent(self, vectors: Array, points: Array) -> Array:
        return self._base.to_tangent(vectors, points)

    def is_tangent(self, vectors: Array, points: Array, tolerance: float) -> Array:
        return self._base.is_tangent(vectors, points, tolerance)

    def tangent(self, state: State, vectors: Array) -> Array:
        return self._base.tangent(state, vectors)

    def _scaled(self, state: State, vectors: Array, power: int) -> Array:
        return self._base.scale_parts(state, vectors, self._betas**power)

    def whiten(self, state: State, vectors: Array) -> Array:
        return self._base.whiten(state, self._scaled(state, vectors, 1))

    def unwhiten(self, state: State, coordinates: Array) -> Array:
        return self._scaled(state, self._base.unwhiten(state, coordinates), -1)

    def flat(self, state: State, vectors: Array) -> Array:
        return self._base.flat(state, self._scaled(state, vectors, 2))

    def sharp(self, state: State, covectors: Array) -> Array:
        return self._scaled(state, self._base.sharp(state, covectors), -2)

    def connection(self, state: State, v: Array, w: Array) -> Array:
        return self._base.connection(state, v, self._scaled(state, w, 2))

    def curvature(self, state: State, a: Array, b: Array, c: Array) -> Array:
        return self._base.curvature(state, a, b, c)

    def exp(self, state: State, velocity: Array) -> Array:
        return self._base.exp(state, velocity)

    def log(self, start: State, end: State) -> Array:
        return self._base.log(start, end)

    def squared_dist(self, start: State, end: State) -> Array:
        return self._base.part_squared_dists(start, end) @ self._betas[0] ** 2

    def transport(self, state: State, velocity: Array, vectors: Array) -> Array:
        return self._base.transport(state, velocity, vectors)

    def exp_pullback(self, state: State, velocity: Array, covector: Array) -> tuple[Array, Array]:
        by_velocity, by_start = self._base.exp_pullback(state, velocity, covector)
        return self._scaled(state, by_velocity, -2), self._scaled(state, by_start, -2)

    def log_pullback(self, start: State, end: State) -> tuple[Array, Pull]:
        velocity, base_pull = self._base.log_pullback(start, end)

        def pull(vectors: Array) -> tuple[Array, Array]:
            by_start, by_end = base_pull(self._scaled(start, vectors, 2))
            return self._scaled(start, by_start, -2), by_end

        return velocity, pull

    def dist_gradients(self, start: State, end: State) -> tuple[Array, Array, Array]:
        if self._base.n_parts > 1:
            return super().dist_gradients(start, end)
        squares, by_start, by_end = self._base.dist_gradients(start, end)
        scale = self._betas.item() ** 2
        return scale * squares, scale * by_start, scale * by_end

    @property
    def typical_curvature(self) -> float:
        return self._base.typical_curvature / self._betas.max() ** 2

    @property
    def independent_factors(self) -> tuple[Geometry, ...]:
        return self._base.independent_factors

    def centroid(self, points: Array, average: Any) -> Array:
        return self._base.centroid(points, average)


class Dilated(Weighted):
    """The metric of a `base` of one part, times the number `scale`."""

    def __init__(self, base: Geometry, scale: float):
        self._scale, self._stretch = float(scale), float(scale) ** 0.5
        super().__init__(base, np.array(self._stretch))

    @property
    def footprint(self) -> int:
        return self._base.footprint

    @property
    def transport_footprint(self) -> int:
        return self._base.transport_footprint

    def inner(self, state: State, left: Array, right: Array) -> Array:
        return self._scale * self._base.inner(state, left, right)

    def sketch(self, state: State, center: State) -> Array:
        return self._stretch * self._base.sketch(state, center)
