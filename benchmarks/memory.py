"""Peak memory beyond inputs and outputs, and the time of importing and of the first use."""

import os
import subprocess
import sys
import tempfile
import tracemalloc

from common import header, rng, row, wishart

import geomstats_warped as gw


def peak(call, *arguments):
    """Return the megabytes that a call needs besides its result."""
    tracemalloc.start()
    result = call(*arguments)
    _, most = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return (most - result.nbytes) / 1e6


normals, directions = gw.MultivariateNormalDistributions(3), gw.VonMisesFisherDistributions(3)
batches = {
    "normals, n = 3": (normals, normals.pack(rng.normal(size=(2, 10**6, 3)), wishart(10**6, 3))),
    "von Mises–Fisher, n = 3": (directions, 10 * rng.normal(size=(2, 10**6, 3))),
}
header("MB", "dist, 10⁵ pairs", "dist, 10⁶ pairs", "log, 10⁶ pairs", "dist_pairwise, 5000 points")
for name, (space, (a, b)) in batches.items():
    metric = space.metric
    metric.log(a[: 10**5], b[: 10**5])
    tenth = peak(metric.dist, a[: 10**5], b[: 10**5])
    row(
        name,
        tenth,
        peak(metric.dist, a, b),
        peak(metric.log, a, b),
        peak(metric.dist_pairwise, a[:5000]),
    )

TIMER = """
import time
from geomstats.learning.frechet_mean import FrechetMean
from sklearn.datasets import load_iris
start = time.perf_counter()
import geomstats_warped as gw
imported = time.perf_counter()
space = gw.MultivariateNormalDistributions(4)
species = space.maximum_likelihood_fit(load_iris().data.reshape(3, 50, 4))
space.metric.dist_pairwise(species), FrechetMean(space).fit(species)
print(imported - start, time.perf_counter() - imported)
"""
header("seconds", "import after geomstats", "the README's example")
with tempfile.TemporaryDirectory() as cache:
    command, environment = [sys.executable, "-c", TIMER], {**os.environ, "NUMBA_CACHE_DIR": cache}
    for name in ("first run", "later runs"):
        row(name, *map(float, subprocess.check_output(command, env=environment).split()))
