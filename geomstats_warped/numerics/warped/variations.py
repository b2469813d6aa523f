"""The variational equations of `flow`, solved on the nodes of its steps.

Scale the time to 1, and each u_q to be 1 at the start, so that V = Σ e_q u_q and fibre q
runs w_q = ∫ u_q dt times its velocity. At a fixed τ, with primes for derivatives by s,

    d²δs/dτ² = −V″ δs/2 − Σ δe_q u_q′/2,     δt = ∫ a′ δs dτ,     δw_q = ∫ (a u_q)′ δs dτ.

After each step the variations slide back by δτ = −δt/a, to be those at a fixed time.
"""

import math
from typing import NamedTuple

import numpy as np

from geomstats_warped.numerics.compiled.jit import compiled, kernel
from geomstats_warped.numerics.compiled.lanes import WIDTH, Real, any_lane, total
from geomstats_warped.numerics.compiled.matrix import Matrix, constant, empty, few, store, workspace
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.warped import flow
from geomstats_warped.numerics.warped.flow import MOMENT, NODE, TWICE, WEIGHT, Progress
from geomstats_warped.numerics.warped.route import FAILED
from geomstats_warped.numerics.warped.tables import RATE, Tables, bend, evaluate, locate, value

#: A variation may swing or grow while s stands still. A step spans at most this phase of
#: it, in which the iteration settles and the rule errs by less than rounding.
MAX_PHASE = 2.0
#: The rows of `Fields.changes`: δs, δ(ds/dτ), and from there on each δw_q.
LEVEL, RISE, RUN = range(3)
#: Its columns: by s, by y, and from there on by each e_q.
BY_LEVEL, BY_RISE, BY_SQUARE = range(3)


class Fields(NamedTuple):
    """The variations of one geodesic."""

    #: For each fibre: β_q² at the start, e_q, and w_q so far.
    units: Matrix
    squares: Matrix
    weights: Matrix
    changes: Matrix
    #: For each fibre, u_q and u_q′ at the nodes of a step.
    values: Matrix
    slopes: Matrix


def allocate(n: int) -> tuple[Array, Array]:
    """Return the floats and the lanes of `Fields` in n fibres."""
    return np.empty(2 * (n + 3) ** 2 + 8 * n + 16), np.empty((2 * n + 4, WIDTH))


@compiled(forceinline=True)
def _swing(rule: Matrix, span: float, level: float, rise: float, stiff: Real, push: Real) -> Real:
    """Return δs at the nodes, where d²δs/dτ² = push − stiff·δs, from δs and its rate."""
    straight = shift = level + span * rise * rule[NODE]
    for _ in range(flow.MAX_SWEEPS):
        previous = shift
        shift = straight + span**2 * flow.primitive(rule, TWICE, push - stiff * shift)
        if not any_lane(abs(shift - previous) > flow.SETTLED * total(rule[WEIGHT] * abs(shift))):
            break
    return shift


@compiled(forceinline=True)
def _advance(
    tables: Tables, rule: Matrix, fields: Fields, level: float, now: Progress, time: float
) -> bool:
    """Take the variations through the last step, unless it is too long for them."""
    units, squares, weights, changes, values, slopes = fields
    place, span = locate(tables, level, now.nodes), now.span / time
    edges, gains, rate_slope = evaluate(tables, place, RATE)
    rate, stiff, is_smooth = edges + gains, constant(rule, 0.0), True
    for q in few(units.rows):
        edges, gains, own_slope = evaluate(tables, place, q + 1)
        values[q], slopes[q] = units[q] * (edges + gains), units[q] * own_slope
        stiff += squares[q] * (units[q] * bend(tables, place, q + 1)) / 2
        # `flow` does not look at a fibre in which the geodesic stands still.
        speed = rate * values[q]
        is_smooth &= flow.tail_of(rule, speed) < flow.MAX_TAIL * total(rule[WEIGHT] * speed)
    if not is_smooth or any_lane(span**2 * abs(stiff) > MAX_PHASE**2):
        return False

    end, force = locate(tables, level, now.change), 0.0
    for q in few(units.rows):
        weights[q] += span * total(rule[WEIGHT] * rate * values[q])
        force -= squares[q] * (units[q] * evaluate(tables, end, q + 1)[2]) / 2
    for j in few(changes.columns):
        push = -0.5 * slopes[j - BY_SQUARE] if j >= BY_SQUARE else constant(rule, 0.0)
        shift = _swing(rule, span, changes[LEVEL, j], changes[RISE, j], stiff, push)
        pull, delay = push - stiff * shift, span * total(rule[WEIGHT] * rate_slope * shift)
        slide = -delay / value(tables, end, RATE)
        changes[LEVEL, j] += span * (changes[RISE, j] + span * total(rule[MOMENT] * pull))
        changes[LEVEL, j] += slide * now.rise * time
        changes[RISE, j] += span * total(rule[WEIGHT] * pull) + slide * force
        for q in few(units.rows):
            gain = total(rule[WEIGHT] * (rate_slope * values[q] + rate * slopes[q]) * shift)
            changes[RUN + q, j] += span * gain - delay * (units[q] * value(tables, end, q + 1))
    return True


