"""Look for pairs of normals whose distance is too long, or refused.

Run ``python -m studies.shortest_normals [scale] [--complex]``. At the scale 1 it draws ten
million pairs with n from 2 to 8 and a hundred thousand with n up to 64.

Pairs drawn by their end points seldom have a rival geodesic, so these are the ends of
geodesics of known length, which no distance may exceed. For n ≤ 7 the distance must also
match the best of all sets of cuts, and for n = 2 a sample must match a method with a proof.
Last, pairs are moved to near ties, and climb towards whatever makes the search fail.
Those are in principal form, which complex pairs share, so ``--complex`` leaves them out.
"""

import argparse
import functools
import sys
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

import geomstats_warped as gw
from geomstats_warped.numerics.failures import RowError
from geomstats_warped.numerics.normal import circular, reduction, rivals, shortest
from geomstats_warped.numerics.normal.descent import descend
from studies import oracles

TOLERANCE = 1e-9
MAX_EXHAUSTIVE_SIZE = 7
SPACES = {False: gw.MultivariateNormalDistributions, True: gw.ComplexNormalDistributions}


def _diagonal(values):
    return values[:, :, None] * np.eye(values.shape[1])


def graded(rng, count, n):
    """Move the mean at speeds of up to three decades, with a diagonal rate of the covariance."""
    x = rng.normal(size=(count, n)) * 10 ** (
        rng.uniform(-3, 0, (count, n)) * rng.random((count, 1))
    )
    rates = rng.normal(size=(count, n)) + rng.normal(size=(count, 1))
    return x, _diagonal(rates * rng.random((count, 1)) ** 2)


def dense(rng, count, n):
    """Prefer no axis, and weigh the mean against the covariance at random."""
    noise = rng.normal(size=(count, n, n)) * 10 ** rng.uniform(-2, 0, (count, 1, 1))
    return rng.normal(size=(count, n)), noise + noise.mT


def staggered(rng, count, n):
    """Let each axis move its mean at its own moment, as rival geodesics do."""
    rates = rng.uniform(0.3, 1, (count, n)) * rng.choice([-1, 1], (count, n))
    return np.exp(-rng.uniform(0, 8, (count, n))), _diagonal(rates)


def clustered(rng, count, n):
    """Give the axes three rates, each repeated exactly or nearly."""
    levels = np.take_along_axis(rng.normal(size=(count, 3)), rng.integers(3, size=(count, n)), 1)
    rates = levels + rng.normal(size=(count, n)) * 10 ** rng.uniform(-17, -1, (count, 1))
    return rng.normal(size=(count, n)) * 10 ** rng.uniform(-2, 0, (count, n)), _diagonal(rates)


def light(rng, count, n):
    """Put light axes beside one heavy one, and couple them weakly."""
    x = rng.normal(size=(count, n)) * 10 ** rng.uniform(-6, -1, (count, n))
    x[:, 0] = 1
    noise = rng.normal(size=(count, n, n)) * 10 ** rng.uniform(-4, -1, (count, 1, 1))
    return x, _diagonal(rng.uniform(-1.5, 1.5, (count, n))) + noise + noise.mT


FAMILIES = [graded, dense, staggered, clustered, light]
#: Pairs of each family. All sets of cuts cost four times as much with each n.
SMALL = {2: 740_000, 3: 700_000, 4: 380_000, 5: 100_000, 6: 20_000, 7: 6_000, 8: 60_000}
#: The second count is for the graded and clustered families, which compress well.
LARGE = {
    9: (7400, 8400),
    10: (4000, 5000),
    12: (1600, 8000),
    16: (400, 5000),
    24: (48, 2000),
    32: (16, 1000),
    64: (8, 504),
}


class Tally(NamedTuple):
    """Counts of pairs, the most by which a distance was too long, and how near rivals came.

    That is the least gap to the lower bound, and the least reach, where a rival won.
    """

    pairs: int = 0
    with_rival: int = 0
    misses: int = 0
    refusals: int = 0
    worst: float = 0.0
    gap: float = np.inf
    reach: float = np.inf

    def __add__(self, other):
        """Join two tallies."""
        counts, least = np.add(self[:4], other[:4]).tolist(), np.minimum(self[5:], other[5:])
        return Tally(*counts, max(self.worst, other.worst), *least)


def _turned(rng, x, B):
    """Make velocities complex: half by any unitary matrix, and half by phases alone."""
    noise = rng.normal(size=B.shape) + 1j * rng.normal(size=B.shape)
    noise[::2] *= np.eye(x.shape[1])
    turn = np.linalg.qr(noise)[0]
    return np.matvec(turn, x), turn @ B @ turn.conj().mT


