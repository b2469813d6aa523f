"""Newton's method for f(K), with conjugate gradients and a trust region, for one pair."""

import math
from typing import NamedTuple

from geomstats_warped.numerics.compiled import dense
from geomstats_warped.numerics.compiled.jit import compiled
from geomstats_warped.numerics.compiled.lanes import Mask, Real, any_lane, where
from geomstats_warped.numerics.compiled.matrix import Matrix, Workspace, constant, empty, workspace
from geomstats_warped.numerics.normal import objective
from geomstats_warped.numerics.normal.objective import Quadratic, Spectrum
from geomstats_warped.numerics.normal.start import Compliance, Start

#: Without rounding, conjugate gradients would end within n²/2 iterations.
SPARE_CG_ITERATIONS = 20
#: The largest decrease of f that a first step may aim for.
FIRST_RADIUS = 1.0
#: A rise of f by this fraction may be rounding, so it rejects no step.
NOISE = 1e-10
#: Conjugate gradients stop at a squared residual of g · min(CAP, FORCING · g), where g is
#: twice their gain. The first residual is no yardstick: a poor preconditioner inflates it.
CAP, FORCING = 2e-1, 1e-2
#: The squared cosine that Jacobi's method may leave at the first guess.
FIRST_COSINE = 1e-5


class Tolerance(NamedTuple):
    """When to stop, relative to f.

    A last Newton step that gains g leaves an error of about g^1.5 in f, which `step`
    bounds. `residual` bounds what its linear solve may leave undone, and `cosine` the
    squared cosines that Jacobi's method may leave.
    """

    step: Real
    residual: Real
    cosine: Real


class Minimum(NamedTuple):
    """The least f that was found, and the gain that one more step promised."""

    value: Real
    converged: Mask
    iterations: Real
    residual: Real


@compiled
def _dot(left: Matrix, right: Matrix) -> Real:
    """Return the Frobenius product of skew matrices."""
    total = constant(left, 0.0)
    for i in range(left.rows):
        for j in range(i):
            total += left[i, j] * right[i, j]
    return 2.0 * total


@compiled
def _precondition(work: Workspace, out: Matrix, compliance: Compliance, skew: Matrix) -> None:
    entrywise, end = compliance
    if end.rows:
        dense.multiply(out, dense.product(workspace(work), end, skew), end)
    for i in range(out.rows):
        out[i, i] = 0.0
        for j in range(i):
            out[i, j] = entrywise[i, j] * skew[i, j] + where(end.rows > 0, out[i, j], 0.0)
            out[j, i] = -out[i, j]


@compiled
def _newton_step(
    work: Workspace, step: Matrix, model: Quadratic, compliance: Compliance, enough: Real
) -> tuple[Real, Mask]:
    """Solve for `step` by preconditioned conjugate gradients; return its gain in f.

    Where the curvature is negative it stops, after one step downhill if it has made none.
    The second result tells whether the solve reached its target instead.
    """
    work, n = workspace(work), step.rows
    residual, scaled = empty(work, n, n), empty(work, n, n)
    direction, image = empty(work, n, n), empty(work, n, n)
    for i in range(n):
        for j in range(n):
            step[i, j], residual[i, j] = 0.0, -model.gradient[i, j]
    _precondition(work, direction, compliance, residual)
    rho, gained, target = _dot(residual, direction), constant(step, 0.0), enough
    active = rho > enough
    for _ in range(SPARE_CG_ITERATIONS + n * n):
        if not any_lane(active):
            break
        objective.apply_hessian(work, image, model, direction)
        curvature = _dot(direction, image)
        length = where((curvature > 0.0) | (gained == 0.0), rho / abs(curvature), 0.0)
        for i in range(n):
            for j in range(n):
                step[i, j] = where(active, step[i, j] + length * direction[i, j], step[i, j])
                residual[i, j] -= length * image[i, j]
        _precondition(work, scaled, compliance, residual)
        gained = where(active, gained + length * rho, gained)
        target = max(min(FORCING * gained, CAP) * gained, enough)
        previous, rho = rho, where(active, _dot(residual, scaled), rho)
        active &= (curvature > 0.0) & (rho > target)
        keep = rho / previous
        for i in range(n):
            for j in range(n):
                direction[i, j] = scaled[i, j] + keep * direction[i, j]
    return -0.5 * _dot(model.gradient, step), rho <= target


@compiled
def minimize(
    work: Workspace,
    start: Start,
    spectrum: Spectrum,
    wanted: Mask,
    far: Mask,
    tolerance: Tolerance,
    max_iterations: int,
) -> Minimum:
    """Move `start.skew` to a local minimum of f, in the `wanted` lanes."""
    work, (problem, _, skew, compliance), n = workspace(work), start, start.skew.rows
    trial, step, proposal = empty(work, n, n), empty(work, n, n), empty(work, n, n)
    dense.copy(trial, skew)
    best = result = residual = constant(skew, math.inf)
    radius, iterations = constant(skew, FIRST_RADIUS), constant(skew, 0.0)
    active = wanted
    for iteration in range(max_iterations):
        scratch = workspace(work)
        cosine = tolerance.cosine * min(best, 1.0)
        if iteration == 0:
            cosine = where(far, cosine, FIRST_COSINE)
        value = objective.evaluate(scratch, problem, trial, spectrum, where(active, cosine, 2.0))
        model = objective.expand(scratch, problem, spectrum)
        if any_lane(far):
            objective.invert_diagonal(scratch, compliance.entrywise, model, far)
            dense.rescale(compliance.end, where(far, 0.0, 1.0))
        better = active & (value <= best * (1.0 + NOISE))
        enough = where(better, tolerance.residual * value, math.inf)
        gain, solved = _newton_step(scratch, proposal, model, compliance, enough)

        # A worse trial is given up for a shorter step from the best point.
        trusted = better & (gain <= radius)
        share = where(trusted, 1.0, math.sqrt(radius / abs(gain)))
        radius *= where(trusted, 1.0, where(better, 2.0, 1 / 4))
        done = trusted & solved & (abs(gain) * math.sqrt(abs(gain)) <= tolerance.step * value)
        done &= iteration > 0
        for i in range(n):
            for j in range(n):
                step[i, j] = where(better, share * proposal[i, j], 0.4 * step[i, j])
                skew[i, j] = where(better, trial[i, j], skew[i, j])
                trial[i, j] = skew[i, j] + step[i, j]
                skew[i, j] = where(done, trial[i, j], skew[i, j])
        best, residual = where(better, value, best), where(better, abs(gain), residual)
        result = where(done, value - gain, where(active, best, result))
        iterations += where(active, 1.0, 0.0)
        active &= ~done
        if not any_lane(active):
            break
    return Minimum(result, ~active, iterations, residual)
