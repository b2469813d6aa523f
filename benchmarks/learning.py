"""Our estimators beside geomstats' learners, on the same metric."""

import random
from functools import partial

import numpy as np
from common import emg_windows, header, row, seconds
from geomstats.geometry.spd_matrices import SPDMatrices
from geomstats.learning.frechet_mean import FrechetMean
from geomstats.learning.kmeans import RiemannianKMeans
from sklearn.metrics import adjusted_rand_score

import geomstats_warped as gw
from geomstats_warped import learning


def around(space, center, spread, count):
    """Return points at an RMS distance `spread` from a centre."""
    return space.metric.exp(spread * space.metric.random_unit_tangent_vec(center, count), center)


def compare_means(name, space, points):
    """Time both means to a gradient norm of 1e-9 or less."""
    ours = learning.KarcherMean(space).fit(points)
    theirs = FrechetMean(space, method="adaptive").set(epsilon=1e-9, max_iter=1000)
    fast, slow = (seconds(partial(model.fit, points)) for model in (ours, theirs))
    norms = [
        space.metric.norm(space.metric.log(points, m.estimate_).mean(axis=0), m.estimate_)
        for m in (ours, theirs)
    ]
    row(name, fast * 1e3, ours.n_iter_, slow / fast, *norms)


def compare_kmeans(name, space, points, count):
    """Time an iteration of both, from the same centres."""
    start = points[:: len(points) // count][:count]
    ours, theirs = (
        learning.KMeans(space, count, init=start),
        RiemannianKMeans(space, count, init=start),
    )
    fits, fit_mean = [], theirs.mean_estimator.fit
    theirs.mean_estimator.fit = lambda X: fits.append(fit_mean(X))
    theirs.init = start.copy()
    slow = seconds(partial(theirs.fit, points), repeat=1) / (len(fits) / count)
    fast = seconds(partial(ours.fit, points)) / ours.n_iter_
    row(
        name,
        fast * 1e3,
        slow / fast,
        ours.n_iter_,
        len(fits) // count,
        ours.inertia_ / theirs.inertia_,
    )


emg = gw.MultivariateNormalDistributions(8)
windows, gestures = emg_windows(200)
signals = emg.maximum_likelihood_fit(windows)
normals, directions = gw.MultivariateNormalDistributions(3), gw.VonMisesFisherDistributions(3)
gaussians = gw.RiemannianGaussianDistributions(SPDMatrices(3))

header("points", "KarcherMean, ms", "steps", "FrechetMean ÷ ours", "our gradient", "theirs")
compare_means(f"{len(signals)} EMG windows", emg, signals)
for name, space in [
    ("normals", normals),
    ("von Mises–Fisher", directions),
    ("Gaussians", gaussians),
]:
    for spread in (1, 3, 10):
        compare_means(
            f"500 {name}, spread {spread}", space, around(space, space.random_point(), spread, 500)
        )

header(
    "points",
    "iteration, ms",
    "RiemannianKMeans ÷ ours",
    "our iterations",
    "theirs",
    "inertia ÷ theirs",
)
compare_kmeans(f"{len(signals)} EMG windows, k = 5", emg, signals, 5)
for name, space in [
    ("normals", normals),
    ("von Mises–Fisher", directions),
    ("Gaussians", gaussians),
]:
    compare_kmeans(f"2000 {name}, k = 5", space, space.random_point(2000, 2.0), 5)

header("learner", "five separated clusters recovered, of 30")
centers = around(normals, normals.random_point(), 3, 5)
points, labels = (
    np.vstack([around(normals, c, 0.4, 40) for c in centers]),
    np.arange(5).repeat(40),
)
random.seed(0)
for build in (
    partial(learning.KMeans, normals, 5),
    partial(RiemannianKMeans, normals, 5, "kmeans++"),
):
    row(
        build.func.__name__,
        sum(adjusted_rand_score(build().fit(points).labels_, labels) == 1 for _ in range(30)),
    )

header("known × queries", "fit and kneighbors, ms", "brute force ÷ ours", "same neighbours")
known, queries = signals[::2], signals[1::12]
model = learning.KNeighborsClassifier(emg, 5)
fast = seconds(lambda: model.fit(known, gestures[::2]).kneighbors(queries))
tables = []
slow = seconds(lambda: tables.append(emg.metric.dist(queries[:, None], known)), repeat=1)
same = np.array_equal(tables[0].argsort(axis=1)[:, :5], model.kneighbors(queries)[1])
row(f"{len(known)} × {len(queries)}", fast * 1e3, slow / fast, same)
