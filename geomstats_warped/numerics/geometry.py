"""What a geometry computes, on plain arrays.

Every space of this package is a thin geomstats face on one `Geometry`. Points
and vectors are float64 arrays of shape (rows, size). `prepare` validates points
and returns a *state*: arrays with the same rows, in nested tuples, that hold
whatever the other methods would otherwise compute again.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from autograd import make_vjp

from geomstats_warped.numerics.arithmetic import dot, norm
from geomstats_warped.numerics.failures import rows_of
from geomstats_warped.numerics.rows import Array, n_rows, take

type State = Any
#: Takes a vector w at the start; gives the gradients of ⟨w, log⟩ by the start and by the end.
type Pull = Callable[[Array], tuple[Array, Array]]
NO_DERIVATIVE = "the points are conjugate, as opposite ones are, so log has no derivative there"
#: Between the −1/2 and the 0 of SPD matrices, and close to that of most statistical models.
TYPICAL_CURVATURE = -1 / 8
#: Numbers in a block of a table of distances, which stays in the cache.
CROSS_NUMBERS = 2**15


class Workload:
    """Hints for cutting batches into chunks and sharing them among threads.

    They change how long a call takes, and never its result.
    """

    size: int
    #: Whether geodesics take iterations or matrix decompositions.
    is_costly = False

    @property
    def footprint(self) -> int:
        """Numbers per row in a working array of `log`, `exp` or `squared_dist`."""
        return self.size

    @property
    def transport_footprint(self) -> int:
        """Numbers per row in a working array of `transport`."""
        return self.footprint


class Geometry(Workload, ABC):
    """A Riemannian manifold whose points are flat vectors. Instances never change."""

    #: Length of a point, and dimension of the manifold.
    size: int
    dim: int
    #: Number of orthogonal factors that a warped metric may scale apart.
    n_parts = 1
    #: Complete, simply connected and nowhere positively curved.
    is_hadamard = False
    #: The sectional curvature, if it is the same for all planes.
    constant_curvature: int | None = None
    #: An open part of a vector space: every point has the same tangent space.
    is_open = False
    #: Past this length, following a geodesic magnifies rounding too much to meet a given
    #: end. A geometry that sets it has `long_geodesic` and `long_transport`.
    safe_length = np.inf

    def __deepcopy__(self, memo: dict[int, Any]) -> Geometry:
        return self

    # The manifold

    @abstractmethod
    def prepare(self, points: Array) -> State:
        """Return the state of finite points; raise `RowError` for an invalid one."""

    def contains(self, points: Array, tolerance: float) -> Array:
        """Tell which finite points are valid."""
        return np.ones(len(points), bool)

    def project(self, points: Array) -> Array:
        """Return valid points near the given ones."""
        return points

    @abstractmethod
    def random(self, count: int, bound: float) -> Array:
        """Draw points from NumPy's global generator, as geomstats does."""

    def to_tangent(self, vectors: Array, points: Array) -> Array:
        """Project onto the tangent spaces, by operations that autograd can follow."""
        return vectors

    def to_tangent_pullback(
        self, vectors: Array, points: Array, covectors: Array
    ) -> tuple[Array, Array]:
        """Return the derivatives of ``covectors · to_tangent`` by the vectors and the points."""
        return make_vjp(lambda both: self.to_tangent(*both))((vectors, points))[0](covectors)

    def is_tangent(self, vectors: Array, points: Array, tolerance: float) -> Array:
        """Tell which vectors are tangent."""
        excess = norm(vectors - self.to_tangent(vectors, points))
        return excess <= tolerance * np.maximum(norm(vectors), 1.0)

    def tangent(self, state: State, vectors: Array) -> Array:
        """Return finite vectors as tangent ones; raise `RowError` for an invalid one."""
        return vectors

    # The metric at a point

    @abstractmethod
    def whiten(self, state: State, vectors: Array) -> Array:
        """Return orthonormal coordinates, of shape (rows, dim)."""

    @abstractmethod
    def unwhiten(self, state: State, coordinates: Array) -> Array:
        """Return the vectors with these orthonormal coordinates."""

    @abstractmethod
    def flat(self, state: State, vectors: Array) -> Array:
        """Return the covectors ⟨vector, ·⟩, ignoring any part that is not tangent."""

    @abstractmethod
    def sharp(self, state: State, covectors: Array) -> Array:
        """Return the tangent vectors that stand for covectors; it undoes `flat`."""

    @abstractmethod
    def connection(self, state: State, v: Array, w: Array) -> Array:
        """Return the covectors a ↦ ⟨Γ(a, v), w⟩, where Γ holds the Christoffel symbols.

        If v keeps its coordinates while the point moves by a, it changes by Γ(a, v).
        """

    @abstractmethod
    def curvature(self, state: State, a: Array, b: Array, c: Array) -> Array:
        """Return R(a, b)c."""

    def inner(self, state: State, left: Array, right: Array) -> Array:
        """Return inner products."""
        whitened = self.whiten(state, left)
        return dot(whitened, whitened if right is left else self.whiten(state, right))

    # Geodesics

    @abstractmethod
    def exp(self, state: State, velocity: Array) -> Array:
        """Return the points of geodesics at time 1."""

    @abstractmethod
    def log(self, start: State, end: State) -> Array:
        """Return the velocities of the shortest geodesics."""

    @abstractmethod
    def squared_dist(self, start: State, end: State) -> Array:
        """Return squared distances."""

    @abstractmethod
    def transport(self, state: State, velocity: Array, vectors: Array) -> Array:
        """Carry vectors in parallel along geodesics, to time 1."""

    def long_geodesic(self, start: State, end: State, times: Array) -> Array:
        """Return the points (rows, times, size) of the shortest geodesics, from both ends."""
        raise NotImplementedError

    def long_transport(self, start: State, end: State, vectors: Array) -> Array:
        """Carry vectors in parallel along the shortest geodesics, from both ends."""
        raise NotImplementedError

    def cross_squared_dists(self, left: State, right: State) -> Array:
        """Return the squared distance from every row of `left` to every row of `right`."""
        shape = n_rows(left), n_rows(right)
        table, step = np.empty(shape[0] * shape[1]), max(8, CROSS_NUMBERS // self.footprint)
        for start in range(0, len(table), step):
            first, second = np.divmod(np.arange(start, min(start + step, len(table))), shape[1])
            with rows_of(range(start, len(table))):
                found = self.squared_dist(take(left, first), take(right, second))
            table[start : start + step] = found
        return table.reshape(shape)

    # Derivatives. Vectors at the start are held parallel while it moves. A gradient there is
    # a tangent vector; at the end it is a covector, so that the end need not be factored.

    @abstractmethod
    def exp_pullback(self, state: State, velocity: Array, covector: Array) -> tuple[Array, Array]:
        """Return the gradients of ``covector · exp`` by the velocity and by the start."""

    @abstractmethod
    def log_pullback(self, start: State, end: State) -> tuple[Array, Pull]:
        """Return `log`, and a function that gives its gradients without solving again."""

    def dist_gradients(self, start: State, end: State) -> tuple[Array, Array, Array]:
        """Return squared distances, and their derivatives by each end, both as covectors."""
        forth, back = self.log(start, end), self.log(end, start)
        squares = self.inner(start, forth, forth)
        return squares, -2 * self.flat(start, forth), -2 * self.flat(end, back)

    # Factors, for warped metrics

    def part_squared_dists(self, start: State, end: State) -> Array:
        """Return the squared distance in each factor, of shape (rows, n_parts)."""
        return self.squared_dist(start, end)[:, None]

    def part_inner(self, state: State, left: Array, right: Array) -> Array:
        """Return the inner product in each factor, of shape (rows, n_parts)."""
        return self.inner(state, left, right)[:, None]

    def scale_parts(self, state: State, vectors: Array, weights: Array) -> Array:
        """Multiply the component in each factor by its weight."""
        return vectors * weights

    # Shortcuts, for learners

    @property
    def typical_curvature(self) -> float:
        """A sectional curvature that sets the first step towards a mean; 0 if none is known."""
        return TYPICAL_CURVATURE if self.is_hadamard and self.constant_curvature != 0 else 0.0

    @property
    def injectivity_radius(self) -> float:
        """A length up to which every geodesic is a shortest one; 0 if none is known."""
        return np.inf if self.is_hadamard else 0.0

    @property
    def independent_factors(self) -> tuple[Geometry, ...]:
        """Geometries whose means, side by side, are the means of this one."""
        return (self,)

    def centroid(self, points: Array, average: Any) -> Array:
        """Return cheap centres of groups, whose weights are the rows of `average`.

        That is a sparse matrix with one entry in each column. By default the
        centre is the heaviest point.
        """
        return points[average.argmax(axis=1)]

    def sketch(self, state: State, center: State) -> Array:
        """Return vectors whose Euclidean distances never exceed the true ones.

        They are tightest near `center`, which is the same point in every row.
        """
        if self.is_hadamard:
            return self.whiten(center, self.log(center, state))
        return np.sqrt(self.squared_dist(center, state))[:, None]
