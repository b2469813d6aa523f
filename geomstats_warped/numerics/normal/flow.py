"""The exponential map of normals, in closed form.

For the velocity (x, B) at N(0, I), let G² = B² + 2xxᵀ and S = sinh(G/2) G⁻¹. The matrix
M = G coth(G/2) − B is positive definite, and the geodesic ends at N(μ, TTᵀ) with
μ = 2M⁻¹x and T = M⁻¹S⁻¹. Whitened by T, its velocity there is

    x = ½ S⁻¹μ,     B = S⁻¹M⁻¹ (B G coth(G/2) − G²) S.
"""

import math
from typing import NamedTuple

import numpy as np

from geomstats_warped.errors import OutOfRangeError
from geomstats_warped.numerics.arithmetic import TINY
from geomstats_warped.numerics.compiled import dense, symmetric
from geomstats_warped.numerics.compiled.jit import compiled, kernel, memory
from geomstats_warped.numerics.compiled.lanes import Mask, any_lane, where
from geomstats_warped.numerics.compiled.matrix import (
    Matrix,
    Workspace,
    constant,
    empty,
    load,
    pack_size,
    store,
    workspace,
)
from geomstats_warped.numerics.failures import require
from geomstats_warped.numerics.matrices import stacks
from geomstats_warped.numerics.matrices.linalg import outer
from geomstats_warped.numerics.rows import Array

#: Variances change by up to e^θ, where θ is the largest eigenvalue of G. Past this
#: θ, float64 holds no result.
MAX_ANGLE = 1400.0
#: M loses a factor e^θ to cancellation, so longer geodesics are followed in steps.
STEP_ANGLE = 4.0
TOO_LONG = "the geodesic leaves the range of float64; shorten the tangent vector"


class Motion(NamedTuple):
    """Normals N(shift, FFᵀ) with F = `frame`, and tangent vectors (x, B) whitened by F."""

    shift: Array
    frame: Array
    x: Array
    B: Array


@compiled
def square_of_g(work: Workspace, x: Matrix, B: Matrix) -> Matrix:
    """Return G²."""
    square = dense.gram(work, B)
    for i in range(x.rows):
        for j in range(x.rows):
            square[i, j] += 2.0 * x[i] * x[j]
    return square


@compiled
def _advance(
    work: Workspace, motion: Motion, basis: Matrix, angles: Matrix, active: Mask, at_end: bool
) -> None:
    """Apply the closed form in the eigenvectors of G, which are the rows of `basis`."""
    work, n = workspace(work), basis.rows
    B, M, rate = empty(work, n, n), empty(work, n, n), empty(work, n, n)
    dense.congruence(work, B, basis, motion.B)
    S, coth = empty(work, n, 1), empty(work, n, 1)
    for i in range(n):
        growth = math.expm1(angles[i])
        S[i] = 0.5 * growth / (angles[i] * math.sqrt(1.0 + growth))
        coth[i] = angles[i] * (2.0 + growth) / growth
        for j in range(n):
            M[i, j] = -B[i, j]
        M[i, i] += coth[i]
    T = dense.gram(work, dense.invert_lower(work, dense.cholesky(work, M)).T)
    half_mean = dense.product(work, T, dense.product(work, basis, motion.x))
    frame = dense.product(work, motion.frame, basis.T)
    half_shift = dense.product(work, frame, half_mean)
    for i in range(n):
        motion.shift[i] = where(active, motion.shift[i] + 2.0 * half_shift[i], motion.shift[i])
        scale = 1.0 / S[i]
        motion.x[i] = where(active, scale * half_mean[i], motion.x[i])
        for j in range(n):
            T[j, i] *= scale
            rate[j, i] = (B[j, i] * coth[i] - where(i == j, angles[i] * angles[i], 0.0)) * S[i]
    dense.copy_where(active, motion.frame, dense.product(work, frame, T))
    if not at_end:
        dense.multiply(B, T.T, rate)
        for i in range(n):
            for j in range(n):
                motion.B[i, j] = where(active, 0.5 * (B[i, j] + B[j, i]), motion.B[i, j])


@kernel
def _flow(
    room: Array,
    frames: Array,
    xs: Array,
    Bs: Array,
    end_shifts: Array,
    end_frames: Array,
    end_xs: Array,
    end_Bs: Array,
) -> bool:
    n, in_range = xs.shape[1], True
    for first in range(0, len(xs), pack_size(room)):
        work = workspace(room)
        shift, x, B = empty(work, n, 1), load(work, xs, first), load(work, Bs, first)
        motion = Motion(shift, load(work, frames, first), x, B)
        for i in range(n):
            shift[i] = 0.0
        done, steps = 0, constant(x, 1.0)
        while any_lane(steps > done):
            scratch = workspace(work)
            basis = empty(scratch, n, n)
            dense.set_identity(basis)
            angles = symmetric.eigenvalues(scratch, square_of_g(scratch, x, B), basis)
            if done == 0:
                angle = math.sqrt(abs(dense.extremes(angles)[1])) + TINY
                fits = angle < MAX_ANGLE
                in_range &= not any_lane(~fits)
                steps = where(fits, np.ceil(angle / STEP_ANGLE), 1.0)
                shift[0] = where(fits, 0.0, math.nan)
                dense.rescale(x, 1.0 / steps)
                dense.rescale(B, 1.0 / steps)
                dense.rescale(angles, 1.0 / (steps * steps))
            for i in range(n):
                angles[i] = math.sqrt(abs(angles[i])) + TINY
            done += 1
            at_end = end_Bs.shape[1] == 0 and not any_lane(steps > done)
            _advance(scratch, motion, basis, angles, steps >= done, at_end)
        dense.rescale(x, steps)
        dense.rescale(B, steps)
        store(end_shifts, first, shift)
        store(end_frames, first, motion.frame)
        store(end_xs, first, x)
        store(end_Bs, first, B)
    return in_range


def largest_angle(x: Array, B: Array) -> Array:
    """Return θ, the largest eigenvalue of G."""
    return np.sqrt(stacks.eigh(B @ B + 2 * outer(x, x), with_vectors=False)[0].max(axis=1))


def flow(frame: Array, x: Array, B: Array, with_velocity: bool = False) -> Motion:
    """Follow geodesics to time 1, from N(0, FFᵀ) with velocities whitened by F = `frame`."""
    rate = np.empty(B.shape if with_velocity else (len(B), 0, 0))
    end = Motion(np.empty(x.shape), np.empty(B.shape), np.empty(x.shape), rate)
    if not _flow(memory(x.shape[1], 20), frame, x, B, *end):
        require(np.isfinite(end.shift), TOO_LONG, OutOfRangeError)
    return end
