import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from geomstats_warped import plotting
from tests.catalog import build


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_ellipses_are_level_sets_of_the_marginal(ax):
    space = build("normal4")
    point = space.random_point()
    assert plotting.plot_normals(space, point, variables=(3, 1), n_std=2, ax=ax) is ax
    mean, cov = space.unpack(point)
    offsets = ax.collections[0].get_paths()[0].vertices - mean[[3, 1]]
    assert_allclose((offsets @ np.linalg.inv(cov[3:0:-2, 3:0:-2]) * offsets).sum(axis=1), 4)


@pytest.mark.parametrize("name", ["normal2", "diagonal", "fixed_cov"])
def test_geodesics_and_clusters(name, ax):
    space = build(name)
    points = space.random_point(4)
    plotting.plot_normal_geodesic(space, *points[:2], n_steps=5, ax=ax)
    assert_allclose(ax.lines[0].get_xydata()[[0, -1]], points[:2, :2], atol=1e-12)
    plotting.plot_clusters(space, points, list("abbb"), points[:2], ax=ax)
    assert [len(c.get_paths()) for c in ax.collections] == [5, 1, 3, 2, 2]


def test_circles_hold_their_mass(ax):
    plotting.plot_vmf_geodesics([3, 0], [[0, 3], [-3, 0]], ax=ax)
    assert_allclose(ax.lines[1].get_xydata()[100], 0, atol=1e-9)
    globe = plotting.plot_vmf_laws([[0, 0, 4], [0, 0, 0]], mass=0.7, ax=Figure().add_subplot())
    x = build("vmf").sample([[0, 0, 4], [0, 0, 0]], 10_000, 0)
    assert_allclose(np.mean(x[0, :, 2] > np.sin(globe.lines[0].get_ydata()[0])), 0.7, atol=0.02)
    edge = np.cos(globe.lines[2].get_xydata()[0]).prod()
    assert_allclose(np.mean(x[1, :, 0] > edge), 0.7, atol=0.02)


def test_hyperbolic_geodesics_are_ellipses_and_curvature_is_constant(ax):
    space = build("isotropic")
    plotting.plot_warped_geodesics(space, [0, 0, 0, 1], [0, 4, 0, 1], ax=ax)
    run, sigma = ax.lines[0].get_data()
    assert_allclose((run - 2) ** 2 / 6 + sigma**2, 4 / 6 + 1)
    plotting.plot_curvature(space, [0.1, 1, 10], ax=ax)
    assert_allclose([line.get_ydata() for line in ax.lines[1:]], -1 / 6)
    plotting.plot_curvature(build("vmf"), [0, 1e9], ax=ax)
    assert_allclose([line.get_ydata() for line in ax.lines[3:]], [[0, -0.25]] * 2, atol=1e-8)
