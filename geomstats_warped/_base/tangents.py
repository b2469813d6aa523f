"""Tangent vectors as both spaces and metrics hand them out."""

from typing import Any

import numpy as np

from geomstats_warped._base import batching
from geomstats_warped._base.arguments import as_count, as_finite, broadcast
from geomstats_warped._base.autodiff import differentiable
from geomstats_warped.numerics.geometry import Geometry
from geomstats_warped.numerics.rows import Array


def project_vectors(geometry: Geometry, vector: Any, base_point: Any) -> Array:
    """Project onto tangent spaces."""
    tail = (geometry.size,)

    def rows(vector: Any, point: Any) -> tuple[tuple[int, ...], Array, Array]:
        vector, point = as_finite(vector, "vector", tail), as_finite(point, "base_point", tail)
        zeros = np.zeros(broadcast(vector=vector.shape[:-1], base_point=point.shape[:-1]) + tail)
        return zeros.shape, (vector + zeros).reshape(-1, *tail), (point + zeros).reshape(-1, *tail)

    def forward(vector: Any, point: Any) -> Array:
        shape, *both = rows(vector, point)
        return geometry.to_tangent(*both).reshape(shape)

    def backward(cotangent: Array, _: Array, vector: Any, point: Any) -> list[Array]:
        shape, vectors, points = rows(vector, point)
        found = geometry.to_tangent_pullback(vectors, points, cotangent.reshape(-1, *tail))
        return [gradient.reshape(shape) for gradient in found]

    return differentiable(forward, backward, vector, base_point)


def random_vectors(geometry: Geometry, base_point: Any, count: int, tail: tuple[int, ...]) -> Array:
    """Draw isotropic normal tangent vectors whose mean squared norm is 1."""
    base = batching.points(geometry, base_point, "base_point", tail)
    count = as_count(count, "the number of vectors", 0)
    shape = broadcast(base_point=base.shape, vectors=() if count == 1 else (count,))
    noise = np.random.normal(0, geometry.dim**-0.5, (*shape, geometry.dim))
    operands = [base, batching.plain(noise, "noise", (geometry.dim,))]
    return batching.apply(geometry.unwhiten, operands, tail, geometry.size)
