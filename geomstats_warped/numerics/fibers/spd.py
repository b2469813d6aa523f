"""Symmetric positive definite matrices, with |V|² = tr (X⁻¹V)²."""

from typing import Any

import numpy as np

from geomstats_warped.errors import OutOfRangeError
from geomstats_warped.numerics.arithmetic import dot, ratio
from geomstats_warped.numerics.failures import require
from geomstats_warped.numerics.geometry import Geometry, Pull
from geomstats_warped.numerics.matrices import covariance, linalg, stacks
from geomstats_warped.numerics.matrices.covariance import Factored
from geomstats_warped.numerics.matrices.linalg import frobenius
from geomstats_warped.numerics.matrices.principal import diagonalize
from geomstats_warped.numerics.matrices.stacks import congruence, dual_frame
from geomstats_warped.numerics.rows import Array

#: The logarithm of a float64 is smaller than this.
MAX_LOG = 1400.0


def _trace(stack: Array) -> Array:
    return linalg.diagonal(stack).sum(axis=1)


def _growth(logs: Array) -> tuple[Array, Array]:
    """Return sinh(r)/r and cosh r, with r = lᵢ − lⱼ, for the geodesics to diag(exp 2l).

    Each entry of a Jacobi field grows so, as in a hyperbolic plane of its own.
    """
    r = logs[:, :, None] - logs[:, None]
    return ratio(np.sinh(r), r, 1.0), np.cosh(r)


