"""Multivariate normals beside geomstats' closed-form SPD distance."""

from functools import partial

import joblib
from common import header, one_by_one, rng, row, seconds, spd_seconds, wishart

import geomstats_warped as gw


def measure(n, dof):
    """Print ratios for Wishart covariances and standard normal means."""
    space, count = gw.MultivariateNormalDistributions(n), max(400, 400_000 // n**2)
    covs = wishart(count, n, dof)
    a, b = space.pack(rng.normal(size=(2, count, n)), covs)
    batched, alone = spd_seconds(covs)
    dist = seconds(partial(space.metric.dist, a, b)) / count
    log = seconds(partial(space.metric.log, b, a)) / count
    with joblib.parallel_config(n_jobs=1):
        serial = seconds(partial(space.metric.dist, a, b)) / count
    single = one_by_one(space.metric.dist, a, b) / alone
    row(n, dof, dist * 1e6, dist / batched, serial / batched, log / dist, single)


header(
    "n", "Wishart dof", "dist, µs", "dist ÷ SPD", "on one thread", "log ÷ dist", "one pair ÷ SPD"
)
for n in (2, 3, 5, 8, 10, 12, 16, 32):
    measure(n, 2 * n)
for n in (3, 8, 16, 32):
    measure(n, n + 2)
