"""A geometry that calls the methods of a space of geomstats."""

import functools
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import autograd.numpy as anp
import geomstats.backend as gs
import numpy as np
from autograd import grad, make_vjp
from autograd.tracer import isbox
from geomstats.geometry.base import VectorSpaceOpenSet
from geomstats.geometry.quotient_metric import QuotientMetric

from geomstats_warped._base import overrides, tensors
from geomstats_warped._base.autodiff import detached
from geomstats_warped.errors import OutOfRangeError
from geomstats_warped.numerics.arithmetic import TINY
from geomstats_warped.numerics.failures import require, rows_of
from geomstats_warped.numerics.geometry import Geometry, Pull
from geomstats_warped.numerics.matrices import covariance, linalg
from geomstats_warped.numerics.matrices.covariance import ROUNDING
from geomstats_warped.numerics.rows import Array

#: A transport may change inner products by this share. That leaves room for one that integrates
#: an equation; a wrong formula is off by far more.
MAX_DISTORTION = 1e-4
#: Relative to the largest, a Gram matrix has eigenvalues near 1e-16 for vectors of no length.
NULL_EIGENVALUE = 1e-11
#: Numbers in each argument of one call of `inner_product`: 8 MB.
CALL_NUMBERS = 2**20


def _in_backend(method: Any, *arrays: Array, **keywords: Any) -> Array:
    """Call a method of geomstats on arrays, whatever its backend computes with."""
    result = method(*map(gs.array, arrays), **keywords)
    result = tensors.to_array(result) if tensors.is_tensor(result) else result
    if isinstance(result, np.ndarray) and result.dtype.kind == "c":
        cause = f"geomstats' {method.__qualname__} has no real result here"
        require(np.atleast_1d(result.imag == 0), cause, OutOfRangeError)
        return result.real
    return result


