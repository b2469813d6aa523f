"""Von Mises–Fisher laws and Riemannian Gaussians, beside geomstats and pyRiemann."""

from functools import partial

import numpy as np
from common import header, one_by_one, rng, row, seconds, spd_seconds, wishart
from geomstats.geometry.hypersphere import Hypersphere
from geomstats.geometry.spd_matrices import SPDMatrices
from pyriemann.datasets import sample_gaussian_spd

import geomstats_warped as gw


def first_result(build):
    """Return the time from constructing a space to its first distance."""

    def call():
        space = build()
        space.metric.dist(*space.random_point(2))

    return seconds(call, repeat=1)


def measure(name, metric, a, b, units):
    """Print the ratios of a space to geomstats' SPD distance."""
    dist = seconds(partial(metric.dist, a, b))
    log = seconds(partial(metric.log, b, a))
    exp = seconds(partial(metric.exp, metric.log(b, a), a))
    single = one_by_one(metric.dist, a, b) / units[1]
    row(name, dist / len(a) * 1e6, dist / len(a) / units[0], log / dist, exp / dist, single)


header("space", "seconds to the first distance")
row("von Mises–Fisher, n = 3", first_result(lambda: gw.VonMisesFisherDistributions(3)))
row(
    "Gaussians on SPD(64)",
    first_result(lambda: gw.RiemannianGaussianDistributions(SPDMatrices(64))),
)

header("space", "dist, µs", "dist ÷ SPD", "log ÷ dist", "exp ÷ dist", "one pair ÷ SPD")
COUNT = 40_000
units = spd_seconds(wishart(COUNT, 3))
for n, low, high in [(3, 1, 100), (3, 1e-3, 1e6), (768, 10, 1e4)]:
    space, sphere = gw.VonMisesFisherDistributions(n), Hypersphere(n - 1)
    directions = sphere.random_uniform(2 * COUNT).reshape(2, COUNT, n)
    a, b = space.pack(directions, low * (high / low) ** rng.random((2, COUNT)))
    measure(f"von Mises–Fisher, n = {n}, κ from {low:g} to {high:g}", space.metric, a, b, units)
own = seconds(partial(sphere.metric.dist, *directions)) / COUNT
row("geomstats' sphere, n = 768", own * 1e6, own / units[0], "", "", "")
for n, count in [(3, COUNT), (28, 2000)]:
    space, covs = gw.RiemannianGaussianDistributions(SPDMatrices(n)), wishart(count, n)
    a, b = space.pack(covs, 0.1 * 20 ** rng.random((2, count)))
    measure(f"Gaussians on SPD({n}), σ from 0.1 to 2", space.metric, a, b, spd_seconds(covs))

header("n", "σ", "200 draws, ms", "pyRiemann ÷ ours")
for n, sigma in [(5, 0.5), (5, 1.2), (10, 0.3), (10, 1.0)]:
    space = gw.RiemannianGaussianDistributions(SPDMatrices(n))
    ours = seconds(partial(space.sample, space.pack(np.eye(n), sigma), 200))
    theirs = seconds(partial(sample_gaussian_spd, 200, np.eye(n), sigma), repeat=1)
    row(n, sigma, ours * 1e3, theirs / ours)
