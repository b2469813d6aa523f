"""Conversion, broadcasting and errors, on every space."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import geomstats_warped as gw
from geomstats_warped.numerics import chunks


def operations(metric):
    """Return calls that take two points and a tangent vector at the first."""
    return [
        lambda a, b, v: metric.dist(a, b),
        lambda a, b, v: metric.log(b, a),
        lambda a, b, v: metric.exp(v, a),
        lambda a, b, v: metric.norm(v, a),
        lambda a, b, v: metric.curvature(v, metric.log(b, a), v, a),
        lambda a, b, v: metric.parallel_transport(v, a, end_point=b),
        lambda a, b, v: metric.geodesic(a, b)([0.2, 0.7]),
    ]


def test_batches_broadcast_and_inputs_stay_untouched(space):
    a, b = space.random_point(2)[:, None], space.random_point(3)
    v = space.random_tangent_vec(a)
    for array in (a, b, v):
        array.flags.writeable = False
    for operation in operations(space.metric):
        table = np.broadcast_to(result := operation(a, b, v), (2, 3, *result.shape[2:]))
        assert_allclose(table[1, 2], operation(a[1, 0], b[2], v[1, 0]), atol=1e-10)


def test_empty_batches(space):
    none, one = np.empty((0, 2, *space.shape)), space.random_point()
    for operation in operations(space.metric):
        assert operation(none, one, none).shape[:2] == (0, 2)
    assert space.metric.dist_pairwise(none[:, 0]).shape == (0, 0)
    assert space.belongs(none).shape == (0, 2)
    assert space.projection(none).shape == space.to_tangent(none, one).shape == none.shape


def test_ordinary_containers(space):
    a, b = space.random_point(4), space.random_point(4)
    expected = space.metric.dist(a, b)
    for convert in (np.ndarray.tolist, pd.DataFrame, np.asfortranarray):
        assert_allclose(space.metric.dist(convert(a), convert(b)), expected, rtol=1e-13)
    single = space.metric.dist(a.astype("float32"), b.astype("float32"))
    assert single.dtype == np.float64
    assert_allclose(single, expected, rtol=1e-4)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_errors_name_the_argument_and_index(space, bad):
    good = space.random_point(6).reshape(2, 3, -1)
    broken = good.copy()
    broken[1, 2, 0] = bad
    with pytest.raises(ValueError, match=r"point_b\[1, 2\]: contains NaN or inf"):
        space.metric.dist(good, broken)
    with pytest.raises(ValueError, match=r"base_point\[2\]: contains NaN"):
        space.metric.log(good, broken[1])
    with pytest.raises(ValueError, match=r"tangent_vec\[1, 2\]: contains NaN"):
        space.metric.exp(np.where(np.isfinite(broken), 0, bad), good)
    assert_array_equal(space.belongs(broken), np.isfinite(broken[..., 0]))


def test_wrong_shapes_and_types(space):
    points = space.random_point(5)
    with pytest.raises(ValueError, match="point_a must have shape"):
        space.metric.dist(points[:, 1:], points)
    with pytest.raises(ValueError, match=r"point_a \(5,\), point_b \(3,\)"):
        space.metric.dist(points, points[:3])
    with pytest.raises(ValueError, match="point_b must hold real numbers"):
        space.metric.dist(points, points + 0j)
    with pytest.raises(ValueError, match="base_point is required"):
        space.metric.norm(points)
    with pytest.raises(ValueError, match="span no plane"):
        space.metric.sectional_curvature(0 * points, 0 * points, points)
    assert not space.belongs(points[:, 1:]).any()


def test_tables_of_distances(space):
    points, metric = space.random_point(5), space.metric
    table = metric.dist_pairwise(points)
    assert_array_equal(table, table.T)
    assert_allclose(table, metric.dist(points[:, None], points), rtol=1e-10)
    assert_allclose(metric.dist_broadcast(points[:2], points), table[:2], rtol=1e-10)
    assert_allclose(metric.dist_pairwise([points[::-1], points])[1], table, rtol=1e-10)
    assert_allclose(metric.diameter(points), table.max())
    assert_array_equal(metric.closest_neighbor_index(points[[3, 1]], points), [3, 1])
    assert metric.closest_neighbor_index(points[2], points) == 2


def test_tensors_in_coordinates_are_refused(space):
    point = space.random_point()
    for name in ["christoffels", "riemann_tensor", "ricci_tensor", "scalar_curvature"]:
        with pytest.raises(NotImplementedError, match="use curvature"):
            getattr(space.metric, name)(point)


def test_pickle_and_clone(space):
    a, b = space.random_point(2)
    for copy in (pickle.loads(pickle.dumps(space)), clone(space, safe=False)):
        assert copy.metric._space is copy
        assert copy.metric.dist(a, b) == space.metric.dist(a, b)


def test_chunks_and_threads_change_nothing(monkeypatch):
    space = gw.MultivariateNormalDistributions(3)
    a, b = space.random_point(1500, 2.0), space.random_point(1500, 2.0)
    alone = [space.metric.log(b[i], a[i]) for i in range(0, 1500, 100)]
    monkeypatch.setattr(chunks, "CHUNK_NUMBERS", 2**12)
    for n_jobs in (1, 2):
        with joblib.parallel_config(n_jobs=n_jobs):
            assert chunks.worker_count(None) == n_jobs
            assert_allclose(space.metric.log(b, a)[::100], alone, atol=1e-10)
    b[1234, -1] = -1
    with pytest.raises(ValueError, match=r"point_b\[1234\]: .* not positive definite"):
        space.metric.dist(a, b)


def test_pairwise_across_tiles():
    space = gw.MultivariateNormalDistributions(1)
    points = space.random_point(800)
    expected = space.metric.dist(points[:, None], points)
    assert_allclose(space.metric.dist_pairwise(points), expected, rtol=1e-12)


def test_a_missing_entry_of_a_nullable_frame_is_named():
    frame = pd.DataFrame([[1, 2, 3], [1, None, 3]], dtype="Float64")
    with pytest.raises(ValueError, match=r"point_a\[1, 1\]: is missing"):
        gw.VonMisesFisherDistributions(3).metric.dist(frame, [1, 2, 3])
