"""Long geodesics between two given normals, followed in legs.

Following a geodesic magnifies the rounding of its velocity by up to e^(2θ). So after
each leg the rest of the way is solved anew. The point that was reached is never
formed, since float64 may not hold it: it is known by its principal form with the end.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from geomstats_warped.numerics.arithmetic import norm
from geomstats_warped.numerics.failures import rows_of
from geomstats_warped.numerics.matrices import principal, stacks
from geomstats_warped.numerics.matrices.linalg import matvec
from geomstats_warped.numerics.normal import shortest
from geomstats_warped.numerics.normal.flow import Motion, flow, largest_angle
from geomstats_warped.numerics.normal.reduction import Normals
from geomstats_warped.numerics.normal.transport import transport
from geomstats_warped.numerics.rows import Array, take

#: The largest θ of a leg. It magnifies an error of 1e-12 to 1e-9 at most.
LEG_ANGLE = 3.5


class Rest(NamedTuple):
    """What is left of geodesics at `time`: the way from N(0, I) to N(mean, diag(std²)).

    In the coordinates of the data, the point that was reached has the mean `here`, and its
    axes are the columns of `frame`. The end has `there` and `end_frame`. For complex normals,
    these four are complex.
    """

    mean: Array
    std: Array
    frame: Array
    end_frame: Array
    here: Array
    there: Array
    time: Array


def _diagonalized(
    relative: Array, mean: Array, dual_mean: Array
) -> tuple[Array, Array, Array, Array]:
    """Return the principal form of N(0, I) and N(μ, TTᵀ), and the turns of both frames."""
    left, std, right = stacks.svd(relative)
    order = np.argsort(-std, axis=1)
    std = np.take_along_axis(std, order, 1)
    left, right = (np.take_along_axis(axes, order[:, None], 2) for axes in (left, right.mT))
    # Each entry of μ = Sν comes from the one of the two that rounds it less.
    by_dual = std * norm(dual_mean)[:, None] < norm(mean)[:, None]
    mean = np.where(by_dual, std * matvec(right.mT, dual_mean), matvec(left.mT, mean))
    return mean, std, left, right


def whole_way(start: Normals, end: Normals) -> tuple[Rest, Array]:
    """Return all of each geodesic, and the inverse of its frame."""
    a, b, shift, places = principal.by_growth(start.cov.cov, end.cov.cov, end.mean - start.mean)
    mean, std, left, right = _diagonalized(
        a.inverse @ b.factor, matvec(a.inverse, shift), matvec(b.inverse, shift)
    )
    frame, end_frame, dual = (
        np.take_along_axis(axes, places[:, :, None], 1)
        for axes in (a.factor @ left, b.factor @ right, a.inverse.mT @ left)
    )
    return Rest(mean, std, frame, end_frame, start.mean, end.mean, np.zeros(len(std))), dual.mT


def needed(x: Array, B: Array) -> Array:
    """Return how many legs the geodesics with these whitened velocities take."""
    return np.ceil(np.maximum(largest_angle(x, B) / LEG_ANGLE, 1.0))


def _aim(rest: Rest) -> tuple[Array, Array, Array]:
    """Return the velocity that covers the rest in time 1, and the share of it in the next leg."""
    x, B = shortest.velocity(rest.mean, np.log(rest.std))
    return x, B, 1 / needed(x, B)


def _after(rest: Rest, leg: Motion, share: Array) -> tuple[Rest, Array]:
    """Return what is left after a leg, and the turn from the leg's frame to the new axes."""
    inverse, gap = np.linalg.inv(leg.frame), rest.mean - leg.shift
    mean, std, left, right = _diagonalized(
        inverse * rest.std[:, None], matvec(inverse, gap), gap / rest.std
    )
    frame, here = rest.frame @ leg.frame @ left, rest.here + matvec(rest.frame, leg.shift)
    time = rest.time + share * (1 - rest.time)
    return Rest(mean, std, frame, rest.end_frame @ right, here, rest.there, time), left


def _scaled(share: Array, x: Array, B: Array) -> tuple[Array, Array, Array]:
    """Return the frame I, and shares of velocities."""
    identity = np.broadcast_to(np.eye(x.shape[1]), B.shape)
    return identity, share[:, None] * x, share[:, None, None] * B


def _seen_from_end(rest: Rest, leg: Motion) -> tuple[Array, Array]:
    """Return the shift from the end to the point that a leg reaches, and the frame of that."""
    shift = matvec(rest.end_frame, (leg.shift - rest.mean) / rest.std)
    return shift, rest.end_frame @ (leg.frame / rest.std[:, :, None])


