"""Warping functions that the user gives as Python functions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from autograd import elementwise_grad

from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.warped.warping import Chart, Warping, find_chart

EXTENT = 1e-35, 1e35
#: Scales at which the functions are tried, to find where they are positive.
SCAN = np.geomspace(*EXTENT, 5001)


def derivative(function: Callable[..., Any], position: int = 0) -> Callable[..., Any]:
    """Return the entrywise derivative of a function that may ignore its argument."""

    def connected(*arguments: Any) -> Any:
        return function(*arguments) + 0 * arguments[position]

    return elementwise_grad(connected, position)


class FunctionWarping(Warping):
    """α and β_q as functions that autograd can differentiate twice."""

    extent = EXTENT

    def __init__(
        self,
        alpha: Callable[[Any], Any],
        betas: Sequence[Callable[[Any], Any]],
        chart: Chart | None,
    ):
        self._functions, self.n_parts = (alpha, *betas), len(betas)
        chart = chart or find_chart(self._is_valid, self._is_edge, SCAN)
        if chart is None:
            raise ValueError("alpha, betas: there is no σ at which all are finite and positive.")
        self.chart = chart

    def _values(self, sigma: Array, order: int = 0) -> Array:
        rows = []
        for index, function in enumerate(self._functions):
            for _ in range(order):
                function = derivative(function)
            try:
                rows.append(np.broadcast_to(function(sigma), sigma.shape))
            except (TypeError, ValueError) as error:
                name = f"betas[{index - 1}]" if index else "alpha"
                raise ValueError(
                    f"{name} must map an array of scales to an array, in a way that "
                    f"autograd can differentiate; write it with autograd.numpy. ({error})"
                ) from error
        return np.array(rows, dtype=float)

    def _is_valid(self, sigma: Array) -> Array:
        values = self._values(sigma)
        return (values.min(axis=0) > 0) & (values.max(axis=0) < np.inf)

    def _is_edge(self, sigma: Array) -> Array:
        return ~(self._values(sigma).min(axis=0) >= 0)

    def logs(self, sigma: Array) -> tuple[Array, Array, Array]:
        values = self._values(sigma)
        return np.log(values[0]), np.log(values[1:]), self._values(sigma, 1)[1:] / values[1:]

    def bends(self, sigma: Array) -> tuple[Array, Array]:
        values, first, second = (self._values(sigma, order) for order in range(3))
        slope = first[0] / values[0]
        return slope, (first[1:] * slope - second[1:]) / (values[1:] * values[0] ** 2)
