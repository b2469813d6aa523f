"""Fibres that compute through the methods of geomstats."""

import numpy as np
import pytest
from geomstats.geometry.spd_matrices import SPDLogEuclideanMetric, SPDMatrices
from geomstats.geometry.special_orthogonal import SpecialOrthogonal
from numpy.testing import assert_allclose

import geomstats_warped as gw
from tests.catalog import inverse


@pytest.mark.parametrize("size", [1, 1e-8])
def test_a_wrong_transport_is_refused_by_name(size):
    space = gw.WarpedManifold(SpecialOrthogonal(3, "vector"), inverse, inverse)
    point, direction = np.array([0.3, -0.5, 0.8, 1]), np.array([0.9, 0.4, -0.2, 0.1])
    with pytest.raises(ValueError, match="the fibre SpecialOrthogonal.* changes lengths or angles"):
        space.metric.parallel_transport(size * np.array([0.2, 1, 0.3, 0]), point, direction)


@pytest.mark.parametrize(
    "fiber",
    [SpecialOrthogonal(3), SPDMatrices(2).equip_with_metric(SPDLogEuclideanMetric)],
    ids=["rotations", "log_euclidean"],
)
def test_a_sound_transport_is_used(fiber):
    space = gw.WarpedManifold(fiber, inverse, inverse)
    a = space.random_point()
    u, v = space.metric.random_unit_tangent_vec(a, 2)
    carried = space.metric.parallel_transport([u, v, 0 * u], a, v)
    assert_allclose(space.metric.norm(carried, space.metric.exp(v, a)), [1, 1, 0], rtol=1e-8)
