"""Smooth functions of one variable, tabulated as polynomial pieces."""

import functools
from collections.abc import Callable
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial, chebyshev
from scipy.interpolate import PPoly

from geomstats_warped.numerics.arithmetic import EPS
from geomstats_warped.numerics.rows import Array

#: An error that halving the pieces does not cut this much is noise.
STALLED = 0.25
#: A function that varies by less than this share is flat but for its rounding.
WIGGLE = 6 * EPS
#: Nodes are multiples of this share of a piece, so that rounding does not move them.
NODE_STEP = 2.0**-16
#: A value strays from its fit this many times as far as one coefficient does.
PROBE_NOISE = 8.0
#: The most unequal pieces that are tried in one cell. A narrow valley takes a few hundred.
LOCAL_BUDGET = 2**13
#: A piece within so many half-widths of an extremum passes its error on to it, through joints.
NEAR_TURN = 4.0

#: Tells which pieces, with these left edges and this width in cells, would see every feature.
type _FeatureTest = Callable[[Array, float], Array]


class Design(NamedTuple):
    """How to tabulate: pieces of `degree`, halved from cells of width 1/`density`.

    Pieces aim at the error `target`, and pass up to `limit` where the function is
    noisy; errors are relative to values of at least `least_size`. At most `budget`
    pieces are tried in each of the `halvings`, so a wild function is refused quickly.
    Fits must also match `probes` evenly spaced values in each cell, a power of two.
    Where equal pieces fail at a feature, single ones are halved, up to `local_halvings` times.
    """

    degree: int
    density: float
    target: float
    limit: float
    budget: int
    halvings: int
    least_size: float = 1.0
    probes: int = 0
    local_halvings: int = 0


#: High degree, to call an expensive function seldom.
SPARSE = Design(13, 1, 2e-14, 1e-9, 2**7, 4)


class Pieces(NamedTuple):
    """Columns of piecewise polynomials. Cell i is cut into `counts[i]` pieces."""

    edges: Array
    counts: Array
    #: Of shape (pieces, columns, degree + 1), in a variable from 0 to 1.
    coefficients: Array

    def spline(self) -> PPoly:
        """Return the columns as a function, which is NaN outside the pieces."""
        powers = np.arange(self.coefficients.shape[2])
        scaled = self.coefficients / np.diff(self.edges)[:, None, None] ** powers
        return PPoly(np.moveaxis(scaled, 2, 0)[::-1], self.edges, extrapolate=False)


class _Cell(NamedTuple):
    """The widths of a cell's pieces, as shares of it, and series (columns, pieces, degree + 1)."""

    shares: Array
    series: Array


