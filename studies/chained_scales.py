"""Find the σ at which Riemannian Gaussians on SPD(n) are drawn by chains, and so not exactly.

Run ``python -m studies.chained_scales``. It watches which method the sampler calls at each σ
of a grid. The methods are replaced meanwhile, so that no chain runs.
"""

from unittest import mock

import numpy as np

from geomstats_warped.numerics.gaussian import spd_sampling
from geomstats_warped.numerics.gaussian.spd import SPDFactor

SIZES = 2, 3, 4, 5, 6, 7, 10, 28, 64, 128
STEP = 0.001
#: Scales in one call, which bounds memory.
AT_ONCE = 100


def chained(n):
    """Return the σ of the grid that go to chains. Past its end, they are refused instead."""
    grid, found = np.arange(STEP, np.sqrt(spd_sampling.MAX_LOG_CONDITION / (n - 1)), STEP), []

    def exact(n, sigma, rng):
        return np.zeros((len(sigma), n))

    def chains(n, sigma, rng):
        found.extend(sigma)
        return exact(n, sigma, rng)

    # A method that cannot be used at some σ has the log acceptance rate log 0 there.
    with (
        mock.patch.multiple(spd_sampling, _narrow=exact, _wide=exact, _chains=chains),
        np.errstate(divide="ignore"),
    ):
        for start in range(0, len(grid), AT_ONCE):
            SPDFactor(n).draw(grid[start : start + AT_ONCE], np.random.default_rng(0))
    return found


def cell(n):
    """Return the range of those σ, as text."""
    sigma = chained(n)
    if np.any(np.diff(sigma) > 1.5 * STEP):
        raise RuntimeError(f"For n = {n}, the σ drawn by chains are not one interval.")
    return f"{sigma[0]:.3f}–{sigma[-1]:.3f}" if sigma else "none"


if __name__ == "__main__":
    print("| n |", " | ".join(map(str, SIZES)), "|")
    print("|---" * (len(SIZES) + 1) + "|")
    print("| σ drawn by chains |", " | ".join(map(cell, SIZES)), "|")
