"""Gauss–Legendre rules on [0, 1], with indefinite integrals and error estimates."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy.special import roots_legendre

from geomstats_warped.numerics.rows import Array


class Rule(NamedTuple):
    """A rule, as matrices that act on values at its nodes.

    `integral` gives ∫₀ˣ at the nodes and then at 1; `tail` gives the last two
    Legendre coefficients, whose square the error of the rule is close to.
    `summary` stacks `weights` on `tail`.
    """

    nodes: Array
    weights: Array
    integral: Array
    tail: Array
    summary: Array


@functools.cache
def rule(count: int) -> Rule:
    """Return the rule with `count` nodes."""
    nodes = roots_legendre(count)[0]
    values = legendre.legvander(nodes, count - 1).T
    # Christoffel's sum of squares gives the weights more digits than SciPy does.
    analysis = values / ((np.arange(count) + 0.5) @ values**2)
    analysis *= np.arange(count)[:, None] + 0.5
    primitive = legendre.legint(analysis, lbnd=-1, scl=0.5)
    integral = legendre.legvander(np.r_[nodes, 1], count) @ primitive
    summary = analysis[[0, -2, -1]]
    return Rule((nodes + 1) / 2, summary[0], integral, summary[1:], summary)
