"""Pieces of divergences that keep their digits for near arguments."""

from collections.abc import Callable

import numpy as np

from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.rules import legendre

#: Stands for a divergence that is truly infinite, as opposed to one that overflows.
INFINITE = -1.0
#: Below this, exp(x) − 1 − x comes from its series.
SERIES_BELOW = 1e-3
#: These nodes reach rounding on an interval that is its own length away from any pole.
NODES = 12
#: Up to t = 1, so many terms of Lambert's continued fraction for tanh t reach rounding.
LAMBERT_TERMS = 9


def log_ratio(top: Array, bottom: Array) -> Array:
    """Return log(top / bottom), for positive numbers."""
    gap = top - bottom
    return np.copysign(np.log1p(np.abs(gap) / np.minimum(top, bottom)), gap)


def exp_excess(x: Array) -> Array:
    """Return exp(x) − 1 − x."""
    series = x * x / 2 * (1 + x / 3 * (1 + x / 4 * (1 + x / 5)))
    return np.where(np.abs(x) < SERIES_BELOW, series, np.expm1(x) - x)


def taylor_remainder(second: Callable[[Array], Array], start: Array, step: Array) -> Array:
    """Return f(start + step) − f(start) − step f′(start), by integrating the `second` f″."""
    rule = legendre.rule(NODES)
    values = second(start[:, None] + step[:, None] * rule.nodes)
    return step**2 * (values @ (rule.weights * (1 - rule.nodes)))


def langevin_ratio(t: Array) -> Array:
    """Return (t coth t − 1)/t², without cancellation."""
    square, far = t**2, np.maximum(t, 1.0)
    fraction = np.zeros_like(t)
    for k in range(LAMBERT_TERMS, 0, -1):
        fraction = 1 / (2 * k + 1 + square * fraction)
    return np.where(t < 1, fraction, (far / np.tanh(far) - 1) / far**2)
