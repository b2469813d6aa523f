"""A warping as polynomials in the coordinate s, and their values in compiled code.

Column 0 is the rate a = dr/ds, where r is the vertical distance. Column 1 + q is
u_q = 1/β_q², so that the potential V = Σ c_q² u_q is a sum of columns.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import comb

from geomstats_warped.numerics.compiled.jit import compiled, record
from geomstats_warped.numerics.compiled.lanes import Real, any_lane, gather, where
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.rules.landmarks import MAX_FEATURES
from geomstats_warped.numerics.rules.piecewise import Design, Pieces, tabulate
from geomstats_warped.numerics.warped.warping import Warping

#: The column of a. A plain integer would compile its functions a second time.
RATE = np.intp(0)
#: These pieces hold exp(2s) to rounding.
DEGREE, DENSITY = 7, 16.0
DESIGN = Design(DEGREE, DENSITY, 4e-15, 1e-10, 2**15, 14, least_size=0.0)
#: Pieces may narrow to 2⁻³⁴ of s. From about 2⁻⁴⁰ on, they would take a kink for rounding.
LOCAL_HALVINGS = 30
#: A cheap function is also probed this often in each cell, for narrow features.
PROBES = 128
#: A feature with a smaller half-width in s can hide between those probes.
HIDDEN = 1 / (PROBES * DENSITY)
#: Within this range and its inverse, products of columns and momenta stay finite.
MAX_VALUE = 1e260
#: A smaller relative slope, across one piece, may be the rounding of its values.
FLAT = 1e-14
#: A rule or a step spans at most so many pieces, so that it misses no feature.
PIECES_PER_STRIDE = 40

#: The left edge; the longest step from here; and the first pieces, from this one on,
#: in which some u_q falls, and in which some u_q rises.
PIECE = record(left=float, width=float, stride=float, rises_until=int, falls_until=int)


class Tables(NamedTuple):
    """The polynomials of a warping on [low, high], flattened for `gather`."""

    low: float
    high: float
    n_parts: int
    #: For each cell of width 1/DENSITY, the number of its pieces and the first of them.
    #: The number is negative if their widths differ; they are then found by their `edges`.
    cells: Array
    edges: Array
    coefficients: Array
    #: A `PIECE` for each, and an empty one at `high`.
    pieces: Array
    #: For each piece and fibre, the least and the greatest slope of u_q.
    slopes: Array


def columns_of(warping: Warping, sigma: Array) -> Array:
    """Return the columns at scales, from the warping itself."""
    alpha, betas = warping.scales(sigma)
    columns = np.vstack([alpha * warping.chart.stretch(sigma), 1 / (betas * np.abs(betas)).T])
    return np.where((columns > 1 / MAX_VALUE) & (columns < MAX_VALUE), columns, np.nan)


def fit(warping: Warping) -> Pieces:
    """Tabulate the columns wherever they are smooth."""
    chart = warping.chart

    def columns(s: Array) -> Array:
        sigma = chart.scale(s)
        values = columns_of(warping, sigma)
        # Near a finite end, rounding σ moves s visibly. There the columns are
        # exponentials, whose rate two more points tell; undo the move with that.
        near = np.flatnonzero(chart.noise(s) > DENSITY)
        if near.size:
            own = sigma[near]
            below, above = (chart.shifted(own, step / DENSITY) for step in (-0.25, 0.25))
            drift = (s[near] - chart.coordinate(own)) / chart.difference(below, above)
            values[:, near] *= (columns_of(warping, above) / columns_of(warping, below)) ** drift
        return values

    cheap = DESIGN._replace(probes=PROBES, local_halvings=LOCAL_HALVINGS)
    design, (places, widths) = DESIGN if warping.is_costly else cheap, warping.narrow_features
    places, widths = chart.coordinate(places), widths / chart.stretch(places)
    # Past so many hidden features there may be unknown ones. No piece fits a width of 0.
    hidden = np.flatnonzero(widths < HIDDEN)
    widths[hidden[np.abs(places[hidden]).argsort()[MAX_FEATURES:]]] = 0.0
    pieces = tabulate(columns, *chart.span(*warping.extent), design, chart.noise, (places, widths))
    if pieces is None:
        raise ValueError("alpha, betas: the functions are nowhere smooth and positive.")
    return pieces


def _first_false(flags: Array) -> Array:
    positions = np.where(flags, len(flags), np.arange(len(flags)))
    return np.r_[np.minimum.accumulate(positions[::-1])[::-1], len(flags)]


def pack(fitted: Pieces) -> Tables:
    """Lay out pieces for compiled code, with their strides and where they are monotone."""
    edges, counts, coefficients = fitted
    pieces = np.zeros(len(edges), PIECE)
    pieces["left"], pieces["width"] = edges, np.r_[np.diff(edges), 1 / DENSITY]
    # Strides shrink towards narrow pieces, so that none jumps over them.
    own = PIECES_PER_STRIDE * pieces["width"]
    pieces["stride"] = np.minimum(
        np.minimum.accumulate(own - edges / 2) + edges / 2,
        np.minimum.accumulate((own + edges / 2)[::-1])[::-1] - edges / 2,
    )
    # The Bernstein coefficients of a slope bound it.
    k = np.arange(DEGREE)[:, None]
    to_bernstein = (k + 1) * comb(k.T, k) / comb(DEGREE - 1, k)
    slopes = coefficients[:, 1:, 1:] @ to_bernstein
    slopes = np.stack([slopes.min(axis=2), slopes.max(axis=2)], axis=2)
    relative = slopes / coefficients[:, 1:, :1]
    pieces["rises_until"] = _first_false((relative >= -FLAT).all(axis=(1, 2)))
    pieces["falls_until"] = _first_false((relative <= FLAT).all(axis=(1, 2)))
    firsts = counts.cumsum() - counts
    is_even = np.maximum.reduceat(np.diff(edges), firsts) * counts == 1 / DENSITY
    cells = np.column_stack([np.where(is_even, counts, -counts), firsts]).astype(float).ravel()
    low, high, n_parts = float(edges[0]), float(edges[-1]), slopes.shape[1]
    return Tables(low, high, n_parts, cells, edges, coefficients.ravel(), pieces, slopes.ravel())


class Place(NamedTuple):
    """A piece, the first of its coefficients, a share x of it, and dx/ds."""

    piece: Real
    address: Real
    x: Real
    stretch: Real


@compiled
def _bisect(edges: Array, first: Real, count: Real, base: float, offset: Real) -> Real:
    """Return the one of `count` pieces, from `first` on, that holds s = base + offset."""
    while any_lane(count > 1.0):
        half = np.floor(count / 2)
        is_above = (base - gather(edges, first + half, 0)) + offset >= 0.0
        first, count = where(is_above, first + half, first), where(is_above, count - half, half)
        count = max(count, 1.0)
    return first


@compiled(forceinline=True)
def locate(tables: Tables, base: float, offset: Real) -> Place:
    """Return the place of s = base + offset. Past the table, its end pieces continue."""
    first, last = tables.low * DENSITY, tables.high * DENSITY - 1
    cell = min(last, max(first, np.floor((base + offset) * DENSITY)))
    count = gather(tables.cells, 2 * (cell - first), 0)
    size = (tables.n_parts + 1) * (DEGREE + 1)
    if any_lane(count < 0.0):
        piece = _bisect(
            tables.edges, gather(tables.cells, 2 * (cell - first), 1), abs(count), base, offset
        )
        left = gather(tables.edges, piece, 0)
        stretch = 1 / (gather(tables.edges, piece, 1) - left)
        return Place(piece, piece * size, ((base - left) + offset) * stretch, stretch)
    x = ((base * DENSITY - cell) + offset * DENSITY) * count
    whole = min(count - 1, max(0.0, np.floor(x)))
    piece = gather(tables.cells, 2 * (cell - first), 1) + whole
    return Place(piece, piece * size, x - whole, count * DENSITY)


@compiled(forceinline=True)
def piece_at(tables: Tables, base: float, offset: float) -> int:
    """Return the number of the piece that holds s = base + offset."""
    return int(locate(tables, base, offset).piece)


@compiled(forceinline=True)
def stride_at(tables: Tables, base: float, offset: float) -> float:
    """Return the longest step from s = base + offset."""
    return tables.pieces[piece_at(tables, base, offset)].stride


@compiled(forceinline=True)
def evaluate(tables: Tables, place: Place, column: int) -> tuple[Real, Real, Real]:
    """Return a column at the left edge of the piece, its change since, and its slope.

    Differences between near places keep more digits when taken part by part.
    """
    first, x = column * (DEGREE + 1), place.x
    change = gather(tables.coefficients, place.address, first + DEGREE)
    slope = change
    for power in range(DEGREE - 1, 0, -1):
        change = change * x + gather(tables.coefficients, place.address, first + power)
        slope = slope * x + change
    return gather(tables.coefficients, place.address, first), change * x, slope * place.stretch


@compiled(forceinline=True)
def bend(tables: Tables, place: Place, column: int) -> Real:
    """Return the second derivative of a column."""
    first = column * (DEGREE + 1)
    result = 0.0 * place.x
    for power in range(DEGREE, 1, -1):
        coefficient = gather(tables.coefficients, place.address, first + power)
        result = result * place.x + power * (power - 1) * coefficient
    return result * place.stretch * place.stretch


@compiled(forceinline=True)
def value(tables: Tables, place: Place, column: int) -> Real:
    """Return a column."""
    edge, change, _ = evaluate(tables, place, column)
    return edge + change
