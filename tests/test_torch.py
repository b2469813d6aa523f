"""Tensors and their gradients, under any backend of geomstats."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose

import geomstats_warped as gw
from geomstats_warped import learning
from tests import catalog
from tests.operations import operations

torch = pytest.importorskip("torch")
NORMALS = catalog.build("normal2")


def two_points(dtype=torch.float64):
    return [torch.as_tensor(p).to(dtype).requires_grad_() for p in NORMALS.random_point(2)]


def test_gradcheck(space):
    for name, function, moves in operations(space):
        arguments = [torch.tensor(argument, requires_grad=True) for argument, _ in moves]
        # The check moves every coordinate, so also off the constraints, within their tolerance.
        assert torch.autograd.gradcheck(function, arguments, rtol=1e-5, fast_mode=True), name


def test_every_public_method_is_ready_for_tensors():
    public = filter(inspect.isclass, vars(gw).values())
    for kind in {base for own in public for base in own.__mro__}:
        if issubclass(kind, gw.Space | gw.Metric):
            for name, method in vars(kind).items():
                if inspect.isfunction(method) and not name.startswith("_"):
                    assert hasattr(method, "__wrapped__"), f"{kind.__name__}.{name}"


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_results_and_gradients_have_the_dtype_of_the_arguments(space, dtype):
    for name, function, moves in operations(space):
        plain = [torch.tensor(argument) for argument, _ in moves]
        plain = [own.to(dtype.to_complex() if own.is_complex() else dtype) for own in plain]
        expected = function(*(tensor.numpy() for tensor in plain))
        traced = [tensor.clone().requires_grad_() for tensor in plain]
        for result in function(*plain), function(*traced):
            assert result.dtype.to_real() == dtype, name
            tolerance = 1e-10 if dtype == torch.float64 else 1e-6
            assert_allclose(result.detach(), expected, tolerance, tolerance, err_msg=name)
        gradients = torch.autograd.grad(result.real.sum(), traced)
        assert [part.dtype for part in gradients] == [own.dtype for own in plain]


def test_calls_without_a_derivative_take_tensors():
    a, b = (point.detach() for point in two_points(torch.float32))
    metric = NORMALS.metric
    assert metric.parallel_transport(b, a, end_point=b).dtype == torch.float32
    assert metric.dist_bounds(a, b).upper.dtype == torch.float32
    assert NORMALS.sample(a, 3).dtype == torch.float32
    assert NORMALS.belongs(a.requires_grad_()).dtype == torch.bool
    assert metric.dist(a.bfloat16(), b.bfloat16()).dtype == torch.bfloat16
    assert metric.dist(a, b.double()).dtype == torch.float64
    assert metric.dist(torch.tensor([0, 0, 1, 0, 0, 1]), [0, 0, 2, 0, 0, 1]).dtype == torch.float64
    with torch.no_grad():
        assert NORMALS.sample(a).shape == (1, 2)


def test_a_result_too_large_for_its_dtype_raises():
    origin = torch.tensor([0, 0, 1, 0, 0, 1], dtype=torch.float32)
    with pytest.raises(gw.OutOfRangeError, match="float32"):
        NORMALS.metric.exp(100 * origin, origin)


def test_lists_may_hold_tensors():
    s = torch.tensor(3.0, dtype=torch.float64, requires_grad=True)
    point = NORMALS.pack([0, 0], [[s, 0], [0, 1]])
    NORMALS.metric.squared_dist(point, [0, 0, 1, 0, 0, 1]).backward()
    assert_allclose(s.grad, np.log(3) / 3)


def test_nothing_gives_a_silent_zero():
    a, b = two_points()
    with pytest.raises(NotImplementedError, match="sample has no derivative by point"):
        NORMALS.sample(a)
    (slope,) = torch.autograd.grad(NORMALS.metric.squared_dist(a, b), a, create_graph=True)
    with pytest.raises(NotImplementedError, match="no second derivatives"):
        (slope.sum() + a.sum()).backward()
    with torch.autograd.forward_ad.dual_level(), pytest.raises(NotImplementedError, match="jvp"):
        NORMALS.metric.dist(torch.autograd.forward_ad.make_dual(a.detach(), b.detach()), b.detach())


def test_an_argument_that_changes_before_the_backward_pass_is_noticed():
    a, b = two_points()
    end = 1 * b
    velocity = NORMALS.metric.log(end, a)
    end += 1
    with pytest.raises(RuntimeError, match="inplace"):
        velocity.sum().backward()


def test_functional_and_natural_gradients():
    a, b = (point.detach() for point in two_points())
    metric = NORMALS.metric
    slope = torch.func.grad(metric.squared_dist)(a, b)
    assert_allclose(metric.riemannian_gradient(slope, a), -2 * metric.log(b, a), atol=1e-12)
    step = NORMALS.natural_gradient(lambda p: torch.square(metric.dist(p, b)), a)
    assert_allclose(step, -2 * metric.log(b, a), atol=1e-12)


def test_a_compiled_function_steps_around_ours():
    a, b = two_points()
    compiled = torch.compile(lambda a: 2 * NORMALS.metric.dist(a, b), backend="eager")
    found, expected = (torch.autograd.grad(f(a), a)[0] for f in (compiled, compiled.__wrapped__))
    assert_allclose(found, expected)


def test_estimators_take_tensors():
    points = torch.as_tensor(NORMALS.random_point(6))
    mean = learning.KarcherMean(NORMALS).fit(points).estimate_
    assert NORMALS.metric.norm(NORMALS.metric.log(points, mean).mean(0), mean) < 1e-9
    expected = learning.KMeans(NORMALS, 2, random_state=0).fit(points.numpy()).labels_
    assert_allclose(learning.KMeans(NORMALS, 2, random_state=0).fit(points).labels_, expected)


def test_tangent_coordinates_hold_the_same_array_for_tensors():
    points = torch.as_tensor(NORMALS.random_point(6)).float()
    found, expected = (
        learning.TangentCoordinates(NORMALS).fit(X).base_point_ for X in (points, points.numpy())
    )
    assert type(found) is np.ndarray
    assert_allclose(found, expected, rtol=1e-14)
