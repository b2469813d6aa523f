"""geomstats' generic route, a metric matrix with its ODE solvers, on one near pair."""

import os

os.environ["GEOMSTATS_BACKEND"] = "autograd"

import autograd.numpy as anp
import numpy as np
from common import header, row, seconds
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.riemannian_metric import RiemannianMetric
from geomstats.numerics.geodesic import LogODESolver

import geomstats_warped as gw

#: Takes the coordinates (μ₁, μ₂, Σ₁₁, Σ₁₂, Σ₂₂) to [mean, cov.ravel()].
LAYOUT = np.eye(5)[[0, 1, 2, 3, 3, 4]]


class FisherMatrix(RiemannianMetric):
    """The Fisher information of bivariate normals, for geomstats to differentiate."""

    def metric_matrix(self, base_point):
        """Return the metric in those coordinates."""
        cov = anp.reshape(base_point @ LAYOUT[2:].T, (*base_point.shape[:-1], 2, 2))
        precision, slopes = anp.linalg.inv(cov), LAYOUT[2:].reshape(2, 2, 5)
        by_mean = anp.einsum("ia,...ij,jb->...ab", LAYOUT[:2], precision, LAYOUT[:2])
        turned = anp.einsum("...ij,jka->...ika", precision, slopes)
        return by_mean + anp.einsum("...ika,...kib->...ab", turned, turned) / 2


generic = Euclidean(5).equip_with_metric(FisherMatrix)
generic.metric.log_solver = LogODESolver(generic, use_jac=False)
ours = gw.MultivariateNormalDistributions(2).metric
a, b = np.array([[0, 0, 1, 0, 1], [0.3, -0.2, 1.3, 0.2, 0.8]])
exact = ours.dist(LAYOUT @ a, LAYOUT @ b)
slow = seconds(lambda: generic.metric.dist(a, b))
fast = seconds(lambda: ours.dist(LAYOUT @ a, LAYOUT @ b), repeat=50)
header("distance", "generic, ms", "ours, ms", "ratio", "generic's relative error")
row(exact, slow * 1e3, fast * 1e3, slow / fast, abs(generic.metric.dist(a, b) / exact - 1))
