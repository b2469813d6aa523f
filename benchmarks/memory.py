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
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.spd_matrices import SPDMatrices
from geomstats.learning.frechet_mean import FrechetMean
from sklearn.datasets import load_iris
start = time.perf_counter()
import geomstats_warped as gw
imported = time.perf_counter()
space = {}
points = {}
space.metric.dist_pairwise(points), FrechetMean(space).fit(points)
print(imported - start, time.perf_counter() - imported)
"""
DRAWN = "space.random_point(3)"
JOBS = {
    "the README's example": (
        "gw.MultivariateNormalDistributions(4)",
        "space.maximum_likelihood_fit(load_iris().data.reshape(3, 50, 4))",
    ),
    "von Mises–Fisher": ("gw.VonMisesFisherDistributions(3)", DRAWN),
    "Gaussians on SPD(3)": ("gw.RiemannianGaussianDistributions(SPDMatrices(3))", DRAWN),
    "a β that is not convex": (
        "gw.WarpedManifold(Euclidean(1), lambda s: 1 / s, lambda s: s / (1 + s))",
        DRAWN,
    ),
}
header("seconds", "first run", "later runs", "import after geomstats")
for name, job in JOBS.items():
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", TIMER.format(*job)]
        environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
        first, later = (subprocess.check_output(command, env=environment).split() for _ in range(2))
    row(name, float(first[1]), float(later[1]), float(later[0]))
