"""Every public operation of every space, on one point and on large batches, near and far.

Usage: python breadth.py [pattern]. The pattern is a regular expression for "space: operation".
Batches grow to the size given with each space, unless a call would take over `LONGEST`.
Times are µs per row, and growth is that of the time over the last tenfold step.
"""

import re
import sys
import warnings

import autograd.numpy as anp
import numpy as np
import operations
from common import header, row, seconds
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.hpd_matrices import HPDMatrices
from geomstats.geometry.hyperboloid import Hyperboloid
from geomstats.geometry.hypersphere import Hypersphere
from geomstats.geometry.spd_matrices import SPDMatrices
from sklearn.exceptions import ConvergenceWarning

import geomstats_warped as gw

NEAR, FAR = 0.5, 8.0
#: In seconds.
LONGEST = 0.8
#: The columns of the manual's extract.
EXTRACT = "dist", "log", "exp", "parallel_transport", "dist, torch"
Gaussians = gw.RiemannianGaussianDistributions
SPACES = {
    "normals, 3": (gw.MultivariateNormalDistributions(3), 100_000),
    "normals, 32": (gw.MultivariateNormalDistributions(32), 1000),
    "complex normals, 3": (gw.ComplexNormalDistributions(3), 100_000),
    "diagonal, 100": (gw.DiagonalNormalDistributions(100), 10_000),
    "fixed mean, 8": (gw.FixedMeanNormalDistributions(np.zeros(8)), 100_000),
    "isotropic, 3": (gw.IsotropicNormalDistributions(3), 100_000),
    "vMF, 3": (gw.VonMisesFisherDistributions(3), 100_000),
    "vMF, 768": (gw.VonMisesFisherDistributions(768), 10_000),
    "Gaussians, SPD(3)": (Gaussians(SPDMatrices(3)), 100_000),
    "Gaussians, SPD(28)": (Gaussians(SPDMatrices(28)), 1000),
    "Gaussians, HPD(3)": (Gaussians(HPDMatrices(3)), 100_000),
    "Gaussians, H⁵": (Gaussians(Hyperboloid(5)), 100_000),
    "Student, ℝ²": (
        gw.LocationScaleDistributions(Euclidean(2), lambda r, s: -3 * anp.log1p((r / s) ** 2)),
        100_000,
    ),
    "warped, convex": (gw.WarpedManifold(Hypersphere(2), lambda s: 1, anp.sinh), 100_000),
    "warped, log1p": (gw.WarpedManifold(Euclidean(2), lambda s: 1 / s, anp.log1p), 100_000),
    "warped, neck": (
        gw.WarpedManifold(Euclidean(2), lambda s: 1 / s, lambda s: s + 1 / s),
        100_000,
    ),
}


def climb(call, batch, least):
    """Return the µs per row of a call, for each size of batch."""
    times, count = {}, least
    while True:
        part = batch.head(count)
        times[count] = seconds(lambda part=part: call(part), 3, 0.1) * 1e6 / count
        if count == len(batch.a) or 10 * count * times[count] > LONGEST * 1e6:
            return times
        count *= 10


def survey(name, space, most, pattern):
    """Print a row for each operation on a space, and return the times by operation and reach."""
    found = {}
    for reach in (NEAR, FAR):
        batch = operations.draw(space, most, reach)
        groups = [(operations.of_pairs, 1), (operations.of_clouds, 100)]
        if reach == NEAR:
            groups += [(operations.of_points, 1), (operations.of_samples, 100)]
        for group, least in groups:
            for label, call in group(space).items():
                if not re.search(pattern, f"{name}: {label}"):
                    continue
                try:
                    times = found[label, reach] = climb(call, batch, least)
                except (ValueError, NotImplementedError, gw.ConvergenceError) as error:
                    row(name, label, reach, f"refused: {str(error)[:100]}")
                    continue
                count = max(times)
                growth = 10 * times[count] / times.get(count // 10, np.nan)
                small = times.get(1, ""), times.get(100, "")
                row(name, label, reach, *small, count, times[count], growth)
    return found


def near_and_far(found, label, pick):
    """Return a cell of the extract."""
    both = found[label, NEAR], found[label, FAR]
    return " / ".join(f"{float(f'{times[pick(times)]:.2g}'):g}" for times in both)


warnings.simplefilter("ignore", ConvergenceWarning)
header("space", "operation", "distance", "one", "100", "N", "at N", "growth")
results = {name: survey(name, *SPACES[name], "".join(sys.argv[1:])) for name in SPACES}
if not sys.argv[1:]:
    header("space", "one dist", *EXTRACT)
    for name, found in results.items():
        cells = [near_and_far(found, label, max) for label in EXTRACT]
        row(name, near_and_far(found, "dist", min), *cells)
