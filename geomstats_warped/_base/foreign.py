"""Geometries for the spaces of geomstats."""

import math
from collections.abc import Iterator
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd import grad
from geomstats.geometry.euclidean import EuclideanMetric
from geomstats.geometry.hyperboloid import HyperboloidMetric
from geomstats.geometry.hypersphere import HypersphereMetric
from geomstats.geometry.manifold import Manifold
from geomstats.geometry.poincare_ball import PoincareBallMetric
from geomstats.geometry.product_manifold import ProductRiemannianMetric
from geomstats.geometry.spd_matrices import SPDAffineMetric

from geomstats_warped._base.metric import Metric
from geomstats_warped.numerics import covariance, linalg
from geomstats_warped.numerics.covariance import ROUNDING
from geomstats_warped.numerics.fibers.euclidean import Euclidean
from geomstats_warped.numerics.fibers.hyperbolic import Hyperboloid, PoincareBall
from geomstats_warped.numerics.fibers.product import product
from geomstats_warped.numerics.fibers.spd import SPD
from geomstats_warped.numerics.fibers.sphere import Sphere
from geomstats_warped.numerics.geometry import Geometry
from geomstats_warped.numerics.rows import Array, require

#: A transport may change inner products by this share. That leaves room for one that integrates
#: an equation; a wrong formula is off by far more.
MAX_DISTORTION = 1e-4


def factors(space: Any, name: str, split: bool = False) -> Iterator[Geometry]:
    """Yield a geometry for each factor of an equipped space, or of a list of them.

    The classical spaces get our own geometries, which keep their digits for
    near and for opposite points. With `split`, SPD matrices have two parts.
    """
    if isinstance(space, list | tuple):
        for factor in space:
            yield from factors(factor, name, split)
        return
    if not isinstance(space, Manifold) or not hasattr(space, "metric"):
        raise ValueError(f"{name} must be a geomstats manifold with a metric; got {space!r}.")
    metric, size = space.metric, math.prod(space.shape)
    kind = type(metric)
    if isinstance(metric, Metric):
        yield metric._geometry
    elif kind is ProductRiemannianMetric:
        yield from factors(space.factors, name, split)
    elif isinstance(metric, EuclideanMetric) and kind.__name__ == "CanonicalEuclideanMetric":
        yield Euclidean(size)
    elif kind is HypersphereMetric and size > space.dim:
        yield Sphere(size)
    elif kind is HyperboloidMetric:
        yield Hyperboloid(space.dim)
    elif kind is PoincareBallMetric:
        yield PoincareBall(space.dim)
    elif kind is SPDAffineMetric:
        yield SPD(space.n, split)
    else:
        yield Foreign(space)


def geometry_of(space: Any, name: str) -> Geometry:
    """Return the geometry of an equipped space, on flattened points."""
    return product(list(factors(space, name)))


class Foreign(Geometry):
    """Any other space, through its own methods, and as accurate as those."""

    def __init__(self, space: Any):
        self._space, self._metric = space, space.metric
        self.size, self.dim = math.prod(space.shape), space.dim

    def _call(self, method: Any, *rows: Array, **keywords: Any) -> Array:
        shaped = [anp.reshape(array, (-1, *self._space.shape)) for array in rows]
        return anp.reshape(method(*shaped, **keywords), (len(rows[0]), -1))

    def prepare(self, points: Array) -> Array:
        name = type(self._space).__name__
        require(self.contains(points, ROUNDING), f"does not belong to {name}; use its projection")
        return points

    def contains(self, points: Array, tolerance: float) -> Array:
        return self._call(self._space.belongs, points, atol=tolerance)[:, 0]

    def project(self, points: Array) -> Array:
        return self._call(self._space.projection, points)

    def random(self, count: int, bound: float) -> Array:
        points = self._space.random_point(max(count, 2))
        return np.reshape(points, (-1, self.size))[:count]

    def to_tangent(self, vectors: Array, points: Array) -> Array:
        return self._call(self._space.to_tangent, vectors, points)

    def tangent(self, state: Array, vectors: Array) -> Array:
        return self.to_tangent(vectors, state)

    def inner(self, state: Array, left: Array, right: Array) -> Array:
        return self._call(self._metric.inner_product, left, right, state)[:, 0]

    def _frames(self, state: Array) -> Array:
        """Return orthonormal bases that vary smoothly, from fixed generic vectors."""
        seeds = np.linalg.qr(np.random.default_rng(0).normal(size=(self.size, self.dim)))[0]
        basis = np.stack([self.tangent(state, seed + 0 * state) for seed in seeds.T], axis=1)
        gram = np.stack([self._against(state, basis, basis[:, i]) for i in range(self.dim)], 1)
        return covariance.try_factor(gram)[0].inverse @ basis

    def _against(self, state: Array, basis: Array, vectors: Array) -> Array:
        return np.column_stack([self.inner(state, row, vectors) for row in basis.swapaxes(0, 1)])

    def whiten(self, state: Array, vectors: Array) -> Array:
        return self._against(state, self._frames(state), vectors)

    def unwhiten(self, state: Array, coordinates: Array) -> Array:
        return linalg.matvec(self._frames(state).mT, coordinates)

    def flat(self, state: Array, vectors: Array) -> Array:
        axes = np.stack([self.tangent(state, axis + 0 * state) for axis in np.eye(self.size)], 1)
        return self._against(state, axes, self.tangent(state, vectors))

    def sharp(self, state: Array, covectors: Array) -> Array:
        frames = self._frames(state)
        return linalg.matvec(frames.mT, linalg.matvec(frames, covectors))

    def metric_gradient(self, state: Array, left: Array, right: Array) -> Array:
        def total(points: Array) -> Array:
            a, b = self.tangent(points, left), self.tangent(points, right)
            return anp.sum(self.inner(points, a, b)) + 0 * anp.sum(points)

        return grad(total)(state)

    def curvature(self, state: Array, a: Array, b: Array, c: Array) -> Array:
        return self._call(self._metric.curvature, a, b, c, state)

    def exp(self, state: Array, velocity: Array) -> Array:
        return self._call(self._metric.exp, velocity, state)

    def log(self, start: Array, end: Array) -> Array:
        return self._call(self._metric.log, end, start) * (start != end).any(axis=1)[:, None]

    def squared_dist(self, start: Array, end: Array) -> Array:
        velocity = self.log(start, end)
        return self.inner(start, velocity, velocity)

    def transport(self, state: Array, velocity: Array, vectors: Array) -> Array:
        """Use the space's own transport, and refuse one that is not parallel.

        Parallel transport keeps a vector's length, and its angle with the geodesic.
        """
        carried, heading = (
            self._call(self._metric.parallel_transport, v, state, velocity)
            for v in (vectors, velocity)
        )
        before = self._gram(state, vectors, velocity)
        after = self._gram(self.exp(state, velocity), carried, heading)
        sizes = np.array([before[0], np.sqrt(before[0] * before[2]), before[2]])
        name = type(self._space).__name__.lstrip("_")
        require(
            ~(np.abs(after - before) > MAX_DISTORTION * sizes).any(axis=0),
            f"the fibre {name} cannot be used for transport: the "
            f"parallel_transport of its {type(self._metric).__name__} changes lengths or angles",
        )
        return carried

    def _gram(self, state: Array, a: Array, b: Array) -> Array:
        return np.array([self.inner(state, *pair) for pair in ((a, a), (a, b), (b, b))])
