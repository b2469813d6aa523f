"""Living in a process with other code: imports, threads, joblib and memory."""

import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import joblib
import numpy as np
import pytest
from geomstats.geometry.euclidean import Euclidean
from numpy.testing import assert_allclose
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist, pdist
from threadpoolctl import ThreadpoolController

import geomstats_warped as gw
from geomstats_warped import learning
from geomstats_warped.learning import pairwise
from geomstats_warped.numerics import chunks
from geomstats_warped.numerics.fibers import euclidean

#: Seconds after which a thread that waits for another gives up.
PATIENCE = 30

IMPORTS = """
import importlib, sys
from geomstats.geometry.scalar_product_metric import register_scaled_method

def check(gw):
    metric = 4 * gw.IsotropicNormalDistributions(1).metric
    assert abs(metric.mahalanobis_dist([0], [3], 1.0) - 6) < 1e-12

register_scaled_method("mahalanobis_dist", "linear")
import geomstats_warped as gw
check(gw)
for name in "._base.scaling", "._base.metric", "":
    importlib.reload(sys.modules["geomstats_warped" + name])
check(gw)
for name in [name for name in sys.modules if name.startswith("geomstats_warped")]:
    del sys.modules[name]
check(importlib.import_module("geomstats_warped"))
check(gw)
"""


def test_importing_again_and_after_other_code():
    command, root = [sys.executable, "-c", IMPORTS], Path(__file__).parents[1]
    result = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def flat(size):
    return gw.FixedCovarianceNormalDistributions(np.eye(size))


def watch(monkeypatch, observe):
    """Call `observe` in each worker that computes flat distances."""
    original = euclidean.Euclidean.squared_dist

    def squared_dist(*arguments):
        observe()
        return original(*arguments)

    monkeypatch.setattr(euclidean.Euclidean, "squared_dist", squared_dist)
    monkeypatch.setattr(chunks, "MIN_FORMULA_NUMBERS", 0)


@pytest.fixture
def blas_threads():
    """Give BLAS two threads, and return a function that reads its counts."""
    blas, stack = ThreadpoolController().select(user_api="blas"), ExitStack()
    if any(library.get("threading_layer") != "pthreads" for library in blas.info()):
        pytest.skip("This BLAS has no limit for the whole process.")
    # A thread that has ended leaves the limit to whichever comes next.
    with ThreadPoolExecutor(1) as pool:
        stack.callback(pool.submit(blas.limit, limits=2).result().restore_original_limits)
    yield lambda: {library["num_threads"] for library in blas.info()}
    with ThreadPoolExecutor(1) as pool:
        pool.submit(stack.close).result()


def test_blas_is_restored_when_the_first_caller_leaves_first(blas_threads, monkeypatch):
    monkeypatch.setattr(chunks, "MIN_BLAS_FOOTPRINT", 0)
    space, seen = flat(2), []
    entered, released = ([threading.Event() for _ in range(2)] for _ in range(2))

    def observe():
        caller = int(entered[0].is_set() and is_second_started.is_set())
        arrived.wait(PATIENCE)
        entered[caller].set()
        released[caller].wait(PATIENCE)
        seen.append(blas_threads())

    is_second_started, arrived = threading.Event(), threading.Barrier(2)
    watch(monkeypatch, observe)
    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(space.metric.dist_pairwise, space.random_point(5), 2)]
        assert entered[0].wait(PATIENCE)
        is_second_started.set()
        calls.append(pool.submit(space.metric.dist_pairwise, space.random_point(5), 2))
        assert entered[1].wait(PATIENCE)
        for event, call in zip(released, calls, strict=True):
            event.set()
            call.result()
        assert seen == [{1}] * 4
        assert blas_threads() == {2}


@pytest.mark.parametrize(("size", "inside"), [(2, 2), (chunks.MIN_BLAS_FOOTPRINT, 1)])
def test_blas_is_limited_for_large_points_only_and_then_restored(
    blas_threads, monkeypatch, size, inside
):
    seen = set()
    watch(monkeypatch, lambda: seen.update(blas_threads()))
    monkeypatch.setattr(pairwise, "TASK_NUMBERS", 16 * size)
    learning.pairwise_distances(Euclidean(size), np.ones((12, size)), n_jobs=2)
    assert (seen, blas_threads()) == ({inside}, {2})


def test_a_limit_for_each_thread_reaches_the_workers_alone(monkeypatch):
    local, seen = threading.local(), []

    def limit(limits):
        local.threads = limits
        return ExitStack()

    monkeypatch.setattr(chunks.serial_blas, "_controller", SimpleNamespace(limit=limit))
    watch(monkeypatch, lambda: seen.append(getattr(local, "threads", None)))
    size = chunks.MIN_BLAS_FOOTPRINT
    learning.pairwise_distances(Euclidean(size), np.ones((4, size)), n_jobs=2)
    assert seen == [1, 1]
    assert not hasattr(local, "threads")


@pytest.mark.parametrize("hint", [{"prefer": "threads"}, {"require": "sharedmem"}, {}])
def test_joblibs_setting_gives_that_many_workers(monkeypatch, hint):
    # Fewer than three workers would wait here in vain.
    together, space = threading.Barrier(3, timeout=PATIENCE), flat(2)
    watch(monkeypatch, together.wait)
    X = space.random_point(6)
    with joblib.parallel_config(n_jobs=3, **hint):
        for table in (space.metric.dist_pairwise(X), learning.pairwise_distances(space, X)):
            assert_allclose(table, cdist(X, X))


def test_pairwise_distances_by_multiprocessing(monkeypatch):
    space = gw.WarpedManifold(Euclidean(1), lambda r: 1, lambda r: 1, (0.1, 10))
    X = space.random_point(9)
    monkeypatch.setattr(pairwise, "TASK_NUMBERS", 16 * space._geometry.footprint)
    with joblib.parallel_config("multiprocessing", n_jobs=2):
        assert_allclose(learning.pairwise_distances(space, X), cdist(X, X))


def test_the_diameter_of_many_points_needs_no_table(rng):
    X, metric = rng.normal(size=(30_000, 2)), flat(2).metric
    tracemalloc.start()
    found, (_, peak) = metric.diameter(X), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert_allclose(found, pdist(X[ConvexHull(X).vertices]).max(), rtol=1e-14)
    assert peak < 30 * X.nbytes


def test_the_diameter_where_no_pair_stands_out(rng):
    sets, metric = rng.normal(size=(10, 40, 6)), flat(6).metric
    sets /= np.linalg.norm(sets, axis=2, keepdims=True)
    expected = [pdist(X).max() for X in sets]
    assert_allclose([metric.diameter(X) for X in sets], expected, rtol=1e-14)
    assert_allclose(metric.diameter(sets), max(expected), rtol=1e-14)
    assert metric.diameter(sets[0, :1]) == metric.diameter(sets[0, :0]) == 0
