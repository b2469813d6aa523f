"""The search for the best optimum: a race among starts, then moves from the winner."""

import functools
from collections.abc import Callable

import numpy as np

from geomstats_warped.learning._em import runs as em
from geomstats_warped.learning._em.runs import Runs
from geomstats_warped.learning._em.starts import Starts
from geomstats_warped.learning._em.steps import Laws, Steps
from geomstats_warped.numerics.rows import TINY, Array, take

#: Starts in a race, up to this many components. Beyond, their number falls with the square
#: of that: optima become too many to find the best, and too alike for it to matter.
N_STARTS, FEW_COMPONENTS = 24, 10
#: The heats of a race: their iterations, and how many runs go on after each.
HEATS = (12, 8), (30, 3)
#: Races of moves, at most.
MAX_ROUNDS = 6
#: Races see so many samples, or so many times the fewest that the components need.
N_SCOUTED, SCOUTED_MARGIN = 2000, 10
#: Entries in the tables of one batch of starts.
MAX_ENTRIES = 2**23
#: Runs whose mean log densities are this close have found the same optimum.
SAME_OPTIMUM = 1e-4
#: Iterations between reports of progress.
REPORT_EVERY = 10


def _fewest_samples(steps: Steps) -> float:
    """Return the size of a cluster that barely determines a law: n + 3 for normals."""
    return 2 * steps.space.dim / steps.space._support.dim


def merit(steps: Steps, runs: Runs) -> Array:
    """Return mean log densities, less what they owe to collapse or to chance.

    A component that is floored or tiny can have any density, so its samples count as
    no likelier than those of the best sound one. Every small component also pays the
    small-sample term of the corrected Akaike criterion.
    """
    count, fewest = len(steps.shares), _fewest_samples(steps)
    weights = runs.masses.sum(axis=2)
    means = (runs.masses @ runs.density[:, :, None])[:, :, 0] / (weights + TINY)
    is_sound = ~runs.floored & (count * weights > fewest)
    if is_sound.any():
        caps = np.where(is_sound, means, -np.inf).max(axis=1, keepdims=True)
        means = np.minimum(means, np.where(is_sound.any(axis=1)[:, None], caps, caps.max()))
    optimism = steps.space.dim * fewest / np.maximum(count * weights - fewest, 1)
    return (weights * means - optimism / count).sum(axis=1)


def _leaders(steps: Steps, runs: Runs, count: int) -> Runs:
    """Return the best distinct runs, best first."""
    merits = merit(steps, runs)
    order = np.argsort(-merits, kind="stable")
    is_new = np.r_[True, -np.diff(merits[order]) > SAME_OPTIMUM]
    return take(runs, order[is_new][:count])


class Search:
    """Fits a mixture of `size` components, and tells `report` how that goes."""

    def __init__(self, size: int, tol: float, max_iter: int, report: Callable[[str], None]):
        self._size, self._tol, self._max_iter, self._report = size, tol, max_iter, report

    def _improve(self, steps: Steps, runs: Runs, count: int, polish: bool = False) -> Runs:
        """Iterate, within the limit on iterations of the run that is furthest along."""
        count = min(count, self._max_iter - runs.n_iter.max())
        return em.improve(steps, runs, self._tol, count, polish)

    def _race(self, steps: Steps, draw: Callable[[int], Array], count: int) -> Runs:
        """Return the leaders among `count` starts, converged."""
        batch, (iterations, places) = (
            max(1, MAX_ENTRIES // (self._size * len(steps.shares))),
            HEATS[0],
        )
        heats = []
        for first in range(0, count, batch):
            runs = em.begin(steps, draw(min(batch, count - first)))
            heats.append(_leaders(steps, self._improve(steps, runs, iterations), places))
        runs = _leaders(steps, em.join(heats), places)
        for iterations, places in HEATS[1:]:
            runs = _leaders(steps, self._improve(steps, runs, iterations), places)
        return self._improve(steps, runs, self._max_iter)

    def _scout(self, steps: Steps, count: int, moves: bool, rng: np.random.Generator) -> Runs:
        """Return the best few optima."""
        starts = Starts(steps.sketch, steps.shares, rng)
        best = self._race(steps, lambda some: starts.fresh(some, self._size), count)
        for number in range(1 + moves * MAX_ROUNDS):
            best = _leaders(steps, best, HEATS[-1][1])
            self._report(f"race {number + 1}: mean log likelihood {best.value[0]:.6g}")
            if number == moves * MAX_ROUNDS:
                break
            rivals = self._race(steps, functools.partial(starts.moved, best), count)
            best = em.join([best, rivals])
            merits = merit(steps, best)
            if merits.max() <= merits[0] + SAME_OPTIMUM:
                break
        return _leaders(steps, best, HEATS[-1][1])

    def _finish(self, steps: Steps, run: Runs) -> Runs:
        """Converge one run, with exact M steps at the end."""
        for polish in (False, True)[: 1 + steps.is_partial]:
            if polish:
                run = run._replace(gain=np.full(1, np.inf))
            while abs(run.gain[0]) > self._tol and run.n_iter[0] < self._max_iter:
                run = self._improve(steps, run, REPORT_EVERY, polish)
                self._report(
                    f"iteration {run.n_iter[0]}: mean log likelihood {run.value[0]:.6g}, "
                    f"gain {run.gain[0]:.2g}"
                )
        return run

    def run(self, steps: Steps, n_init: int | None, rng: np.random.Generator) -> Runs:
        """Return the best run of `n_init` starts; for None, of the whole search."""
        size, scouted = self._size, steps
        count = n_init or round(N_STARTS * min(FEW_COMPONENTS / size, 1) ** 2)
        starts = Starts(steps.sketch, steps.shares, rng)
        if size == 1 or count <= 1:
            return self._finish(steps, em.begin(steps, starts.fresh(1, size)))

        enough = max(N_SCOUTED, int(SCOUTED_MARGIN * size * _fewest_samples(steps)))
        # A law of bounded support may exclude a sample that it has not seen.
        if len(steps.shares) > 1.5 * enough and not steps.space._has_bounded_support:
            kept, shares = starts.coreset(enough)
            scouted = type(steps)(steps.space, steps.samples[kept], shares)
        best = self._scout(scouted, count, n_init is None, rng)
        if scouted is not steps:
            points = best.points.reshape(best.weights.size, -1)
            laws = Laws(points, best.floored.ravel(), steps.log_pdf(points))
            best = _leaders(steps, self._improve(steps, em.expect(steps, laws, best.weights), 3), 1)
        return self._finish(steps, take(best, slice(1)))
