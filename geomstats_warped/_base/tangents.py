"""Tangent vectors as both spaces and metrics hand them out."""

from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.tracer import isbox

from geomstats_warped._base import batching
from geomstats_warped._base.arguments import as_count, as_finite, broadcast
from geomstats_warped.numerics.geometry import Geometry
from geomstats_warped.numerics.rows import Array


def project_vectors(geometry: Geometry, vector: Any, base_point: Any) -> Array:
    """Project onto tangent spaces, in a way that autograd can follow."""
    size = geometry.size
    vector, base_point = (
        value if isbox(value) else as_finite(value, name, (size,))
        for name, value in (("vector", vector), ("base_point", base_point))
    )
    shape = broadcast(vector=vector.shape[:-1], base_point=base_point.shape[:-1])
    zeros = np.zeros((*shape, size))
    rows = (anp.reshape(value + zeros, (-1, size)) for value in (vector, base_point))
    return anp.reshape(geometry.to_tangent(*rows), zeros.shape)


def random_vectors(geometry: Geometry, base_point: Any, count: int, tail: tuple[int, ...]) -> Array:
    """Draw isotropic normal tangent vectors whose mean squared norm is 1."""
    base = batching.points(geometry, base_point, "base_point", tail)
    count = as_count(count, "the number of vectors", 0)
    shape = broadcast(base_point=base.shape, vectors=() if count == 1 else (count,))
    noise = np.random.normal(0, geometry.dim**-0.5, (*shape, geometry.dim))
    operands = [base, batching.plain(noise, "noise", (geometry.dim,))]
    return batching.apply(geometry.unwhiten, operands, tail, geometry.size)