def known_ends(family, rng, count, n, is_complex=False):
    """Return the ends of geodesics through N(0, I), and a bound on their distance."""
    space, (x, B) = SPACES[is_complex](n), family(rng, count, n)
    # Each half changes a variance by e^θ at most, with θ from 4 to 12.
    fastest = np.sqrt(np.linalg.eigvalsh(B @ B + 2 * x[:, :, None] * x[:, None])[:, -1])
    x, B = _turned(rng, x, B) if is_complex else (x, B)
    velocity = space.pack(x, B) * (rng.uniform(4, 12, count) / fastest)[:, None]
    origin = space.pack(np.zeros(n), np.eye(n))
    ends = space.metric.exp([-velocity, velocity], origin)
    # Storing an end moves it by a rounding times the condition of its correlations.
    cov = space.unpack(ends)[1]
    condition = np.einsum("srii,srii->r", np.linalg.inv(cov), cov).real
    return *ends, 2 * space.metric.norm(velocity, origin) + 1e-15 * n * condition


def _solved(solve, *arguments):
    """Return distances, with NaN for each pair that is refused."""
    try:
        return solve(*arguments)
    except gw.ConvergenceError, gw.OutOfRangeError, RowError:
        if len(arguments[0]) == 1:
            return np.array([np.nan])
        halves = zip(*(np.array_split(argument, 2) for argument in arguments), strict=True)
        return np.concatenate([_solved(solve, *half) for half in halves])


def _tally(mean, logs, found, bound, uncut):
    excess = np.nan_to_num(found / bound - 1)
    counts = found < uncut * (1 - TOLERANCE), excess > TOLERANCE, np.isnan(found)
    for row in np.flatnonzero(counts[1] | counts[2]):
        print(found[row], bound[row], mean[row].tolist(), logs[row].tolist(), file=sys.stderr)
    gap = uncut**2 - rivals.lower_bound(mean, logs)
    reach = np.linalg.norm(mean, axis=1) * np.linalg.norm(mean * np.exp(-logs), axis=1)
    least = (np.nanmin(each[counts[0]], initial=np.inf) for each in (gap, reach))
    return Tally(len(found), *(int(count.sum()) for count in counts), excess.max(), *least)


def _uncut(mean, logs):
    """Return the lengths of the geodesics without cuts, or NaN where the descent is slow."""
    found = descend(mean, logs, 0 * mean, 30, False)[0]
    return np.sqrt(np.where(np.isfinite(found.error), found.value + found.error, np.nan))


def survey(family, n, count, seed, proved=0, is_complex=False):
    """Check the ends of geodesics of one family; `proved` pairs meet the oracle for n = 2."""
    a, b, bound = known_ends(family, np.random.default_rng(seed), count, n, is_complex)
    space = SPACES[is_complex](n)
    there, back = _solved(space.metric.dist, a, b), _solved(space.metric.dist, b, a)
    found, bound = np.maximum(there, back), np.fmin(bound, np.fmin(there, back))
    principal = circular.principal if is_complex else reduction.principal
    mean, logs = principal(*map(space._geometry.prepare, (a, b)))[:2]
    if is_complex:
        found, bound = found / np.sqrt(2), bound / np.sqrt(2)
    uncut = _uncut(mean, logs)
    bound = np.fmin(
        bound, oracles.every_cut(mean, logs).min(axis=1) if n <= MAX_EXHAUSTIVE_SIZE else uncut
    )
    for row in np.argsort(found / uncut)[: proved if n == 2 else 0]:
        exact = oracles.in_the_plane(mean[row], np.exp(logs[row]))
        bound[row] = exact if found[row] > exact * (1 - TOLERANCE) else 0.5 * exact
    return _tally(mean, logs, found, bound, uncut)


def _danger(mean, logs, by_gap):
    """Return a score that grows as the search for rivals nears failure, and a tally.

    A miss scores highest. Short of one, a pair scores if few sets of cuts lead to its
    least minimum, and more if a rival wins, the more narrowly the better; or with
    `by_gap`, the closer to the lower bound.
    """
    lengths, uncut = oracles.every_cut(mean, logs), _uncut(mean, logs)
    # The way back is another problem with the same answer.
    reverse = (mean * np.exp(-logs))[:, ::-1], -logs[:, ::-1]
    both = np.sqrt([_solved(shortest.squared_dist, *pair) for pair in ((mean, logs), reverse)])
    found, best = both.max(axis=0), np.fmin(lengths.min(axis=1), both.min(axis=0))
    losers = np.mean(lengths > best[:, None] * (1 + TOLERANCE), axis=1)
    gap, lead = uncut**2 - rivals.lower_bound(mean, logs), uncut**2 - best**2
    closeness = 40 / np.maximum(gap, 1) if by_gap else 1 / (1 + np.abs(lead))
    score = losers + np.where(uncut > best * (1 + TOLERANCE), 1 + closeness, 0)
    return score + 1e3 * ~(found < best * (1 + TOLERANCE)), _tally(mean, logs, found, best, uncut)