class _Fitter:
    """Chebyshev series of a function on the pieces of cells, with their errors."""

    def __init__(
        self,
        function: Callable[[Array], Array],
        cells: Array,
        design: Design,
        noise: Callable[[Array], Array],
    ):
        self._function, self._cells, self._design, self._noise = function, cells, design, noise
        shares = (chebyshev.chebpts1(design.degree + 3) + 1) / 2
        self._nodes = np.round(shares / NODE_STEP) * NODE_STEP
        self._analysis = np.linalg.inv(self._basis(self._nodes))
        self._probed = self._sample(cells, 1, _evenly(design.probes))[0] if design.probes else None

    def _basis(self, shares: Array) -> Array:
        return chebyshev.chebvander(2 * shares - 1, self._design.degree + 2).T

    def _sample(self, cells: Array, count: int, shares: Array) -> tuple[Array, Array]:
        within = (np.arange(count)[:, None] + shares) / count
        s = (cells[:, None, None] + within) / self._design.density
        return self._function(s.ravel()).reshape(-1, *s.shape), s

    def __call__(self, which: Array, count: int) -> tuple[Array, Array]:
        """Return series (columns, cells, count, degree + 1), and each cell's error."""
        values, s = self._sample(self._cells[which], count, self._nodes)
        probed = self._probed[:, which] if self._probed is not None else None
        return self._fit(values, s, count, probed)

    def _fit(
        self, values: Array, s: Array, count: int, probed: Array | None
    ) -> tuple[Array, Array]:
        design = self._design
        middle = values[..., len(self._nodes) // 2, None]
        series = (values - middle) @ self._analysis
        series[..., :1] += middle
        error = np.abs(series[..., -2:]).max(axis=-1)
        if probed is not None and count <= design.probes:
            fitted = series @ self._basis(_evenly(design.probes // count))
            fitted -= probed.reshape(fitted.shape)
            error = np.maximum(error, np.abs(fitted).max(axis=-1) / PROBE_NOISE)
        size = np.maximum(np.abs(series[..., 0]), design.least_size)
        # Coefficients below rounding would only add wiggles to a function that is flat.
        higher = np.abs(series[..., 2:] / series[..., :1])
        series[..., 2:] *= ~(higher < EPS / 2) & ~(higher.max(axis=-1, keepdims=True) < WIGGLE)
        # Rounding the argument moves a steep function further.
        size += np.abs(series[..., 1]) * (2 * count * design.density)
        return series[..., :-2], (error / (size * self._noise(s[..., 0]))).max(axis=(0, 2))

    def _is_loose(self, series: Array, error: Array, count: int) -> Array:
        """Tell which pieces lie at an extremum, and met the target only by being steep.

        On a slope, an error amounts to rounding the argument. On the floor of a valley it
        does not.
        """
        size, slope, *rest = np.moveaxis(np.abs(series), -1, 0)
        is_near_turn = slope < NEAR_TURN * sum(k * k * c for k, c in enumerate(rest, 2))
        steepness = 2 * count * self._design.density * slope / size
        return (is_near_turn & (error * steepness > self._design.limit)).any(axis=0)

    def locally(self, index: int, fits_features: _FeatureTest) -> _Cell | None:
        """Halve just those pieces of a cell that miss the target; None if some always do."""
        design, left, tried = self._design, self._cells[index, None], 0
        lefts, kept = [], []
        for count in 2 ** np.arange(design.local_halvings + 1):
            s = (left[:, None, None] + self._nodes / count) / design.density
            values = self._function(s.ravel()).reshape(-1, *s.shape)
            series, error = self._fit(values, s, count, None)
            done = (error < design.target) & fits_features(left, 1 / count)
            done &= ~self._is_loose(series[:, :, 0], error, count)
            lefts.append(left[done])
            kept.append(series[:, done, 0])
            if done.all():
                left = np.concatenate(lefts)
                shares = np.diff(np.sort(left), append=self._cells[index] + 1)
                return _Cell(shares, np.concatenate(kept, axis=1)[:, left.argsort()])
            left = np.r_[left[~done], left[~done] + 0.5 / count]
            tried += len(left)
            if tried > LOCAL_BUDGET or not np.isfinite(error).all():
                break
        return None


def _feature_test(places: Array, widths: Array) -> _FeatureTest:
    """Return the test that no piece is wider than a feature plus its distance from that."""
    order = places.argsort()
    places, widths = np.r_[-np.inf, places[order], np.inf], np.r_[0, widths[order], 0]
    below = np.minimum.accumulate(widths - places)
    above = np.minimum.accumulate((widths + places)[::-1])[::-1]

    def test(left: Array, width: float) -> Array:
        middle = left + width / 2
        after = places.searchsorted(middle)
        return width <= np.minimum(below[after - 1] + middle, above[after] - middle) - width / 2

    return test


def _evenly(count: int) -> Array:
    return (np.arange(count) + 0.5) / count


@functools.cache
def _to_powers(degree: int) -> Array:
    matrix = np.zeros((degree + 1, degree + 1))
    for k in range(degree + 1):
        matrix[k, : k + 1] = Chebyshev.basis(k, domain=(0, 1)).convert(kind=Polynomial).coef
    return matrix


def _joined(coefficients: Array) -> Array:
    """Tilt each piece by its rounding error, so that it ends where the next begins.

    A flat piece stays level, or its rounding would make valleys that draw geodesics.
    """
    starts, ends = coefficients[:, :, 0], coefficients.sum(axis=2)
    joints = np.vstack([starts[:1], (starts[1:] + ends[:-1]) / 2, ends[-1:]])
    is_flat = np.abs(coefficients[:, :, 1:]).sum(axis=2) < 2 * WIGGLE * np.abs(starts)
    for piece, column in np.argwhere(is_flat & (np.ptp(joints, axis=0) > 0)).tolist():
        level = joints[piece, column]
        if abs(joints[piece + 1, column] - level) < WIGGLE * abs(level):
            joints[piece + 1, column] = level
    coefficients[:, :, 0] = joints[:-1]
    coefficients[:, :, 1] = np.diff(joints, axis=0) - coefficients[:, :, :1:-1].sum(axis=2)
    return coefficients


@np.errstate(all="ignore")
def tabulate(
    function: Callable[[Array], Array],
    low: float,
    high: float,
    design: Design,
    noise: Callable[[Array], Array] = np.ones_like,
    features: tuple[Array, Array] = (np.empty(0), np.empty(0)),
) -> Pieces | None:
    """Tabulate the columns that `function` returns, over as much of a range as it allows.

    The table ends, on either side of 0, where the function stops being finite
    or smooth; it is None if it is so nowhere. `noise` tells by what factor
    rounding of the argument is magnified. `features` has the places and the widths
    of those that are known; pieces narrow towards each, so that they cannot miss it.
    """
    cells = np.arange(np.floor(low * design.density), np.ceil(high * design.density))
    fit = _Fitter(function, cells, design, noise)
    fits: dict[int, Array] = {}
    is_settled = np.zeros(len(cells), bool)
    pending, previous = np.argsort(np.abs(cells)), np.full(len(cells), np.inf)
    for count in 2 ** np.arange(design.halvings + 1):
        pending = pending[: max(design.budget // count, 2)]
        if not pending.size:
            break
        series, error = fit(pending, count)
        stalled = (error > STALLED * previous[pending]) & (error < design.limit)
        for index in np.flatnonzero(error < design.limit):
            fits[pending[index]] = series[:, index]
        previous[pending] = error
        is_settled[pending] = (error < design.target) | stalled
        pending = pending[~is_settled[pending] & np.isfinite(error)]

    fits_features = _feature_test(*(np.multiply(part, design.density) for part in features))
    is_plain = fits_features(cells, 1.0)

    def best(index: int) -> _Cell | None:
        """Return the equal pieces of a cell if they will do, or else unequal ones."""
        equal = None
        if index in fits:
            count = fits[index].shape[1]
            equal = _Cell(np.full(count, 1 / count), fits[index])
        if is_plain[index]:
            return equal
        # Equal pieces are trusted with no feature that is narrower than they or the probes are.
        count = min(len(equal.shares), design.probes) if equal else 0
        if count and fits_features(cells[index] + np.arange(count) / count, 1 / count).all():
            return equal if is_settled[index] else fit.locally(index, fits_features) or equal
        return fit.locally(index, fits_features)

    anchor = next((i for i in sorted(fits, key=lambda i: abs(cells[i])) if best(i)), None)
    if anchor is None:
        return None
    above = list(takewhile(bool, map(best, range(anchor, len(cells)))))
    below = list(takewhile(bool, map(best, range(anchor - 1, -1, -1))))
    shares, kept = zip(*below[::-1], *above, strict=True)
    start = cells[anchor - len(below)]
    edges = (start + np.r_[0, np.concatenate(shares).cumsum()]) / design.density
    powers = np.concatenate(kept, axis=1).swapaxes(0, 1) @ _to_powers(design.degree)
    return Pieces(edges, np.array([len(own) for own in shares]), _joined(powers))
