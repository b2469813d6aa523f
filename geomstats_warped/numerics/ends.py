"""Geodesics whose two ends are given: followed from the start, unless they are long."""

import numpy as np

from geomstats_warped.numerics.failures import rows_of
from geomstats_warped.numerics.geometry import Geometry, State
from geomstats_warped.numerics.rows import Array, take


def is_long(geometry: Geometry, start: State, velocity: Array) -> Array:
    """Tell which geodesics would miss their ends, if followed from their starts."""
    return geometry.inner(start, velocity, velocity) > geometry.safe_length**2


def geodesic(geometry: Geometry, start: State, velocity: Array, end: State, times: Array) -> Array:
    """Return the points at these times, of shape (rows, times, size)."""
    points, long = (
        np.empty((len(velocity), len(times), geometry.size)),
        is_long(geometry, start, velocity),
    )
    rows, which = np.nonzero(np.broadcast_to(~long[:, None], points.shape[:2]))
    if rows.size:
        with rows_of(rows):
            steps = times[which, None] * velocity[rows]
            points[rows, which] = geometry.exp(take(start, rows), steps)
    rows = np.flatnonzero(long)
    if rows.size:
        with rows_of(rows):
            points[rows] = geometry.long_geodesic(*take((start, end), rows), times)
    return points


def transport(
    geometry: Geometry, start: State, velocity: Array, end: State, vectors: Array
) -> Array:
    """Carry vectors in parallel to the ends."""
    long = is_long(geometry, start, velocity)
    if not long.any():
        return geometry.transport(start, velocity, vectors)
    result = np.empty(vectors.shape)
    for rows, carry, way in (
        (np.flatnonzero(~long), geometry.transport, velocity),
        (np.flatnonzero(long), geometry.long_transport, end),
    ):
        if rows.size:
            with rows_of(rows):
                result[rows] = carry(*take((start, way, vectors), rows))
    return result
