"""The spaces that the shared suites run over, and reference values."""

import functools
import json
from pathlib import Path

import autograd.numpy as anp
import numpy as np
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.hyperboloid import Hyperboloid
from geomstats.geometry.hypersphere import Hypersphere
from geomstats.geometry.poincare_ball import PoincareBall
from geomstats.geometry.spd_matrices import SPDMatrices

import geomstats_warped as gw

FAMILIES = {
    "normal1": lambda: gw.MultivariateNormalDistributions(1),
    "normal2": lambda: gw.MultivariateNormalDistributions(2),
    "normal4": lambda: gw.MultivariateNormalDistributions(4),
}
SPACES = {
    **FAMILIES,
}


@functools.cache
def build(name):
    return SPACES[name]()


def reference(name):
    """Return multiprecision rows; each file states its method."""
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
    points = np.concatenate([cluster(space, c, spread, count) for c in centers])
    return points, np.repeat(np.arange(n_clusters), count)
