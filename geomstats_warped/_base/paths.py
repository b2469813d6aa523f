"""Geodesics as functions of time."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from geomstats_warped._base import batching, items
from geomstats_warped._base.arguments import as_finite
from geomstats_warped._base.autodiff import any_framework, detached, differentiable, is_traced
from geomstats_warped._base.batching import Operand
from geomstats_warped.numerics import adjoint, ends
from geomstats_warped.numerics.rows import Array

type Path = Callable[[ArrayLike], Array]


def _kept(value: Any, name: str, shape: tuple[int, ...]) -> Any:
    """Return a traced value, or a copy that later changes to the argument do not reach."""
    return value if is_traced(value) else as_finite(value, name, shape).copy()


def _follow(metric: Any, start: Any, velocity: Any, t: Any) -> Array:
    """Return exp(t velocity) for each time."""
    shape = metric._shape
    with_time_axis = (..., None, *[slice(None)] * len(shape))

    def column(t: Any) -> Array:
        return as_finite(t, "t").reshape(-1, *[1] * len(shape))

    def backward(cotangent: Array, _: Array, velocity: Array, t: Any) -> list[Array]:
        by_time = np.moveaxis((cotangent * velocity.conj()).real, -1 - len(shape), 0)
        by_time = by_time.sum(axis=tuple(range(1, by_time.ndim)))
        return [cotangent * column(t), by_time.reshape(np.shape(t))]

    steps = differentiable(lambda v, t: column(t) * v, backward, velocity[with_time_axis], t)
    return metric.exp(steps, start[with_time_axis])


def from_velocity(metric: Any, start: Any, velocity: Any) -> Path:
    """Return the geodesics with these initial velocities."""
    batching.validate(
        [
            metric._points(detached(start), "initial_point"),
            metric._vectors(detached(velocity), "initial_tangent_vec"),
        ]
    )
    if not is_traced(start):
        start = metric._points(start, "initial_point").array(metric._shape)
    start = _kept(start, "initial_point", metric._shape)
    velocity = _kept(velocity, "initial_tangent_vec", metric._shape)

    @any_framework
    def path(t: ArrayLike) -> Array:
        return _follow(metric, start, velocity, t)

    return path


def _stations(metric: Any, kernel: Callable[..., Array], operands: list[Operand], t: Any) -> Array:
    """Apply a kernel that takes the operands and then all the times."""
    times = as_finite(t, "t").ravel()
    tail = items.stacked(len(times), metric._shape)
    footprint = len(times) * metric._geometry.footprint
    return batching.apply(lambda *own: kernel(*own, times), operands, tail, footprint, costly=True)


def _by_length(metric: Any, first: Operand, last: Operand) -> Path:
    """Return geodesics that are followed from their starts, unless they are long."""
    geometry, shape = metric._geometry, metric._shape
    velocity = batching.apply(
        geometry.log, [first, last], shape, geometry.footprint, costly=geometry.is_costly
    )
    operands = [first, batching.plain(velocity, "velocity", shape), last]
    is_long = functools.partial(ends.is_long, geometry)
    if (
        geometry.safe_length < math.inf
        and batching.apply(is_long, operands[:2], (), geometry.size).any()
    ):
        return functools.partial(
            _stations, metric, functools.partial(ends.geodesic, geometry), operands
        )
    return functools.partial(_follow, metric, first.array(shape), velocity)


def between(metric: Any, start: Any, end: Any) -> Path:
    """Return the shortest geodesics between points."""
    geometry, shape = metric._geometry, metric._shape
    first, last = (
        operand._replace(rows=operand.rows.astype(float))
        for operand in (
            metric._points(detached(start), "initial_point"),
            metric._points(detached(end), "end_point"),
        )
    )
    if geometry.safe_length == 0:
        batching.validate([first, last])
        points_at: Path = functools.partial(
            _stations, metric, geometry.long_geodesic, [first, last]
        )
    else:
        points_at = _by_length(metric, first, last)

    def forward(_start: Any, _end: Any, t: Any) -> Array:
        return points_at(detached(t))

    def backward(cotangent: Array, _: Array, _start: Any, _end: Any, t: Any) -> list[Array]:
        times = as_finite(t, "t").ravel()
        *by_ends, by_time = batching.apply_all(
            functools.partial(adjoint.geodesic, geometry, times),
            [first, last, batching.plain(cotangent, "gradient", items.stacked(len(times), shape))],
            [shape, shape, times.shape],
            len(times) * geometry.footprint,
            costly=True,
        )
        return [*by_ends, by_time.sum(axis=tuple(range(by_time.ndim - 1))).reshape(np.shape(t))]

    @any_framework
    def path(t: ArrayLike) -> Array:
        return differentiable(forward, backward, start, end, t)

    return path
