"""The derivatives of exp and log between normals."""

from geomstats_warped.numerics.geometry import Pull
from geomstats_warped.numerics.normal.reduction import Normals
from geomstats_warped.numerics.rows import Array


def exp_pullback(state: Normals, velocity: Array, covector: Array) -> tuple[Array, Array]:
    """As in `Geometry`."""
    raise NotImplementedError


def log_pullback(start: Normals, end: Normals) -> tuple[Array, Pull]:
    """As in `Geometry`."""
    raise NotImplementedError
