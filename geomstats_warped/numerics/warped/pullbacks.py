"""The chain rule that joins the `Variation` of a profile to the derivatives of the fibres.

A vector is split into its part u in the fibres and its vertical speed y = α σ̇. Held
parallel, it keeps y and β_q u_q while the start rises. While the start moves by ξ in the
fibres, with k_q = d log β_q/dr,

    δy = Σ k_q β_q² ⟨ξ, u⟩_q,      δu_q = −k_q y ξ_q.
"""

import functools
from typing import NamedTuple

import numpy as np

from geomstats_warped.errors import OutOfRangeError
from geomstats_warped.numerics.arithmetic import dot, ratio
from geomstats_warped.numerics.failures import require
from geomstats_warped.numerics.geometry import NO_DERIVATIVE, Geometry, Pull, State
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.warped.profile import Link, Profile, Variation

#: A Jacobi field that shrinks to this share of its flat size keeps only four or five digits.
CONJUGATE = 1e-6
TOO_STEEP = "the derivative is too large for float64"


class Departure(NamedTuple):
    """Geodesics at their start: the point, the velocity in the fibres and reduced, and more."""

    location: State
    sigma: Array
    u: Array
    link: Link
    variation: Variation


def join(fiber_part: Array, scale_part: Array) -> Array:
    """Return points or vectors [x, σ]."""
    return np.concatenate([fiber_part, scale_part[:, None]], axis=1)


def _stacked(first: Array | float, rest: Array) -> Array:
    """Put a vertical column before those of the fibres."""
    return np.column_stack([np.broadcast_to(first, len(rest)), rest])


def _columns(gradient: Array) -> tuple[Array, Array, Array]:
    """Split a gradient by (r, y, e_q)."""
    return gradient[:, 0], gradient[:, 1], gradient[:, 2:]


def _tilt(fiber: Geometry, start: Departure, z: Array, z_rise: Array) -> Array:
    """Return the gradient by ξ of ⟨(z, z_rise), velocity⟩, from δy and δu alone."""
    slopes, y = start.variation.slopes, start.link.length * start.link.rise
    scale = functools.partial(fiber.scale_parts, start.location)
    return scale(start.u, slopes * z_rise[:, None]) - scale(z, slopes * y[:, None])


def pull_exp(
    fiber: Geometry, profile: Profile, start: Departure, covector: Array
) -> tuple[Array, Array]:
    """Return the gradients of ``covector · exp`` by the velocity and by the start."""
    location, sigma, u, _, (end_sigma, weights, _, jacobian) = start
    alpha, betas = profile.scales(sigma)
    require(np.isfinite(jacobian), TOO_STEEP, OutOfRangeError)
    scale = functools.partial(fiber.scale_parts, location)
    shift = scale(u, weights)
    by_shift, by_location = fiber.exp_pullback(location, shift, covector[:, :-1])
    by_height = covector[:, -1] / profile.scales(end_sigma)[0]
    by_end = _stacked(by_height, fiber.part_inner(location, by_shift, shift))
    by_r, by_y, by_e = _columns(np.vecmat(by_end, jacobian))
    by_u = scale(by_shift, weights / betas**2) + scale(u, 2 * by_e)
    by_location = scale(by_location, betas**-2) + _tilt(fiber, start, by_u, by_y)
    return join(by_u, by_y / alpha), join(by_location, by_r / alpha)


def _inverse_differential(jacobian: Array, speeds: Array, spreads: Array) -> Array:
    """Invert the differential of the reduced exp, in orthonormal frames at both ends.

    Its columns are for y and the `speeds` √e_q. Its rows are for r and β_q(end) d_q, which
    is √e_q times the `spreads` w_q β_q(end)/β_q.
    """
    rows, columns = _stacked(1.0, spreads * speeds), _stacked(1.0, 2 * speeds)
    matrix = rows[:, :, None] * (jacobian[:, :, 1:] * columns[:, None])
    matrix += _stacked(0.0, spreads)[:, :, None] * np.eye(rows.shape[1])
    require(np.isfinite(matrix), TOO_STEEP, OutOfRangeError)
    require(np.linalg.slogdet(matrix).sign != 0, NO_DERIVATIVE)
    inverse = np.linalg.inv(matrix)
    require(np.abs(inverse) < 1 / CONJUGATE, NO_DERIVATIVE)
    return inverse


def pull_log(fiber: Geometry, profile: Profile, start: Departure, fiber_pull: Pull) -> Pull:
    """Return the gradients of ⟨z, log⟩ as a function of z, given those of the fibre's log U.

    With p_q = β_q²⟨z, u⟩_q and u_q = U_q/w_q, it changes by z's vertical speed times δy,
    less Σ p_q δlog(w_q/β_q), and by what U does. Multipliers λ of the equations
    "the geodesic ends at r_end and runs d_q = |U_q|" take δy and δe_q out of that.
    """
    location, sigma, u, link, (end_sigma, weights, _, jacobian) = start
    scale = functools.partial(fiber.scale_parts, location)
    (alpha, betas), (end_alpha, end_betas) = profile.scales(sigma), profile.scales(end_sigma)
    speeds, spreads = link.length[:, None] * link.run, weights * (end_betas / betas)
    inverse = _inverse_differential(jacobian, speeds, spreads)

    def pull(vector: Array) -> tuple[Array, Array]:
        z, z_rise = vector[:, :-1], alpha * vector[:, -1]
        along = betas**2 * fiber.part_inner(location, z, u)
        by_r, by_y, by_e = _columns(-np.vecmat(along, jacobian[:, 1:]))
        multipliers = np.vecmat(_stacked(by_y + z_rise, 2 * speeds * by_e), inverse)
        by_height, by_speeds = multipliers[:, 0], multipliers[:, 1:] * spreads
        by_r -= dot(_stacked(by_height, by_speeds * speeds), jacobian[:, :, 0])
        by_log = scale(z + scale(u, ratio(by_speeds, speeds)), betas**2 / weights)
        by_location, by_end = fiber_pull(by_log)
        by_location = scale(by_location, betas**-2) - _tilt(fiber, start, z, z_rise)
        return join(by_location, by_r / alpha), join(by_end, by_height * end_alpha)

    return pull
