"""Geodesics of any warping, by minimising an energy over polynomial paths.

For a path s(u) on [0, 1], with ⟨·⟩ the mean over u,

    F = J (K + Σ d_q² / I_q),    J = ⟨a⟩,   K = ⟨a s′²⟩,   I_q = ⟨a / β_q²⟩

is at least its squared length, with equality when time runs as a du. That pace
slows down near a pole, so the minimiser is smooth there too.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from geomstats_warped.numerics import chunks, covariance, gauss, linalg
from geomstats_warped.numerics.rows import EPS, Array, dot, least_per_group, put, take
from geomstats_warped.numerics.warped.tables import FAILED, OUTSIDE, SOLVED, Ends, Paths, Tables

#: Degrees tried in turn, until two agree on the unit velocity to this much.
DEGREES, AGREEMENT = (12, 24, 48, 96, 192, 384), 1e-9
#: Newton steps at the first degree, and at later ones, which start close.
FIRST_ITERATIONS, LATER_ITERATIONS = 60, 15
#: The largest change of s in one step.
MAX_STEP = 1.0
#: A path that has not converged and takes a this far down is leaving the manifold.
ESCAPING = 1e-3
#: A path that takes a this far down passes a pole, as the fast path can too.
DIVING = 0.05
#: Numbers in the Hessians of one call.
MAX_NUMBERS = 2**20


@functools.cache
def _basis(degree: int) -> tuple[Array, Array, Array, Array]:
    """Return nodes, weights, and a basis that vanishes at both ends, with its slopes."""
    rule = gauss.rule(degree * 3 // 2 + 4)
    slopes = legendre.legvander(2 * rule.nodes - 1, degree)[:, 1:]
    slopes = slopes * np.sqrt(2 * np.arange(1, degree + 1) + 1)
    return rule.nodes, rule.weights, rule.integral[:-1] @ slopes, slopes


def coefficients(bulge: Array) -> Array:
    """Return the first coefficients for offsets from the chord at `nodes()`."""
    return bulge @ np.linalg.pinv(_basis(DEGREES[0])[2]).T


def nodes() -> Array:
    """Return the values of u at which starting paths are given."""
    return _basis(DEGREES[0])[0]


class _Energy(NamedTuple):
    """F with its derivatives, the velocity at the start, and the least a."""

    value: Array
    gradient: Array
    hessian: Array
    velocity: Array
    least_a: Array


def _energy(tables: Tables, ends: Ends, shape: Array) -> _Energy:
    u, weights, phi, dphi = _basis(shape.shape[1])
    s = ends.start[:, None] + ends.change[:, None] * u + shape @ phi.T
    speed = ends.change[:, None] + shape @ dphi.T
    inside = ((s > tables.low) & (s < tables.high)).all(axis=1)
    s = np.where(inside[:, None], s, ends.start[:, None])
    log_a, k, log_betas = tables.at(s)
    first = tables.derivatives(s)
    g, dk, dg = first[0], first[1:], tables.second_derivatives(s)[0]
    log_a0, _, log_betas0 = tables.at(ends.start)

    # Lengths are in units of a at the start.
    a = weights * np.exp(log_a - log_a0[:, None])
    spans = ends.dists.T * np.exp(log_betas0 - log_a0)
    inverse = a * np.exp(-2 * (log_betas - log_betas0[:, :, None]))
    J, integrals = a.sum(axis=1), inverse.sum(axis=2)
    costs = spans**2 / integrals
    Q = dot(a, speed**2) + costs.sum(axis=0)

    pull = (costs / integrals)[:, :, None] * inverse
    rate, bend = g - 2 * k, dg + g * g
    by_s = a * g * speed**2 - (pull * rate).sum(axis=0)
    dJ, dQ = (a * g) @ phi, by_s @ phi + (2 * a * speed) @ dphi
    local = a * bend * (speed**2 + (Q / J)[:, None]) - (pull * (rate**2 + dg - 2 * dk)).sum(axis=0)
    half = phi.T @ (0.5 * local[:, :, None] * phi + (2 * a * g * speed)[:, :, None] * dphi)
    half += dphi.T @ (a[:, :, None] * dphi) + linalg.outer(dJ / J[:, None], dQ)
    for cost, change in zip(costs, (inverse * rate / integrals[:, :, None]) @ phi, strict=True):
        half += linalg.outer(cost[:, None] * change, change)

    # The momentum at the start is the derivative of F by it, which converges
    # twice as fast as the slope of the path.
    by_start = Q * ((a * g) @ (1 - u)) + J * (by_s @ (1 - u) - 2 * dot(a, speed))
    length = np.sqrt(J * Q)
    velocity = np.vstack([-0.5 * by_start, spans * J / integrals]) / length
    unit = np.exp(2 * log_a0)
    return _Energy(
        np.where(inside, J * Q * unit, np.inf),
        (Q[:, None] * dJ + J[:, None] * dQ) * unit[:, None],
        (half + half.mT) * (J * unit)[:, None, None],
        velocity.T,
        (a / weights).min(axis=1) / np.minimum(1, a[:, -1] / weights[-1]),
    )


def _descent(energy: _Energy) -> Array:
    """Return Newton steps, with the sign of any negative curvature reversed."""
    scale = 1 / np.sqrt(np.abs(linalg.diagonal(energy.hessian)))
    scaled = np.nan_to_num(energy.hessian * linalg.outer(scale, scale), posinf=0, neginf=0)
    target = -scale * energy.gradient
    convex = covariance.try_factor(scaled)[1]
    step = np.empty_like(target)
    step[convex] = np.linalg.solve(scaled[convex], target[convex, :, None])[:, :, 0]
    values, vectors = np.linalg.eigh(scaled[~convex])
    along = linalg.matvec(vectors.mT, target[~convex]) / (np.abs(values) + EPS)
    step[~convex] = linalg.matvec(vectors, along)
    return scale * step


def _minimize(tables: Tables, ends: Ends, shape: Array, iterations: int) -> tuple[Array, ...]:
    """Return the shapes, F, velocities and least a at local minima, and success."""
    count, phi = len(shape), _basis(shape.shape[1])[2]
    best = (np.full(count, np.inf), np.zeros((count, 1 + ends.dists.shape[1])), np.ones(count))
    shape, step, rows = shape.copy(), np.zeros_like(shape), np.arange(count)
    converged, last = np.zeros(count, bool), np.zeros(count, bool)
    for _ in range(iterations):
        trial = shape[rows] + step[rows]
        energy = _energy(tables, take(ends, rows), trial)
        better = energy.value <= best[0][rows] * (1 + 1e-13)
        better &= energy.value < np.inf
        step[rows[~better]] *= 0.25
        kept, energy = rows[better], take(energy, np.flatnonzero(better))
        shape[kept] = trial[better]
        put(best, kept, (energy.value, energy.velocity, energy.least_a))
        converged[kept] = last[kept]
        newton = _descent(energy)
        gain = -dot(newton, energy.gradient)
        last[kept] = gain <= AGREEMENT**1.5 * energy.value
        reach = np.abs(newton @ phi.T).max(axis=1, initial=0.0)
        step[kept] = newton / np.maximum(reach / MAX_STEP, 1.0)[:, None]
        rows = rows[~converged[rows] & (best[0][rows] < np.inf)]
        if not rows.size:
            break
    return shape, *best, converged


@chunks.serial_blas()
def relax(
    tables: Tables, ends: Ends, shape: Array, owners: Array, record: Array, residual: float
) -> Paths:
    """Relax starting paths into geodesics, dropping those that cannot win.

    Paths with the same owner compete, with each other and with the length
    ``record[owner]``. One that is dropped has an infinite length. Once a length has
    settled, its velocity need only agree to `residual`.
    """
    count, record = len(shape), record.copy()
    length, status = np.full(count, np.inf), np.full(count, FAILED)
    velocity, rows = np.full((count, 1 + ends.dists.shape[1]), np.inf), np.arange(count)
    for degree in DEGREES:
        shape = np.pad(shape, ((0, 0), (0, degree - shape.shape[1])))
        iterations = FIRST_ITERATIONS if degree == DEGREES[0] else LATER_ITERATIONS
        batches = np.array_split(
            np.arange(len(rows)), min(len(rows), 1 + len(rows) * degree**2 // MAX_NUMBERS)
        )
        results = [_minimize(tables, take(ends, rows[at]), shape[at], iterations) for at in batches]
        shape, value, found, least_a, converged = map(np.concatenate, zip(*results, strict=True))

        found_length, own = np.sqrt(value), owners[rows]
        agreement = np.abs(found - velocity[rows]).max(axis=1)
        steady = np.abs(length[rows] - found_length) < AGREEMENT**1.5 * found_length
        solved = converged & ((agreement < AGREEMENT) | (steady & (agreement < residual)))
        # What a higher degree may yet gain is taken to be thrice what this one did.
        hope = found_length - 3 * np.abs(length[rows] - found_length)
        hope[~converged] -= ESCAPING * found_length[~converged]
        # A coarse length may be too short, so only solved ones go on record.
        np.minimum.at(record, own[solved], found_length[solved])
        standard = record.copy()
        np.minimum.at(standard, own, found_length)
        alive = (found_length < np.inf) & (hope <= standard[own] * (1 + AGREEMENT))
        lead = np.zeros(len(record), int)
        leaders = least_per_group(found_length, own)
        lead[own[leaders]] = leaders
        twin = (np.abs(shape - shape[lead[own]]).max(axis=1) < AGREEMENT**0.5) & (
            lead[own] != np.arange(len(rows))
        )
        # A dive that has not beaten the record is the geodesic that set it.
        diving = ~solved & (least_a < DIVING) & (found_length > record[own] * (1 - AGREEMENT))
        alive &= ~twin & ~(diving & (degree >= DEGREES[2]))

        length[rows], velocity[rows] = np.where(alive, found_length, np.inf), found
        status[rows] = np.where(solved, SOLVED, np.where(least_a < ESCAPING, OUTSIDE, FAILED))
        rows, shape = rows[alive & ~solved], shape[alive & ~solved]
        if not rows.size:
            break
    return Paths(length, velocity[:, 0], velocity[:, 1:], status)