def follow(rest: Rest, times: Array) -> Iterator[tuple[Array, Array, Array, Array]]:
    """Yield the points N(mean, FFᵀ) of the shortest geodesics, some at a time.

    They come as their rows, the indices of their times, their means and their frames F.
    """
    count = len(rest.time)
    rows, pending = np.arange(count), np.ones((count, len(times)), bool)
    while rows.size:
        with rows_of(rows):
            x, B, share = _aim(rest)
        shares = (times - rest.time[:, None]) / (1 - rest.time[:, None])
        due = pending[rows] & ((shares <= share[:, None]) | (share == 1)[:, None])
        owners, which = np.nonzero(due)
        if owners.size:
            with rows_of(rows[owners]):
                own, leg = take(rest, owners), flow(*_scaled(shares[due], x[owners], B[owners]))
            # Each half of the way is measured from the nearer end.
            late, (back, end_frame) = times[which, None] > 0.5, _seen_from_end(own, leg)
            ahead = own.here + matvec(own.frame, leg.shift)
            mean = np.where(late, own.there + back, ahead)
            frame = np.where(late[:, None], end_frame, own.frame @ leg.frame)
            yield rows[owners], which, mean, frame
            pending[rows[owners], which] = False
        going = np.flatnonzero(pending[rows].any(axis=1))
        rows, rest, x, B, share = take((rows, rest, x, B, share), going)
        rest = _after(rest, flow(*_scaled(share, x, B)), share)[0]


def carry(rest: Rest, inverse: Array, u: Array, V: Array) -> Array:
    """Carry (u, V) in parallel along the shortest geodesics; return rows [u, V.ravel()]."""
    vectors, n = stacks.transform(inverse, u, V), u.shape[1]
    rows, result = np.arange(len(u)), np.empty_like(vectors)
    while rows.size:
        with rows_of(rows):
            x, B, share = _aim(rest)
        leg = transport(*_scaled(share, x, B), *stacks.split(vectors, n))
        last, last_rest, last_leg = take((rows, rest, leg), np.flatnonzero(share == 1))
        result[last] = stacks.transform(_seen_from_end(last_rest, last_leg)[1], *last_leg[2:])
        rows, rest, leg, share = take((rows, rest, leg, share), np.flatnonzero(share < 1))
        rest, turn = _after(rest, leg, share)
        vectors = stacks.transform(turn.mT, leg.x, leg.B)
    return result


class Chain(NamedTuple):
    """Geodesics cut into legs of one duration, each leg in a frame at its own start.

    A leg has the velocity (x, B), and ends at N(shift, FFᵀ), where F = `frame` is the frame
    of the next. `first` and `last` are the frames at the two ends, in the coordinates of the
    data. `kink` is the largest jump of the velocity between two legs.
    """

    legs: list[Motion]
    first: Array
    last: Array
    kink: Array


def uncut(mean: Array, logs: Array, frame: Array, x: Array, B: Array) -> Chain:
    """Return shortest geodesics as one leg each, given their principal forms and velocities."""
    std = np.exp(logs)[:, None]
    leg = Motion(mean, std * np.eye(x.shape[1]), x, B)
    return Chain([leg], frame, frame * std, np.zeros(len(x)))


def cut(start: Normals, end: Normals, frame: Array, x: Array, B: Array, count: int) -> Chain:
    """Cut shortest geodesics into legs, given their velocities whitened by `frame`."""
    (rows, n), legs, kink = x.shape, [], np.zeros(len(x))
    rest, inverse = whole_way(start, end)
    first, velocity = rest.frame, stacks.transform(inverse @ frame, x, B) / count
    for left in range(count, 0, -1):
        identity, x, B = _scaled(np.ones(rows), *stacks.split(velocity, n))
        leg = flow(identity, x, B, with_velocity=True)
        if left > 1:
            rest, turn = _after(rest, leg, np.full(rows, 1 / left))
            aim = shortest.velocity(rest.mean, np.log(rest.std))
            velocity = stacks.transform(identity, *aim) / (left - 1)
            kink = np.maximum(kink, norm(velocity - stacks.transform(turn.mT, leg.x, leg.B)))
            leg = leg._replace(frame=leg.frame @ turn)
        legs.append(leg._replace(x=x, B=B))
    return Chain(legs, first, _seen_from_end(rest, leg)[1], kink)
