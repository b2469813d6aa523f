"""Complex frames in which geodesics of circular normals are real."""

import numpy as np

from geomstats_warped.errors import OutOfRangeError
from geomstats_warped.numerics.failures import require
from geomstats_warped.numerics.matrices import hermitian
from geomstats_warped.numerics.matrices.linalg import matvec, sym
from geomstats_warped.numerics.matrices.realification import to_complex
from geomstats_warped.numerics.normal import legs, paired
from geomstats_warped.numerics.normal.flow import MAX_ANGLE, TOO_LONG
from geomstats_warped.numerics.normal.reduction import Normals
from geomstats_warped.numerics.rows import Array

#: Axes whose log s differ by more than this share only rounding errors. Those are dropped,
#: since a rounding of the wider axis could swamp the narrower.
APART = 1.0


def _without_phases(axes: Array, vector: Array) -> tuple[Array, Array]:
    """Turn each axis so that the vector has no phase there; return them and its coordinates."""
    coordinates = matvec(axes.conj().mT, vector)
    return axes * np.exp(1j * np.angle(coordinates))[:, None], np.abs(coordinates)


def real_velocity(x: Array, B: Array) -> tuple[Array, Array, Array]:
    """Return unitary matrices U, and the real velocities (Uᴴx, UᴴBU)."""
    require(np.abs(B) < MAX_ANGLE, TOO_LONG, OutOfRangeError)
    rates, axes = hermitian.eigh(B)
    return *_without_phases(axes, x), rates[:, None] * np.eye(x.shape[1])


def whole_way(start: Normals, end: Normals) -> tuple[legs.Rest, Array]:
    """Do as `legs.whole_way`, with n complex axes made of the 2n real ones of the lifts.

    Read as complex vectors, those have a Gram matrix G that is twice a projection of rank n
    and commutes with D = diag(log s) + c. If c makes D positive, the n leading eigenvectors of
    GD combine axes of one s into orthogonal ones, however close other s are.
    """
    rest, inverse = legs.whole_way(start, end)
    frame, end_frame, dual = (
        to_complex(axes).mT for axes in (rest.frame.mT, rest.end_frame.mT, inverse)
    )
    logs = np.log(rest.std)
    own, levels = paired.halved(rest.mean, logs)[1], logs - logs[:, -1:] + 1
    mix = np.linalg.eigh(sym(dual.conj().mT @ frame * levels[:, None]))[1][:, :, ::-1]
    mix = mix[:, :, : own.shape[1]] * (np.abs(logs[:, :, None] - own[:, None]) < APART)
    mix, mean = _without_phases(mix / np.sqrt(2), 2 * rest.mean)
    ends = to_complex(start.mean), to_complex(end.mean)
    whole = legs.Rest(mean, np.exp(own), frame @ mix, end_frame @ mix, *ends, rest.time)
    return whole, (dual @ mix).conj().mT
