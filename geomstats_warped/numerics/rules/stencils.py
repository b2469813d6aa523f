"""Derivatives from values alone, by polynomials through a few nearby points.

A stencil holds a point x and eight others, on both sides of x or on one. The
last Chebyshev coefficients of the polynomial through their values, the
*misfit*, tell how far it is from the function, and so bound its derivatives'
errors. As x is always a node, a feature at x shows in the misfit of any stencil.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from geomstats_warped.numerics.arithmetic import EPS
from geomstats_warped.numerics.rows import Array

#: A degree at which stencils 3% as wide as a feature fit it to rounding.
DEGREE = 8
#: A value is taken to be off by so many roundings, of itself and of its argument.
ROUNDINGS = 2.0
#: Estimates agree if they differ by at most this multiple of their errors.
AGREEMENT = 8.0
#: A polynomial follows the function if its misfit is below this share of the values' range.
RESOLVED = 1e-3
#: Smaller numbers are rounded as coarsely as this one.
LEAST_NORMAL = float(np.finfo(float).tiny)
#: Equal values may come from a function that cancels, and keeps only this relative accuracy.
COARSEST_ROUNDING = 1e-6
#: The least half-width over |x|; in a narrower stencil the nodes would nearly coincide.
MIN_WIDTH = 64 * EPS
#: `widening` starts at this share of |x|, or of the way to an end if that is shorter.
#: Rounding leaves a slope about two digits there.
NARROWEST = 1e-12
#: It widens by this factor, which costs a second derivative at most a digit.
WIDENING = 3.0
#: It stops at this multiple of max(|x|, 1), where only a polynomial still fits.
WIDEST = 1e6
#: `narrowing` starts at this share of |x|, at which powers of x fit to rounding.
FIRST_WIDTH = 1 / 64
#: It narrows by this factor, so the misfit of a kink falls as much. One that falls
#: by less than the square root of this is noise.
NARROWING = 16.0

#: Takes nodes of shape (DEGREE + 1, points), and the numbers of those points.
Sampler = Callable[[Array, Array], Array]


class Estimate(NamedTuple):
    """Derivatives, with bounds on their errors; NaN and infinity where the values tell none."""

    value: Array
    error: Array

    def admits(self, value: Array, error: Array | float = 0.0) -> Array:
        """Tell where another estimate is finite, and consistent with this one."""
        return np.isfinite(value) & ~(np.abs(value - self.value) > AGREEMENT * (self.error + error))


class _Stencil(NamedTuple):
    """Nodes in half-widths from x, which comes first, and matrices that act on their values."""

    offsets: Array
    derivatives: Array
    tail: Array


def _stencil(place: int) -> _Stencil:
    """Return the stencil in which x is the Chebyshev point of number `place`."""
    # Uneven nodes cannot keep step with a wave, or with the rounding of the values.
    nodes = np.roll(chebyshev.chebpts2(DEGREE + 1), -place)
    series = np.linalg.inv(chebyshev.chebvander(nodes, DEGREE))
    derivatives = [chebyshev.chebval(nodes[0], chebyshev.chebder(series, k)) for k in (1, 2)]
    return _Stencil(nodes - nodes[0], np.array(derivatives), series[-2:])


#: Central, forward and backward.
_STENCILS = _stencil(DEGREE // 2), _stencil(0), _stencil(DEGREE)


class _Fit(NamedTuple):
    """First and second derivatives, and what their errors are judged by."""

    derivatives: Array
    #: The derivatives' errors for a unit error in the values.
    gain: Array
    misfit: Array
    size: Array
    rounding: Array
    spread: Array


def _fit(stencil: _Stencil, sample: Sampler, x: Array, rows: Array, width: Array) -> _Fit:
    values = sample(x[rows] + stencil.offsets[:, None] * width, rows)
    changes, powers = values - values[0], np.array([width, width**2])
    derivatives = np.einsum("kn,np->kp", stencil.derivatives, changes) / powers
    misfit = np.abs(np.einsum("kn,np->kp", stencil.tail, changes)).sum(axis=0)
    spread = np.abs(changes).max(axis=0)
    size = np.abs(values[0]) + spread + LEAST_NORMAL
    rounding = ROUNDINGS * EPS * (size + np.abs(x[rows]) / width * spread)
    gain = np.abs(stencil.derivatives).sum(axis=1)[:, None] / powers
    return _Fit(derivatives, gain, misfit, size, rounding, spread)


def _is_inside(stencil: _Stencil, x: Array, width: Array, low: float, high: float) -> Array:
    """Tell where the nodes other than x lie strictly between the ends."""
    others = stencil.offsets[1:]
    return (x + others.min() * width > low) & (x + others.max() * width < high)


def widening(sample: Sampler, x: Array, low: float, high: float) -> Estimate:
    """Return first and second derivatives, of shape (2, points), as well as the values allow.

    Stencils widen from a very narrow one. A wider one has less rounding, but may
    step over a feature, so it counts only if it agrees with the best before it.
    """
    best = Estimate(np.full((2, len(x)), np.nan), np.full((2, len(x)), np.inf))
    room = np.minimum(np.where(x == 0, 1.0, np.abs(x)), np.minimum(x - low, high - x))
    width = np.maximum(NARROWEST * room, np.maximum(MIN_WIDTH * np.abs(x), LEAST_NORMAL))
    going, has_fitted = np.ones(len(x), bool), np.zeros(len(x), bool)
    # Noise can fit a polynomial by chance, but not at every width so far.
    misfits = np.zeros((len(_STENCILS), len(x)))
    were_flat = np.zeros(misfits.shape, bool)
    while going.any():
        fits = np.zeros(len(x), bool)
        for stencil, worst, flat in zip(_STENCILS, misfits, were_flat, strict=True):
            rows = np.flatnonzero(going & _is_inside(stencil, x, width, low, high))
            if not rows.size:
                continue
            fit = _fit(stencil, sample, x, rows, width[rows])
            is_flat = fit.spread <= AGREEMENT * EPS * fit.size
            is_flat &= np.isfinite(fit.size)
            # The first change after equal values may be one step of their rounding.
            is_step = flat[rows] & (fit.spread < COARSEST_ROUNDING * fit.size)
            misfit = np.maximum(worst[rows], np.where(is_step, fit.spread / DEGREE, fit.misfit))
            worst[rows], flat[rows] = misfit, fit.spread == 0
            follows = misfit < RESOLVED * fit.spread
            value = np.where(is_flat, 0.0, fit.derivatives)
            doubt = np.where(is_flat, COARSEST_ROUNDING * fit.size, misfit + fit.rounding)
            error, known = fit.gain * doubt, Estimate(best.value[:, rows], best.error[:, rows])
            better = (is_flat | follows) & (error < known.error) & known.admits(value, error)
            best.value[:, rows] = np.where(better, value, known.value)
            best.error[:, rows] = np.where(better, error, known.error)
            fits[rows] |= is_flat | follows | (misfit < COARSEST_ROUNDING * fit.size)
        width = width * WIDENING
        has_fitted |= fits
        going &= fits | ~has_fitted & (width < room)
        going &= width < WIDEST * np.maximum(np.abs(x), 1.0)
    return best


def narrowing(sample: Sampler, x: Array, low: float, high: float, detail: Array) -> Estimate:
    """Return first derivatives at x > 0 of a logarithm, from few values.

    Stencils narrow until one fits to rounding, which for a logarithm is at least
    that of 1. Where the function is smooth, x times the error is about 1e-13 of
    the value; next to a kink it is larger. `detail` is the share of each x over which
    the function is known to vary. To wider stencils that looks like noise, so they go on.
    """
    best = Estimate(np.full(len(x), np.nan), np.full(len(x), np.inf))
    pending, share = np.arange(len(x)), FIRST_WIDTH
    previous = np.full(len(x), np.inf)
    while pending.size and share >= MIN_WIDTH:
        unplaced, is_done = pending, np.zeros(len(x), bool)
        for stencil in _STENCILS:
            inside = _is_inside(stencil, x[unplaced], share * x[unplaced], low, high)
            rows, unplaced = unplaced[inside], unplaced[~inside]
            if not rows.size:
                continue
            fit = _fit(stencil, sample, x, rows, share * x[rows])
            rounding = fit.rounding + ROUNDINGS * EPS
            is_noise = fit.misfit > previous[rows] / np.sqrt(NARROWING)
            is_noise &= share <= FIRST_WIDTH * detail[rows]
            takes = np.isfinite(fit.misfit) & ~is_noise
            best.value[rows[takes]] = fit.derivatives[0, takes]
            best.error[rows[takes]] = (fit.gain[0] * (fit.misfit + rounding))[takes]
            # The wider stencil stands, and had this noise too, even if it fitted better by chance.
            best.error[rows[is_noise]] += (fit.gain[0] * fit.misfit)[is_noise] / NARROWING
            is_done[rows] = is_noise | takes & (fit.misfit <= rounding)
            previous[rows] = np.where(fit.misfit <= RESOLVED * fit.spread, fit.misfit, np.inf)
        pending, share = pending[~is_done[pending]], share / NARROWING
    return best
