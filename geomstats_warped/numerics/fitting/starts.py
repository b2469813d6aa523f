"""Where a fit starts: at samples spread over the data, with scales that match their distances."""

from itertools import product

import numpy as np

from geomstats_warped.numerics.fitting.likelihood import Likelihood, Sets
from geomstats_warped.numerics.learners import karcher
from geomstats_warped.numerics.radial.law import LEVELS
from geomstats_warped.numerics.rows import Array, least_per_group, take

#: Samples that are tried as locations. A cluster with 1/24 of the weight gets one.
N_CANDIDATES = 24
#: For a law with shells, the midpoints among so many samples are tried too.
N_PAIRED = 9
#: A fit climbs from at most so many candidates; a law with shells has more maxima.
MAX_STARTS, MAX_SHELL_STARTS = 6, 24
#: The widest start puts the farthest sample at this one of `LEVELS`, well inside the support.
WIDEST_LEVEL = -3
#: A candidate within this Fisher distance of a better one is taken to lead to the same maximum.
SAME_BASIN = 0.5
#: The way from a candidate to the best one is tried at these times. The loss must fall to each
#: at this share of its mean rate; it levels off towards a maximum of the likelihood.
WAYPOINTS, STEADY = (0.1, 0.3, 0.6), 0.5
#: No fit starts where the law's radius responds to σ by less than this share of what it can;
#: such a law is nearly uniform, and the likelihood there nearly level.
LEAST_RESPONSE = 0.02
#: Scales tried, from a start's own to one that reaches the farthest sample.
N_WIDENINGS = 5
#: Scales tried over the whole supported range, if none of those reaches every sample.
N_LAST_RESORTS = 64


def ordered(sets: Sets) -> Sets:
    """Sort samples along a fixed, generic direction, and move those of no weight onto another.

    Equal samples become neighbours, and a fit does not depend on their order.
    """
    samples, weights = sets
    rows = np.arange(len(samples))[:, None]
    heaviest = samples[rows, weights.argmax(axis=1)[:, None]]
    samples = np.where(weights[..., None] > 0, samples, heaviest)
    order = (samples * np.cos(np.arange(samples.shape[2]))).sum(axis=2).argsort(axis=1)
    return Sets(samples[rows, order], weights[rows, order])


def _positions(weights: Array, levels: Array) -> Array:
    """Return where the running total of each row of weights passes each level."""
    totals = weights.cumsum(axis=1)
    return np.array([total.searchsorted(levels * total[-1]) for total in totals])


def thinned(sets: Sets, count: int) -> Sets:
    """Return `count` of the ordered samples, evenly spaced in weight, and the two at the ends.

    Those keep their own weight: under light tails, one outlier decides the fit.
    """
    if sets.weights.shape[1] <= count + 2:
        return sets
    chosen = _positions(sets.weights, (np.arange(count) + 0.5) / count)
    samples = np.take_along_axis(sets.samples, chosen[..., None], axis=1)
    ends = np.minimum(sets.weights[:, [0, -1]], 1 / count)
    weights = np.column_stack([ends[:, 0], np.full(chosen.shape, 1 / count), ends[:, 1]])
    samples = np.hstack([sets.samples[:, :1], samples, sets.samples[:, -1:]])
    return Sets(samples, weights / weights.sum(axis=1, keepdims=True))


def heaviest_point(sets: Sets) -> Array:
    """Return the point of each ordered set on which its equal samples put the most weight."""
    is_new = np.ones(sets.weights.shape, bool)
    is_new[:, 1:] = (sets.samples[:, 1:] != sets.samples[:, :-1]).any(axis=2)
    group = is_new.cumsum() - 1
    totals = np.bincount(group, sets.weights.ravel())[group].reshape(is_new.shape)
    return sets.samples[np.arange(len(totals)), totals.argmax(axis=1)]


def _scale_for(likelihood: Likelihood, radius: Array, level: int) -> Array:
    """Return the σ at which the law's quantile of number `level` is `radius`."""
    log_sigma, log_radii = likelihood.law.log_quantiles
    response = np.abs(np.gradient(log_radii[:, level]))
    order = log_radii[:, level].argsort()
    order = order[response[order] >= LEAST_RESPONSE * response.max()]
    found = np.interp(np.log(radius), log_radii[order, level], log_sigma[order])
    return np.clip(np.exp(found), *likelihood.bounds)


def _best_scale(likelihood: Likelihood, r: Array, scales: Array, weights: Array) -> Array:
    """Return the best of the scales (trials, ...) for distances (..., n), and its loss."""
    losses = np.array([likelihood.loss(r, sigma, weights) for sigma in scales])
    return np.take_along_axis(np.array([scales, losses]), losses.argmin(axis=0)[None, None], 1)[
        :, 0
    ]


def distinct(likelihood: Likelihood, points: Array, losses: Array, gap: float) -> Array:
    """Tell which points (sets, k, size + 1) have no better one within the Fisher distance `gap`."""
    rank = losses.argsort(axis=1, kind="stable").argsort(axis=1)
    is_beaten = (likelihood.separation(points) < gap) & (rank[:, None] < rank[..., None])
    return ~is_beaten.any(axis=2) & ((losses < np.inf) | (rank == 0))


