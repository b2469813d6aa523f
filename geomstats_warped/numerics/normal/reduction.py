"""Normals as the solvers take them, and pairs of them reduced to N(0, I) and one other."""

from typing import NamedTuple

from geomstats_warped.numerics.matrices.covariance import Factored
from geomstats_warped.numerics.matrices.principal import Principal, diagonalize
from geomstats_warped.numerics.rows import Array


class Normals(NamedTuple):
    """Valid normals, with their covariances factored."""

    mean: Array
    cov: Factored


def principal(start: Normals, end: Normals, with_frame: bool = False) -> Principal:
    """Return pairs as N(0, I) and a diagonal normal, whatever their units and offset."""
    return diagonalize(start.cov, end.cov, end.mean - start.mean, with_frame)
