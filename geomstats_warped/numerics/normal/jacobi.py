"""The derivatives of exp and log between normals, on rows [u, V.ravel()].

Both derivatives of ⟨w, log⟩ come from the Jacobi field J that is w at the start and 0 at
the end. They are J′(0) by the start, and −J′(1) by the end.
"""

from typing import NamedTuple

import numpy as np

from geomstats_warped.errors import ConvergenceError
from geomstats_warped.numerics.arithmetic import ROOT_2, ratio
from geomstats_warped.numerics.failures import require, rows_of
from geomstats_warped.numerics.geometry import NO_DERIVATIVE, Pull
from geomstats_warped.numerics.matrices.stacks import dual_frame, split, transform
from geomstats_warped.numerics.normal import (
    flow_adjoint,
    index_form,
    leg_tables,
    legs,
    reduction,
    shortest,
)
from geomstats_warped.numerics.normal.reduction import Normals
from geomstats_warped.numerics.rows import Array, put, take

#: Geodesics of up to so many legs are solved uncut. Rounding grows by e^θ along them, to about the
#: error of their velocity. They are far from conjugate, which was seen from six legs on.
UNCUT_LEGS = 3
#: Ends that a unit force pushes harder than this count as conjugate. Two digits would be left.
MAX_REACTION = 5e4
#: The limit on the estimated error of the derivative of log. True errors were 50 times less.
MAX_ERROR = 1e-4
UNSTABLE = (
    "the points are almost conjugate: paths of nearly the same length lie beside the "
    "geodesic, and the derivative of log may have fewer than six right digits"
)


class _Geodesics(NamedTuple):
    """Index forms, with the frame at the start, its inverse, and the dual frame at the end."""

    tables: Array
    frame: Array
    inverse: Array
    end_dual: Array


def exp_pullback(state: Normals, velocity: Array, covector: Array) -> tuple[Array, Array]:
    """As in `Geometry`."""
    n, (_, factor, inverse) = state.mean.shape[1], state.cov
    whitened = split(transform(inverse, *split(velocity, n)), n)
    by_velocity, by_start = flow_adjoint.pull_back(factor, *whitened, *split(covector, n))
    return transform(factor, *by_velocity), transform(factor, *by_start)


def _prepare(start: Normals, end: Normals, chain: legs.Chain) -> _Geodesics:
    tables, turn = leg_tables.prepare(chain.legs)
    if len(chain.legs) > 1:
        motion, reaction = index_form.probe(tables)
        require(reaction < MAX_REACTION, NO_DERIVATIVE)
        # An error in the legs moves the geodesic, and near conjugate ends that counts twice.
        error = (chain.kink + index_form.RESIDUAL) * (motion + reaction**2)
        require(error < MAX_ERROR, UNSTABLE, ConvergenceError)
    frame = chain.first @ turn
    return _Geodesics(
        tables,
        frame,
        dual_frame(start.cov.inverse, frame).mT,
        dual_frame(end.cov.inverse, chain.last),
    )


def _pull(geodesics: _Geodesics, vectors: Array) -> tuple[Array, Array]:
    tables, frame, inverse, end_dual = geodesics
    n, count = frame.shape[1], tables.shape[1]
    whitened = transform(inverse, *split(vectors, n))
    size = np.abs(whitened).max(axis=1, keepdims=True)
    u, V = split(ratio(whitened, size), n)
    fields, forces = np.zeros((2, len(u), 2 * count + 1, n, n + 1))
    fields[:, 0, :, :n], fields[:, 0, :, n] = V, ROOT_2 * u
    require(index_form.minimize(tables, fields, forces), UNSTABLE, ConvergenceError)
    head, tail = -forces[:, 0], -forces[:, -1]
    return (
        count * size * transform(frame, head[:, :, n] / ROOT_2, head[:, :, :n]),
        count * size * transform(end_dual, tail[:, :, n] / ROOT_2, tail[:, :, :n] / 2),
    )


def log_pullback(start: Normals, end: Normals) -> tuple[Array, Pull]:
    """As in `Geometry`."""
    mean, logs, frame = reduction.principal(start, end, with_frame=True)
    x, B = shortest.velocity(mean, logs)
    counts, groups = legs.needed(x, B).astype(int), []
    counts[counts <= UNCUT_LEGS] = 1
    for count in np.unique(counts):
        rows = np.flatnonzero(counts == count)
        ends, form, way = take(((start, end), (mean, logs), (frame, x, B)), rows)
        with rows_of(rows):
            chain = legs.cut(*ends, *way, count) if count > 1 else legs.uncut(*form, *way)
            groups.append((rows, _prepare(*ends, chain)))

    def pull(vectors: Array) -> tuple[Array, Array]:
        gradients = np.empty(vectors.shape), np.empty(vectors.shape)
        for rows, geodesics in groups:
            with rows_of(rows):
                put(gradients, rows, _pull(geodesics, take(vectors, rows)))
        return gradients

    return transform(frame, x, B), pull
