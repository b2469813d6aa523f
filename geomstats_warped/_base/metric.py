"""The geomstats face of a geometry's metric."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from geomstats.geometry.riemannian_metric import RiemannianMetric
from numpy.typing import ArrayLike

from geomstats_warped._base import batching, items, overrides, pairwise, paths
from geomstats_warped._base.arguments import as_array
from geomstats_warped._base.autodiff import (
    detached,
    differentiable,
    is_traced,
    methods_in_any_framework,
    root,
    times,
)
from geomstats_warped._base.batching import Operand
from geomstats_warped._base.tangents import project_vectors, random_vectors
from geomstats_warped.numerics import adjoint, ends
from geomstats_warped.numerics.arithmetic import ratio
from geomstats_warped.numerics.failures import require
from geomstats_warped.numerics.geometry import Geometry, State
from geomstats_warped.numerics.rows import Array, n_rows, take
from geomstats_warped.storage import StoredMetric

#: Below this sine of their angle, two vectors span no plane that float64 can tell.
MIN_SINE = 1e-12


@methods_in_any_framework
class Metric(StoredMetric, RiemannianMetric):
    """The methods that every metric of this package has.

    Arguments are array-likes of shape (..., size), where `size` is the length
    of a point. Their batch shapes broadcast, and results are float64, or tensors
    like the arguments. An invalid argument raises a ValueError that gives its name and index.
    """

    def __init__(self, space: Any, geometry: Geometry | None = None):
        super().__init__(space)
        self._geometry: Geometry = geometry or space._geometry
        self._shape: items.Shape = items.shape_of(space)
        # A ProductManifold looks for these on the metric of a factor, if that is scaled.
        self.shape, self.point_ndim = space.shape, len(space.shape)

    def _points(self, value: ArrayLike, name: str) -> Operand:
        return batching.points(self._geometry, value, name, self._shape)

    def _vectors(self, value: ArrayLike, name: str) -> Operand:
        return batching.vectors(self._geometry, value, name, self._shape)

    def _at(
        self,
        kernel: Callable[..., Array],
        tail: tuple[int, ...],
        base_point: Any,
        footprint: int = 0,
        **vectors: Any,
    ) -> Array:
        """Apply a kernel to base points and named tangent vectors there.

        Kernels that follow geodesics give their `footprint`.
        """
        operands = [self._points(base_point, "base_point")]
        operands += [self._vectors(value, name) for name, value in vectors.items()]
        costly = bool(footprint) and self._geometry.is_costly
        return batching.apply(
            kernel, operands, tail, footprint or self._geometry.size, costly=costly
        )

    def _between(self, kernel: Callable[..., Array], tail: tuple[int, ...], **points: Any) -> Array:
        """Apply a kernel to named points."""
        operands = [self._points(value, name) for name, value in points.items()]
        return batching.apply(
            kernel, operands, tail, self._geometry.footprint, costly=self._geometry.is_costly
        )

    def _traced_tangent(self, vector: Any, base_point: Any) -> Any:
        """Show a framework how the tangent part of a vector depends on the point."""
        if is_traced(base_point) and not self._geometry.is_open:
            return project_vectors(self._geometry, vector, base_point)
        return vector

    def _pull_back(
        self, kernel: Callable[..., Any], cotangent: Array, *operands: Operand
    ) -> list[Array]:
        """Apply a function of `adjoint` that gives two gradients."""
        return batching.apply_all(
            functools.partial(kernel, self._geometry),
            [*operands, batching.plain(cotangent, "gradient", self._shape)],
            2 * [self._shape],
            self._geometry.transport_footprint,
            costly=self._geometry.is_costly,
        )

    # The metric at a point

    def inner_product(
        self, tangent_vec_a: ArrayLike, tangent_vec_b: ArrayLike, base_point: Any = None
    ) -> Array:
        """Return the inner products of tangent vectors, of shape (...)."""
        geometry = self._geometry

        def forward(a: Any, b: Any, point: Any) -> Array:
            if a is b:
                return self._at(lambda s, v: geometry.inner(s, v, v), (), point, vector=a)
            return self._at(geometry.inner, (), point, tangent_vec_a=a, tangent_vec_b=b)

        def backward(scale: Array, _: Array, a: Array, b: Array, point: Array) -> list[Any]:
            def gradient(kernel: Callable[..., Array], **vectors: Any) -> Array:
                found = self._at(kernel, self._shape, point, **vectors)
                return times(scale, np.broadcast_to(found, scale.shape + self._shape))

            return [
                lambda: gradient(geometry.flat, vector=b),
                lambda: gradient(geometry.flat, vector=a),
                lambda: gradient(functools.partial(adjoint.inner, geometry), a=a, b=b),
            ]

        a, b = (self._traced_tangent(v, base_point) for v in (tangent_vec_a, tangent_vec_b))
        return differentiable(forward, backward, a, b, base_point)

    def normalize(self, vector: ArrayLike, base_point: Any = None) -> Array:
        """Scale tangent vectors to norm 1. Zero stays zero."""

        def kernel(state: State, rows: Array) -> Array:
            return ratio(rows, np.sqrt(self._geometry.inner(state, rows, rows))[:, None])

        return self._at(kernel, self._shape, base_point, vector=vector)

    def normal_basis(self, basis: ArrayLike, base_point: Any = None) -> Array:
        """Scale each vector of a basis to norm 1."""
        return self.normalize(basis, base_point)

    def random_unit_tangent_vec(self, base_point: Any = None, n_vectors: int = 1) -> Array:
        """Draw tangent vectors of norm 1, with no preferred direction."""
        return self.normalize(
            random_vectors(self._geometry, base_point, n_vectors, self._shape), base_point
        )

    def _matrix(self, operator: Callable[[State, Array], Array], base_point: Any) -> Array:
        size = self._geometry.size

        def kernel(state: State) -> Array:
            count = n_rows(state)
            repeated = take(state, np.repeat(np.arange(count), size))
            columns = operator(repeated, np.tile(np.eye(size), (count, 1)))
            return columns.reshape(count, size, size)

        return self._at(kernel, (size, size), base_point, size * size)

    def metric_matrix(self, base_point: Any = None) -> Array:
        """Return G, of shape (..., size, size), with ⟨u, v⟩ = uᵀGv for tangent u, v.

        G is singular where a point has more coordinates than the space has
        dimensions.
        """
        return self._matrix(self._geometry.flat, base_point)

    def cometric_matrix(self, base_point: Any = None) -> Array:
        """Return the inverse of `metric_matrix` on the tangent space."""
        return self._matrix(self._geometry.sharp, base_point)

    def riemannian_gradient(self, gradient: ArrayLike, base_point: ArrayLike) -> Array:
        """Turn derivatives by the coordinates of a point into tangent vectors."""
        operands = [
            self._points(base_point, "base_point"),
            batching.plain(gradient, "gradient", self._shape),
        ]
        geometry = self._geometry
        return batching.apply(geometry.sharp, operands, self._shape, geometry.size)

    # Curvature

    def curvature(
        self,
        tangent_vec_a: ArrayLike,
        tangent_vec_b: ArrayLike,
        tangent_vec_c: ArrayLike,
        base_point: Any = None,
    ) -> Array:
        """Return R(a, b)c = ∇ₐ∇_b c − ∇_b∇ₐ c − ∇_[a,b] c."""
        return self._at(
            self._geometry.curvature,
            self._shape,
            base_point,
            tangent_vec_a=tangent_vec_a,
            tangent_vec_b=tangent_vec_b,
            tangent_vec_c=tangent_vec_c,
        )

    def sectional_curvature(
        self, tangent_vec_a: ArrayLike, tangent_vec_b: ArrayLike, base_point: Any = None
    ) -> Array:
        """Return the curvature of the plane that two tangent vectors span."""
        geometry = self._geometry

        def kernel(state: State, a: Array, b: Array) -> Array:
            a, b = (v / np.sqrt(geometry.inner(state, v, v))[:, None] for v in (a, b))
            b = b - geometry.inner(state, a, b)[:, None] * a
            area = geometry.inner(state, b, b)
            require(area > MIN_SINE**2, "the vectors are parallel or zero; they span no plane")
            return geometry.inner(state, geometry.curvature(state, a, b, b), a) / area

        return self._at(
            kernel, (), base_point, tangent_vec_a=tangent_vec_a, tangent_vec_b=tangent_vec_b
        )

    def _no_tensor(self, base_point: Any = None) -> NoReturn:
        """Not implemented: use `curvature`, `sectional_curvature` or `exp`."""
        raise NotImplementedError(
            f"{type(self).__name__} builds no tensors in coordinates; use curvature, "
            "sectional_curvature, exp or parallel_transport."
        )

    christoffels = inner_product_derivative_matrix = riemann_tensor = _no_tensor

    def injectivity_radius(self, base_point: Any = None) -> Array:
        """Return infinity where geodesics are unique; otherwise not implemented."""
        if not self._geometry.is_hadamard:
            raise NotImplementedError("The injectivity radius of this space is not known.")
        shape = () if base_point is None else self._points(base_point, "base_point").shape
        return np.full(shape, np.inf)

    # Geodesics

    def exp(self, tangent_vec: ArrayLike, base_point: ArrayLike) -> Array:
        """Return the end points of the geodesics with these initial velocities."""
        geometry = self._geometry

        def forward(velocity: Any, point: Any) -> Array:
            return self._at(
                geometry.exp, self._shape, point, geometry.footprint, tangent_vec=velocity
            )

        def backward(cotangent: Array, _: Array, velocity: Array, point: Array) -> list[Array]:
            operands = self._points(point, "base_point"), self._vectors(velocity, "tangent_vec")
            return self._pull_back(adjoint.exp, cotangent, *operands)

        velocity = self._traced_tangent(tangent_vec, base_point)
        return differentiable(forward, backward, velocity, base_point)

    def log(self, point: ArrayLike, base_point: ArrayLike) -> Array:
        """Return the velocities at `base_point` of the shortest geodesics to `point`."""

        def forward(start: Any, end: Any) -> Array:
            return self._between(self._geometry.log, self._shape, base_point=start, point=end)

        def backward(cotangent: Array, _: Array, start: Array, end: Array) -> list[Array]:
            operands = self._points(start, "base_point"), self._points(end, "point")
            return self._pull_back(adjoint.log, cotangent, *operands)

        return self._traced_tangent(
            differentiable(forward, backward, base_point, point), base_point
        )

    def geodesic(
        self, initial_point: ArrayLike, end_point: Any = None, initial_tangent_vec: Any = None
    ) -> Callable[[ArrayLike], Array]:
        """Return the geodesics to `end_point`, or with velocity `initial_tangent_vec`.

        The result maps times, of shape (n_times,) or a scalar, to points of
        shape (..., n_times, size).
        """
        if (end_point is None) == (initial_tangent_vec is None):
            raise ValueError("Pass exactly one of end_point and initial_tangent_vec.")
        if end_point is None:
            return paths.from_velocity(self, initial_point, initial_tangent_vec)
        return paths.between(self, initial_point, end_point)

    def parallel_transport(
        self,
        tangent_vec: ArrayLike,
        base_point: ArrayLike,
        direction: Any = None,
        end_point: Any = None,
    ) -> Array:
        """Carry tangent vectors along the geodesic with `direction`, or to `end_point`."""
        geometry, shape = self._geometry, self._shape
        footprint = geometry.transport_footprint
        if direction is not None:
            return self._at(
                geometry.transport,
                shape,
                base_point,
                footprint,
                direction=direction,
                tangent_vec=tangent_vec,
            )
        if end_point is None:
            raise ValueError("Pass direction or end_point, to say which geodesic to follow.")
        start, end = self._points(base_point, "base_point"), self._points(end_point, "end_point")
        vectors = self._vectors(tangent_vec, "tangent_vec")
        kernel: Callable[..., Array] = geometry.long_transport
        operands = [start, end, vectors]
        if geometry.safe_length > 0:
            velocity = self._between(
                geometry.log, shape, base_point=base_point, end_point=end_point
            )
            if geometry.safe_length == np.inf:
                return self.parallel_transport(tangent_vec, base_point, velocity)
            kernel = functools.partial(ends.transport, geometry)
            operands.insert(1, batching.plain(velocity, "direction", shape))
        return batching.apply(kernel, operands, shape, footprint, costly=geometry.is_costly)

    # Distances

    def _squared_dist(self, point_a: Any, point_b: Any) -> Array:
        return self._between(self._geometry.squared_dist, (), point_a=point_a, point_b=point_b)

    def _with_gradients(self, point_a: Any, point_b: Any) -> tuple[Array, list[Array]]:
        geometry, shape = self._geometry, self._shape
        squares, *gradients = batching.apply_all(
            geometry.dist_gradients,
            [self._points(point_a, "point_a"), self._points(point_b, "point_b")],
            [(), shape, shape],
            geometry.footprint,
            costly=geometry.is_costly,
        )
        return squares, gradients

    def squared_dist(self, point_a: ArrayLike, point_b: ArrayLike) -> Array:
        """Return the squared lengths of the shortest geodesics, of shape (...)."""

        def backward(scale: Array, gradients: list[Array], *_: Array) -> list[Any]:
            return [functools.partial(times, scale, gradient) for gradient in gradients]

        return differentiable(
            self._squared_dist, backward, point_a, point_b, keeping=self._with_gradients
        )

    def dist(self, point_a: ArrayLike, point_b: ArrayLike) -> Array:
        """Return the lengths of the shortest geodesics, of shape (...)."""
        return root(self.squared_dist(point_a, point_b))

    def norm(self, vector: ArrayLike, base_point: Any = None) -> Array:
        """Return the norms of tangent vectors, of shape (...)."""
        return root(self.squared_norm(vector, base_point))

    def dist_broadcast(self, point_a: ArrayLike, point_b: ArrayLike) -> Array:
        """Return `dist` row by row, or for all pairs if the batch sizes differ."""
        a, b = (
            as_array(p, n, self._shape) for p, n in ((point_a, "point_a"), (point_b, "point_b"))
        )
        if len(self._shape) in (a.ndim, b.ndim) or a.shape == b.shape:
            return self.dist(a, b)
        return np.squeeze(self.dist(a[:, None], b[None]))

    def dist_pairwise(
        self, points: ArrayLike, n_jobs: int | None = None, **joblib_kwargs: Any
    ) -> Array:
        """Return the distances among points (..., n, size), of shape (..., n, n).

        Each point is factored once and each pair solved once, on `n_jobs`
        threads: by default all cores. `joblib_kwargs` have no effect.
        """

        def backward(scale: Array, table: Array, points: Array) -> list[Array]:
            operand = self._batch(points)
            with batching.blame("points", operand.shape):
                found = pairwise.pullback(self._geometry, operand, table, scale, n_jobs)
            return [items.from_rows(found, self._shape).reshape(points.shape)]

        if is_traced(points) and overrides.has_own_dist(self):
            raise NotImplementedError(
                f"dist_pairwise has no derivative, as {type(self).__name__} overrides its "
                "distance; call dist on the pairs."
            )
        return differentiable(functools.partial(self._table, n_jobs=n_jobs), backward, points)

    def _table(self, points: ArrayLike, n_jobs: int | None) -> Array:
        operand = self._batch(points)
        state, count = operand.load_all(), operand.shape[-1]
        result = np.zeros((*operand.shape, count))
        if not result.size:
            return result
        tables = result.reshape(-1, count, count)
        if overrides.has_own_dist(self):
            for table, own in zip(tables, self._sets(operand), strict=True):
                for i, row in enumerate(overrides.upper_rows(self, own)):
                    table[i, i:] = table[i:, i] = row
        else:
            pairwise.fill(tables, self._geometry, state, n_jobs)
        return result

    def _batch(self, points: ArrayLike) -> Operand:
        operand = self._points(points, "points")
        if not operand.shape:
            raise ValueError("points must be a batch; got a single point.")
        return operand

    def _sets(self, operand: Operand) -> Array:
        return items.from_rows(operand.rows.astype(float), self._shape).reshape(
            -1, operand.shape[-1], *self._shape
        )

    def diameter(self, points: ArrayLike) -> float:
        """Return the largest distance between two of the points, without a table of all."""
        operand = self._batch(points)
        state = operand.load_all()
        if state is None:
            return 0.0
        if overrides.has_own_dist(self):
            rows = (row for own in self._sets(operand) for row in overrides.upper_rows(self, own))
            return float(np.max([row.max() for row in rows]))
        sets = np.arange(len(operand.rows)).reshape(-1, operand.shape[-1])
        with batching.blame("points", operand.shape):
            return max(pairwise.diameter(self._geometry, state, members) for members in sets)

    def closest_neighbor_index(self, point: ArrayLike, neighbors: ArrayLike) -> Array:
        """Return for each point the index of the nearest of `neighbors`."""
        point, neighbors = detached(point), detached(neighbors)
        queries = np.expand_dims(as_array(point, "point", self._shape), -1 - len(self._shape))
        if overrides.has_own_dist(self):
            table = self.dist(*np.broadcast_arrays(queries, as_array(neighbors, "neighbors")))
        else:
            table = self._between(
                self._geometry.squared_dist, (), point=queries, neighbors=neighbors
            )
        nearest = table.argmin(axis=-1)
        # Learners index with the result, and geomstats gives them a scalar here.
        return nearest[0] if nearest.shape == (1,) else nearest
