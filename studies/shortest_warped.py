"""Check warped distances against paths of known length, on random wavy warpings.

Run `python -m studies.shortest_warped`; it takes about ten minutes. Each family returns,
for each pair, by what share of itself the result is too long or inconsistent, and NaN
where the pair was refused.
"""

import sys

import numpy as np
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.hypersphere import Hypersphere
from joblib import Parallel, delayed
from scipy.optimize import minimize

import geomstats_warped as gw

#: A result that is off by more than this share of the length is wrong.
WRONG = 1e-9
#: Ends are drawn with log σ up to this far from 0.
SPREAD = 2.5


class Waves:
    """A β whose logarithm is a sum of waves in log σ. It grows far out, to keep paths inside."""

    def __init__(self, rng):
        self.frequencies = 10 ** rng.uniform(-0.3, 0.9, 3)
        self.amplitudes = rng.uniform(0, 0.6, 3) * 10 ** rng.uniform(-1, 0)
        self.phases, self.tilt = rng.uniform(0, 7, 3), rng.normal(0, 0.3)

    def __call__(self, sigma):
        """Return β."""
        s = np.log(sigma)
        waves = np.sin(s[..., None] * self.frequencies + self.phases) @ self.amplitudes
        return np.exp(waves + self.tilt * s + np.logaddexp(0, 2 * (np.abs(s) ** 2 / 8 - 4)) / 8)


class Warped:
    """A random warping over lines, with α = 1/σ, so that log σ is the vertical distance."""

    def __init__(self, n_fibers, rng):
        self.betas, self.rng = [Waves(rng) for _ in range(n_fibers)], rng
        space = gw.WarpedManifold([Euclidean(1)] * n_fibers, np.reciprocal, self.betas)
        self.metric = space.metric

    def points(self, count, reach=0.0):
        """Draw points, whose locations are of any size up to `reach`."""
        shape = count, len(self.betas)
        sizes = 10 ** (self.rng.uniform(-2, 0, (count, 1)) - self.rng.exponential(0.5, shape))
        sigma = np.exp(self.rng.uniform(-SPREAD, SPREAD, count))
        return np.column_stack([reach * sizes * self.rng.choice([-1, 1], shape), sigma])

    def headings(self, start):
        """Draw unit vectors, many of them nearly horizontal or nearly in one fibre."""
        alpha, betas = self.metric.warping(start[:, -1])
        v = self.rng.normal(size=start.shape) * 10 ** -(self.rng.exponential(1, start.shape) ** 2)
        return self.metric.normalize(v / np.column_stack([betas, alpha]), start)


def each(function, *arguments):
    """Apply a function to rows, with NaN for those that it refuses."""
    try:
        return function(*arguments)
    except gw.ConvergenceError, gw.OutOfRangeError:
        if len(arguments[0]) == 1:
            return np.array([np.nan])
        halves = zip(*(np.array_split(rows, 2) for rows in arguments), strict=True)
        return np.concatenate([each(function, *half) for half in halves])


def known_ends(warped, count):
    """Compare with geodesics of known length, which the initial value solver follows."""
    start, lengths = warped.points(count), 10 ** warped.rng.uniform(-1.5, 1.5, count)
    end = warped.metric.exp(lengths[:, None] * warped.headings(start), start)
    return each(warped.metric.dist, start, end) / lengths - 1


def near_ties(warped, count):
    """Bisect to where a geodesic stops being the shortest. A missed rival shows as a jump."""
    metric, start = warped.metric, warped.points(count)
    heading, low, high = warped.headings(start), np.full(count, 1e-3), np.full(count, 16.0)

    def shortfall(lengths):
        end = metric.exp(lengths[:, None] * heading, start)
        return 1 - each(metric.dist, start, end) / lengths

    refused = 0 * shortfall(high)
    for _ in range(36):
        middle = (low + high) / 2
        found = shortfall(middle)
        low, high = np.where(found > WRONG / 4, (low, middle), (middle, high))
        refused += 0 * found
    return np.where(high < 16, shortfall(high) - shortfall(low), 0.0) + refused


def triangles(warped, count):
    """Compare with detours through points near the geodesic, and through any points."""
    metric, rng = warped.metric, warped.rng

    def excess(start, end, other, share):
        via = metric.geodesic(start, end)(0.4)[:, 0] * (1 - share) + share * other
        return 1 - (metric.dist(start, via) + metric.dist(via, end)) / metric.dist(start, end)

    start, end, other = warped.points(count), warped.points(count, 100), warped.points(count, 30)
    return each(excess, start, end, other, 10 ** rng.uniform(-5, 0, (count, 1)))


def mismatch(metric, start, end):
    """Check that geodesics split their lengths, and carry their velocities to those at the end."""

    def error(start, end):
        length, (early, late) = (
            metric.dist(start, end),
            np.moveaxis(metric.geodesic(start, end)([0.5, 0.5 + 1e-14]), 1, 0),
        )
        carried = metric.parallel_transport(metric.log(end, start), start, end_point=end)
        errors = (
            np.abs(2 * metric.dist(start, early) - length),
            metric.norm(late - early, early),
            metric.norm(carried + metric.log(start, end), end),
        )
        return np.max(errors, axis=0) / length

    return each(error, start, end)


