"""Safeguarded Newton minimisation of f(K), for a batch of pairs at once."""

from typing import NamedTuple

import numpy as np

from geomstats_warped.numerics.linalg import frobenius
from geomstats_warped.numerics.normal.lift import Gram, Problem, Quadratic, Singular
from geomstats_warped.numerics.rows import TINY, Array, take

MAX_CG_ITERATIONS = 60
#: The batch does not wait for this share of slow rows; they take another step.
STRAGGLERS = 0.2
#: The largest decrease of f that a first step may aim for.
FIRST_RADIUS = 2.0
#: A rise of f by this fraction may be rounding, so it rejects no step.
NOISE = 1e-10
#: Conjugate gradients cut the squared residual ρ to ρ · min(CAP, FORCING · ρ).
CAP, FORCING = 3e-2, 1e-2


class Tolerance(NamedTuple):
    """When to stop, relative to f.

    A last Newton step that gains g leaves an error of about g^1.5 in f, which
    `step` bounds; `residual` bounds what its linear solve may leave undone.
    """

    step: float
    residual: float
    #: Ordinary pairs take 3; a few extreme ones need over 100.
    iterations: int = 300


#: f is stationary, so its value is right well before the minimiser is.
FOR_VALUE = Tolerance(1e-13, 1e-15)
FOR_MINIMISER = Tolerance(1e-16, 1e-25)


class Minimum(NamedTuple):
    """Minimisers K, values f, and which rows converged."""

    skew: Array
    value: Array
    converged: Array


def _newton_step(model: Quadratic, enough: Array) -> tuple[Array, Array]:
    """Solve for the Newton step by preconditioned conjugate gradients.

    Where the curvature is negative the step goes on downhill, and stops. The
    second result tells the rows where that never happened.
    """
    residual = -model.gradient
    direction = model.precondition(residual)
    step = np.zeros_like(residual)
    rho = frobenius(residual, direction)
    target = np.maximum(np.minimum(CAP, FORCING * rho) * rho, enough)
    active = rho > enough
    stragglers = int(STRAGGLERS * np.count_nonzero(active))
    for _ in range(MAX_CG_ITERATIONS):
        if np.count_nonzero(active) <= stragglers:
            break
        image = model.hessian(direction)
        curvature = frobenius(direction, image)
        previous = rho + TINY * TINY
        alpha = (active * rho / (np.abs(curvature) + TINY * TINY))[:, None, None]
        step += alpha * direction
        residual -= alpha * image
        scaled = model.precondition(residual)
        rho = frobenius(residual, scaled)
        active &= (curvature > 0) & (rho > target)
        direction *= (active * rho / previous)[:, None, None]
        direction += scaled
    return step, rho <= target


def minimize(
    problem: Problem, skew: Array, method: type[Gram] | type[Singular], tolerance: Tolerance
) -> Minimum:
    """Descend from `skew` to a local minimum of f."""
    count = len(skew)
    result = Minimum(np.empty_like(skew), np.empty(count), np.zeros(count, bool))
    rows, radius = np.arange(count), np.full(count, FIRST_RADIUS)
    step, best = np.zeros_like(skew), np.full(count, np.inf)
    for _ in range(tolerance.iterations):
        trial = skew + step
        value, model = method.expand(problem, trial)
        turn, solved = _newton_step(model, tolerance.residual * value)
        gain = -0.5 * frobenius(model.gradient, turn)
        better = value <= best * (1 + NOISE)
        trusted = better & (gain <= radius)
        if np.count_nonzero(trusted) < len(rows):
            turn *= np.sqrt(np.minimum(1, radius / np.abs(gain)))[:, None, None]
            turn[~np.isfinite(gain)] = 0
            radius = np.where(trusted, radius, np.where(better, 4, 1 / 16) * radius)
            worse = np.flatnonzero(~better)
            trial[worse], turn[worse] = skew[worse], 0.25 * step[worse]
            value[worse] = best[worse]
        skew, step, best = trial, turn, value

        done = trusted & solved & (np.abs(gain) ** 1.5 <= tolerance.step * value)
        finished = np.count_nonzero(done)
        if finished == count:
            return Minimum(skew + step, value - gain, done)
        if finished:
            result.skew[rows], result.value[rows] = skew + step, value - gain
            result.converged[rows] = done
            if finished == len(rows):
                return result
            problem, skew, step, best, radius, rows = take(
                (problem, skew, step, best, radius, rows), np.flatnonzero(~done)
            )
    result.skew[rows], result.value[rows] = skew, best
    return result
