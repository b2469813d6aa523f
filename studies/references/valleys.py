"""Distances for the metric dr² + β(r)² dx², where β has valleys, by the route formula.

The shortest path that turns at a height t has the length

    D(t) = max over 0 ≤ c ≤ min β of  c·d + ∫ √(1 − c²/β²) dr,

where the integral runs from each end to t. docs/mathematics.md derives this. Here t is scanned
on a grid and each dip of D is refined, in float64.
"""

import numpy as np
from scipy.optimize import minimize_scalar

BETAS = {
    "2 + sin(r) + r/20": lambda r: 2 + np.sin(r) + r / 20,
    "2 + sin(r)": lambda r: 2 + np.sin(r),
    "1.5 + sin(3*r) + r/20": lambda r: 1.5 + np.sin(3 * r) + r / 20,
}
#: The step of the scans, which is a twentieth of the shortest period of a β.
GRID = 0.1
#: The tanh-sinh rule on [0, 1], which resolves the roots and kinks at the ends of a piece.
_STEPS = np.linspace(-3.25, 3.25, 209)
NODES = (1 + np.tanh(np.pi / 2 * np.sinh(_STEPS))) / 2
WEIGHTS = np.cosh(_STEPS) / np.cosh(np.pi / 2 * np.sinh(_STEPS)) ** 2
WEIGHTS /= WEIGHTS.sum()


def _least(function, low, high):
    """Return the place and the value of a minimum between two bounds."""
    options = {"xatol": 1e-12}
    # The method's tolerance is relative to the place, so that is counted from `low`.
    found = minimize_scalar(lambda x: function(low + x), bounds=(0, high - low), options=options)
    return low + found.x, found.fun


def _dips(function, low, high):
    """Return the place and the value of each minimum that the grid shows."""
    grid = np.linspace(low, high, 2 + int((high - low) / GRID))
    values = np.array([np.inf, *map(function, grid), np.inf])
    is_dip = (values[1:-1] <= values[:-2]) & (values[1:-1] <= values[2:])
    edges = np.r_[low, grid, high]
    return [_least(function, edges[i], edges[i + 2]) for i in np.flatnonzero(is_dip)]


def distance(beta, a, b, d):
    """Return the distance from (0, a) to (d, b), over paths with r > 0."""
    a, b = sorted((a, b))
    # A path that goes further is longer than the one that crosses at the height of an end.
    reach = d * min(beta(a), beta(b)) / 2
    lowest, highest = max(a - reach, 0), b + reach
    floors = [place for place, _ in _dips(beta, lowest, highest)]

    def route(t):
        edges = np.unique(np.clip([a, b, t, *floors], min(a, t), max(b, t)))
        passes = np.where((edges[:-1] < a) | (edges[1:] > b), 2, 1)
        betas = beta(edges[:-1, None] + np.diff(edges)[:, None] * NODES)
        most = beta(edges).min()

        def loss(slack):
            """Return −F, which is smooth in the slack where it is not in c."""
            c = most * (1 - slack**2)
            speeds = np.sqrt(np.maximum(1 - (c / betas) ** 2, 0))
            return -c * d - (passes * np.diff(edges)) @ speeds @ WEIGHTS

        return -_least(loss, 0, 1)[1]

    dips = _dips(route, lowest, a) + _dips(route, b, highest)
    return min(route(a), *(length for _, length in dips))


def row(row):
    """Return the distance between the two points of a row."""
    return {"dist": distance(BETAS[row["beta"]], row["sigma_a"], row["sigma_b"], row["fiber_dist"])}
