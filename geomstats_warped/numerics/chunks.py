"""Running a batch in cache-sized chunks on all cores."""

import functools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from geomstats_warped.numerics.failures import rows_of

#: Numbers in each working array of a chunk. Fewer, and threads queue for the
#: GIL; more, and a solver's arrays fall out of the cache.
CHUNK_NUMBERS = 2**17
#: Starting threads takes 0.5 ms. A solver, or a closed form, repays that after
#: this many numbers.
MIN_SOLVER_NUMBERS, MIN_FORMULA_NUMBERS = 2**13, 2**19
#: With fewer numbers in a row, those of a 32 × 32 matrix, BLAS hardly starts threads of its own.
MIN_BLAS_FOOTPRINT = 2**10


class _SerialBlas:
    """Keeps BLAS to one thread for as long as any caller's workers are running.

    Some builds have one limit for the process, and threadpoolctl lets only the thread that
    set it restore it. Callers finish in any order, so a thread of our own does both.
    Other builds have a limit for each thread, so each worker calls what is yielded.
    """

    def __init__(self) -> None:
        self._lock, self._callers, self._held = threading.Lock(), 0, ExitStack()

    @functools.cached_property
    def _controller(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")

    def _limit(self) -> Any:
        return self._controller.limit(limits=1)

    @contextmanager
    def __call__(self) -> Iterator[Callable[[], Any]]:
        try:
            with self._lock:
                self._callers += 1
                if self._callers == 1:
                    self._keeper = ThreadPoolExecutor(1)
                    self._keeper.submit(lambda: self._held.enter_context(self._limit())).result()
            yield self._limit
        finally:
            with self._lock:
                self._callers -= 1
                if not self._callers:
                    self._keeper.submit(self._held.close)
                    self._keeper.shutdown()


serial_blas = _SerialBlas()
#: Set in our worker threads, whose own batches must not start more.
_is_worker = ContextVar("is_worker", default=False)


def requested_jobs(n_jobs: int | None) -> int:
    """Return `n_jobs`, or else joblib's setting, or else all cores outside a worker."""
    if n_jobs == 0:
        raise ValueError("n_jobs: 0 has no meaning; use 1, or -1 for all cores.")
    # Given a hint for threads, joblib would answer 1 in place of its setting.
    backend, configured = joblib.parallel.get_active_backend(prefer=None, require=None)
    is_serial = backend.nesting_level or isinstance(backend, joblib.parallel.SequentialBackend)
    return n_jobs or configured or (1 if is_serial else -1)


def worker_count(n_jobs: int | None) -> int:
    """Return the number of threads, counting back from all cores as joblib does."""
    n_jobs = requested_jobs(n_jobs)
    return n_jobs if n_jobs > 0 else max(1, joblib.cpu_count() + 1 + n_jobs)


@contextmanager
def _threads(count: int, set_up: Callable[[], Any] | None = None) -> Iterator[ThreadPoolExecutor]:
    """Yield a pool that Ctrl-C does not wait for; its running tasks end on their own."""
    pool, wait = ThreadPoolExecutor(count, initializer=set_up), True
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

    def in_worker(rows: slice) -> None:
        _is_worker.set(True)
        guarded(rows)

    if count == 1 or count * footprint < (MIN_SOLVER_NUMBERS if costly else MIN_FORMULA_NUMBERS):
        if count:
            with np.errstate(all="ignore"):
                task(slice(0, count))
        return
    workers = 1 if _is_worker.get() else worker_count(n_jobs)
    pieces = min(count, workers * -(-count * footprint // (workers * CHUNK_NUMBERS)))
    slices = [slice(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]
    if workers == 1:
        for rows in slices:
            guarded(rows)
        return
    limit = serial_blas() if footprint >= MIN_BLAS_FOOTPRINT else nullcontext()
    # joblib.Parallel polls its threads every 10 ms, longer than most batches take.
    with limit as set_up, _threads(workers, set_up) as pool:
        list(pool.map(in_worker, slices))
