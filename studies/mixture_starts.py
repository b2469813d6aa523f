"""How often the default search of `Mixture` finds the best optimum that any seed finds.

Usage: python -m studies.mixture_starts. It takes about four minutes. A seed succeeds if its
mean log likelihood is within 0.002 of the best of the 20 default fits.
"""

import time

import numpy as np
from geomstats.datasets.utils import load_cities, load_emg
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.spd_matrices import SPDMatrices
from sklearn import datasets

import geomstats_warped as gw
from geomstats_warped.learning import Mixture

SEEDS, MARGIN = range(100, 120), 2e-3
Normals = gw.MultivariateNormalDistributions
TENSORS = gw.RiemannianGaussianDistributions(SPDMatrices(3))


def clipped(matrices, rng):
    """Set the least eigenvalue of 3% of the matrices to a millionth of the largest."""
    rows = rng.random(len(matrices)) < 0.03
    values, vectors = np.linalg.eigh(matrices[rows])
    values[:, 0] = 1e-6 * values[:, -1]
    matrices[rows] = vectors * values[:, None] @ vectors.mT
    return matrices


def spoilt(X, rng):
    """Add Cauchy noise of five standard deviations to 3% of the samples."""
    rows = rng.random((len(X), 1)) < 0.03
    return X + rows * 5 * X.std(axis=0) * rng.standard_cauchy(X.shape)


def cases(rng):
    """Yield names, models, samples and numbers of components."""
    signal = load_emg().filter(regex=r"^c\d").to_numpy(float)
    windows = signal[: len(signal) // 200 * 200].reshape(-1, 200, 8)
    covs = Normals(3).unpack(Normals(3).maximum_likelihood_fit(windows[::4, :, 3:6]))[1]
    tissues = 1e-3 * np.eye(3) * np.array([[1.6, 0.4, 0.3], [0.9, 0.8, 0.7], [3, 3, 3]])[:, None]
    tensors = TENSORS.sample(TENSORS.pack(tissues, 0.25), 300, rng).reshape(-1, 3, 3)
    iris, wine = datasets.load_iris().data, datasets.load_wine().data
    pixels = datasets.load_sample_image("flower.jpg").reshape(-1, 3)[::23]
    student = gw.LocationScaleDistributions(Euclidean(4), lambda r, s: -4 * np.log1p((r / s) ** 2))
    yield "simulated tensors, 3% clipped", TENSORS, clipped(tensors, rng), 3
    yield "EMG covariances, 3% clipped", TENSORS, clipped(covs, rng), 3
    yield "iris", Normals(4), iris, 3
    yield "iris, 3% outliers, Student", student, spoilt(iris, rng), 3
    yield "wine, 3% outliers, diagonal", gw.DiagonalNormalDistributions(13), spoilt(wine, rng), 4
    cancer = datasets.load_breast_cancer().data[:, :5]
    yield "breast cancer, 3% outliers", Normals(5), spoilt(cancer, rng), 3
    yield "cities", gw.VonMisesFisherDistributions(3), load_cities()[0], 4
    yield "photograph, 3% outliers", Normals(3), spoilt(pixels, rng), 5
    yield "wine", Normals(13), wine, 3
    yield "EMG log variances", Normals(8), np.log(windows.var(axis=1)), 5


def scores(space, X, count, n_init):
    """Return the mean log likelihood from each seed, and the seconds for one."""
    start = time.perf_counter()
    models = [Mixture(space, count, n_init=n_init, random_state=seed).fit(X) for seed in SEEDS]
    return np.array([m.score(X) for m in models]), (time.perf_counter() - start) / len(SEEDS)


if __name__ == "__main__":
    print("| data | samples | components | of 20 seeds | worst gap | seconds | with `n_init=1` |")
    print("|" + " --- |" * 7)
    for name, space, X, count in cases(np.random.default_rng(1)):
        (quick, _), (found, seconds) = (scores(space, X, count, n) for n in (1, "auto"))
        hits = [(own > found.max() - MARGIN).sum() for own in (found, quick)]
        cells = name, len(X), count, hits[0], f"{np.ptp(found):.3f}", f"{seconds:.2g}", hits[1]
        print("|", " | ".join(map(str, cells)), "|", flush=True)