class Foreign(Geometry):
    """Any other space, through its own methods, and as accurate as those."""

    def __init__(self, space: Any, metric: Any):
        self._space, self._metric = space, metric
        self.size, self.dim = math.prod(space.shape), space.dim
        self._own_dists = overrides.replaced(metric, overrides.DISTANCES)
        # geomstats gives a quotient the dimension of its total space.
        if isinstance(metric, QuotientMetric):
            self.dim = self._rank()

    def _rank(self) -> int:
        """Return the rank of the metric at a random point."""
        before = np.random.get_state()
        point = self.random(1, 1.0)
        np.random.set_state(before)
        values = np.linalg.eigvalsh(self._basis(point)[1][0])
        return int(np.sum(values > NULL_EIGENVALUE * values[-1]))

    def _call(self, method: Any, *rows: Array, **keywords: Any) -> Array:
        shaped = [anp.reshape(array, (-1, *self._space.shape)) for array in rows]
        return anp.reshape(_in_backend(method, *shaped, **keywords), (len(rows[0]), -1))

    def prepare(self, points: Array) -> Array:
        name = type(self._space).__name__
        require(self.contains(points, ROUNDING), f"does not belong to {name}; use its projection")
        return points

    def contains(self, points: Array, tolerance: float) -> Array:
        if not isinstance(self._space, VectorSpaceOpenSet):
            return self._call(self._space.belongs, points, atol=tolerance)[:, 0]
        # `atol` has units, and serves a whole batch. So we test the linear constraints,
        # such as symmetry, against the size of each point, and the space tests the rest.
        linear = self._call(self._space.embedding_space.projection, points)
        slack = np.maximum(tolerance * np.abs(points).max(axis=1), TINY)
        inside = self._call(self._space.belongs, linear, atol=slack.min())[:, 0]
        return inside & (np.abs(points - linear).max(axis=1) <= slack)

    def project(self, points: Array) -> Array:
        return self._call(self._space.projection, points)

    def random(self, count: int, bound: float) -> Array:
        points = detached(self._space.random_point(max(count, 2)))
        return np.reshape(points, (-1, self.size))[:count]

    def to_tangent(self, vectors: Array, points: Array) -> Array:
        with self._tracing() if isbox(vectors) or isbox(points) else nullcontext():
            return self._call(self._space.to_tangent, vectors, points)

    def tangent(self, state: Array, vectors: Array) -> Array:
        return self.to_tangent(vectors, state)

    def inner(self, state: Array, left: Array, right: Array) -> Array:
        return self._call(self._metric.inner_product, left, right, state)[:, 0]

    def _inners(self, state: Array, left: Array, right: Array, i: Array, j: Array) -> Array:
        """Return ⟨left[r, i], right[r, j]⟩ at each point r, in few calls of bounded size."""
        shape, result = self._space.shape, np.empty(len(state) * len(i))
        left, right, state = (v.reshape(v.shape[:-1] + shape) for v in (left, right, state))
        # Given one base point, a metric decomposes it once.
        is_shared, step = (state == state[0]).all(), max(1, CALL_NUMBERS // self.size)
        for start in range(0, len(result), step):
            r, k = np.divmod(np.arange(start, min(start + step, len(result))), len(i))
            result[start : start + step] = _in_backend(
                self._metric.inner_product,
                left[r, i[k]],
                right[r, j[k]],
                state[0 if is_shared else r],
            )
        return result.reshape(len(state), len(i))

    def _against(self, state: Array, basis: Array, vectors: Array) -> Array:
        each = np.arange(basis.shape[1])
        return self._inners(state, basis, vectors[:, None], each, 0 * each)

    def _tangents(self, state: Array, vectors: Array) -> Array:
        """Project the same vectors at every point."""
        rows = self.tangent(state.repeat(len(vectors), axis=0), np.tile(vectors, (len(state), 1)))
        return rows.reshape(len(state), *vectors.shape)

    def _basis(self, state: Array) -> tuple[Array, Array]:
        """Return bases that vary smoothly, from fixed generic vectors, and their Gram matrices."""
        seeds = np.linalg.qr(np.random.default_rng(0).normal(size=(self.size, self.dim)))[0]
        basis, (i, j) = self._tangents(state, seeds.T), np.triu_indices(self.dim)
        gram = np.empty((len(state), self.dim, self.dim))
        gram[:, i, j] = gram[:, j, i] = self._inners(state, basis, basis, i, j)
        return basis, gram

    def _frames(self, state: Array) -> Array:
        """Return orthonormal bases, found once for each distinct point."""
        points, first, which = np.unique(state, axis=0, return_index=True, return_inverse=True)
        basis, gram = self._basis(points)
        factored, is_definite = covariance.try_factor(gram)
        with rows_of(first):
            require(is_definite, f"{type(self._metric).__name__} is singular there, to rounding")
        return (factored.inverse @ basis)[which.ravel()]

    def whiten(self, state: Array, vectors: Array) -> Array:
        return self._against(state, self._frames(state), vectors)

    def unwhiten(self, state: Array, coordinates: Array) -> Array:
        return linalg.matvec(self._frames(state).mT, coordinates)

    def flat(self, state: Array, vectors: Array) -> Array:
        axes = self._tangents(state, np.eye(self.size))
        return self._against(state, axes, self.tangent(state, vectors))

    def sharp(self, state: Array, covectors: Array) -> Array:
        frames = self._frames(state)
        return linalg.matvec(frames.mT, linalg.matvec(frames, covectors))

    def curvature(self, state: Array, a: Array, b: Array, c: Array) -> Array:
        return self._call(self._metric.curvature, a, b, c, state)

    def exp(self, state: Array, velocity: Array) -> Array:
        return self._call(self._metric.exp, velocity, state)

    def log(self, start: Array, end: Array) -> Array:
        return self._call(self._metric.log, end, start) * (start != end).any(axis=1)[:, None]

    def squared_dist(self, start: Array, end: Array) -> Array:
        if "dist" in self._own_dists:
            return self._call(self._metric.dist, start, end)[:, 0] ** 2
        if self._own_dists:
            return self._call(self._metric.squared_dist, start, end)[:, 0]
        # geomstats' closed forms lose more digits for near points than its logarithms do.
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

    # Derivatives. That of the distance is a logarithm. The others are autograd's, of the
    # space's own code.

    def dist_gradients(self, start: Array, end: Array) -> tuple[Array, Array, Array]:
        if self._own_dists:
            raise NotImplementedError(self._refusal("overrides its distance"))
        return super().dist_gradients(start, end)

    def _refusal(self, cause: str) -> str:
        return f"There is no such derivative through {type(self._metric).__name__}, which {cause}."

    @contextmanager
    def _tracing(self) -> Iterator[None]:
        """Say why autograd cannot follow the space, if so."""
        if os.environ.get("GEOMSTATS_BACKEND") != "autograd":
            raise NotImplementedError(self._refusal("needs GEOMSTATS_BACKEND=autograd for it"))
        try:
            yield
        except (TypeError, ValueError, NotImplementedError) as error:
            raise NotImplementedError(self._refusal(f"autograd cannot follow: {error}")) from error

    def _vjp(self, function: Any, a: Array, b: Array, covector: Array) -> tuple[Array, Array]:
        with self._tracing():
            found = make_vjp(lambda both: function(*both))((a, b))[0](covector)
        cause = self._refusal("has a derivative that is not finite here")
        require(np.isfinite(np.hstack(found)), cause.removesuffix("."), NotImplementedError)
        return found

    def connection(self, state: Array, v: Array, w: Array) -> Array:
        """Apply Koszul's formula, 2⟨Γ(a, v), w⟩ = ∂ₐ⟨v, w⟩ + ∂ᵥ⟨a, w⟩ − ∂_w⟨a, v⟩."""

        def slope(left: Array, right: Array) -> Array:
            def total(points: Array) -> Array:
                a, b = self.tangent(points, left), self.tangent(points, right)
                return anp.sum(self.inner(points, a, b)) + 0 * anp.sum(points * a)

            return grad(total)(state)

        with self._tracing():
            twist = grad(lambda a: anp.sum(slope(a, w) * v - slope(a, v) * w))(v)
            return self.flat(state, self.sharp(state, slope(v, w) + twist)) / 2

    def exp_pullback(self, state: Array, velocity: Array, covector: Array) -> tuple[Array, Array]:
        found = self._vjp(lambda x, v: self.exp(x, self.tangent(x, v)), state, velocity, covector)
        by_velocity = self.sharp(state, found[1])
        turning = self.connection(state, velocity, by_velocity)
        return by_velocity, self.sharp(state, found[0] - turning)

    def log_pullback(self, start: Array, end: Array) -> tuple[Array, Pull]:
        velocity = self.log(start, end)

        def pull(vectors: Array) -> tuple[Array, Array]:
            own_log = functools.partial(self._call, self._metric.log)
            by_end, by_start = self._vjp(own_log, end, start, self.flat(start, vectors))
            by_start = self.sharp(start, by_start + self.connection(start, velocity, vectors))
            return by_start, self.flat(end, self.sharp(end, by_end))

        return velocity, pull
