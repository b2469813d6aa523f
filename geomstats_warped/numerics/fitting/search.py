"""The highest maximum of a likelihood that may have several, or none."""

import numpy as np

from geomstats_warped.errors import ConvergenceError, OutOfRangeError
from geomstats_warped.numerics.arithmetic import norm
from geomstats_warped.numerics.failures import require, rows_of
from geomstats_warped.numerics.fitting import starts
from geomstats_warped.numerics.fitting.climb import Summits, climb, finish
from geomstats_warped.numerics.fitting.likelihood import Likelihood, Sets
from geomstats_warped.numerics.rows import Array, least_per_group, put, take

#: Starts are chosen and first climbed on so many samples, which tell a loss to about 0.05.
N_SCOUTED = 512
#: A summit whose loss there is this far above the best is not followed up.
HOPELESS = 0.5
#: Summits within this Fisher distance are the same.
SAME_SUMMIT = 1e-2
#: Losses that differ by less than this are equal, given the accuracy of the normaliser.
SAME_LOSS = 1e-8
#: A law is collapsing if its log density at the centre gains this much in a unit of the chart.
COLLAPSING = 0.1
#: A location this Fisher distance from its origin has lost two digits. Each new origin
#: regains up to sixteen, so a few span all the supported scales.
MAX_TRAVEL, MAX_RESUMES = 100.0, 3
#: At a maximum, this step of σ in the chart raises the loss by more than its rounding.
NUDGE, LEVEL = 0.1, 1e-13
#: A σ this close to a bound, in the chart, has run into it.
AT_BOUND = 1e-6


def _climb_from(
    likelihood: Likelihood, points: Array, sets: Sets, resumes: int = MAX_RESUMES
) -> tuple[Summits, Sets, Array]:
    """Climb; return the summits and the sets as seen from origins, and those origins.

    In flat space the start becomes the origin, or a large offset would leave the
    location too few digits for the gradient to vanish. For the same reason, a
    climb that ends far from its origin is resumed from a new one.
    """
    origin = points * likelihood.is_flat
    origin[:, -1] = 0
    seen = Sets(sets.samples - origin[:, None, :-1], sets.weights)
    found = climb(likelihood, points - origin, seen)
    travel = norm(found.points[:, :-1]) * likelihood.rates(found.points[:, -1])[1]
    if likelihood.is_flat and resumes and (far := np.flatnonzero(travel > MAX_TRAVEL)).size:
        again = _climb_from(likelihood, (found.points + origin)[far], take(sets, far), resumes - 1)
        put((found, seen.samples, origin), far, (again[0], again[1].samples, again[2]))
    return found, seen, origin


def _promising(likelihood: Likelihood, points: Array, loss: Array, owners: Array) -> Array:
    """Return the rows of the distinct summits of each set that may still prove the best."""
    place = np.arange(len(owners)) - owners.searchsorted(owners)
    best = least_per_group(loss, owners)
    table = points[best, None].repeat(place.max() + 1, axis=1)
    losses = np.full(table.shape[:2], np.inf)
    table[owners, place], losses[owners, place] = points, loss
    is_distinct = starts.distinct(likelihood, table, losses, SAME_SUMMIT)[owners, place]
    return np.flatnonzero(is_distinct & (loss <= loss[best][owners] + HOPELESS))


def _is_at_bound(likelihood: Likelihood, sigma: Array) -> Array:
    gaps = likelihood.law.chart.difference(sigma[:, None], np.array(likelihood.bounds))
    return np.abs(gaps).min(axis=1) < AT_BOUND


def _is_level(likelihood: Likelihood, points: Array, sets: Sets) -> Array:
    """Tell where a change of σ costs nothing, as on the way to a limit that no law attains."""
    r, sigma = likelihood.distances(points[:, None, :-1], sets.samples), points[:, -1:]
    nudged = likelihood.rescaled(sigma, likelihood.law.chart.stretch(sigma) * [0, -NUDGE, NUDGE])
    here, *beside = likelihood.loss(r, nudged, sets.weights[:, None]).T
    return np.minimum(*beside) <= here + LEVEL * np.maximum(np.abs(here), 1)


