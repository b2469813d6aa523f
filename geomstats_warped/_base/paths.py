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
    velocity = batching.apply(
        geometry.log, [first, last], shape, geometry.footprint, costly=geometry.is_costly
    )
    operands = [first, batching.plain(velocity, "velocity", shape), last]
    is_long = functools.partial(ends.is_long, geometry)
    some_long = (
        geometry.safe_length < math.inf
        and batching.apply(is_long, operands[:2], (), geometry.size).any()
    )

    def forward(_start: Any, _end: Any, t: Any) -> Array:
        if not some_long:
            return _follow(metric, first.array(shape), velocity, detached(t))
        times = as_finite(t, "t").ravel()
        kernel, footprint = functools.partial(ends.geodesic, geometry, times), geometry.footprint
        tail = items.stacked(len(times), shape)
        return batching.apply(kernel, operands, tail, len(times) * footprint, costly=True)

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
