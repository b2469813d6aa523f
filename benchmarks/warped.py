"""Warped metrics on one thread, beside geomstats and pyRiemann."""

from functools import partial

import joblib
import numpy as np
from common import header, one_by_one, rng, row, seconds, spd_seconds, wishart
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.hypersphere import Hypersphere
from geomstats.geometry.spd_matrices import SPDMatrices
from pyriemann.datasets import sample_gaussian_spd
from threadpoolctl import threadpool_limits

import geomstats_warped as gw

threadpool_limits(1)
joblib.parallel_config(n_jobs=1)
COUNT = 40_000
LINE, CIRCLE = Euclidean(1), Hypersphere(1)


def scales(count, low, high):
    """Draw two batches of log-uniform scales."""
    return low * (high / low) ** rng.random((2, count))


def directions(count, n):
    """Draw two batches of unit vectors."""
    return Hypersphere(n - 1).random_uniform(2 * count).reshape(2, count, n)


def measure(name, space, parts, units):
    """Print the ratios of a space to geomstats' SPD distance."""
    metric, (a, b) = space.metric, space.pack(*parts)
    velocity = metric.log(b, a)
    metric.exp(velocity[0], a[0])
    calls = (metric.dist, a, b), (metric.log, b, a), (metric.exp, velocity, a)
    dist, *others = (seconds(partial(*call)) / len(a) for call in calls)
    singles = (one_by_one(*call) / units[1] for call in calls)
    row(name, dist * 1e6, *(time / units[0] for time in (dist, *others)), *singles)


header("space", "dist, µs", "dist", "log", "exp", "one dist", "one log", "one exp")
units = spd_seconds(wishart(COUNT, 3))
for n, low, high in [(3, 1, 100), (3, 1e-3, 1e6), (768, 10, 1e4)]:
    name = f"von Mises–Fisher, n = {n}, κ from {low:g} to {high:g}"
    parts = directions(COUNT, n), scales(COUNT, low, high)
    measure(name, gw.VonMisesFisherDistributions(n), parts, units)
for n, count in [(3, COUNT), (28, 2000)]:
    space, covs = gw.RiemannianGaussianDistributions(SPDMatrices(n)), wishart(count, n)
    parts = covs, scales(count, 0.1, 2)
    measure(f"Gaussians on SPD({n}), σ from 0.1 to 2", space, parts, spd_seconds(covs))

shifts, angles = 2 * rng.normal(size=(2, 2, 1000, 1)), [directions(1000, 2) for _ in range(2)]
for name, fibers, alpha, betas, parts in [
    ("a neck, β = σ + 1/σ", LINE, np.reciprocal, lambda s: s + 1 / s, [shifts[0]]),
    ("valleys, β = 2 + cos 3σ", LINE, np.ones_like, lambda s: 2 + np.cos(3 * s), [shifts[0]]),
    ("S², β = sin σ", CIRCLE, np.ones_like, np.sin, angles[:1]),
    ("S³, β = sin σ and cos σ", [CIRCLE] * 2, np.ones_like, [np.sin, np.cos], angles),
]:
    space = gw.WarpedManifold(fibers, alpha, betas)
    measure(name, space, [*parts, scales(1000, 0.2, min(5, space.scale_bounds[1] - 0.2))], units)


def first_result(build):
    """Return the time from constructing a space to its first distance."""

    def call():
        space = build()
        space.metric.dist(*space.random_point(2))

    return seconds(call, repeat=1)


# Large matrices have kernels of their own, which must not compile while the clock runs.
first_result(partial(gw.RiemannianGaussianDistributions, SPDMatrices(40)))
header("space", "seconds to the first distance")
for name, build in {
    "von Mises–Fisher, n = 4": partial(gw.VonMisesFisherDistributions, 4),
    "Gaussians on SPD(64)": partial(gw.RiemannianGaussianDistributions, SPDMatrices(64)),
    "β = cosh σ": partial(gw.WarpedManifold, LINE, np.ones_like, np.cosh),
    "β = 2 + sin σ": partial(gw.WarpedManifold, LINE, np.ones_like, lambda s: 2 + np.sin(s)),
    "Cauchy laws on S²": partial(
        gw.LocationScaleDistributions, Hypersphere(2), lambda r, s: -np.log1p((r / s) ** 2)
    ),
}.items():
    row(name, first_result(build))

header("n", "σ", "200 draws, ms", "pyRiemann ÷ ours")
for n, sigma in [(5, 0.5), (5, 1.2), (10, 0.3), (10, 1.0)]:
    space = gw.RiemannianGaussianDistributions(SPDMatrices(n))
    ours = seconds(partial(space.sample, space.pack(np.eye(n), sigma), 200))
    theirs = seconds(partial(sample_gaussian_spd, 200, np.eye(n), sigma), repeat=1)
    row(n, sigma, ours * 1e3, theirs / ours)