def _locations(likelihood: Likelihood, sets: Sets) -> Array:
    """Return candidates (sets, k, size): a centroid and samples.

    A law with shells may be centred where there is no sample, so it gets midpoints too.
    """
    (count, n), base = sets.weights.shape, likelihood.base
    average = karcher.averaging(np.arange(count).repeat(n), sets.weights.ravel(), count)
    centroid = base.centroid(sets.samples.reshape(-1, base.size), average)
    locations = [centroid[:, None], thinned(sets, N_CANDIDATES).samples]
    if likelihood.law.has_shells:
        ends = thinned(sets, N_PAIRED).samples
        pairs = ends[:, np.column_stack(np.triu_indices(ends.shape[1], 1))].reshape(-1, base.size)
        halves = karcher.averaging(np.arange(len(pairs)) // 2, np.ones(len(pairs)), len(pairs) // 2)
        locations.append(base.centroid(pairs, halves).reshape(count, -1, base.size))
    return np.hstack(locations)


def _scales(likelihood: Likelihood, r: Array, weights: Array) -> Array:
    """Return scales (trials, sets, k) at which quantiles of the law and of the distances meet.

    A shell may hold any share of the samples, so there every pair of quantiles is matched.
    """
    order = r.argsort(axis=2)
    below = np.take_along_axis(weights[:, None], order, axis=2).cumsum(axis=2)
    places = np.stack([(below < level).sum(axis=2) for level in LEVELS[:-1]], axis=2)
    radii = np.take_along_axis(r, np.take_along_axis(order, places, axis=2), axis=2)
    # The candidate itself says nothing of the scale.
    farthest, levels = r.max(axis=2), range(radii.shape[2])
    radii = np.maximum(radii, np.where(r > 0, r, farthest[..., None]).min(axis=2, keepdims=True))
    matches = product(levels, levels) if likelihood.law.has_shells else ((i, i) for i in levels)
    scales = [_scale_for(likelihood, radii[..., seen], level) for seen, level in matches]
    return np.array([*scales, _scale_for(likelihood, farthest, WIDEST_LEVEL)])


def _slides(
    likelihood: Likelihood, start: Array, goal: Array, sets: Sets, high: Array, low: Array
) -> Array:
    """Tell where the loss falls steadily from `high` at `start` to `low` at `goal`.

    Such a start lies on the slope of the same maximum, and need not be climbed.
    """
    base = likelihood.base
    location = base.prepare(start[:, :-1])
    shift, losses = base.log(location, base.prepare(goal[:, :-1])), [high]
    for time in WAYPOINTS:
        sigma = start[:, -1] * (goal[:, -1] / start[:, -1]) ** time
        point = np.column_stack([base.exp(location, time * shift), sigma])
        losses.append(likelihood.loss_at(point, sets))
    steady = (high - low) * np.diff([0, *WAYPOINTS])[:, None]
    return (-np.diff(losses, axis=0) > STEADY * steady).all(axis=0)


def choose(likelihood: Likelihood, sets: Sets) -> tuple[Array, Array]:
    """Return starts for small, ordered sets, and the set of each, rising."""
    locations = _locations(likelihood, sets)
    r = likelihood.distances(locations, sets.samples)
    scales = _scales(likelihood, r, sets.weights)
    sigma, losses = _best_scale(likelihood, r, scales, sets.weights[:, None])
    points = np.dstack([locations, sigma])
    is_start = distinct(likelihood, points, losses, SAME_BASIN)
    rank = np.lexsort((losses, ~is_start)).argsort(axis=1)
    most = MAX_SHELL_STARTS if likelihood.law.has_shells else MAX_STARTS
    owners, index = np.nonzero(is_start & (rank < most))
    points, losses = points[owners, index], losses[owners, index]
    if likelihood.law.has_shells:
        return points, owners
    best = least_per_group(losses, owners)[owners]
    slides = _slides(likelihood, points, points[best], take(sets, owners), losses, losses[best])
    return take((points, owners), ~slides | (best == np.arange(len(best))))


def widened(likelihood: Likelihood, points: Array, sets: Sets) -> Array:
    """Return starts whose scale allows for far samples, which a thinned set may have lacked."""
    r, own = likelihood.distances(points[:, None, :-1], sets.samples)[:, 0], points[:, -1]
    scales = np.geomspace(own, _scale_for(likelihood, r.max(axis=1), WIDEST_LEVEL), N_WIDENINGS)
    sigma, losses = _best_scale(likelihood, r, np.clip(scales, *likelihood.bounds), sets.weights)
    if (lost := np.flatnonzero(losses == np.inf)).size:
        scales = np.geomspace(*likelihood.bounds, N_LAST_RESORTS)[:, None].repeat(len(lost), 1)
        sigma[lost] = _best_scale(likelihood, r[lost], scales, take(sets, lost).weights)[0]
    return np.column_stack([points[:, :-1], sigma])
