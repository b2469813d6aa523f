"""Running a batch in cache-sized chunks on all cores."""

import functools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from geomstats_warped.numerics.rows import rows_of

#: Numbers in each working array of a chunk. Fewer, and threads queue for the
#: GIL; more, and a solver's arrays fall out of the cache.
CHUNK_NUMBERS = 2**17
#: Starting threads takes 0.5 ms. A solver, or a closed form, repays that after
#: this many numbers.
MIN_SOLVER_NUMBERS, MIN_FORMULA_NUMBERS = 2**13, 2**19


class _SerialBlas:
    """Keeps BLAS to one thread for as long as any caller's threads are running."""

    def __init__(self) -> None:
        self._lock, self._callers, self._limit = threading.Lock(), 0, ExitStack()

    @functools.cached_property
    def _controller(self) -> ThreadpoolController:
        return ThreadpoolController()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._callers:
                limit = self._controller.limit(limits=1, user_api="blas")
                self._limit.enter_context(limit)
            self._callers += 1
        try:
            yield
        finally:
            with self._lock:
                self._callers -= 1
                if not self._callers:
                    self._limit.close()


serial_blas = _SerialBlas()


def requested_jobs(n_jobs: int | None) -> int:
    """Return `n_jobs`, or else joblib's setting, or else all cores outside a worker."""
    if n_jobs == 0:
        raise ValueError("n_jobs: 0 has no meaning; use 1, or -1 for all cores.")
    backend, configured = joblib.parallel.get_active_backend()
    is_serial = backend.nesting_level or isinstance(backend, joblib.parallel.SequentialBackend)
    return n_jobs or configured or (1 if is_serial else -1)


def worker_count(n_jobs: int | None) -> int:
    """Return the number of threads, counting back from all cores as joblib does."""
    n_jobs = requested_jobs(n_jobs)
    return n_jobs if n_jobs > 0 else max(1, joblib.cpu_count() + 1 + n_jobs)


@contextmanager
def _threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """Yield a pool that Ctrl-C does not wait for; its running tasks end on their own."""
    pool, wait = ThreadPoolExecutor(count), True
    try:
        yield pool
    except KeyboardInterrupt:
        wait = False
        raise
    finally:
        pool.shutdown(wait, cancel_futures=True)


def interruptibly(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call compiled code, which cannot see Ctrl-C, while this thread waits and can."""
    with _threads(1) as pool:
        return pool.submit(function, *arguments).result()


def run(
    task: Callable[[slice], None],
    count: int,
    footprint: int,
    n_jobs: int | None = None,
    *,
    costly: bool = True,
) -> None:
    """Call `task` on slices that cover `count` rows of `footprint` numbers each.

    `costly` says that it iterates or decomposes matrices.
    Floating-point warnings are off inside: tasks check their own results.
    """

    def guarded(rows: slice) -> None:
        with np.errstate(all="ignore"), rows_of(range(rows.start, rows.stop)):
            task(rows)

    if count == 1 or count * footprint < (MIN_SOLVER_NUMBERS if costly else MIN_FORMULA_NUMBERS):
        if count:
            with np.errstate(all="ignore"):
                task(slice(0, count))
        return
    workers = worker_count(n_jobs)
    pieces = min(count, workers * -(-count * footprint // (workers * CHUNK_NUMBERS)))
    slices = [slice(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]
    with serial_blas():
        if workers == 1:
            for rows in slices:
                guarded(rows)
            return
        # joblib.Parallel polls its threads every 10 ms, longer than most batches take.
        with _threads(workers) as pool:
            list(pool.map(guarded, slices))