@compiled(forceinline=True)
def _follow(
    tables: Tables, flight: flow.Flight, fields: Fields, level: float, rise: float, time: float
) -> Progress:
    """Follow a geodesic with its variations."""
    now = flow.depart(flight, rise, time)
    for _ in range(flow.MAX_STEPS):
        after = flow.step(tables, flight, level, time, now, np.False_)
        if after.span == 0 or _advance(tables, flight.rule, fields, level, after, time):
            now = after
        else:
            longest = flow.RETRY * abs(after.span)
            now = Progress(FAILED, now.change, now.rise, now.left, longest, 0.0, now.nodes)
        if now.status != FAILED:
            break
    return now


@kernel
def vary(
    shots: Array,
    memory: flow.Memory,
    floats: Array,
    lanes: Array,
    tables: Tables,
    levels: Array,
    lengths: Array,
    rises: Array,
    runs: Array,
    all_weights: Array,
    all_slopes: Array,
    jacobians: Array,
) -> None:
    """Follow geodesics, and write the arrays of their `Variation`."""
    n, work, packs = tables.n_parts, workspace(floats), workspace(lanes)
    flight, slopes, jacobian = flow.flight(memory, n), empty(work, n, 1), empty(work, n + 1, n + 2)
    units, squares, weights = empty(work, n, 1), empty(work, n, 1), empty(work, n, 1)
    changes = empty(work, RUN + n, BY_SQUARE + n)
    fields = Fields(units, squares, weights, changes, empty(packs, n, 1), empty(packs, n, 1))
    for row in range(len(levels)):
        start, length = locate(tables, levels[row], 0.0), lengths[row]
        rate = value(tables, start, RATE)
        # A geodesic of no length stands still for a time of 1.
        speed, time = (1.0, length) if length > 0 else (0.0, 1.0)
        for q in few(n):
            edge, gain, slope = evaluate(tables, start, q + 1)
            units[q], squares[q], weights[q] = 1 / (edge + gain), (length * runs[row, q]) ** 2, 0.0
            slopes[q] = -slope * units[q] / (2 * rate)
            flight.momenta[q], flight.travel[q] = speed * runs[row, q] * math.sqrt(units[q]), 0.0
        for i in few(changes.rows):
            for j in few(changes.columns):
                changes[i, j] = 1.0 if i == j < RUN else 0.0
        now = _follow(tables, flight, fields, levels[row], speed * rises[row], time)

        end_rate = value(tables, locate(tables, levels[row], now.change), RATE)
        for i in few(n + 1):
            for j in few(n + 2):
                found = changes[RUN + i - 1, j] / weights[i - 1] if i else changes[LEVEL, j]
                jacobian[i, j] = found if i else found * end_rate
            # The units were held fixed, but β_q² changes with the start: by 2k_q in its log.
            jacobian[i, BY_LEVEL] = jacobian[i, BY_LEVEL] / rate + (slopes[i - 1] if i else 0.0)
            for q in few(n):
                jacobian[i, BY_LEVEL] += 2 * slopes[q] * squares[q] * jacobian[i, BY_SQUARE + q]
        shots[row].status, shots[row].change = now.status, now.change
        store(all_weights, row, weights)
        store(all_slopes, row, slopes)
        store(jacobians, row, jacobian)