def climb(n, count, rounds, seed, by_gap=True):
    """Perturb pairs in principal form, and keep each change that brings failure nearer."""
    rng, total = np.random.default_rng(seed), Tally()
    logs = rng.uniform(-1, 1, (count, n)) * rng.uniform(3, 12, (count, 1))
    state = np.stack([logs, np.maximum(logs, 0) + rng.uniform(-2, 5, (count, n))])
    record = np.full(count, -np.inf)
    for _ in range(rounds):
        trial = state + rng.normal(size=state.shape) * 10 ** rng.uniform(-1.5, 0.3, (count, 1))
        trial = np.take_along_axis(np.clip(trial, -20, 20), np.argsort(-trial[:1]), 2)
        score, tally = _danger(np.exp(trial[1]), trial[0], by_gap)
        state[:, score >= record], record = trial[:, score >= record], np.maximum(score, record)
        total += tally
    return total


def ties(n, count, seed):
    """Stretch the scales of pairs until a rival only just wins, which tests its ranking most."""
    rng, (low, high) = np.random.default_rng(seed), np.full((count, 2), [2.0, 14.0]).T
    shape = -np.sort(rng.uniform(-1, 1, (count, n)))
    weights = rng.uniform(0.3, 1, (count, n)) * rng.uniform(4, 16, (count, 1))

    def stretched(factor):
        logs = shape * factor[:, None]
        mean = np.exp(weights + logs / 2)
        return mean, logs, oracles.every_cut(mean, logs).min(axis=1), _uncut(mean, logs)

    for _ in range(9):
        *_, best, uncut = stretched(middle := (low + high) / 2)
        wins = uncut > best * (1 + TOLERANCE)
        low, high = np.where(wins, low, middle), np.where(wins, middle, high)
    mean, logs, best, uncut = stretched(high)
    return _tally(mean, logs, np.sqrt(_solved(shortest.squared_dist, mean, logs)), best, uncut)


def _report(title, jobs):
    total = sum(Parallel(n_jobs=-1)(jobs), Tally())
    cells = [f"{count:,}" for count in total[:4]]
    cells += f"{total.worst:.0e}", f"{total.gap:.1f}", f"{total.reach:,.0f}"
    print("|", " | ".join([title, *cells]), "|", flush=True)
    return total.misses + total.refusals


def main(scale, is_complex=False):
    """Print a Markdown table, and return the number of failures."""
    print("| Pairs | Count | Rival wins | Too long | Refused | Worst excess | Gap | Reach |")
    print("|---" * 8 + "|")
    failures, job = 0, delayed(functools.partial(survey, is_complex=is_complex))
    for n, count in SMALL.items():
        seeds = range(max(1, round(count * scale / 2000)))
        jobs = [job(f, n, 2000, [n, s], proved=1) for f in FAMILIES for s in seeds]
        failures += _report(f"known ends, n = {n}", jobs)
    for n, counts in LARGE.items():
        jobs = [
            job(family, n, 8 if n > 16 else 200, [n, seed])
            for family in FAMILIES
            for count in [counts[family in (graded, clustered)]]
            for seed in range(max(1, round(count * scale / (8 if n > 16 else 200))))
        ]
        failures += _report(f"known ends, n = {n}", jobs)
    if is_complex:
        return failures
    jobs = [
        delayed(ties)(n, max(8, round(count * scale)), [n, seed])
        for n, count in {3: 10_000, 4: 3000, 5: 400}.items()
        for seed in range(2)
    ]
    failures += _report("near ties, n = 3 to 5", jobs)
    count = round(6000 * scale)
    jobs = [
        delayed(climb)(n, max(8, count // 3 ** (n - 2)), 60, [n, seed], by_gap=seed)
        for n in range(2, 8)
        for seed in range(2)
    ]
    return failures + _report("climbs, n = 2 to 7", jobs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scale", nargs="?", type=float, default=1.0)
    parser.add_argument("--complex", action="store_true", dest="is_complex")
    sys.exit(main(**vars(parser.parse_args())) > 0)
