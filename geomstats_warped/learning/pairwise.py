"""Tables of distances, on threads, processes or a cluster."""

from typing import Any

import joblib
import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from geomstats_warped._base import pairwise
from geomstats_warped.learning._data import load
from geomstats_warped.numerics import chunks
from geomstats_warped.numerics.geometry import Geometry
from geomstats_warped.numerics.rows import Array

#: Working numbers in a task: some tenths of a second, which repays sending it.
TASK_NUMBERS = 2**21


def _task(
    geometry: Geometry,
    left: Array,
    right: Array,
    tile: tuple[slice, slice],
    symmetric: bool,
    n_jobs: int,
) -> Array:
    with np.errstate(all="ignore"):
        states = geometry.prepare(left), geometry.prepare(right)
    return pairwise.tile_dists(geometry, *states, tile, symmetric, n_jobs)


def pairwise_distances(
    space: Any, X: ArrayLike, Y: Any = None, *, n_jobs: int | None = None, progress: bool = False
) -> Array:
    """Return the distance from every point of `X` to every point of `Y`.

    The table is cut into tiles, which threads share. If ``joblib.parallel_config``
    names a backend of processes, such as "loky" or "dask", each tile is one task
    that carries only its own rows and columns.

    Parameters
    ----------
    space : Manifold
        Equipped with a metric.
    X : array-like, shape=[n_x, size]
    Y : array-like, shape=[n_y, size], optional
        By default `X`; then each pair is solved once.
    n_jobs : int, optional
        By default joblib's setting, or else all cores.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    distances : array, shape=[n_x, n_y]
        Fit for scikit-learn's ``metric="precomputed"``.
    """
    geometry, left, _ = load(space, X)
    symmetric, n_jobs = Y is None, chunks.requested_jobs(n_jobs)
    right = left if symmetric else load(space, Y, "Y").points
    table = np.empty((len(left), len(right)))
    pairs = min(pairwise.TILE_PAIRS, max(TASK_NUMBERS // geometry.footprint, 1))
    tiles = list(pairwise.tiles(len(left), len(right), symmetric, pairs))
    backend, _ = joblib.parallel.get_active_backend(prefer="threads")
    is_local = len(tiles) == 1 or isinstance(backend, joblib.parallel.ThreadingBackend)
    outer, inner = (1, n_jobs) if is_local else (n_jobs, 1)
    # The "multiprocessing" backend neither streams results nor pickles a lambda.
    return_as = "generator" if backend.supports_return_generator else "list"
    portable = joblib.wrap_non_picklable_objects(geometry, keep_wrapper=False)
    results = joblib.Parallel(outer, prefer="threads", return_as=return_as)(
        joblib.delayed(_task)(
            portable, left[rows], right[columns], (rows, columns), symmetric, inner
        )
        for rows, columns in tiles
    )
    for tile, (rows, columns) in zip(
        tqdm(results, total=len(tiles), disable=not progress), tiles, strict=True
    ):
        table[rows, columns] = tile
        if symmetric:
            table[columns, rows] = tile.T
    return table
