"""The shortest geodesic, where a warping allows several."""

import numpy as np

from geomstats_warped.numerics.rows import Array, least_per_group, put, take
from geomstats_warped.numerics.warped import relaxation, turning
from geomstats_warped.numerics.warped.tables import FAILED, SOLVED, Ends, Paths, Tables

#: Levels of s at which a detour is priced.
N_LEVELS = 129
#: The best few detours are tried, and so are fixed shares of the way to the
#: furthest level that a shorter path could reach.
N_DETOURS, SHARES = 3, np.array([0.35, 0.65, 0.9])
#: Conjugate points need curvature times length squared of π². This bounds the
#: change of the slope of log β times the length, which stands in for it.
STRAIGHT = 0.5
#: How far beyond the ends, in s, a start towards a pole goes.
DIVE = 4.0
#: A solved geodesic is preferred to anything unsolved that is not shorter by this.
TIE = 1e-11


def _merge(best: Paths, rows: Array, rivals: Paths) -> None:
    """Replace paths by the shortest of their rivals, where that is shorter."""

    def rank(paths: Paths) -> Array:
        return paths.length * (1 + TIE * paths.status)

    lead = least_per_group(rank(rivals), rows)
    lead = lead[rank(rivals)[lead] < rank(best)[rows[lead]]]
    put(best, rows[lead], take(rivals, lead))


class _Window:
    """The levels of s that a shortest path can reach, and the best detours there."""

    def __init__(self, tables: Tables, ends: Ends):
        both = np.column_stack([ends.start, ends.start + ends.change])
        heights = np.interp(both, tables.grid, tables.heights)
        log_betas = tables.at(both)[2]
        across = np.sqrt(((np.exp(log_betas) * ends.dists.T[:, :, None]) ** 2).sum(axis=0))
        climb = np.abs(heights[:, 1] - heights[:, 0])
        self._tables, self._lower, self._upper = tables, heights.min(axis=1), heights.max(axis=1)
        self._reach = across.min(axis=1) / 2

        # A first look bounds the length, which narrows the second.
        for _ in range(2):
            inner = self.level(np.array([-1.0, 1.0]))
            levels = inner[:, :1] + np.diff(inner) * np.linspace(0, 1, N_LEVELS)
            log_a, k, log_betas = tables.at(levels)
            spans = np.exp(log_betas) * ends.dists.T[:, :, None]
            there = np.interp(levels, tables.grid, tables.heights)
            detour = np.abs(there - heights[:, :1]) + np.abs(there - heights[:, 1:])
            price = detour + np.sqrt((spans**2).sum(axis=0))
            self._reach = np.minimum(self._reach, (price.min(axis=1) - climb) / 2)
        padded = np.pad(price, ((0, 0), (1, 1)), constant_values=np.inf)
        dips = (price < padded[:, :-2]) & (price <= padded[:, 2:])
        order = np.where(dips, price, np.inf).argsort(axis=1)[:, :N_DETOURS]
        self.detours = np.take_along_axis(np.where(dips, levels, np.nan), order, axis=1)
        slopes = k / np.exp(log_a)
        bending = np.ptp(slopes, axis=2).max(axis=0)
        if len(k) > 1:
            bending += np.abs(slopes).max(axis=(0, 2))
        #: Where a geodesic may have a shorter rival.
        self.is_bent = ~((bending * price.min(axis=1) < STRAIGHT) | tables.is_unique)

    def level(self, shares: Array) -> Array:
        """Return s at shares of the reach: below the ends if negative, else above."""
        edge = np.where(shares < 0, self._lower[:, None], self._upper[:, None])
        tables, heights = self._tables, edge + shares * self._reach[:, None]
        return np.interp(heights, tables.heights[1:-1], tables.grid[1:-1])

    def touches(self, sign: int) -> Array:
        """Tell which windows reach the end of the table on the side −`sign`."""
        grid, furthest = self._tables.grid, self.level(np.array([-1.1 * sign]))[:, 0]
        return furthest <= grid[1] if sign > 0 else furthest >= grid[-2]


