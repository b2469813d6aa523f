"""The spaces that the shared suites run over, and reference values."""

import functools
import json
from pathlib import Path

import autograd.numpy as anp
import geomstats.backend as gs
import numpy as np
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.hpd_matrices import HPDMatrices
from geomstats.geometry.hyperboloid import Hyperboloid
from geomstats.geometry.hypersphere import Hypersphere
from geomstats.geometry.poincare_ball import PoincareBall
from geomstats.geometry.spd_matrices import SPDMatrices

import geomstats_warped as gw


def one(sigma):
    return 1


def cosh_neck(sigma):
    return anp.cosh(anp.log(sigma))


def student(r, sigma):
    return -3.5 * anp.log1p((r / sigma) ** 2 / 5)


def gaussian(r, sigma):
    return -0.5 * (r / sigma) ** 2


def inverse_root(sigma):
    return sigma**-0.5


def inverse(sigma):
    return 1 / sigma


Gaussians = gw.RiemannianGaussianDistributions
FAMILIES = {
    "normal1": lambda: gw.MultivariateNormalDistributions(1),
    "normal2": lambda: gw.MultivariateNormalDistributions(2),
    "normal4": lambda: gw.MultivariateNormalDistributions(4),
    "fixed_cov": lambda: gw.FixedCovarianceNormalDistributions([[2, 0.5], [0.5, 1]]),
    "fixed_mean": lambda: gw.FixedMeanNormalDistributions([1, -2, 0]),
    "diagonal": lambda: gw.DiagonalNormalDistributions(2),
    "axis": lambda: gw.AxisNormalDistributions(3, axis=1),
    "isotropic": lambda: gw.IsotropicNormalDistributions(3),
    "vmf": lambda: gw.VonMisesFisherDistributions(3),
    "gaussian_spd": lambda: Gaussians(SPDMatrices(2)),
    "gaussian_hyperboloid": lambda: Gaussians(Hyperboloid(2)),
    "gaussian_ball": lambda: Gaussians(PoincareBall(2)),
    "gaussian_flat": lambda: Gaussians(Euclidean(2)),
    "gaussian_product": lambda: Gaussians([SPDMatrices(2), Hyperboloid(2)]),
    "complex": lambda: gw.ComplexNormalDistributions(2),
    "centered_complex": lambda: gw.CenteredComplexNormalDistributions(2),
    "gaussian_hpd": lambda: Gaussians(HPDMatrices(2)),
    "student": lambda: gw.LocationScaleDistributions(Euclidean(2), student),
}
SPACES = {
    **FAMILIES,
    "warped": lambda: gw.WarpedManifold(
        [Hypersphere(2), SPDMatrices(2)], inverse, [inverse, inverse_root]
    ),
    "warped_neck": lambda: gw.WarpedManifold(Euclidean(2), inverse, cosh_neck),
}


@functools.cache
def build(name):
    return SPACES[name]()


def reference(name):
    """Return multiprecision rows; `python -m studies.references` recomputes them."""
    path = Path(__file__).parent / "reference" / f"{name}.json"
    return json.loads(path.read_text())["rows"]


def cluster(space, center, spread, count):
    """Return points at an RMS distance of about `spread` from `center`."""
    return space.metric.exp(spread * space.random_tangent_vec(center, count), center)


def separated(space, n_clusters, count, spread=0.05, gap=1.0):
    """Return clusters along one geodesic, and their labels."""
    start = space.random_point()
    direction = gap * space.metric.random_unit_tangent_vec(start)
    times = np.arange(n_clusters) - (n_clusters - 1) / 2
    centers = space.metric.geodesic(start, initial_tangent_vec=direction)(times)
    points = gs.vstack([cluster(space, c, spread, count) for c in centers])
    return points, gs.array(np.repeat(np.arange(n_clusters), count))


def mapped(space, points, matrix, shift=0.0):
    mean, cov = space.unpack(points)
    return space.pack(mean @ matrix.T + shift, matrix @ cov @ matrix.T)
