"""The Fisher–Rao geometry of circular complex normals, by way of real ones."""

import autograd.numpy as anp
import numpy as np

from geomstats_warped.numerics.arithmetic import ROOT_2, dot
from geomstats_warped.numerics.fibers.hpd import HPD
from geomstats_warped.numerics.geometry import Pull
from geomstats_warped.numerics.matrices import covariance, linalg, realification, stacks
from geomstats_warped.numerics.matrices.linalg import matvec
from geomstats_warped.numerics.matrices.realification import lift, lower, to_complex, to_pairs
from geomstats_warped.numerics.matrices.stacks import transform
from geomstats_warped.numerics.normal import (
    bounds,
    flow_adjoint,
    invariant,
    legs,
    paired,
    reduction,
    shortest,
    unitary,
)
from geomstats_warped.numerics.normal.flow import flow
from geomstats_warped.numerics.normal.geometry import NormalGeometry, Tangent
from geomstats_warped.numerics.normal.reduction import Normals
from geomstats_warped.numerics.normal.transport import transport
from geomstats_warped.numerics.rows import Array


def _lowered(rows: Array, n: int, weight: float = 1.0) -> Array:
    """Return rows of lifts as complex ones. Covectors take the weight 2: entries stand twice."""
    vector, matrix = stacks.split(rows, 2 * n)
    return np.hstack([vector, weight * to_pairs(lower(matrix)).reshape(-1, 2 * n * n)])


def principal(start: Normals, end: Normals) -> tuple[Array, Array]:
    """Return |μ| and log s of the real pairs that are 1/√2 as far apart."""
    return paired.halved(*reduction.principal(start, end)[:2])


def calvo_oller(start: Normals, end: Normals) -> Array:
    """Return the distance between the embeddings in HPD(n + 1)."""
    return ROOT_2 * bounds.embedded_dist(*principal(start, end))


def calvo_oller_gradients(start: Normals, end: Normals) -> tuple[Array, Array]:
    """Return the derivatives of `calvo_oller` by both normals; 0 for equal ones."""
    solver, n = paired.on_lifts(bounds.embedded_geodesic), start.mean.shape[1] // 2
    by_start, by_end = bounds.calvo_oller_gradients(start, end, solver)
    return _lowered(by_start, n, 2), _lowered(by_end, n, 2)


def lower_and_upper(start: Normals, end: Normals) -> Array:
    """Return columns with a lower and an upper bound, as `bounds.lower_and_upper` does."""
    mean, logs = principal(start, end)
    return ROOT_2 * bounds.enclosure(mean, 2 * logs)


