"""Exact nearest neighbours that solve for few distances, thanks to lower bounds."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from geomstats_warped.numerics import chunks
from geomstats_warped.numerics.arithmetic import norm
from geomstats_warped.numerics.failures import rows_of
from geomstats_warped.numerics.geometry import Geometry, State
from geomstats_warped.numerics.rows import Array, n_rows, take

#: Sketches are this accurate, relative to their length, with a wide margin.
SKETCH_ERROR = 1e-8
#: Entries of the table of bounds that are held at once.
MAX_BOUNDS = 2**22


def indexed_squared_dists(
    geometry: Geometry,
    left: State,
    right: State,
    first: Array,
    second: Array,
    n_jobs: int | None = None,
) -> Array:
    """Return the squared distances from ``left[first]`` to ``right[second]``."""
    result = np.empty(len(first))

    def task(rows: slice) -> None:
        result[rows] = geometry.squared_dist(take(left, first[rows]), take(right, second[rows]))

    chunks.run(task, len(first), geometry.footprint, n_jobs, costly=geometry.is_costly)
    return result


class Cloud(NamedTuple):
    """Points, with vectors whose Euclidean distances bound theirs from below."""

    state: State
    sketch: Array


def cloud(geometry: Geometry, state: State, center: Array) -> Cloud:
    """Sketch points as seen from the point `center`."""
    origin, pieces = geometry.prepare(center[None]), {}

    def task(rows: slice) -> None:
        centers = take(origin, np.zeros(rows.stop - rows.start, int))
        pieces[rows.start] = geometry.sketch(take(state, rows), centers)

    chunks.run(task, n_rows(state), geometry.footprint, costly=geometry.is_costly)
    return Cloud(state, np.vstack([pieces[start] for start in sorted(pieces)]))


def lower_bounds(left: Cloud, right: Cloud) -> Array:
    """Return a table that no distance falls below, rounding included."""
    table = cdist(left.sketch, right.sketch)
    table -= SKETCH_ERROR * (1 + norm(left.sketch))[:, None]
    table -= SKETCH_ERROR * norm(right.sketch)
    return table


def _search(geometry: Geometry, queries: Cloud, known: Cloud, count: int) -> tuple[Array, Array]:
    """Solve for candidates by rising bound, until no bound is below the k-th distance."""
    bounds = lower_bounds(queries, known)
    order = bounds.argsort(axis=1)
    dists, indices = np.full((len(order), count), np.inf), np.zeros((len(order), count), int)
    rows, start, width = np.arange(len(order)), 0, count
    while start < order.shape[1]:
        candidates = order[rows, start : start + width]
        possible = bounds[rows[:, None], candidates] <= dists[rows, -1:]
        rows, candidates, possible = take(
            (rows, candidates, possible), np.flatnonzero(possible[:, 0])
        )
        if not rows.size:
            break
        found, first = np.full(candidates.shape, np.inf), rows[np.nonzero(possible)[0]]
        with rows_of(first):
            squares = indexed_squared_dists(
                geometry, queries.state, known.state, first, candidates[possible]
            )
        found[possible] = np.sqrt(squares)
        found, candidates = (
            np.hstack([dists[rows], found]),
            np.hstack([indices[rows], candidates]),
        )
        best = np.arange(len(rows))[:, None], np.lexsort((candidates, found))[:, :count]
        dists[rows], indices[rows] = found[best], candidates[best]
        start, width = start + width, start + width
    return dists, indices


def neighbors(geometry: Geometry, queries: Cloud, known: Cloud, count: int) -> tuple[Array, Array]:
    """Return the distances and indices of the nearest known points; ties go to the first."""
    total, step = len(queries.sketch), max(1, MAX_BOUNDS // len(known.sketch))
    results = []
    for start in range(0, total, step):
        with rows_of(range(start, total)):
            results.append(
                _search(geometry, take(queries, slice(start, start + step)), known, count)
            )
    dists, indices = map(np.vstack, zip(*results, strict=True))
    return dists, indices
