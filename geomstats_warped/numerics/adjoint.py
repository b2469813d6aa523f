"""Reverse-mode derivatives by coordinates, from the Jacobi fields of any geometry."""

import numpy as np

from geomstats_warped.numerics.failures import rows_of
from geomstats_warped.numerics.geometry import Geometry, State
from geomstats_warped.numerics.rows import Array, take


def inner(geometry: Geometry, state: State, left: Array, right: Array) -> Array:
    """Return the derivative of ⟨left, right⟩ by the point."""
    return geometry.connection(state, left, right) + geometry.connection(state, right, left)


def exp(geometry: Geometry, state: State, velocity: Array, covector: Array) -> tuple[Array, Array]:
    """Pull a covector at the end of geodesics back to their velocity and their start."""
    by_velocity, by_start = geometry.exp_pullback(state, velocity, covector)
    turning = geometry.connection(state, velocity, by_velocity)
    return geometry.flat(state, by_velocity), geometry.flat(state, by_start) + turning


def log(geometry: Geometry, start: State, end: State, covector: Array) -> tuple[Array, Array]:
    """Pull a covector on the tangent part of logarithms back to their start and their end."""
    velocity, pull = geometry.log_pullback(start, end)
    vector = geometry.sharp(start, covector)
    by_start, by_end = pull(vector)
    return geometry.flat(start, by_start) - geometry.connection(start, velocity, vector), by_end


def _from_origin(
    geometry: Geometry, origin: State, other: State, times: Array, covectors: Array
) -> tuple[Array, Array, Array]:
    """Differentiate exp(t log(other)) at `origin` by both points and by the times."""
    velocity, pull = geometry.log_pullback(origin, other)
    rows = np.arange(len(velocity)).repeat(len(times))
    state, rates = take(origin, rows), velocity[rows]
    steps = np.tile(times, len(velocity))[:, None] * rates
    with rows_of(rows):
        by_step, by_point = geometry.exp_pullback(state, steps, covectors.reshape(steps.shape))
    by_origin, by_other = pull(times @ by_step.reshape(covectors.shape))
    by_origin = by_origin + by_point.reshape(covectors.shape).sum(axis=1)
    by_time = geometry.inner(state, by_step, rates).reshape(covectors.shape[:2])
    return geometry.flat(origin, by_origin), by_other, by_time


def geodesic(
    geometry: Geometry, times: Array, start: State, end: State, covectors: Array
) -> tuple[Array, Array, Array]:
    """Pull covectors on the shortest geodesics back to both ends, and to the times.

    Each point is reached from the nearer end, so that rounding grows over half the length.
    """
    covectors = covectors.reshape(len(covectors), len(times), geometry.size)
    by_ends, by_time = np.zeros((2, len(covectors), geometry.size)), np.zeros(covectors.shape[:2])
    for side, which in enumerate((times <= 0.5, times > 0.5)):
        if which.any():
            pair, shares = ((end, start), 1 - times) if side else ((start, end), times)
            near, far, rate = _from_origin(geometry, *pair, shares[which], covectors[:, which])
            by_ends[side] += near
            by_ends[1 - side] += far
            by_time[:, which] = -rate if side else rate
    return by_ends[0], by_ends[1], by_time
