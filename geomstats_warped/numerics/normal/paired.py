"""Pairs of circular complex normals, as real pairs in as many variables.

With a unitary frame, a pair is N(0, I) and N(μ, diag(s²)), and phases make μ real. Its
geodesics are then those of that real pair, √2 times as long. The principal form of the lifts
has each s twice, with two means whose hypot is |μ|. Where several s are close, its axes may
pair up otherwise, which leaves the measure ν of `compression` as it is.
"""

import numpy as np

from geomstats_warped.numerics.arithmetic import ratio
from geomstats_warped.numerics.matrices.linalg import outer
from geomstats_warped.numerics.normal.compression import Solution
from geomstats_warped.numerics.normal.invariant import Solver
from geomstats_warped.numerics.rows import Array


def halved(mean: Array, logs: Array) -> tuple[Array, Array]:
    """Return |μ| and log s, from the principal form of the lifts."""
    return np.hypot(mean[:, ::2], mean[:, 1::2]), 0.5 * (logs[:, ::2] + logs[:, 1::2])


def on_lifts(solver: Solver) -> Solver:
    """Return the solver for the lifts of complex pairs, which calls `solver` on half of them.

    A real squared distance is 2 Σ log² s + Φ(ν). Twice that is the sum over the 2n lifted
    axes, plus 2Φ(ν). So what Φ adds to (x, B) is doubled, and shared out as the means are.
    """

    def solve(mean: Array, logs: Array) -> Solution:
        size, own = halved(mean, logs)
        (squares, x, B), n = solver(size, own), size.shape[1]
        shares = ratio(mean, size.repeat(2, axis=1))
        B[:, range(n), range(n)] -= 2 * own
        B = B.repeat(2, axis=1).repeat(2, axis=2) * outer(2 * shares, shares)
        B[:, range(2 * n), range(2 * n)] += 2 * logs
        return 2 * squares, 2 * shares * x.repeat(2, axis=1), B

    return solve