def both_ends(warped, count):
    """Check far pairs, whose geodesics linger in valleys."""
    return mismatch(warped.metric, warped.points(count), warped.points(count, 300))


def equal_valleys(n_fibers, count, rng):
    """Check far pairs where each β is periodic, so that valleys tie, and σ has a finite range."""
    betas = [
        lambda r, wave=wave: 2 + (0.5 + wave[0]) * np.cos(3 * r + 7 * wave[1])
        for wave in rng.uniform(size=(n_fibers, 2))
    ]
    space = gw.WarpedManifold([Euclidean(1)] * n_fibers, lambda r: 1, betas, scale_range=(0, 12))
    start, end = np.zeros((2, count, n_fibers + 1))
    start[:, -1], end[:, -1] = rng.uniform(2.5, 9.5, (2, count))
    end[:, :-1] = 10 ** rng.uniform(0.5, 2.3, (count, n_fibers))
    return mismatch(space.metric, start, end)


def polygon_length(betas, start, end, rng, n_starts=6, n_sides=60):
    """Return the length of the best polygon in log σ that descent finds from random starts."""
    dists, (first, last) = np.abs(end - start)[:-1], np.log([start[-1], end[-1]])
    nodes, weights = np.polynomial.legendre.leggauss(12)
    shares, step = (nodes + 1) / 2, 1e-6

    def energy(inner):
        s = np.r_[first, inner, last]
        along = s[:-1, None] + np.diff(s)[:, None] * shares
        u, up = (np.array([beta(np.exp(along + h)) ** -2 for beta in betas]) for h in (0, step))
        times = (u @ weights).mean(axis=1) / 2
        pull = np.tensordot((dists / times) ** 2, (up - u) / step, 1) * weights / (2 * n_sides)
        gradient = -2 * n_sides * np.diff(s, 2) - pull[:-1] @ shares - pull[1:] @ (1 - shares)
        return n_sides * np.sum(np.diff(s) ** 2) + np.sum(dists**2 / times), gradient

    def descend(via):
        guess = np.interp(np.arange(1, n_sides) / n_sides, np.linspace(0, 1, 6), via)
        return minimize(energy, guess, jac=True, method="L-BFGS-B", bounds=[(-9, 9)] * len(guess))

    levels = np.sort(rng.uniform(-5, 5, (n_starts, 2)))
    levels = levels[:, ::-1] if first > last else levels
    levels[::2, 0] = levels[::2, 1] = rng.uniform(-5, 5, len(levels[::2]))
    return np.sqrt(min(descend([first, *via.repeat(2), last]).fun for via in levels))


def polygons(warped, count):
    """Compare with polygons, which share no code with the solver."""
    start, end = warped.points(count), warped.points(count, 100)
    known = [
        polygon_length(warped.betas, *pair, warped.rng) for pair in zip(start, end, strict=True)
    ]
    return each(warped.metric.dist, start, end) / known - 1


def three_sphere(count, rng):
    """Compare the round S³ over two circles with its closed form, up to near antipodes."""
    space = gw.WarpedManifold([Hypersphere(1)] * 2, lambda s: 1, [np.sin, np.cos])
    x, y = rng.normal(size=(2, count, 4))
    y[::10] = y[::10] * 10 ** rng.uniform(-6, 0, (len(y[::10]), 1)) - x[::10]
    x, y = (z / np.linalg.norm(z, axis=1, keepdims=True) for z in (x, y))

    def points(z):
        radii = np.linalg.norm(z.reshape(-1, 2, 2), axis=2)
        return np.column_stack([z / radii.repeat(2, axis=1), np.arctan2(*radii.T)])

    exact = 2 * np.arctan2(np.linalg.norm(x - y, axis=1), np.linalg.norm(x + y, axis=1))
    return np.abs(each(space.metric.dist, points(x), points(y)) / exact - 1)


#: Each family, with its number of pairs on one warping.
FAMILIES = {known_ends: 200, near_ties: 4, triangles: 40, both_ends: 20, polygons: 2}


def report(name, errors):
    """Print a row of the table, and return its number of failures."""
    cells = len(errors), np.sum(errors > WRONG), np.isnan(errors).sum()
    worst = max(np.nanmax(errors), 0)
    print(f"| {name} |", " | ".join(f"{c:,}" for c in cells), f"| {worst:.0e} |", flush=True)
    return sum(cells[1:])


def survey(n_fibers, seed):
    """Return the errors of every family on one warping."""
    warped = Warped(n_fibers, np.random.default_rng([n_fibers, seed]))
    errors = {family.__name__: family(warped, count) for family, count in FAMILIES.items()}
    return errors | {"equal valleys": equal_valleys(n_fibers, 20, warped.rng)}


def main(n_warpings=50):
    """Print the table of the manual, and return the number of failures."""
    print("| Pairs | Count | Wrong | Refused | Worst |\n|---|---|---|---|---|")
    failures = 0
    for n_fibers in (1, 2, 3):
        found = Parallel(-1)(delayed(survey)(n_fibers, seed) for seed in range(n_warpings))
        for name in found[0]:
            errors = np.concatenate([each_family[name] for each_family in found])
            failures += report(f"{name.replace('_', ' ')}, k = {n_fibers}", errors)
    return failures + report("S³, k = 2", three_sphere(3000, np.random.default_rng(0)))


if __name__ == "__main__":
    sys.exit(int(main() > 0))
