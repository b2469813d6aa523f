"""Normals as the solvers take them, and pairs of them reduced to N(0, I) and one other."""

from typing import NamedTuple

import numpy as np

from geomstats_warped.numerics import linalg, stacks
from geomstats_warped.numerics.covariance import Factored
from geomstats_warped.numerics.principal import Principal, diagonalize
from geomstats_warped.numerics.rows import Array


class Normals(NamedTuple):
    """Valid normals, with their covariances factored."""

    mean: Array
    cov: Factored


def principal(start: Normals, end: Normals, with_frame: bool = False) -> Principal:
    """Return pairs as N(0, I) and a diagonal normal, whatever their units and offset."""
    return diagonalize(start.cov, end.cov, end.mean - start.mean, with_frame)


def invariant_gradients(pair: Principal, by_mean: Array, by_cov: Array) -> tuple[Array, Array]:
    """Return the derivatives of an affine-invariant function by both normals of pairs.

    Those by N(0, I) are given, as (m, C), and `pair` holds the dual frame. No affine map
    changes the function, so those by N(μ, S²) are −m and (½ m μᵀ − C) S⁻².
    """
    mean, logs, dual = pair
    by_end = (0.5 * linalg.outer(by_mean, mean) - by_cov) * np.exp(-2 * logs)[:, None]
    # The lower triangle is divided by the larger variances, and so has the smaller errors.
    by_end = np.where(np.tri(mean.shape[1], dtype=bool), by_end, by_end.mT)
    return stacks.transform(dual, by_mean, by_cov), stacks.transform(dual, -by_mean, by_end)
