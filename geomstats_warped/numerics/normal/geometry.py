"""The Fisher–Rao geometry of normals, on points [mean, cov.ravel()]."""

from typing import Any

import numpy as np

from geomstats_warped.numerics.compiled.jit import MAX_LANES_SIZE
from geomstats_warped.numerics.failures import rows_of
from geomstats_warped.numerics.geometry import TYPICAL_CURVATURE, Geometry, Pull
from geomstats_warped.numerics.matrices import covariance, linalg, stacks
from geomstats_warped.numerics.matrices.linalg import matvec, outer, sym
from geomstats_warped.numerics.matrices.stacks import transform
from geomstats_warped.numerics.normal import bounds, invariant, jacobi, legs, reduction, shortest
from geomstats_warped.numerics.normal.flow import flow
from geomstats_warped.numerics.normal.reduction import Normals
from geomstats_warped.numerics.normal.transport import transport
from geomstats_warped.numerics.rows import Array

Tangent = tuple[Array, Array]


class NormalGeometry(Geometry):
    """Normals in n variables, with |(u, V)|² = uᵀΣ⁻¹u + ½ tr (Σ⁻¹V)²."""

    is_open = is_costly = True
    typical_curvature = TYPICAL_CURVATURE
    safe_length = legs.LEG_ANGLE * 2**0.5
    #: Observed, not derived: geodesics meet again from a length of about 11.9.
    injectivity_radius = 11.0

    def __init__(self, n: int):
        self.n, self.size, self.dim = n, n + n * n, n + n * (n + 1) // 2
        self.is_hadamard = n == 1

    @property
    def footprint(self) -> int:
        # Large pairs are solved in groups of one compressed size, which must fill the lanes.
        return self.size if self.n <= MAX_LANES_SIZE else self.size // 4

    def split(self, rows: Array) -> Tangent:
        """Return the vector and the matrix of each row."""
        return stacks.split(rows, self.n)

    def join(self, vector: Array, matrix: Array) -> Array:
        """Return rows from their vectors and matrices."""
        return np.concatenate([vector, matrix.reshape(-1, self.n**2)], axis=1)

    def _moved(self, frame: Array, vector: Array, matrix: Array) -> Array:
        """Return the rows [Fu, F sym(V) Fᵀ], for a matrix F of a state."""
        return transform(frame, vector, matrix)

    def _at_identity(self, state: Normals, vectors: Array) -> Tangent:
        return self.split(self._moved(state.cov.inverse, *self.split(vectors)))

    def _points(self, mean: Array, frame: Array) -> Array:
        """Return the points N(mean, FFᵀ)."""
        return self.join(mean, covariance.from_factor(frame))

    def _natural(self, state: Normals) -> Array:
        """Return the rows [Σ⁻¹μ, Σ⁻¹]. Doing so twice gives the points back."""
        precision = state.cov.inverse.mT @ state.cov.inverse
        return self.join(matvec(precision, state.mean), precision)

    def _whole_way(self, start: Normals, end: Normals) -> tuple[legs.Rest, Array]:
        return legs.whole_way(start, end)

    def prepare(self, points: Array) -> Normals:
        mean, cov = self.split(points)
        return Normals(mean, covariance.factor(cov))

    def contains(self, points: Array, tolerance: float) -> Array:
        return covariance.try_factor(self.split(points)[1], tolerance)[1]

    def project(self, points: Array) -> Array:
        mean, cov = self.split(points)
        return self.join(mean, covariance.nearest_covariance(cov))

    def random(self, count: int, bound: float) -> Array:
        mean = np.random.uniform(-bound, bound, (count, self.n))
        return self.join(mean, covariance.random(count, self.n, bound))

    def to_tangent(self, vectors: Array, points: Array) -> Array:
        mirror = np.r_[: self.n, self.n + linalg.transposition(self.n)]
        return 0.5 * (vectors + vectors[:, mirror])

    def is_tangent(self, vectors: Array, points: Array, tolerance: float) -> Array:
        matrix, cov = self.split(vectors)[1], self.split(points)[1]
        return covariance.is_symmetric(matrix, cov, tolerance)

    def tangent(self, state: Normals, vectors: Array) -> Array:
        u, V = self.split(vectors)
        clean = covariance.symmetrized(V, state.cov.cov)
        return vectors if clean is V else self.join(u, clean)

    def whiten(self, state: Normals, vectors: Array) -> Array:
        u, V = self._at_identity(state, vectors)
        return np.hstack([u, linalg.to_coordinates(V) / np.sqrt(2)])

    def unwhiten(self, state: Normals, coordinates: Array) -> Array:
        V = linalg.from_coordinates(np.sqrt(2) * coordinates[:, self.n :], self.n)
        return transform(state.cov.factor, coordinates[:, : self.n], V)

    def inner(self, state: Normals, left: Array, right: Array) -> Array:
        u, U = self._at_identity(state, left)
        v, V = (u, U) if right is left else self._at_identity(state, right)
        return np.einsum("ri,ri->r", u, v) + 0.5 * linalg.frobenius(U, V)

    def flat(self, state: Normals, vectors: Array) -> Array:
        u, V = self._at_identity(state, vectors)
        return self._moved(state.cov.inverse.mT, u, 0.5 * V)

    def sharp(self, state: Normals, covectors: Array) -> Array:
        u, V = self.split(covectors)
        return self._moved(state.cov.cov, u, 2 * V)

    def connection(self, state: Normals, v: Array, w: Array) -> Array:
        (x, B), (y, C) = self._at_identity(state, v), self._at_identity(state, w)
        by_mean, by_cov = matvec(C, x) - matvec(B, y), -outer(y, x) - B @ C
        return 0.5 * self._moved(state.cov.inverse.mT, by_mean, by_cov)

    def curvature(self, state: Normals, a: Array, b: Array, c: Array) -> Array:
        x, y, z = (self._at_identity(state, vectors) for vectors in (a, b, c))
        (u, U), (v, V) = _second_derivative(x, y, z), _second_derivative(y, x, z)
        return self._moved(state.cov.factor, u - v, U - V)

    def exp(self, state: Normals, velocity: Array) -> Array:
        end = flow(state.cov.factor, *self._at_identity(state, velocity))
        return self._points(state.mean + end.shift, end.frame)

    def log(self, start: Normals, end: Normals) -> Array:
        mean, logs, frame = reduction.principal(start, end, with_frame=True)
        return transform(frame, *shortest.velocity(mean, logs))

    def squared_dist(self, start: Normals, end: Normals) -> Array:
        mean, logs, _ = reduction.principal(start, end)
        return shortest.squared_dist(mean, logs)

    def transport(self, state: Normals, velocity: Array, vectors: Array) -> Array:
        whitened = *self._at_identity(state, velocity), *self._at_identity(state, vectors)
        end = transport(state.cov.factor, *whitened)
        return transform(end.frame, end.x, end.B)

    def long_geodesic(self, start: Normals, end: Normals, times: Array) -> Array:
        points = np.empty((len(end.mean), len(times), self.size))
        for rows, which, mean, frame in legs.follow(self._whole_way(start, end)[0], times):
            with rows_of(rows):
                points[rows, which] = self._points(mean, frame)
        return points

    def long_transport(self, start: Normals, end: Normals, vectors: Array) -> Array:
        return legs.carry(*self._whole_way(start, end), *self.split(vectors)).view(float)

    def exp_pullback(self, state: Normals, velocity: Array, covector: Array) -> tuple[Array, Array]:
        return jacobi.exp_pullback(state, velocity, covector)

    def log_pullback(self, start: Normals, end: Normals) -> tuple[Array, Pull]:
        return jacobi.log_pullback(start, end)

    def dist_gradients(self, start: Normals, end: Normals) -> tuple[Array, Array, Array]:
        return invariant.dist_gradients(start, end)

    def centroid(self, points: Array, average: Any) -> Array:
        """Return the geodesic midpoints of the two Kullback–Leibler centroids."""
        natural = self.prepare(self.project(average @ self._natural(self.prepare(points))))
        mean, cov = self.split(points)
        center = average @ mean
        offset = mean - (average.T != 0) @ center
        wide = self.split(average @ self.join(mean, cov + outer(offset, offset)))[1]
        start = self.prepare(self.project(self._natural(natural)))
        end = self.prepare(self.project(self.join(center, wide)))
        return self.exp(start, 0.5 * self.log(start, end))

    def sketch(self, state: Normals, center: Normals) -> Array:
        """Return the logarithms of the Calvo–Oller matrices, whitened at `center`.

        They lie in a space of negative curvature, where the logarithm shortens.
        """
        inverse = center.cov.inverse
        mean = matvec(inverse, state.mean - center.mean)
        basis, values, _ = stacks.svd(bounds.embedded(inverse @ state.cov.factor, mean))
        return linalg.to_coordinates(linalg.from_spectrum(np.sqrt(2) * np.log(values), basis))


def _christoffel(a: Tangent, b: Tangent) -> Tangent:
    """Return Γ(a, b) at N(0, I)."""
    (u, U), (v, V) = a, b
    return -0.5 * (matvec(U, v) + matvec(V, u)), sym(outer(u, v) - U @ V)


def _second_derivative(a: Tangent, b: Tangent, c: Tangent) -> Tangent:
    """Return ∇ₐ∇_b c at N(0, I), for fields with constant coordinates."""
    (_, A), (v, B), (w, C) = a, b, c
    u, U = _christoffel(a, _christoffel(b, c))
    u += 0.5 * (matvec(B, matvec(A, w)) + matvec(C, matvec(A, v)))
    return u, U + sym(B @ A @ C)