def _collapses(likelihood: Likelihood, sets: Sets) -> Array:
    """Tell where the likelihood grows without bound as the law shrinks onto one point.

    Under heavy tails it does so if that point has enough of the weight: half, for
    Cauchy's law. The growth may be slow, so it is read from the trend at a bound of σ.
    """
    law, result = likelihood.law, np.zeros(len(sets.weights), bool)
    r = likelihood.distances(starts.heaviest_point(sets)[:, None], sets.samples)
    for bound, inward, end in zip(likelihood.bounds, (1, -1), law.chart, strict=True):
        sigma = np.r_[bound, law.chart.shifted(np.array(bound), np.array(inward))]
        central = likelihood.loss(np.zeros(1), sigma, np.ones(1))
        if end in (0, np.inf) and central[1] - central[0] > COLLAPSING:
            outer, inner = likelihood.loss(r, sigma, sets.weights[:, None]).T
            result |= (inner < np.inf) & (outer < inner - SAME_LOSS * np.maximum(np.abs(inner), 1))
    return result


def _scout(likelihood: Likelihood, sets: Sets) -> tuple[Array, Array]:
    """Return starts, and the set of each. Large sets try many on few of their samples."""
    few = starts.thinned(sets, N_SCOUTED)
    points, owners = starts.choose(likelihood, few)
    if few is not sets:
        with rows_of(owners):
            found, _, origin = _climb_from(likelihood, points, take(few, owners))
        # A thinned set may lack a maximum that the whole one has.
        is_lost = _is_at_bound(likelihood, found.points[:, -1])
        points = np.where(is_lost[:, None], points, found.points + origin)
        loss = likelihood.loss_at(points, take(few, owners))
        points, owners = take((points, owners), _promising(likelihood, points, loss, owners))
    return starts.widened(likelihood, points, take(sets, owners)), owners


def fit(likelihood: Likelihood, samples: Array, weights: Array) -> Array:
    """Return the most likely point for each set of samples; raise `RowError` if there is none."""
    sets = starts.ordered(Sets(samples, weights))
    no_maximum = "the likelihood has no maximum for σ from {:.3g} to {:.3g}".format(
        *likelihood.bounds
    )
    require(
        ~_collapses(likelihood, sets),
        f"{no_maximum}; it grows as the law shrinks onto one point, which has too much of the "
        "weight for tails this heavy, or around which the samples are too close",
        OutOfRangeError,
    )
    points, owners = _scout(likelihood, sets)
    with rows_of(owners):
        found, own, origin = _climb_from(likelihood, points, take(sets, owners))
    kept = _promising(likelihood, found.points + origin, found.loss, owners)
    found, own, origin, owners = take((found, own, origin, owners), kept)
    is_stalled = ~found.converged & (found.loss < np.inf)
    if (rows := np.flatnonzero(is_stalled & ~_is_at_bound(likelihood, found.points[:, -1]))).size:
        with rows_of(owners[rows]):
            put(found, rows, finish(likelihood, found.points[rows], take(own, rows)))

    best = least_per_group(found.loss - SAME_LOSS * found.converged, owners)
    points, loss, converged = take(found, best)
    require(
        loss < np.inf,
        "no law of the model gives every sample a density that is positive in float64",
        OutOfRangeError,
    )
    require(
        ~_is_at_bound(likelihood, points[:, -1]),
        f"{no_maximum}; it still grows at an end of that range",
        OutOfRangeError,
    )
    require(converged, "the fit did not converge", ConvergenceError)
    require(
        ~_is_level(likelihood, points, take(own, best)),
        f"{no_maximum}; it only levels off towards an end of that range",
        OutOfRangeError,
    )
    return points + origin[best]
