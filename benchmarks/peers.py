"""What geomstats and SciPy also compute, and the bounds beside the exact distance."""

from functools import partial

import numpy as np
from common import header, rng, row, seconds, wishart
from geomstats.information_geometry import normal as theirs
from scipy import stats

import geomstats_warped as gw

COUNT = 100_000


def compare(name, ours, peer):
    """Print our time for the batch, and the peer's over it."""
    fast = seconds(ours)
    row(name, fast * 1e3, seconds(peer) / fast)


header("100,000 of", "ours, ms", "peer ÷ ours")
diagonal, peer = gw.DiagonalNormalDistributions(8), theirs.DiagonalNormalDistributions(8)
pair = diagonal.random_point(2 * COUNT).reshape(2, COUNT, -1)
compare(
    "diagonal `dist`, n = 8 (geomstats)",
    partial(diagonal.metric.dist, *pair),
    partial(peer.metric.dist, *pair),
)

centered, peer = gw.FixedMeanNormalDistributions(np.zeros(8)), theirs.CenteredNormalDistributions(8)
covs = wishart(COUNT, 8)
compare(
    "fixed-mean `dist`, n = 8 (geomstats)",
    partial(centered.metric.dist, *centered.pack(covs)),
    partial(peer.metric.dist, *covs),
)

normals, directions = gw.MultivariateNormalDistributions(8), gw.VonMisesFisherDistributions(8)
mean, mode = rng.normal(size=8), np.eye(8)[3]
laws = [
    (
        "normal",
        normals,
        normals.pack(mean, covs[0, 0]),
        stats.multivariate_normal,
        (mean, covs[0, 0]),
    ),
    ("von Mises–Fisher", directions, 20 * mode, stats.vonmises_fisher, (mode, 20)),
]
for name, space, point, family, parameters in laws:
    x, law = space.sample(point, COUNT), family(*parameters)
    compare(
        f"{name} `sample`, n = 8 (SciPy)",
        partial(space.sample, point, COUNT),
        partial(law.rvs, COUNT),
    )
    compare(f"{name} `log_pdf` (SciPy)", partial(space.log_pdf, point, x), partial(law.logpdf, x))
    compare(f"{name} fit (SciPy)", partial(space.maximum_likelihood_fit, x), partial(family.fit, x))

header("normals, n = 8", "time ÷ that of `dist`")
pair = normals.pack(rng.normal(size=(2, 10_000, 8)), covs[:, :10_000])
exact = seconds(partial(normals.metric.dist, *pair))
for bound in (
    normals.metric.approximate_dist,
    normals.metric.dist_bounds,
    gw.normal.kl_divergence,
    gw.normal.upper_bound_2,
):
    row(f"`{bound.__name__}`", seconds(partial(bound, *pair)) / exact)