class SPD(Geometry):
    """Flattened n × n matrices. With `split`, determinant and shape are two parts."""

    is_hadamard = is_open = is_costly = True

    def __init__(self, n: int, split: bool = False):
        self.n, self.size, self.dim = n, n * n, n * (n + 1) // 2
        self.n_parts = 2 if split and n > 1 else 1

    def _matrices(self, rows: Array) -> Array:
        return rows.reshape(-1, self.n, self.n)

    def _moved(self, frame: Array, matrices: Array) -> Array:
        return congruence(frame, matrices).reshape(-1, self.size)

    def _diagonal(self, frame: Array, values: Array) -> Array:
        return self._moved(frame, values[:, None] * np.eye(self.n))

    def _at_identity(self, state: Factored, vectors: Array) -> Array:
        return congruence(state.inverse, self._matrices(vectors))

    def prepare(self, points: Array) -> Factored:
        return covariance.factor(self._matrices(points))

    def contains(self, points: Array, tolerance: float) -> Array:
        return covariance.try_factor(self._matrices(points), tolerance)[1]

    def project(self, points: Array) -> Array:
        return covariance.nearest_covariance(self._matrices(points)).reshape(points.shape)

    def random(self, count: int, bound: float) -> Array:
        return covariance.random(count, self.n, bound).reshape(count, self.size)

    def to_tangent(self, vectors: Array, points: Array) -> Array:
        return 0.5 * (vectors + vectors[:, linalg.transposition(self.n)])

    def is_tangent(self, vectors: Array, points: Array, tolerance: float) -> Array:
        return covariance.is_symmetric(self._matrices(vectors), self._matrices(points), tolerance)

    def tangent(self, state: Factored, vectors: Array) -> Array:
        clean = covariance.symmetrized(self._matrices(vectors), state.cov)
        return clean.reshape(vectors.shape)

    def whiten(self, state: Factored, vectors: Array) -> Array:
        return linalg.to_coordinates(self._at_identity(state, vectors))

    def unwhiten(self, state: Factored, coordinates: Array) -> Array:
        return self._moved(state.factor, linalg.from_coordinates(coordinates, self.n))

    def flat(self, state: Factored, vectors: Array) -> Array:
        return self._moved(state.inverse.mT, self._at_identity(state, vectors))

    def sharp(self, state: Factored, covectors: Array) -> Array:
        return self._moved(state.cov, self._matrices(covectors))

    def connection(self, state: Factored, v: Array, w: Array) -> Array:
        product = self._at_identity(state, v) @ self._at_identity(state, w)
        return self._moved(state.inverse.mT, -product)

    def curvature(self, state: Factored, a: Array, b: Array, c: Array) -> Array:
        A, B, C = (self._at_identity(state, vectors) for vectors in (a, b, c))
        return self._moved(state.factor, -0.5 * (A @ B - B @ A) @ C)

    def _half_way(self, state: Factored, velocity: Array) -> tuple[Array, Array, Array]:
        """Return L U exp(Λ/2), with the spectrum Λ, U of the whitened velocity."""
        rate = self._at_identity(state, velocity)
        require(
            np.abs(rate) < MAX_LOG,
            "the geodesic leaves the range of float64; shorten the tangent vector",
            OutOfRangeError,
        )
        values, basis = stacks.eigh(rate)
        return state.factor @ (basis * np.exp(values / 2)[:, None]), values, basis

    def exp(self, state: Factored, velocity: Array) -> Array:
        frame = self._half_way(state, velocity)[0]
        return covariance.from_factor(frame).reshape(-1, self.size)

    def transport(self, state: Factored, velocity: Array, vectors: Array) -> Array:
        frame, _, basis = self._half_way(state, velocity)
        return self._moved(frame @ basis.mT, self._at_identity(state, vectors))

    def log(self, start: Factored, end: Factored) -> Array:
        _, logs, frame = diagonalize(start, end, with_frame=True)
        return self._diagonal(frame, 2 * logs)

    def squared_dist(self, start: Factored, end: Factored) -> Array:
        log_spectrum = 2 * diagonalize(start, end).logs
        return dot(log_spectrum, log_spectrum)

    def exp_pullback(
        self, state: Factored, velocity: Array, covector: Array
    ) -> tuple[Array, Array]:
        end_frame, values, basis = self._half_way(state, velocity)
        carried, frame = congruence(end_frame.mT, self._matrices(covector)), state.factor @ basis
        sinc, cosine = _growth(values / 2)
        return self._moved(frame, sinc * carried), self._moved(frame, cosine * carried)

    def log_pullback(self, start: Factored, end: Factored) -> tuple[Array, Pull]:
        _, logs, frame = diagonalize(start, end, with_frame=True)
        dual, (sinc, cosine) = dual_frame(start.inverse, frame), _growth(logs)
        end_dual = dual_frame(end.inverse, frame * np.exp(logs)[:, None])

        def pull(vectors: Array) -> tuple[Array, Array]:
            by_end = congruence(dual.mT, self._matrices(vectors)) / sinc
            return self._moved(frame, -cosine * by_end), self._moved(end_dual, by_end)

        return self._diagonal(frame, 2 * logs), pull

    def dist_gradients(self, start: Factored, end: Factored) -> tuple[Array, Array, Array]:
        _, logs, frame = diagonalize(start, end, with_frame=True)
        rate, end_frame = 4 * logs[:, None] * np.eye(self.n), frame * np.exp(logs)[:, None]
        by_start = stacks.dual_transform(start.inverse, frame, logs[:, :0], -rate)
        by_end = stacks.dual_transform(end.inverse, end_frame, logs[:, :0], rate)
        return 4 * dot(logs, logs), by_start, by_end

    def part_squared_dists(self, start: Factored, end: Factored) -> Array:
        if self.n_parts == 1:
            return super().part_squared_dists(start, end)
        log_spectrum = 2 * diagonalize(start, end).logs
        mean = log_spectrum.mean(axis=1)
        log_spectrum -= mean[:, None]
        return np.column_stack([self.n * mean**2, dot(log_spectrum, log_spectrum)])

    def part_inner(self, state: Factored, left: Array, right: Array) -> Array:
        if self.n_parts == 1:
            return super().part_inner(state, left, right)
        A = self._at_identity(state, left)
        B = A if right is left else self._at_identity(state, right)
        a, b, identity = _trace(A) / self.n, _trace(B) / self.n, np.eye(self.n)
        shape = frobenius(A - a[:, None, None] * identity, B - b[:, None, None] * identity)
        return np.column_stack([self.n * a * b, shape])

    def scale_parts(self, state: Factored, vectors: Array, weights: Array) -> Array:
        if self.n_parts == 1:
            return vectors * weights
        mean = frobenius(state.inverse @ self._matrices(vectors), state.inverse) / self.n
        dilation = mean[:, None] * state.cov.reshape(-1, self.size)
        return weights[:, :1] * dilation + weights[:, 1:] * (vectors - dilation)

    def centroid(self, points: Array, average: Any) -> Array:
        """Return the geometric means of the arithmetic and the harmonic means."""
        inverse = self.prepare(points).inverse
        precision = average @ (inverse.mT @ inverse).reshape(points.shape)
        inverse = self.prepare(self.project(precision)).inverse
        narrow = self.prepare(self.project((inverse.mT @ inverse).reshape(-1, self.size)))
        return self.exp(
            narrow, 0.5 * self.log(narrow, self.prepare(self.project(average @ points)))
        )
