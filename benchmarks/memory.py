"""Peak memory beyond inputs and outputs, and the time that importing takes."""

import subprocess
import sys
import tracemalloc

import numpy as np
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
    tenth = peak(metric.dist, a[: 10**5], b[: 10**5])
    row(
        name,
        tenth,
        peak(metric.dist, a, b),
        peak(metric.log, a, b),
        peak(metric.dist_pairwise, a[:5000]),
    )

TIMER = """
import time, geomstats
start = time.perf_counter()
import geomstats_warped
print(time.perf_counter() - start)
"""
header("import after geomstats, seconds")
row(np.min([float(subprocess.check_output([sys.executable, "-c", TIMER])) for _ in range(5)]))
