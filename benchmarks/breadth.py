"""Every public operation of every space, on one point and on large batches.

Usage: python breadth.py [near|far] [operation ...]. Each cell gives µs per point for batches of
1, 100 and N, where N is 100,000 or what fits in a few seconds. The last column
is the worst growth in time from N/10 to N. The table of learners has batches of
100, N/10 and N, and is left out if operations are named.
"""

import sys
import warnings
from functools import partial

import autograd.numpy as anp
import numpy as np
import torch
from autograd import grad
from common import header, row, seconds
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.hpd_matrices import HPDMatrices
from geomstats.geometry.hyperboloid import Hyperboloid
from geomstats.geometry.hypersphere import Hypersphere
from geomstats.geometry.spd_matrices import SPDMatrices
from geomstats.learning.frechet_mean import FrechetMean
from geomstats.learning.kmeans import RiemannianKMeans
from sklearn.exceptions import ConvergenceWarning

import geomstats_warped as gw
from geomstats_warped import learning

REACH = {"near": 0.5, "far": 8.0}[sys.argv[1] if len(sys.argv) > 1 else "near"]
Gaussians = gw.RiemannianGaussianDistributions
SPACES = {
    "normals, 3": (gw.MultivariateNormalDistributions(3), 100_000),
    "normals, 32": (gw.MultivariateNormalDistributions(32), 1000),
    "complex normals, 3": (gw.ComplexNormalDistributions(3), 100_000),
    "diagonal, 100": (gw.DiagonalNormalDistributions(100), 10_000),
    "fixed mean, 8": (gw.FixedMeanNormalDistributions(np.zeros(8)), 20_000),
    "isotropic, 3": (gw.IsotropicNormalDistributions(3), 100_000),
    "vMF, 3": (gw.VonMisesFisherDistributions(3), 100_000),
    "vMF, 768": (gw.VonMisesFisherDistributions(768), 10_000),
    "Gaussians, SPD(3)": (Gaussians(SPDMatrices(3)), 100_000),
    "Gaussians, SPD(28)": (Gaussians(SPDMatrices(28)), 1000),
    "Gaussians, HPD(3)": (Gaussians(HPDMatrices(3)), 20_000),
    "Gaussians, H⁵": (Gaussians(Hyperboloid(5)), 100_000),
    "Student, ℝ²": (
        gw.LocationScaleDistributions(Euclidean(2), lambda r, s: -3 * anp.log1p((r / s) ** 2)),
        100_000,
    ),
    "warped, convex": (gw.WarpedManifold(Hypersphere(2), lambda s: 1, anp.sinh), 100_000),
    "warped, log1p": (gw.WarpedManifold(Euclidean(2), lambda s: 1 / s, anp.log1p), 10_000),
    "warped, neck": (gw.WarpedManifold(Euclidean(2), lambda s: 1 / s, lambda s: s + 1 / s), 1000),
}


def in_autograd(function, *arrays):
    """Return a call of both passes, by both arguments."""
    return partial(grad(lambda *own: anp.sum(function(*own)), (0, 1)), *arrays)


def in_torch(function, *arrays):
    """Return the same in PyTorch."""
    tensors = [torch.tensor(array, requires_grad=True) for array in arrays]
    return lambda: torch.autograd.grad(function(*tensors).sum(), tensors)


def operations(space, count):
    """Return a call for each operation, on a batch of this size."""
    metric, a = space.metric, np.atleast_2d(space.random_point(count, 0.5))
    u, v = (REACH * metric.random_unit_tangent_vec(a) for _ in range(2))
    b = metric.exp(u, a)
    calls = {
        "belongs": partial(space.belongs, a),
        "inner": partial(metric.inner_product, u, v, a),
        "dist": partial(metric.dist, a, b),
        "log": partial(metric.log, b, a),
        "exp": partial(metric.exp, u, a),
        "transport": partial(metric.parallel_transport, v, a, u),
        "curvature": partial(metric.sectional_curvature, u, v, a),
        "geodesic": lambda: metric.geodesic(a, b)(0.3),
        "dist_autograd": in_autograd(metric.dist, a, b),
        "dist_torch": in_torch(metric.dist, a, b),
        "exp_torch": in_torch(metric.exp, u, a),
        "log_autograd": in_autograd(metric.log, b, a),
    }
    if hasattr(space, "sample"):
        # The cost of a draw depends on the law, so all batches share one.
        np.random.seed(0)
        law = space.random_point(bound=0.5)
        law[-1] *= 0.3 if isinstance(space, Gaussians) else 1.0
        x = space.sample(law, max(count, 80))
        # The others need quadrature, which is too slow for such batches.
        if not isinstance(space, Gaussians | gw.LocationScaleDistributions):
            calls["kl"] = partial(space.kl_divergence, a, b)
        calls["sample"] = partial(space.sample, law, count)
        calls["log_pdf"] = partial(space.log_pdf, law, x[:count])
        calls["fit"] = partial(space.maximum_likelihood_fit, x)
    return {key: call for key, call in calls.items() if key in (sys.argv[2:] or calls)}


NAMES = list(operations(SPACES["isotropic, 3"][0], 1))
header("space", "N", *NAMES, "growth")
for name, (space, most) in SPACES.items():
    sizes = 1, 100, most // 10, most
    times = [
        {key: seconds(call, 3, 0.5) for key, call in operations(space, size).items()}
        for size in sizes
    ]
    if not times[0]:
        continue
    cells = [
        " / ".join(f"{float(f'{times[i][key] / sizes[i] * 1e6:.2g}'):g}" for i in (0, 1, 3))
        if key in times[0]
        else ""
        for key in NAMES
    ]
    growth = {key: times[3][key] / times[2][key] for key in times[0]}
    worst = max(growth, key=growth.get)
    row(name, most, *cells, f"{growth[worst]:.0f} ({worst})")


def estimators(space, count):
    """Return a call for each learner, ours and geomstats', on a batch of this size."""
    center = space.random_point()
    X = space.metric.exp(REACH * space.metric.random_unit_tangent_vec(center, count), center)
    y = np.arange(count) % 2
    return {
        "FrechetMean": partial(FrechetMean(space).fit, X),
        "RiemannianKMeans, 2 iterations": partial(RiemannianKMeans(space, 4, max_iter=2).fit, X),
        "KarcherMean": partial(learning.KarcherMean(space).fit, X),
        "KMeans, 2 iterations": partial(learning.KMeans(space, 4, 1, max_iter=2).fit, X),
        "100 neighbour queries": lambda: (
            learning.KNeighborsClassifier(space).fit(X, y).predict(X[:100])
        ),
        "TangentCoordinates": partial(learning.TangentCoordinates(space).fit_transform, X),
    }


if sys.argv[2:]:
    sys.exit()
warnings.simplefilter("ignore", ConvergenceWarning)
header("space", "N", *estimators(SPACES["isotropic, 3"][0], 8))
for name in ("normals, 3", "normals, 32", "vMF, 3", "vMF, 768", "Gaussians, SPD(3)"):
    space, most = SPACES[name]
    sizes = 100, most // 10, most
    times = [
        [seconds(call, 1) / size * 1e6 for call in estimators(space, size).values()]
        for size in sizes
    ]
    row(
        name,
        most,
        *(" / ".join(f"{float(f'{t:.2g}'):g}" for t in cell) for cell in zip(*times, strict=True)),
    )
