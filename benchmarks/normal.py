"""Multivariate normals beside the closed-form SPD distances of geomstats and pyRiemann.

All times are for one thread, except in the last table. Name tables to print only those.
"""

import sys
from functools import partial

import joblib
import numpy as np
from common import emg_windows, header, one_by_one, rng, row, seconds, wishart
from geomstats.geometry.spd_matrices import SPDMatrices
from geomstats.learning.frechet_mean import FrechetMean
from geomstats.learning.incremental_frechet_mean import IncrementalFrechetMean
from geomstats.learning.kmeans import RiemannianKMeans
from pyriemann.geometry.distance import distance_riemann
from threadpoolctl import threadpool_limits

import geomstats_warped as gw


def pairs(n, dof=None):
    """Return a space, and pairs with standard normal means and Wishart covariances."""
    space, count = gw.MultivariateNormalDistributions(n), max(1, 250_000 // n**2)
    return space, *space.pack(rng.normal(size=(2, count, n)), wishart(count, n, dof))


def shrunk_fits(n, n_samples):
    """Return fits to few samples, whose spread falls as i^−½ along random axes."""
    space, count = gw.MultivariateNormalDistributions(n), max(1, 200_000 // n**2)
    axes = np.linalg.qr(rng.normal(size=(2, count, n, n))).Q * np.arange(1, n + 1) ** -0.5
    samples = rng.normal(size=(2, count, n_samples, n)) @ axes.mT
    samples += 0.1 * rng.normal(size=(2, count, 1, n))
    return space, *space.maximum_likelihood_fit(samples, shrinkage=0.01)


def beside_spd(space, a, b, time):
    """Return the time of `dist`, and its ratios to geomstats' and pyRiemann's SPD distances."""
    covs = [np.ascontiguousarray(space.unpack(points)[1]) for points in (a, b)]
    ours = time(space.metric.dist, a, b)
    peers = SPDMatrices(space.sample_dim).metric.dist, distance_riemann
    return ours, *(ours / time(peer, *covs) for peer in peers)


def batched(function, *arguments):
    """Return the time of one call, for each row."""
    return seconds(partial(function, *arguments), 3, 1.0) / len(arguments[0])


def batches():
    """Time distances in batches."""
    header("pairs", "n", "dist, µs", "÷ geomstats", "÷ pyRiemann", "log ÷ dist")
    cases = [("Wishart, 2n dof", pairs(n)) for n in (2, 3, 5, 8, 12, 16, 32, 64, 128, 384, 1024)]
    cases += [("Wishart, n + 2 dof", pairs(n, n + 2)) for n in (3, 8, 16, 32, 64, 128)]
    sizes = (12, 8), (32, 16), (128, 50), (384, 150), (768, 150)
    cases += [(f"shrunk fits of {count}", shrunk_fits(n, count)) for n, count in sizes]
    for name, (space, a, b) in cases:
        dist, *ratios = beside_spd(space, a, b, batched)
        row(name, space.sample_dim, dist * 1e6, *ratios, batched(space.metric.log, b, a) / dist)


def single():
    """Time one pair per call."""
    header("n", "one dist, µs", "÷ geomstats", "÷ pyRiemann", "log ÷ dist", "exp ÷ log")
    for n in (2, 3, 8, 16, 32):
        space, a, b = pairs(n)
        dist, *ratios = beside_spd(space, a, b, one_by_one)
        log = one_by_one(space.metric.log, b, a)
        exp = one_by_one(space.metric.exp, space.metric.log(b, a), a)
        row(n, dist * 1e6, *ratios, log / dist, exp / log)


def geodesics():
    """Time the other operations along geodesics of a given length."""
    header("n", "length", "log, µs", "log ÷ dist", "exp ÷ log", "transport ÷ log")
    for n in (3, 8, 32, 128):
        space, a, _ = pairs(n)
        metric, a = space.metric, a[:5000]
        for length in (1, 5, 15):
            velocity, vector = (metric.random_unit_tangent_vec(a) for _ in range(2))
            b = metric.exp(velocity := length * velocity, a)
            log = batched(metric.log, b, a)
            exp = batched(metric.exp, velocity, a)
            transport = batched(metric.parallel_transport, vector, a, velocity)
            row(n, length, log * 1e6, log / batched(metric.dist, a, b), exp / log, transport / log)


def learners():
    """Time geomstats' learners on normals fitted to muscle signals, and on their covariances."""
    space = gw.MultivariateNormalDistributions(8)
    points = space.maximum_likelihood_fit(emg_windows(200)[0][::4])
    header("learner", "normals, ms", "÷ the same on SPD(8)")
    for learner in (FrechetMean, IncrementalFrechetMean, RiemannianKMeans):
        times = []
        for own, data in ((space, points), (SPDMatrices(8), space.unpack(points)[1])):
            start = {"n_clusters": 5, "max_iter": 5} if learner is RiemannianKMeans else {}

            def fit(own=own, data=data, start=start, learner=learner):
                init = {"init": data[::150][:5].copy()} if start else {}
                learner(own, **start, **init).fit(data)

            times.append(seconds(fit))
        row(learner.__name__, times[0] * 1e3, times[0] / times[1])


def threads():
    """Time two threads against one."""
    header("n", "two threads ÷ one, in speed")
    for n in (2, 3, 8, 32, 128):
        space, a, b = pairs(n)
        a, b, times = np.tile(a, (8, 1)), np.tile(b, (8, 1)), []
        for n_jobs in (1, 2):
            with joblib.parallel_config(n_jobs=n_jobs):
                times.append(batched(space.metric.dist, a, b))
        row(n, times[0] / times[1])


def warm_up():
    """Compile every kernel, for small and for large matrices."""
    for n in (12, 40):
        space, a, b = pairs(n, n + 2)
        velocity = space.metric.log(b[:50], a[:50])
        space.metric.parallel_transport(velocity, a[:50], velocity)
        space.metric.exp(0.1 * velocity, a[:50])


warm_up()
with threadpool_limits(1), joblib.parallel_config(n_jobs=1):
    for table in (batches, single, geodesics, learners, threads):
        if table.__name__ in sys.argv or len(sys.argv) == 1:
            table()
