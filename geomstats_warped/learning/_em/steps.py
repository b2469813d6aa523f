"""What EM needs of a statistical model."""

import contextlib
from typing import Any, NamedTuple

import numpy as np

from geomstats_warped._base.family import Family
from geomstats_warped.numerics.failures import RowError
from geomstats_warped.numerics.learners import karcher, nearest
from geomstats_warped.numerics.rows import Array

#: No component is narrower than this share of the resolution of the data. A cluster of
#: distinct samples is wider than the resolution, so the floor leaves it alone.
FLOOR = 1e-3
#: The resolution is this quantile of the gaps between values, which outliers do not move.
GAP_QUANTILE = 0.1
#: Values that agree to this relative accuracy differ by rounding.
TIE = 1e-12
#: The tolerance of the mean from which the samples are sketched.
ROUGH = 0.01


class Laws(NamedTuple):
    """Components: their points, which ones rest on the floor, and log densities at the samples."""

    points: Array
    floored: Array
    table: Array


def width_floor(columns: Array) -> Array:
    """Return the least standard deviation of a component, in the units of each column.

    A constant column has no gaps, so its value, or 1, stands in for them.
    """
    floors = []
    for values in np.sort(columns.T, axis=1):
        gaps = np.diff(values)
        gaps = gaps[gaps > TIE * np.abs(values[1:])]
        place = int(GAP_QUANTILE * len(gaps))
        floors.append(np.partition(gaps, place)[place] if gaps.size else abs(values[0]) or 1.0)
    return FLOOR * np.array(floors)


def common_floor(sketch: Array) -> float:
    """Return the floor of a model that has one scale, from the column that varies most."""
    return width_floor(sketch[:, [np.ptp(sketch, axis=0).argmax()]])[0]


def median(columns: Array) -> Array:
    """Return a middle value of each column: an origin that outliers cannot pull away."""
    return np.partition(columns, len(columns) // 2, axis=0)[len(columns) // 2]


class Steps:
    """The steps of EM on one set of samples. This base needs only the model's own fit.

    *Masses* have the shape (laws, samples): each sample's weight, shared among the
    components of each run in turn.
    """

    #: Whether `maximize` only climbs, so that `polish` has to finish.
    is_partial = False
    sketch: Any

    def __init__(self, space: Family, samples: Any, shares: Array):
        self.space, self.samples, self.shares = space, samples, shares
        self._prepare()

    def _prepare(self) -> None:
        """Set `sketch`, whose Euclidean distances resemble the samples', and all else."""
        support = self.space._support
        self._state, self.sketch = support.prepare(self.samples), self.samples
        if support.constant_curvature == 0:
            self._center = median(self.samples)[None]
        elif support.is_hadamard:
            average = karcher.one_group(self.shares)
            start = support.centroid(self.samples, average)
            self._center = karcher.means(support, self._state, average, start, ROUGH, 10).points
        if support.is_hadamard:
            self.sketch = nearest.cloud(support, self._state, self._center[0]).sketch

    def log_pdf(self, points: Array) -> Array:
        """Return the log density of every law at every sample."""
        return self.space._log_pdf(self.space._law(points), self._state)

    def maximize(self, masses: Array, points: Array | None, size: int) -> Laws:
        """Return laws that fit the masses better than `points`, for runs of `size` components."""
        if points is None:
            points = self._fit(self.shares[None]).repeat(len(masses), axis=0)
        return self.polish(masses, points, np.zeros(len(masses), bool))

    def polish(self, masses: Array, points: Array, floored: Array) -> Laws:
        """Replace each law that is off the floor by the most likely one, if there is one."""
        points, rows = points.copy(), np.flatnonzero(~floored)
        try:
            if rows.size:
                points[rows] = self._fit(masses[rows])
        except RowError:
            for row in rows:
                with contextlib.suppress(RowError):
                    points[row] = self._fit(masses[[row]])[0]
        return Laws(points, floored, self.log_pdf(points))

    def _fit(self, masses: Array) -> Array:
        sets = np.broadcast_to(self.samples, (len(masses), *self.samples.shape))
        return self.space._fit(sets, masses / masses.sum(axis=1, keepdims=True))
