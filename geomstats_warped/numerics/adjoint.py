"""Reverse-mode derivatives of any geometry, from its own geodesics."""

import numpy as np

from geomstats_warped.numerics.geometry import Geometry, State
from geomstats_warped.numerics.rows import Array, ratio

#: A step small enough to measure how fast neighbouring geodesics part.
PROBE = 1e-8
#: How far they may part in a difference of fourth order, which then errs as
#: much by truncation as by rounding.
STEP = 1e-3
STENCIL = {1: 2 / 3, -1: -2 / 3, 2: -1 / 12, -2: 1 / 12}


def squared_dist(geometry: Geometry, start: State, end: State) -> Array:
    """Return the derivative of the squared distance by `start`."""
    return -2 * geometry.flat(start, geometry.log(start, end))


def exp(geometry: Geometry, state: State, velocity: Array, covector: Array) -> tuple[Array, Array]:
    """Pull a covector at the end of geodesics back to their velocity and start.

    The geodesic flow is symplectic, so both come from one Jacobi field: the
    one that vanishes at the end and leaves it along the covector. That field
    is a derivative of the reversed flow in a single direction, whatever the
    dimension.
    """
    end, end_velocity = geometry.flow(state, velocity)
    end_state = geometry.prepare(end)
    push = geometry.sharp(end_state, covector)
    size = np.sqrt(geometry.inner(end_state, push, push))
    push = ratio(push, size[:, None])
    scale = np.minimum(geometry.step_scale(state), geometry.step_scale(end_state))

    def phase(step: Array) -> Array:
        point, back = geometry.flow(end_state, -(end_velocity + step[:, None] * push))
        return np.stack([point, -geometry.flat(geometry.prepare(point), back)])

    probe = PROBE * scale * np.ones_like(size)
    parted = geometry.tangent(state, (phase(probe) - phase(-probe))[0])
    growth = np.sqrt(geometry.inner(state, parted, parted)) / (2 * probe)
    step = STEP * scale / np.maximum(growth, 1.0)
    change = sum(weight * phase(k * step) for k, weight in STENCIL.items())
    field, momentum = change * (size / step)[:, None]
    field = geometry.tangent(state, field)
    by_start = momentum - geometry.metric_gradient(state, velocity, field)
    tangential = geometry.flat(state, geometry.sharp(state, by_start))
    return -geometry.flat(state, field), tangential
