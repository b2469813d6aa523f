"""Tables of distances, in tiles."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array

from geomstats_warped._base.batching import OUT_OF_RANGE, Operand, blame
from geomstats_warped.errors import OutOfRangeError
from geomstats_warped.numerics import chunks
from geomstats_warped.numerics.arithmetic import ratio
from geomstats_warped.numerics.failures import RowError, require, rows_of
from geomstats_warped.numerics.geometry import Geometry, State
from geomstats_warped.numerics.learners.nearest import indexed_squared_dists
from geomstats_warped.numerics.rows import Array, take

#: Pairs in a tile. Its index arrays stay small, and it outlasts starting a worker.
TILE_PAIRS = 2**19
#: Numbers in the gradients of a block of pairs, by each end: 16 MB.
GRADIENT_NUMBERS = 2**21
#: Computed distances keep the triangle inequality to this share, with a wide margin.
TRIANGLE_SLACK = 1e-6


def tiles(
    n_rows: int, n_columns: int, symmetric: bool, pairs: int = TILE_PAIRS
) -> Iterator[tuple[slice, slice]]:
    """Cover a table, or the upper half of a symmetric one."""
    # As square as the shorter side allows.
    height = max(1, min(n_rows, max(math.isqrt(pairs), pairs // n_columns)))
    width = height if symmetric else pairs // height
    for top in range(0, n_rows, height):
        for left in range(top if symmetric else 0, n_columns, width):
            yield (slice(top, min(top + height, n_rows)), slice(left, min(left + width, n_columns)))


def tile_dists(
    geometry: Geometry,
    left: State,
    right: State,
    tile: tuple[slice, slice],
    symmetric: bool,
    n_jobs: int | None,
) -> Array:
    """Return one tile of distances, from the states of its rows and columns."""
    rows, columns = tile
    table = np.zeros((rows.stop - rows.start, columns.stop - columns.start))
    on_diagonal = symmetric and rows == columns
    if on_diagonal:
        first, second = np.triu_indices(len(table), 1)
    else:
        first, second = np.divmod(np.arange(table.size), table.shape[1])
    shape = rows.stop, columns.stop
    with blame("pair", shape):
        try:
            squares = indexed_squared_dists(geometry, left, right, first, second, n_jobs)
        except RowError as error:
            pair = rows.start + first[error.row], columns.start + second[error.row]
            error.row = int(np.ravel_multi_index(pair, shape))
            raise
    table[first, second] = np.sqrt(squares)
    return table + table.T if on_diagonal else table


def fill(tables: Array, geometry: Geometry, state: State, n_jobs: int | None) -> None:
    """Fill symmetric tables (sets, n, n) with the distances among each n points in turn."""
    count = tables.shape[1]
    if len(tables) > 1:
        first, second = np.triu_indices(count, 1)
        left, right = (
            np.add.outer(count * np.arange(len(tables)), i).ravel() for i in (first, second)
        )
        with blame("points", tables.shape[:2]), rows_of(left):
            squares = indexed_squared_dists(geometry, state, state, left, right, n_jobs)
        tables[:, first, second] = tables[:, second, first] = np.sqrt(squares).reshape(
            len(tables), -1
        )
        return
    for rows, columns in tiles(count, count, True):
        tile = tile_dists(
            geometry, take(state, rows), take(state, columns), (rows, columns), True, n_jobs
        )
        tables[0, rows, columns], tables[0, columns, rows] = tile, tile.T


def pullback(
    geometry: Geometry, points: Operand, table: Array, cotangent: Array, n_jobs: int | None
) -> Array:
    """Return the derivative of ``cotangent · table`` by the rows of `points`.

    Only the pairs that count are solved, a block at a time.
    """
    count, state, total = points.shape[-1], points.load_all(), np.zeros(points.rows.shape)
    weights = np.triu(ratio(cotangent + cotangent.mT, 2 * table), 1).ravel()
    pairs, step = np.flatnonzero(weights), max(1, GRADIENT_NUMBERS // geometry.size)

    def share(block: Array) -> Array:
        first = block // count
        second = first - first % count + block % count
        found = np.empty((2, len(block), geometry.size))

        def task(rows: slice) -> None:
            ends = take(state, first[rows]), take(state, second[rows])
            found[0, rows], found[1, rows] = geometry.dist_gradients(*ends)[1:]
            require(np.isfinite(found[:, rows]).swapaxes(0, 1), OUT_OF_RANGE, OutOfRangeError)

        with rows_of(first):
            chunks.run(task, len(block), geometry.footprint, n_jobs, costly=geometry.is_costly)
        places = np.r_[first, second], np.arange(2 * len(block))
        adding = coo_array((np.tile(weights[block], 2), places), (len(total), 2 * len(block)))
        return adding.tocsr() @ found.reshape(-1, geometry.size)

    for start in range(0, len(pairs), step):
        total += share(pairs[start : start + step])
    return total


def diameter(geometry: Geometry, state: State, members: Array) -> float:
    """Return the largest distance among some rows of a state.

    With r the distance from a central point, d(a, b) ≤ r(a) + r(b). So only the pairs
    for which that sum exceeds the best distance so far are solved.
    """

    def dists(rows: Array | int, others: Array) -> Array:
        with rows_of(others):
            first = np.broadcast_to(rows, others.shape)
            squares = indexed_squared_dists(geometry, state, state, first, others)
            require(np.isfinite(squares), "a distance is out of range", OutOfRangeError)
        return np.sqrt(squares)

    from_end = dists(members[dists(members[0], members).argmax()], members)
    from_other_end = dists(members[from_end.argmax()], members)
    radii = dists(members[np.maximum(from_end, from_other_end).argmin()], members)
    order, best = np.argsort(-radii), from_other_end.max()
    members, radii = members[order], radii[order] * (1 + TRIANGLE_SLACK)
    start = 0
    while start + 1 < len(members) and radii[start] + radii[start + 1] > best:
        # The first rows raise the bound most, so blocks start small.
        rows = np.arange(start, len(members))[: 1 + min(3 * start, TILE_PAIRS // len(members))]
        is_rival = (radii[rows, None] + radii > best) & (rows[:, None] < np.arange(len(members)))
        first, second = np.nonzero(is_rival)
        best = max(best, dists(members[rows[first]], members[second]).max())
        start += len(rows)
    return float(best)