def _starting_shapes(ends: Ends, window: _Window) -> tuple[Array, Array]:
    """Return the owners and the coefficients of paths to relax."""
    u = relaxation.nodes()
    chord = ends.start[:, None, None] + ends.change[:, None, None] * u
    levels = np.hstack([window.detours, window.level(np.r_[-SHARES, SHARES])])
    # A path sent straight at a pole stalls there; the fast path covers those.
    limits = window.level(np.array([-1.0, 1.0]))
    middle = ends.start + ends.change / 2
    depth = np.abs(ends.change) / 2 + DIVE
    levels = np.clip(levels, (middle - depth)[:, None], (middle + depth)[:, None])
    bulges = [np.zeros_like(chord), (levels[:, :, None] - chord) * (1 - (2 * u - 1) ** 4)]
    if ends.dists.shape[1] > 1:
        # Each fibre may be cheapest on its own side.
        wave = np.minimum(np.diff(limits) / 4, DIVE / 2)[:, :, None] * np.sin(2 * np.pi * u)
        bulges += [wave, -wave]
    bulge = np.hstack(bulges)
    # Without rivals, the chord and the best detour are only two ways to one geodesic.
    bulge[~window.is_bent, 2:] = np.nan
    owners, which = np.nonzero(np.isfinite(bulge[:, :, 0]))
    return owners, relaxation.coefficients(bulge[owners, which])


def _deep_starts(
    tables: Tables, ends: Ends, sign: int, levels: Array, residual: float, best: Paths
) -> None:
    """Try turning points at each finite level that lies beyond both ends."""
    nearer = sign * ends.start + np.minimum(sign * ends.change, 0.0)
    rows, which = np.nonzero(sign * levels < nearer[:, None])
    if rows.size:
        rivals = turning.solve(tables, sign, take(ends, rows), residual, level=levels[rows, which])
        _merge(best, rows, rivals)


def _general(tables: Tables, ends: Ends, residual: float) -> Paths:
    """Try the fast path wherever it may apply; relax what that does not settle."""
    count, window = len(ends.start), _Window(tables, ends)
    best = Paths(np.full(count, np.inf), np.zeros(count), 0 * ends.dists, np.full(count, FAILED))
    slopes = tables.at(np.array([ends.start, ends.start + ends.change]))[1]
    for sign in (1, -1):
        rows = np.flatnonzero((sign * slopes > 0).all(axis=(0, 1)))
        if rows.size and not tables.trend:
            _merge(best, rows, turning.solve(tables, sign, take(ends, rows), residual))
        levels = np.full((count, 2), np.nan)
        retry = rows[best.status[rows] == FAILED]
        levels[retry, 0] = window.detours[retry, 0]
        if tables.collapses(sign):
            further = ends.start + np.where(sign * ends.change < 0, ends.change, 0.0) - sign * DIVE
            levels[:, 1] = np.where(window.touches(sign), further, np.nan)
        _deep_starts(tables, ends, sign, levels, residual, best)

    owners, shapes = _starting_shapes(ends, window)
    unsettled = (window.is_bent | (best.status != SOLVED))[owners]
    if unsettled.any():
        owners, shapes = owners[unsettled], shapes[unsettled]
        _merge(
            best,
            owners,
            relaxation.relax(tables, take(ends, owners), shapes, owners, best.length, residual),
        )
    return best


def shortest(tables: Tables, ends: Ends, residual: float, memory: Array | None) -> Paths:
    """Return the shortest geodesics, or the reason why there is none."""
    if not tables.trend:
        return _general(tables, ends, residual)
    best = turning.solve(tables, tables.trend, ends, residual, memory)
    doubtful = best.status == FAILED
    if not tables.is_unique:
        window, sign = _Window(tables, ends), tables.trend
        if ends.dists.shape[1] > 1:
            # With several fibres, a turning point alone does not single out a geodesic.
            doubtful |= window.is_bent
        elif window.is_bent.any():
            bent = np.flatnonzero(window.is_bent)
            furthest = window.level(np.array([-sign]))[:, 0]
            rows, levels = turning.crossings(tables, sign, take(ends, bent), furthest[bent])
            if rows.size:
                rows = bent[rows]
                rivals = turning.solve(tables, sign, take(ends, rows), residual, level=levels)
                _merge(best, rows, rivals)
                doubtful[rows[rivals.status == FAILED]] = True
            # A path along the end of the table may be shorter still.
            edge = np.where(window.is_bent & window.touches(sign), furthest, np.nan)
            _deep_starts(tables, ends, sign, edge[:, None], residual, best)
    if doubtful.any():
        rows = np.flatnonzero(doubtful)
        _merge(best, rows, _general(tables, take(ends, rows), residual))
    return best
