"""Reverse-mode derivatives of any geometry, from its own geodesics."""

import numpy as np

from geomstats_warped.errors import ConvergenceError
from geomstats_warped.numerics.geometry import Geometry, State
from geomstats_warped.numerics.rows import Array, ratio, require

#: A step small enough to measure how fast neighbouring geodesics part.
PROBE = 1e-8
#: How far they may part in a difference of fourth order, which then errs as
#: much by truncation as by rounding.
STEP = 1e-3
STENCIL = {1: 2 / 3, -1: -2 / 3, 2: -1 / 12, -2: 1 / 12}
#: A central difference over this share of the step has ten times the rounding
#: error, and must agree to the tolerance.
CHECK, TOLERANCE = 0.0707, 1e-5
#: A nudge that moves the far end by more than `STEP` shows a growth of 1e9, by
#: which the rounding of the covector itself costs the sixth digit.
NUDGE = 1e-12
UNSTABLE = "the geodesic magnifies rounding errors too much to differentiate exp"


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
    state = geometry.centered(state)
    end, end_velocity = geometry.flow(state, velocity)
    end_state = geometry.prepare(end)
    push = geometry.sharp(end_state, covector)
    size = np.sqrt(geometry.inner(end_state, push, push))
    push = ratio(push, size[:, None])
    scale = np.minimum(geometry.step_scale(state), geometry.step_scale(end_state))
    scale = np.broadcast_to(scale, size.shape)

    def phase(step: Array, direction: Array = push) -> Array:
        point, back = geometry.flow(end_state, -(end_velocity + step[:, None] * direction))
        return np.stack([point, -geometry.flat(geometry.prepare(point), back)])

    def jacobi(stencil: dict[int, float], step: Array) -> Array:
        change = sum(weight * phase(k * step) for k, weight in stencil.items())
        field, momentum = change / step[:, None]
        field = geometry.tangent(state, field)
        by_start = momentum - geometry.metric_gradient(state, velocity, field)
        return np.stack([-field, geometry.sharp(state, by_start)])

    def length(vectors: Array) -> Array:
        return np.sqrt(np.sum([geometry.inner(state, v, v) for v in vectors], axis=0))

    start = geometry.exp(state, 0 * velocity)
    oblique = np.tile(np.cos(np.arange(geometry.dim)) / np.sqrt(geometry.dim), (len(size), 1))
    miss = phase(NUDGE * scale, geometry.unwhiten(end_state, oblique))[0] - start
    stable = length(geometry.to_tangent(miss, start)[None]) < STEP * scale
    require(stable | (size == 0), UNSTABLE, ConvergenceError)

    probe = PROBE * scale
    parted = geometry.tangent(state, (phase(probe) - phase(-probe))[0])
    step = STEP * scale / np.maximum(length(parted[None]) / (2 * probe), 1.0)
    fields = jacobi(STENCIL, step)
    error = length(fields - jacobi({1: 0.5, -1: -0.5}, CHECK * step))
    require((error < TOLERANCE * length(fields)) | (size == 0), UNSTABLE, ConvergenceError)
    by_velocity, by_start = fields * size[:, None]
    return geometry.flat(state, by_velocity), geometry.flat(state, by_start)
