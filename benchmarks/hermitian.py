"""Complex spaces beside the closed-form distances of Hermitian matrices, on one thread."""

from functools import partial

import joblib
import numpy as np
from common import header, one_by_one, rng, row, seconds
from geomstats.geometry.hpd_matrices import HPDMatrices
from pyriemann.geometry.distance import distance_riemann
from threadpoolctl import threadpool_limits

import geomstats_warped as gw


def complex_noise(*shape):
    """Return standard circular normal numbers."""
    return rng.normal(0, 0.5**0.5, (*shape, 2)) @ [1, 1j]


def compare(n, count):
    """Print a row for pairs with Wishart covariances of 2n degrees of freedom."""
    roots = complex_noise(2, count, n, 2 * n)
    covs = roots @ roots.conj().mT / (2 * n)
    peer, normals = HPDMatrices(n).metric.dist, gw.ComplexNormalDistributions(n)
    centered = gw.CenteredComplexNormalDistributions(n)
    gaussians = gw.RiemannianGaussianDistributions(HPDMatrices(n))
    points = normals.pack(complex_noise(2, count, n), covs)
    sigma = np.exp(rng.uniform(np.log(0.1), np.log(2), (2, count)))
    ours, theirs = (
        seconds(partial(*call)) for call in ((normals.metric.dist, *points), (peer, *covs))
    )
    row(
        n,
        ours / count * 1e6,
        ours / theirs,
        ours / seconds(partial(distance_riemann, *covs)),
        one_by_one(normals.metric.dist, *points, 20) / one_by_one(peer, *covs, 20),
        seconds(partial(centered.metric.dist, *centered.pack(covs))) / theirs,
        seconds(partial(gaussians.metric.dist, *gaussians.pack(covs, sigma))) / theirs,
    )


header("n", "dist, µs", "÷ geomstats", "÷ pyRiemann", "one pair", "centred", "Gaussians")
with threadpool_limits(1), joblib.parallel_config(n_jobs=1):
    for n in 2, 3, 5, 8, 12, 16, 20, 32, 64:
        compare(n, max(20, 40_000 // n**2))
