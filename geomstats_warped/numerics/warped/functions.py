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
#: Derivatives are compared with differences at these chart coordinates, with this step.
CHECKED, CHECK_STEP = np.linspace(-30, 30, 601), 1e-4
#: A smaller relative change of a function may be its own rounding.
CHECK_NOISE = 1e-12
#: The two differences may agree by chance at so many scales.
MAX_COINCIDENCES = 2


def _name(index: int) -> str:
    return f"betas[{index - 1}]" if index else "alpha"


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
        with np.errstate(all="ignore"):
            self._check_derivatives()

    def _check_derivatives(self) -> None:
        """Refuse a function whose derivative autograd lost, which it then takes for zero."""
        sigma = self.chart.scale(CHECKED)
        sigma = sigma[(sigma > self.chart.low) & (sigma < self.chart.high)]
        step = CHECK_STEP * self.chart.stretch(sigma)
        values, change = self._values(sigma), self._values(sigma, 1) * step
        short, long = (
            (self._values(sigma + k * step) - self._values(sigma - k * step)) / (2 * k)
            for k in (1, 2**0.5)
        )
        # Where the two differences disagree, at a kink or a fast wave, neither is evidence.
        doubt = np.abs(short - long) + CHECK_NOISE * np.abs(values)
        wrong = (doubt < CHECK_STEP * np.abs(short)) & (
            np.abs(change / short - 1) > 10 * CHECK_STEP
        )
        for index in np.flatnonzero(wrong.sum(axis=1) > MAX_COINCIDENCES):
            raise ValueError(
                f"{_name(index)}: autograd's derivative does not match the values near "
                f"σ = {np.median(sigma[wrong[index]]):.3g}. It cannot follow functions such as "
                "np.polyval, np.where or np.asarray; write the function with autograd.numpy."
            )

    def _values(self, sigma: Array, order: int = 0) -> Array:
        rows = []
        for index, function in enumerate(self._functions):
            for _ in range(order):
                function = derivative(function)
            try:
                rows.append(np.broadcast_to(function(sigma), sigma.shape).astype(float))
            except (TypeError, ValueError) as error:
                raise ValueError(
                    f"{_name(index)} must map an array of scales to an array, in a way that "
                    f"autograd can differentiate; write it with autograd.numpy. ({error})"
                ) from error
        return np.array(rows)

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
