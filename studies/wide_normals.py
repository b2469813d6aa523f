"""Count refused and wrong distances between normals whose scales span up to 26 decades.

Run ``python -m studies.wide_normals [scale]``. The span of a pair is the largest ratio of its
standard deviations over the least, along its principal axes. Half of the pairs are diagonal.
The others have random correlations, and different units at each end.

Each pair is solved both ways. It is wrong if those differ, or exceed the best of all sets of cuts.
That bound shares the solver's descent, so a sample must also agree with mpmath, which for n = 2
proves its answer. The bound is loose where descents stop short, so a few that beat it meet mpmath.
"""

import argparse
import contextlib
import sys

import mpmath as mp
import numpy as np

import geomstats_warped as gw
from studies import oracles
from studies.references.normals import Pair

TOLERANCE = 1e-9
#: The eigenvalues of RRᵀ span up to 100 decades, and its least ones must keep their digits.
DIGITS = 160
#: Decades of the span, and of the offset of the means in standard deviations of the wider normal.
RANGES = ((11, 13), (5, 7)), ((13, 20), (0, 4)), ((20, 26), (0, 4))
#: For each n, the pairs in each range and the sample for mpmath, which can take minutes from n = 5.
COUNTS = {2: (1000, 20), 3: (1000, 4), 5: (200, 0), 8: (100, 0)}


def draw(rng, n, spans, offsets, is_diagonal):
    """Return the means and covariances of a pair whose span is about a power of 10 in `spans`."""
    places = rng.permutation(np.r_[0, 1, rng.random(n - 2)])
    ratios = 10 ** (rng.uniform(*spans) * (places - rng.random()))
    offset = rng.choice([-1, 1], n) * np.maximum(ratios, 1) * 10 ** rng.uniform(*offsets, n)
    if is_diagonal:
        return np.array([0 * offset, offset]), np.array([np.eye(n), np.diag(ratios**2)])
    units = 10 ** rng.uniform(-6, 6, n)
    roots = np.array([units, units * ratios])[:, :, None] * rng.normal(size=(2, n, 4 * n))
    return np.array([0 * offset, offset * units]), roots @ roots.mT / (4 * n)


@mp.workdps(DIGITS)
def principal(means, covs):
    """Return the mean and the falling deviations of the principal form, to float64's last digit."""
    whiten = mp.cholesky(mp.matrix(covs[0].tolist()), tol=0) ** -1
    variances, axes = mp.eigsy(whiten * mp.matrix(covs[1].tolist()) * whiten.T)
    mean = axes.T * whiten * (mp.matrix(means[1]) - mp.matrix(means[0]))
    return np.array(list(mean), float)[::-1], np.sqrt(np.array(list(variances), float))[::-1]


@mp.workdps(DIGITS)
def by_mpmath(mean, std, found):
    """Return the distance for n = 2, and otherwise the minimum near the package's geodesic."""
    if len(mean) == 2:
        return oracles.in_the_plane(mean, std)
    least = np.inf
    # A rounded start can lead to a higher minimum. The reversed pair gives another start.
    for pair in Pair(mean, std), Pair((mean / std)[::-1], 1 / std[::-1]):
        least = min(least, float(mp.sqrt(pair.descend(pair.start())[0])))
        if least < found * (1 + TOLERANCE):
            break
    return least


def survey(n, spans, offsets, count, sample):
    """Return the numbers of pairs that are refused, checked in mpmath and wrong, and the worst."""
    space, rng = gw.MultivariateNormalDistributions(n), np.random.default_rng([n, *spans])
    refused, checked, errors = 0, 0, []
    while refused + len(errors) < count:
        means, covs = draw(rng, n, spans, offsets, is_diagonal=(refused + len(errors)) % 2)
        mean, std = principal(means, covs)
        if not spans[0] <= np.log10(std[0] / std[-1]) <= spans[1]:
            continue
        ends = space.pack(means, covs)
        try:
            found = space.metric.dist(ends, ends[::-1])
        except gw.ConvergenceError:
            refused += 1
            continue
        bound = oracles.every_cut(mean[None], np.log(std)[None]).min()
        expected = min(bound, found.min())
        if len(errors) < sample or (checked < 3 * sample and expected < bound * (1 - TOLERANCE)):
            # mpmath starts from `log`, which may refuse a pair that `dist` solves.
            with contextlib.suppress(gw.ConvergenceError):
                expected, checked = min(bound, by_mpmath(mean, std, found[0])), checked + 1
        errors.append(np.abs(found / expected - 1).max())
        if not errors[-1] <= TOLERANCE:
            print(found.tolist(), expected, mean.tolist(), std.tolist(), file=sys.stderr)
    wrong = sum(not error <= TOLERANCE for error in errors)
    return refused, checked, wrong, max(errors)


def main(scale):
    """Print a Markdown table, and return the number of wrong distances."""
    print("| Span | n | Pairs | Refused | Checked in mpmath | Wrong | Worst |")
    print("|---" * 7 + "|")
    failures = 0
    for spans, offsets in RANGES:
        for n, counts in COUNTS.items():
            count, sample = (int(np.ceil(scale * each)) for each in counts)
            refused, checked, wrong, worst = survey(n, spans, offsets, count, sample)
            cells = f"{n} | {count:,} | {refused} | {checked} | {wrong} | {worst:.0e}"
            print(f"| 1e{spans[0]} to 1e{spans[1]} | {cells} |", flush=True)
            failures += wrong
    return failures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scale", nargs="?", type=float, default=1.0)
    sys.exit(main(parser.parse_args().scale) > 0)
