"""Smooth functions of one variable, tabulated as polynomial pieces."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial, chebyshev

from geomstats_warped.numerics.rows import EPS, Array

#: An error that halving the pieces does not cut this much is noise.
STALLED = 0.25


class Design(NamedTuple):
    """How to tabulate: pieces of `degree`, halved from cells of width 1/`density`.

    Pieces aim at the relative error `target`, and pass up to `limit` where the
    function is noisy. At most `budget` pieces are tried in each of
    the `halvings`, so a wild function is refused quickly.
    """

    degree: int
    density: float
    target: float
    limit: float
    budget: int
    halvings: int


#: Low degree, for look-ups in inner loops.
FINE = Design(5, 16, 4e-15, 1e-10, 2**15, 10)
#: High degree, to call an expensive function seldom.
SPARSE = Design(13, 1, 2e-14, 1e-9, 2**7, 4)


class Table:
    """Columns of piecewise polynomials on [low, high]."""

    def __init__(self, first_cell: int, density: float, counts: Array, coefficients: Array):
        self._first, self._density = first_cell, density
        self._counts, self._offsets = counts.astype(float), counts.cumsum() - counts
        #: Of shape (degree + 1, columns, pieces), in a variable from −½ to ½.
        self._coefficients = coefficients
        self.low, self.high = first_cell / density, (first_cell + len(counts)) / density
        self._inside = self.high - EPS * max(abs(self.high), 1)

    def __call__(self, s: Array) -> Array:
        """Return the columns at `s`, of shape (columns, *s.shape).

        Callers keep `s` within the table: outside it, the end values repeat.
        """
        # fmax and fmin also place NaN, so that every index is valid.
        x = np.fmin(np.fmax(s, self.low), self._inside)
        x *= self._density
        whole = np.floor(x)
        x -= whole
        piece = whole.astype(np.intp)
        piece -= self._first
        x *= self._counts.take(piece, mode="wrap")
        piece = self._offsets.take(piece, mode="wrap")
        np.floor(x, out=whole)
        piece += whole.astype(np.intp)
        x -= whole
        x -= 0.5
        result = self._coefficients[-1].take(piece, axis=1, mode="wrap")
        for coefficient in self._coefficients[-2::-1]:
            result *= x
            result += coefficient.take(piece, axis=1, mode="wrap")
        return result

    def _with(self, coefficients: Array) -> "Table":
        counts = self._counts.astype(np.intp)
        return Table(self._first, self._density, counts, np.ascontiguousarray(coefficients))

    def columns(self, selection: slice) -> "Table":
        """Return a table of some columns."""
        return self._with(self._coefficients[:, selection])

    def derivative(self) -> "Table":
        """Return the table of derivatives."""
        stretch = np.repeat(self._counts * self._density, self._counts.astype(np.intp))
        powers = np.arange(1, len(self._coefficients))[:, None, None]
        return self._with(self._coefficients[1:] * powers * stretch)

    def grid(self) -> Array:
        """Return the left ends of the pieces, and `high`."""
        counts = self._counts.astype(np.intp)
        return self.low + np.r_[0, np.repeat(1 / counts, counts).cumsum()] / self._density


def tabulate(
    function: Callable[[Array], Array],
    low: float,
    high: float,
    design: Design,
    noise: Callable[[Array], Array] = np.ones_like,
) -> Table | None:
    """Tabulate the columns that `function` returns, over as much of a range as it allows.

    The table ends, on either side of 0, where the function stops being finite
    or smooth; it is None if it is so nowhere. `noise` tells by what factor
    rounding of the argument is magnified.
    """
    degree, density = design.degree, design.density
    cells = np.arange(np.floor(low * density), np.ceil(high * density))
    nodes = chebyshev.chebpts1(degree + 3)
    analysis = np.linalg.inv(chebyshev.chebvander(nodes, degree + 2)).T
    fits: dict[int, Array] = {}
    pending, previous = np.arange(len(cells)), np.full(len(cells), np.inf)
    for level in range(design.halvings + 1):
        count = 2**level
        pending = pending[np.argsort(np.abs(cells[pending]))][: max(design.budget // count, 2)]
        if not pending.size:
            break
        within = (np.arange(count)[:, None] + (nodes + 1) / 2) / count
        s = (cells[pending, None, None] + within) / density
        with np.errstate(all="ignore"):
            values = function(s.ravel()).reshape(-1, *s.shape)
            middle = values[..., len(nodes) // 2, None]
            series = (values - middle) @ analysis
            series[..., :1] += middle
            size = np.maximum(np.abs(series[..., 0]), 1)
            size += np.abs(series[..., 1]) * (2 * count * density)
            error = np.abs(series[..., -2:]).max(axis=-1) / (size * noise(s[..., 0]))
            error = error.max(axis=(0, 2))
        stalled = (error > STALLED * previous[pending]) & (error < design.limit)
        good = (error < design.target) | stalled
        for index in np.flatnonzero(error < design.limit):
            fits[pending[index]] = series[:, index, :, : degree + 1]
        previous[pending] = error
        pending = pending[~good & np.isfinite(error)]

    if not fits:
        return None
    first = last = min(fits, key=lambda index: abs(cells[index]))
    while first - 1 in fits:
        first -= 1
    while last + 1 in fits:
        last += 1
    kept = [fits[index] for index in range(first, last + 1)]
    to_powers = np.zeros((degree + 1, degree + 1))
    for k in range(degree + 1):
        basis = Chebyshev.basis(k, domain=(-0.5, 0.5))
        to_powers[k, : k + 1] = basis.convert(kind=Polynomial).coef
    coefficients = np.moveaxis(np.concatenate(kept, axis=1) @ to_powers, 2, 0).copy()
    counts = np.array([fit.shape[1] for fit in kept])
    return Table(int(cells[first]), density, counts, coefficients)
