"""From a start to the nearest maximum of the likelihood.

A quasi-Newton method finds a smooth maximum. If the density has a corner at
its centre, as Laplace's does, a maximum may sit on a sample, so those nearby are
tried. The ellipsoid method takes whatever is left.
"""

from typing import NamedTuple

import numpy as np

from geomstats_warped.numerics.fitting import ellipsoid
from geomstats_warped.numerics.fitting.likelihood import Likelihood, Sets, Steps
from geomstats_warped.numerics.learners import descent
from geomstats_warped.numerics.rows import Array, put, take
from geomstats_warped.numerics.warped.geometry import Scaled

#: A smooth maximum is reached at this norm of the natural gradient.
TOLERANCE = 1e-9
#: Steps of the quasi-Newton method; a smooth maximum takes about ten.
MAX_ITERATIONS = 100
#: The descent measures rounding against the loss, whose zero means nothing. It sees the
#: loss shifted to start at this value, a large one for a log density.
NOMINAL_LOSS = 100.0
#: A fall of the loss by less than this may be rounding.
LOSS_ROUNDING = 1e-12
#: Nearby samples that are tried as the location, and how often a climb may move to one.
N_NEIGHBORS, MAX_HOPS = 64, 50
#: The ellipsoid takes the loss for convex, which holds only nearby. So it ends with a run of
#: this radius, and after a run that ends near its rim, it restarts this much wider.
LAST_RADIUS, RADIUS_GROWTH, MAX_RESTARTS = 1e-3, 10.0, 20
#: A log density has a corner if its slope at this multiple of 1/β is above this multiple of β.
CORNER_RADIUS, CORNER_SLOPE = 1e-8, 1e-4


class Summits(NamedTuple):
    """Where climbs ended, with their losses, and whether those are local minima."""

    points: Array
    loss: Array
    converged: Array


def _descend(likelihood: Likelihood, start: Array, sets: Sets) -> Summits:
    floor = likelihood.loss_at(start, sets) - NOMINAL_LOSS
    steps = Steps(likelihood)

    def objective(laws: Scaled, rows: Array) -> descent.Slope:
        own = sets if len(rows) == len(start) else take(sets, rows)
        loss, downhill = likelihood.assess(laws, own)
        loss[~np.isfinite(downhill).all(axis=1)] = np.inf
        reach = likelihood.reach(laws.sigma)
        return descent.Slope(loss - floor[rows], downhill, np.ones(len(rows)), reach)

    points, loss, slope, *_ = descent.minimize(steps, objective, start, TOLERANCE, MAX_ITERATIONS)
    location, sigma = steps.prepare(points)
    blur = likelihood.resolution(location) * likelihood.rates(sigma)[1]
    return Summits(points, np.fmin(loss + floor, np.inf), slope <= np.maximum(TOLERANCE, blur))


def _hop(likelihood: Likelihood, found: Summits, sets: Sets) -> None:
    """Move summits to a nearby sample and descend again, for as long as that is better."""
    beta = likelihood.rates(found.points[:, -1])[1]
    slope = likelihood.law.slope(CORNER_RADIUS / beta, found.points[:, -1], 0)
    rows = np.flatnonzero(-slope > CORNER_SLOPE * beta)
    for hop in range(MAX_HOPS):
        if not rows.size:
            return
        (points, loss, converged), own = take((found, sets), rows)
        r = likelihood.distances(points[:, None, :-1], own.samples)[:, 0]
        nearest = np.where(own.weights > 0, r, np.inf).argsort(axis=1)[:, :N_NEIGHBORS]
        trials = np.take_along_axis(own.samples, nearest[..., None], axis=1).swapaxes(0, 1)
        trials = np.dstack([trials, np.broadcast_to(points[:, -1], trials.shape[:2])])
        losses = np.array([likelihood.loss_at(trial, own) for trial in trials])
        # A climb that stalled beside a sample moves onto it even for no gain.
        margin = np.where(converged | bool(hop), LOSS_ROUNDING, -descent.NOISE * NOMINAL_LOSS)
        better = np.flatnonzero(losses.min(axis=0) < loss - margin)
        rows, start = rows[better], trials[losses.argmin(axis=0)[better], better]
        if rows.size:
            put(found, rows, _descend(likelihood, start, take(own, better)))
    found.converged[rows] = False


def climb(likelihood: Likelihood, start: Array, sets: Sets) -> Summits:
    """Climb from each start, on its own set, by the fast methods."""
    found = _descend(likelihood, start, sets)
    _hop(likelihood, found, sets)
    return found


def finish(likelihood: Likelihood, start: Array, sets: Sets) -> Summits:
    """Go on from where `climb` stalled."""
    points, converged, rows = start.copy(), np.zeros(len(start), bool), np.arange(len(start))
    radius = likelihood.reach(start[:, -1])
    for _ in range(MAX_RESTARTS):
        found, done = ellipsoid.minimize(likelihood, points[rows], take(sets, rows), radius)
        moved = likelihood.separation(np.stack([points[rows], found], axis=1))[:, 0, 1]
        is_within = moved < radius / 2
        is_last = is_within & (radius <= LAST_RADIUS)
        points[rows], converged[rows] = found, done & is_last
        wider = np.minimum(RADIUS_GROWTH * radius, likelihood.reach(found[:, -1]))
        rows, radius = take((rows, np.where(is_within, LAST_RADIUS, wider)), ~is_last)
        if not rows.size:
            break
    return Summits(points, likelihood.loss_at(points, sets), converged)
