"""One geodesic for each pair, from the start that its groups of axes give."""

import math
from typing import NamedTuple

import numpy as np

from geomstats_warped.numerics.chunks import interruptibly
from geomstats_warped.numerics.compiled import dense
from geomstats_warped.numerics.compiled.jit import compiled, kernel, memory
from geomstats_warped.numerics.compiled.lanes import WIDTH, Mask, any_lane, where
from geomstats_warped.numerics.compiled.matrix import (
    columns,
    constant,
    empty,
    load,
    pack_size,
    store,
    workspace,
)
from geomstats_warped.numerics.normal import newton, objective, start
from geomstats_warped.numerics.normal.newton import Tolerance
from geomstats_warped.numerics.normal.objective import Problem
from geomstats_warped.numerics.rows import Array

#: f is stationary, so its value is right well before the minimiser is.
FOR_VALUE = Tolerance(1e-13, 1e-14, 1e-16)
FOR_VELOCITY = Tolerance(1e-16, 1e-25, 1e-26)
#: In a flat or narrow valley a small step can hide a long way down.
THOROUGHLY = Tolerance(1e-19, 1e-27, 0.0)
#: The descent under a tilt only has to get close.
TILTED_STEP, TILTED_ITERATIONS = 1e-7, 20
#: An iteration on a pack of lanes costs n⁵ at worst. So much takes a third of a second.
MAX_QUICK_WORK = 2e8
#: Valleys get that narrow only far past this size of an entry of R.
FAR_ENTRY = 1e5
#: A pair may have several geodesics if its reach ‖μ‖‖ν‖ passes this. The least reach
#: that was seen with several is nine times as large.
RIVAL_REACH = 1e3


class Geodesics(NamedTuple):
    """Squared lengths, with the velocities (x, B) if they were asked for.

    `error` is 0 for an ordinary pair, estimates the rounding in the value of one that may
    have rivals, and is infinite if Newton's method did not converge; then the value is
    an upper bound. That method made `iterations` steps, and one more promised to gain
    `residual`.
    """

    value: Array
    error: Array
    iterations: Array
    residual: Array
    x: Array
    B: Array


@compiled
def _care(problem: Problem, usual: Tolerance) -> tuple[Tolerance, Mask, Mask]:
    """Return the tolerance for a pair, whether it is far, and whether it may have rivals."""
    mu, nu = problem.mean.T, problem.dual_mean.T
    reach = math.sqrt(dense.row_dot(mu, 0, mu, 0) * dense.row_dot(nu, 0, nu, 0))
    size = max(dense.largest(problem.origin), 1.0)
    far = size > FAR_ENTRY
    tolerance = Tolerance(
        where(far, THOROUGHLY.step, usual.step),
        where(far, THOROUGHLY.residual, usual.residual),
        # A large row pollutes a small one by its size times their cosine.
        where(far, THOROUGHLY.cosine, usual.cosine / size),
    )
    return tolerance, far, far | (reach > RIVAL_REACH)


@kernel
def _descend(
    room: Array,
    means: Array,
    logs: Array,
    groups: Array,
    tilts: Array,
    max_iterations: int,
    report: Array,
    xs: Array,
    Bs: Array,
) -> bool:
    n, with_velocity, in_doubt = means.shape[1], xs.shape[1] > 0, False
    usual = FOR_VELOCITY if with_velocity else FOR_VALUE
    for first in range(0, len(means), pack_size(room)):
        work = workspace(room)
        mean, log_std = load(work, means, first), load(work, logs, first)
        begin = start.prepare(work, mean, log_std, load(work, groups, first))
        problem, skew = begin.problem, begin.skew
        tolerance, far, doubtful = _care(problem, usual)
        spectrum = objective.Spectrum(
            empty(work, n, 2 * n), empty(work, n, n), empty(work, n, 1), empty(work, n, 1)
        )
        dense.set_identity(columns(spectrum.whole, n, n))
        if max_iterations == 0:
            dense.rescale(skew, constant(skew, 0.0))
            value = objective.evaluate(work, problem, skew, spectrum, tolerance.cosine)
            store(report[0], first, value)
            continue

        tilt = load(work, tilts, first)[0]
        if any_lane(abs(tilt) > 0.0):
            problem.tilt[0], enough = tilt, min(max_iterations, TILTED_ITERATIONS)
            rough = Tolerance(constant(skew, TILTED_STEP), tolerance.residual, tolerance.cosine)
            newton.minimize(work, begin, spectrum, abs(tilt) > 0.0, far, rough, enough)
            problem.tilt[0] = 0.0
        found = newton.minimize(work, begin, spectrum, far | True, far, tolerance, max_iterations)
        in_doubt |= any_lane(doubtful | ~found.converged)

        error = constant(mean, 0.0)
        if with_velocity or any_lane(doubtful):
            objective.evaluate(work, problem, skew, spectrum, tolerance.cosine)
        if any_lane(doubtful):
            error = where(doubtful, objective.rounding(work, problem, skew, spectrum), 0.0)
        store(report[0], first, found.value + where(found.converged, 0.0, error))
        store(report[1], first, where(found.converged, error, np.inf))
        store(report[2], first, found.iterations)
        store(report[3], first, found.residual)
        if with_velocity:
            x, B = objective.velocity(work, problem, spectrum, begin.axes)
            store(xs, first, x)
            store(Bs, first, B)
    return in_doubt


def descend(
    mean: Array,
    logs: Array,
    groups: Array,
    max_iterations: int,
    with_velocity: bool,
    tilts: Array | None = None,
) -> tuple[Geodesics, bool]:
    """Return geodesics from N(0, I) to N(mean, diag(exp(logs)²)), and whether any has an `error`.

    `groups` numbers the groups of each pair's axes. A pair with a tilt first descends under
    it. With no iterations, the value is that at K = 0.
    """
    count, n = mean.shape
    length = n if with_velocity else 0
    report, x, B = (
        np.empty((4, count)),
        np.empty((count, length)),
        np.empty((count, length, length)),
    )
    tilts = np.zeros(count) if tilts is None else tilts
    room = memory(n, 32, in_lanes=True)
    arguments = room, mean, logs, groups, tilts, max_iterations, report, x, B
    is_quick = (1 + count // WIDTH) * max_iterations * n**5 < MAX_QUICK_WORK
    in_doubt = _descend(*arguments) if is_quick else interruptibly(_descend, *arguments)
    return Geodesics(report[0], report[1], report[2], report[3], x, B), in_doubt