class CircularGeometry(NormalGeometry):
    """Circular normals in n complex variables, with |(u, V)|² = 2 uᴴΣ⁻¹u + tr (Σ⁻¹V)².

    That is twice the real metric with ᴴ for ᵀ, so the formulas at a point carry over. Rows
    are [mean, cov.ravel()] with each entry as two numbers. A state is that of the real normal
    with this mean and the lift of Σ.
    """

    typical_curvature = NormalGeometry.typical_curvature / 2
    safe_length = ROOT_2 * NormalGeometry.safe_length
    injectivity_radius = ROOT_2 * NormalGeometry.injectivity_radius

    def __init__(self, n: int):
        super().__init__(n)
        self.size, self.dim = 2 * (n + n * n), 2 * n + n * n
        self._real, self._covs = NormalGeometry(2 * n), HPD(n)

    @property
    def footprint(self) -> int:
        return self._real.footprint

    def split(self, rows: Array) -> Tangent:
        """Return the complex vector and matrix of each row."""
        return super().split(to_complex(rows))

    def join(self, vector: Array, matrix: Array) -> Array:
        """Return rows from their complex vectors and matrices."""
        return to_pairs(super().join(vector, matrix))

    def _vector(self, rows: Array) -> Array:
        return rows[:, : 2 * self.n]

    def _matrix(self, rows: Array) -> Array:
        return rows[:, 2 * self.n :]

    def _moved(self, frame: Array, vector: Array, matrix: Array) -> Array:
        return to_pairs(transform(frame, vector, matrix))

    def _points(self, mean: Array, frame: Array) -> Array:
        return self.join(mean, lower(covariance.from_factor(lift(frame))))

    def _natural(self, state: Normals) -> Array:
        return _lowered(self._real._natural(state), self.n)

    def _whole_way(self, start: Normals, end: Normals) -> tuple[legs.Rest, Array]:
        return unitary.whole_way(start, end)

    def _real_velocity(self, state: Normals, velocity: Array) -> tuple[Array, Array, Array, Array]:
        """Return a frame F of the points, its turn from their factor, and the real (x, B) in it."""
        turn, x, B = unitary.real_velocity(*self._at_identity(state, velocity))
        return lower(state.cov.factor) @ turn, turn, x, B

    def prepare(self, points: Array) -> Normals:
        return Normals(self._vector(points), self._covs.prepare(self._matrix(points)))

    def contains(self, points: Array, tolerance: float) -> Array:
        return self._covs.contains(self._matrix(points), tolerance)

    def project(self, points: Array) -> Array:
        return np.hstack([self._vector(points), self._covs.project(self._matrix(points))])

    def random(self, count: int, bound: float) -> Array:
        return _lowered(self._real.random(count, bound), self.n)

    def to_tangent(self, vectors: Array, points: Array) -> Array:
        matrix = self._covs.to_tangent(self._matrix(vectors), self._matrix(points))
        return anp.concatenate([self._vector(vectors), matrix], axis=1)

    def is_tangent(self, vectors: Array, points: Array, tolerance: float) -> Array:
        return self._covs.is_tangent(self._matrix(vectors), self._matrix(points), tolerance)

    def tangent(self, state: Normals, vectors: Array) -> Array:
        matrix = self.split(vectors)[1]
        if np.array_equal(matrix, matrix.conj().mT):
            return vectors
        clean = self._covs.tangent(state.cov, self._matrix(vectors))
        return np.hstack([self._vector(vectors), clean])

    def whiten(self, state: Normals, vectors: Array) -> Array:
        u, V = self._at_identity(state, vectors)
        return np.hstack([ROOT_2 * to_pairs(u), realification.to_coordinates(V)])

    def unwhiten(self, state: Normals, coordinates: Array) -> Array:
        V = realification.from_coordinates(self._matrix(coordinates), self.n)
        return self._moved(state.cov.factor, to_complex(self._vector(coordinates)) / ROOT_2, V)

    def inner(self, state: Normals, left: Array, right: Array) -> Array:
        whitened = self.whiten(state, left)
        return dot(whitened, whitened if right is left else self.whiten(state, right))

    def flat(self, state: Normals, vectors: Array) -> Array:
        return 2 * super().flat(state, vectors)

    def sharp(self, state: Normals, covectors: Array) -> Array:
        return super().sharp(state, covectors) / 2

    def connection(self, state: Normals, v: Array, w: Array) -> Array:
        return 2 * super().connection(state, v, w)

    def exp(self, state: Normals, velocity: Array) -> Array:
        frame, _, x, B = self._real_velocity(state, velocity)
        end = flow(np.broadcast_to(np.eye(self.n), B.shape), x, B)
        return self._points(to_complex(state.mean) + matvec(frame, end.shift), frame @ end.frame)

    def log(self, start: Normals, end: Normals) -> Array:
        mean, logs, frame = reduction.principal(start, end, with_frame=True)
        _, x, B = paired.on_lifts(shortest.geodesic)(mean, logs)
        return _lowered(transform(frame, x / 2, B), self.n)

    def squared_dist(self, start: Normals, end: Normals) -> Array:
        return 2 * shortest.squared_dist(*principal(start, end))

    def transport(self, state: Normals, velocity: Array, vectors: Array) -> Array:
        frame, turn, x, B = self._real_velocity(state, velocity)
        inverse = turn.conj().mT @ lower(state.cov.inverse)
        whitened = stacks.split(transform(inverse, *self.split(vectors)), self.n)
        end = transport(np.broadcast_to(np.eye(self.n), B.shape), x, B, *whitened)
        return to_pairs(transform(frame @ end.frame, end.x, end.B))

    def exp_pullback(self, state: Normals, velocity: Array, covector: Array) -> tuple[Array, Array]:
        frame, _, x, B = self._real_velocity(state, velocity)
        by_velocity, by_start = flow_adjoint.pull_back(frame, x, B, *self.split(covector / 2))
        return to_pairs(transform(frame, *by_velocity)), to_pairs(transform(frame, *by_start))

    def log_pullback(self, start: Normals, end: Normals) -> tuple[Array, Pull]:
        """Combine two others: d² is twice that of the lifts, less that of the covariances.

        If the lifts have the velocity (u, V), ours is (u, V′) with V′ = 2V − V₀, lowered. The
        connections differ, which adds ½ (V − V′) Σ⁻¹w to the gradient by the first mean.
        """
        lifted, pull_lifts = self._real.log_pullback(start, end)
        of_covs, pull_covs = self._covs.log_pullback(start.cov, end.cov)

        def combined(of_lifts: Array, of_covs: Array) -> Array:
            rows = _lowered(of_lifts, self.n, 2)
            self._matrix(rows)[:] -= of_covs
            return rows

        velocity, inverse = combined(lifted, of_covs), start.cov.inverse
        excess = 0.5 * (self._real.split(lifted)[1] - lift(self.split(velocity)[1])) @ inverse.mT

        def pull(vectors: Array) -> tuple[Array, Array]:
            w, W = self._vector(vectors), self._matrix(vectors)
            by_start, by_end = pull_lifts(np.hstack([w, self._covs.lift(W)]))
            self._vector(by_start)[:] += matvec(excess, matvec(inverse, w))
            by_first_cov, by_last_cov = pull_covs(W)
            return combined(by_start, by_first_cov), combined(2 * by_end, by_last_cov)

        return velocity, pull

    def dist_gradients(self, start: Normals, end: Normals) -> tuple[Array, Array, Array]:
        solver = paired.on_lifts(shortest.geodesic)
        squares, by_start, by_end = invariant.dist_gradients(start, end, solver)
        return squares, _lowered(by_start, self.n, 2), _lowered(by_end, self.n, 2)

    def sketch(self, state: Normals, center: Normals) -> Array:
        """Return the logarithms of the Calvo–Oller matrices, whitened at `center`."""
        inverse = center.cov.inverse
        mean = to_complex(matvec(inverse, state.mean - center.mean))
        factor = bounds.embedded(lower(inverse @ state.cov.factor), mean)
        basis, values, _ = stacks.svd(lift(factor))
        return realification.to_coordinates(lower(linalg.from_spectrum(2 * np.log(values), basis)))
