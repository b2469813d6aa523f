"""The boundary problem: the distance and the velocity from one normal to another."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from geomstats_warped.errors import OutOfRangeError
from geomstats_warped.numerics import linalg
from geomstats_warped.numerics.normal import far, newton, reduction
from geomstats_warped.numerics.normal.lift import Gram, Problem, Singular
from geomstats_warped.numerics.normal.reduction import Normals, Pair
from geomstats_warped.numerics.rows import Array, require, rows_of, take

#: Up to this ‖Y‖², eigenvalues of YYᵀ give twelve digits of the distance, and
#: the geodesic is unique: a second one was never seen below 9e6.
MAX_NEAR_SIZE = 3e5
#: Past this ‖Y‖², at a distance of about 160, the solver's squares overflow.
MAX_SIZE = 1e100


class _Solved(NamedTuple):
    """Some rows of a batch, solved by one method in one frame."""

    rows: Array | slice
    pair: Pair
    problem: Problem
    skew: Array
    value: Array
    method: type[Gram] | type[Singular]
    frame: Array


def _solve(
    start: Normals, end: Normals, tolerance: newton.Tolerance, memory: Array | None
) -> Iterator[_Solved]:
    """Solve near pairs, then far ones together with any near one that failed."""
    pair = reduction.whiten(start, end)
    size = pair.size()
    is_near = size <= MAX_NEAR_SIZE
    near_count = np.count_nonzero(is_near)
    if near_count:
        near = slice(None) if near_count == len(size) else np.flatnonzero(is_near)
        pair = take(pair, near)
        basis = reduction.axes(pair)
        pair = pair.turned(basis)
        problem, guess = pair.problem(), pair.guess()
        if memory is not None:
            recalled = linalg.congruence(basis.mT, memory[near].reshape(guess.shape))
            guess = np.where(np.isnan(recalled), guess, 0.5 * (recalled - recalled.mT))
        skew, value, converged = newton.minimize(problem, guess, Gram, tolerance)
        if memory is not None:
            memory[near] = linalg.congruence(basis, skew).reshape(near_count, -1)
        frame = linalg.mul(take(start.cov.factor, near), basis)
        yield _Solved(near, pair, problem, skew, value, Gram, frame)
        is_near[near] = converged

    if not is_near.all():
        require(
            size < MAX_SIZE,
            "the normals are too far apart for float64; distances up to 100 work",
            OutOfRangeError,
        )
        rows = np.flatnonzero(~is_near)
        principal = reduction.principal(take(start, rows), take(end, rows))
        for batch in far.batches(principal):
            with rows_of(rows[batch]):
                pair, problem, frame, skew, value, _ = far.shortest(take(principal, batch))
            yield _Solved(rows[batch], pair, problem, skew, value, Singular, frame)


def squared_dist(start: Normals, end: Normals) -> Array:
    """Return the squared Fisher–Rao distances."""
    result = np.empty(len(start.mean))
    for solved in _solve(start, end, newton.FOR_VALUE, None):
        result[solved.rows] = solved.value
    return result


def log(start: Normals, end: Normals, memory: Array | None) -> tuple[Array, Array]:
    """Return the velocities (μ̇, Σ̇) of the shortest geodesics.

    `memory`, if given, holds for each pair a K to start from, or NaN, and
    receives the K that was found.
    """
    mean, cov = np.empty(start.mean.shape), np.empty(start.cov.cov.shape)
    for rows, pair, problem, skew, _, method, frame in _solve(
        start, end, newton.FOR_MINIMISER, memory
    ):
        spectrum = method.spectrum(problem, skew)
        mean[rows], cov[rows] = pair.velocity(spectrum, frame)
    return mean, cov
