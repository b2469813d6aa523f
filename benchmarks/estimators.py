"""Each estimator beside its nearest peer, on small and large inputs and on one thread.

An argument keeps only the tasks whose names contain it.
"""

import sys
import warnings
from functools import partial

import joblib
import numpy as np
from common import header, rng, row, seconds, wishart
from geomstats.geometry.spd_matrices import SPDMatrices
from pyriemann import classification, clustering, estimation, tangentspace
from pyriemann.geometry.distance import pairwise_distance
from pyriemann.geometry.mean import mean_riemann
from scipy import special
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

import geomstats_warped as gw
from geomstats_warped import learning

Normals = gw.MultivariateNormalDistributions
#: Both sides of a mixture make this many iterations, from one k-means start.
EM = {"n_init": 1, "tol": 0, "max_iter": 30, "random_state": 0}


def on_matrices(count, n):
    """Yield the tasks on covariance matrices of four classes."""
    space, y = SPDMatrices(n), np.arange(count) % 4
    roots = np.linalg.cholesky(wishart(4, n, 8 * n)[0])[y]
    X = roots @ wishart(count, n, 4 * n)[0] @ roots.mT
    few = X[:100]

    def classify(model):
        return lambda: model.fit(X, y).predict(few)

    # pyRiemann's default tolerance, 1e-8, is looser than ours.
    yield "KarcherMean", partial(learning.KarcherMean(space).fit, X), partial(mean_riemann, X)
    yield (
        "MinimumDistanceToMean",
        classify(learning.MinimumDistanceToMean(space)),
        classify(classification.MDM()),
    )
    yield (
        "KNeighborsClassifier",
        classify(learning.KNeighborsClassifier(space)),
        classify(classification.KNearestNeighbor()),
    )
    yield (
        "KMeans",
        partial(learning.KMeans(space, 4, init=X[:4]).fit, X),
        partial(clustering.Kmeans(4, init=X[:4], n_init=1).fit, X),
    )
    yield (
        "TangentCoordinates",
        partial(learning.TangentCoordinates(space).fit_transform, X),
        partial(tangentspace.TangentSpace().fit_transform, X),
    )
    yield (
        "pairwise_distances",
        partial(learning.pairwise_distances, space, few),
        partial(pairwise_distance, few, metric="riemann"),
    )


def on_sets(count, n):
    """Yield the means of many sets of 27 matrices."""
    X = wishart(27 * count, n, 4 * n)[0].reshape(count, 27, n, n)
    ours = partial(learning.karcher_mean, SPDMatrices(n), X)
    yield "karcher_mean", ours, partial(mean_riemann, X)


def on_windows(count, n):
    """Yield the fits of windows of 8n samples."""
    X = rng.normal(size=(count, n, 8 * n))
    for shrinkage, peer in (0.0, "scm"), ("auto", "oas"):
        model = learning.WindowsToPoints(Normals(n), shrinkage=shrinkage, channels_first=True)
        theirs = partial(estimation.Covariances(peer).fit_transform, X)
        yield f"WindowsToPoints, {peer}", partial(model.fit_transform, X), theirs


def on_samples(count, n):
    """Yield the tasks on samples of five overlapping clusters."""
    X = rng.normal(size=(count, n)) + rng.normal(0, 3 / n**0.5, (5, n))[rng.integers(5, size=count)]
    for kind, space in ("full", Normals(n)), ("diag", gw.DiagonalNormalDistributions(n)):
        ours, peer = (
            learning.Mixture(space, 5, **EM),
            GaussianMixture(5, covariance_type=kind, **EM),
        )
        yield f"Mixture, {kind}", partial(ours.fit, X), partial(peer.fit, X)
        ours.set_params(max_iter=2).fit(X), peer.set_params(max_iter=2).fit(X)
        yield f"Mixture.predict, {kind}", partial(ours.predict, X), partial(peer.predict, X)
    yield (
        "Mixture, defaults",
        partial(learning.Mixture(Normals(n), 5, random_state=0).fit, X),
        partial(GaussianMixture(5, n_init=16, tol=1e-5, max_iter=500, random_state=0).fit, X),
    )

    def running_moments():
        mean, scatter = np.zeros(n), np.zeros((n, n))
        for seen, x in enumerate(X, 1):
            offset = x - mean
            mean += offset / seen
            scatter += np.outer(offset, x - mean)

    yield (
        "OnlineNaturalGradient",
        partial(learning.OnlineNaturalGradient(Normals(n)).fit, X),
        running_moments,
    )


def plain_em(X, size, iterations):
    """Run EM for von Mises–Fisher laws from random samples, with Banerjee's κ."""
    n = X.shape[1]
    joint = 50 * X @ X[:size].T
    for _ in range(iterations):
        shares = special.softmax(joint, axis=1)
        sums, totals = shares.T @ X, shares.sum(axis=0)
        lengths = np.linalg.norm(sums, axis=1)
        mean = lengths / totals
        kappa = mean * (n - mean**2) / (1 - mean**2)
        log_z = np.log(special.ive(n / 2 - 1, kappa)) + kappa - (n / 2 - 1) * np.log(kappa)
        joint = X @ (sums.T * (kappa / lengths)) + (np.log(totals) - log_z)


def on_directions(count, n):
    """Yield a whole default fit of 50 components, beside as many plain iterations."""
    space = gw.VonMisesFisherDistributions(n)
    modes = rng.normal(size=(200, n)) + rng.normal(size=n)
    X = space.sample(
        space.pack(modes / np.linalg.norm(modes, axis=1)[:, None], n / 2), count // 200
    )
    X = rng.permutation(X.reshape(-1, n))
    model = learning.Mixture(space, 50, random_state=0).fit(X)
    name = f"Mixture, von Mises–Fisher, {model.n_iter_} iterations"
    yield name, partial(model.fit, X), partial(plain_em, X, 50, model.n_iter_)


SIZES = {
    on_matrices: [(40, 3), (10_000, 3), (300, 22), (100, 64)],
    on_sets: [(2000, 3), (20, 22)],
    on_windows: [(20, 3), (10_000, 3), (300, 22), (100, 64)],
    on_samples: [(200, 2), (50_000, 3), (10_000, 30)],
    on_directions: [(3600, 384)],
}

warnings.simplefilter("ignore")
header("task", "count × n", "ours, ms", "peer ÷ ours")
with threadpool_limits(1), joblib.parallel_config(n_jobs=1):
    for tasks, sizes in SIZES.items():
        for count, n in sizes:
            for name, ours, peer in tasks(count, n):
                if "".join(sys.argv[1:]) in name:
                    ours()
                    fast = seconds(ours, budget=1)
                    row(name, f"{count} × {n}", fast * 1e3, seconds(peer, budget=1) / fast)
