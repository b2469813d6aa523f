"""k-means on a geometry: greedy k-means++ seeding, then Lloyd's method with Elkan's bounds."""

from typing import NamedTuple

import numpy as np

from geomstats_warped.numerics.failures import rows_of
from geomstats_warped.numerics.geometry import Geometry, State
from geomstats_warped.numerics.learners import karcher, least_mean, nearest
from geomstats_warped.numerics.rows import Array, least_per_group, take

#: Steps towards the means once the labels have settled; until then, one.
MEAN_ITERATIONS = 100
#: Bounds that were moved by the triangle inequality are widened by this share.
SLACK = 1e-10


class Clustering(NamedTuple):
    """Centres, labels, the weighted sum of squared distances, and how the run ended."""

    centers: Array
    labels: Array
    inertia: float
    n_iter: int
    converged: bool


class Lloyd:
    """Clusters points that all have positive weight."""

    def __init__(self, geometry: Geometry, points: Array, state: State, weights: Array):
        self._geometry, self._points, self._weights = geometry, points, weights
        self._origin = geometry.centroid(points, karcher.one_group(weights))[0]
        self._cloud = nearest.cloud(geometry, state, self._origin)

    def _dists(self, centers: State, which: Array, rows: Array) -> Array:
        with rows_of(rows):
            return np.sqrt(
                nearest.indexed_squared_dists(
                    self._geometry, centers, self._cloud.state, which, rows
                )
            )

    def seed(self, count: int, rng: np.random.Generator) -> Array:
        """Draw a few candidates by d² for each centre, and keep the one that helps most."""
        cloud, weights = self._cloud, self._weights
        chosen: list[int] = []
        dists, odds = np.full(len(weights), np.inf), weights
        for _ in range(count):
            trials = 2 + int(np.log(count)) if chosen else 1
            candidates = rng.choice(len(odds), trials, p=odds / odds.sum())
            which, rows = np.nonzero(nearest.lower_bounds(take(cloud, candidates), cloud) < dists)
            options = np.tile(dists, (trials, 1))
            options[which, rows] = np.minimum(
                dists[rows], self._dists(cloud.state, candidates[which], rows)
            )
            best = (options**2 @ weights).argmin()
            chosen.append(candidates[best])
            dists = options[best]
            odds = weights * dists**2 if dists.any() else weights
        return self._points[chosen]

    def _assign(self, centers: State, labels: Array, upper: Array, lower: Array) -> None:
        """Update labels and bounds in place, solving only where the bounds cannot tell."""
        everyone = np.arange(len(labels))
        sketched = nearest.cloud(self._geometry, centers, self._origin)
        np.maximum(lower, nearest.lower_bounds(self._cloud, sketched), out=lower)
        unseen = np.isinf(upper)
        labels[unseen] = lower[unseen].argmin(axis=1)
        rivals = np.arange(lower.shape[1]) != labels[:, None]
        rows = everyone[unseen | (rivals & (lower < upper[:, None])).any(axis=1)]
        upper[rows] = lower[rows, labels[rows]] = self._dists(centers, labels[rows], rows)
        rows, which = np.nonzero(rivals & (lower < upper[:, None]))
        lower[rows, which] = found = self._dists(centers, which, rows)
        rows, which, found = take((rows, which, found), least_per_group(found, rows))
        closer = found < upper[rows]
        labels[rows[closer]], upper[rows[closer]] = which[closer], found[closer]

    def _fill_empty(self, centers: Array, labels: Array, upper: Array, lower: Array) -> bool:
        """Move one centre that has no points onto the point furthest from its own."""
        empty = np.flatnonzero(np.bincount(labels, minlength=len(centers)) == 0)
        if not empty.size:
            return False
        upper[:] = self._dists(self._geometry.prepare(centers), labels, np.arange(len(labels)))
        if not upper.any():
            return False
        centers[empty[0]], lower[:, empty[0]] = self._points[upper.argmax()], 0
        return True

    def run(self, centers: Array, tol: float, max_iter: int) -> Clustering:
        """Alternate until the labels hold and each centre is a mean, to the relative `tol`."""
        geometry, count, centers = self._geometry, len(self._points), centers.copy()
        labels, upper, lower = (
            np.zeros(count, int),
            np.full(count, np.inf),
            np.zeros((count, len(centers))),
        )
        previous, at_means, state = labels - 1, False, self._cloud.state
        offsets = None if geometry.is_hadamard else np.empty(self._points.shape)
        for iteration in range(max_iter + 1):
            self._assign(geometry.prepare(centers), labels, upper, lower)
            while self._fill_empty(centers, labels, upper, lower):
                self._assign(geometry.prepare(centers), labels, upper, lower)
            changed = labels != previous
            converged = at_means and not changed.any()
            if converged or iteration == max_iter:
                break
            used, groups = np.unique(labels, return_inverse=True)
            average = karcher.averaging(groups, self._weights, len(used))
            first = iteration == 0
            start = karcher.centers(geometry, self._points, average) if first else centers[used]
            previous = labels.copy()
            steps = 1 if changed.any() else MEAN_ITERATIONS
            means = karcher.means(geometry, state, average, start, tol, steps, first, offsets)
            if offsets is not None and means.converged.all():
                means = least_mean.improved(
                    geometry, self._points, state, average, means, offsets, tol, MEAN_ITERATIONS
                )
            at_means = bool(means.converged.all())
            shifts = np.zeros(len(centers))
            shifts[used] = np.sqrt(
                geometry.squared_dist(*map(geometry.prepare, (centers[used], means.points)))
            )
            centers[used] = means.points
            upper = (1 + SLACK) * (upper + shifts[labels])
            lower = (1 - SLACK) * lower - (1 + SLACK) * shifts
        if converged:
            inertia = 2 * means.value @ np.bincount(groups, self._weights)
        else:
            inertia = (
                self._dists(geometry.prepare(centers), labels, np.arange(count)) ** 2
                @ self._weights
            )
        return Clustering(centers, labels, float(inertia), iteration, converged)
