"""The search for the best optimum: a race among starts, then moves from the winner."""

from collections.abc import Callable
from functools import partial

import numpy as np

from geomstats_warped.learning._em import runs as em
from geomstats_warped.learning._em.merging import merged
from geomstats_warped.learning._em.runs import Runs
from geomstats_warped.learning._em.starts import Starts
from geomstats_warped.learning._em.steps import Laws, Steps
from geomstats_warped.numerics.rows import TINY, Array, take

#: Starts in a race, up to this many components. Beyond, their number falls with the square
#: of that: optima become too many to find the best, and too alike for it to matter.
N_STARTS, FEW_COMPONENTS = 16, 10
#: For so many of those, a race has one more that is merged from too many components.
MERGED_EVERY = 4
#: A fresh start of that kind has this many times too many.
FINER = 3
#: The heats of a race: their iterations, and how many runs go on after each.
HEATS = (12, 8), (30, 4)
#: The search ends after so many races without a better optimum, or so many in all.
PATIENCE, MAX_RACES = 4, 16
#: Races see so many samples, or so many times the fewest that the components need.
N_SCOUTED, SCOUTED_MARGIN = 3000, 10
#: Where each density takes a matrix decomposition, the plain starts are fewer by this
#: factor, and the samples by its square.
COSTLY_THRIFT = 2
#: Entries in the tables of one batch of starts.
MAX_ENTRIES = 2**23
#: Runs whose merits are this close have found the same optimum.
SAME_OPTIMUM = 5e-4
#: Iterations between reports of progress.
REPORT_EVERY = 10

#: Returns the masses of so many starts.
Draw = Callable[[int], Array]


def _thrift(steps: Steps) -> int:
    return COSTLY_THRIFT if steps.space._support.is_costly else 1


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

    def _race(self, steps: Steps, draw: Draw, count: int, draw_finer: Draw | None) -> Runs:
        """Return the leaders among `count` starts, and some that are merged from finer ones."""
        (iterations, places), *later = HEATS
        batch, heats = max(1, MAX_ENTRIES // (self._size * len(steps.shares))), []
        for first in range(0, count, batch):
            masses = draw(min(batch, count - first))
            if draw_finer and (some := len(masses) * _thrift(steps) // MERGED_EVERY):
                finer = em.begin(steps, draw_finer(some))
                finer = self._improve(steps, finer, iterations)
                masses = np.vstack([masses, [merged(steps, m, self._size) for m in finer.masses]])
            runs = self._improve(steps, em.begin(steps, masses), iterations)
            heats.append(_leaders(steps, runs, places))
        runs = _leaders(steps, em.join(heats), places)
        for iterations, places in later:
            runs = _leaders(steps, self._improve(steps, runs, iterations), places)
        return self._improve(steps, runs, self._max_iter)

    def _scout(self, steps: Steps, count: int, is_whole: bool, rng: np.random.Generator) -> Runs:
        """Return the best few optima, of fresh starts alone or of the whole search."""
        starts, places = Starts(steps.sketch, steps.shares, rng), HEATS[-1][1]
        finer = partial(starts.fresh, FINER * self._size) if is_whole else None
        best = self._race(steps, partial(starts.fresh, self._size), count, finer)
        best, failures = _leaders(steps, best, places), 0
        for number in range(1, is_whole * MAX_RACES):
            self._report(f"race {number}: mean log likelihood {best.value[0]:.6g}")
            # When the winner's moves fail, those of the runners-up get their turn.
            base = take(best, failures % len(best.value))
            joint = steps.log_pdf(base.points) + np.log(base.weights[:, None])
            moved, halved = partial(starts.moved, base, joint), partial(starts.halved, base.masses)
            both = em.join([best, self._race(steps, moved, count, halved)])
            best, merits = _leaders(steps, both, places), merit(steps, both)
            failures = 0 if merits.max() > merits[0] + SAME_OPTIMUM else failures + 1
            # If the first winner stands, the optima are few, and one more race is enough.
            if failures == (2 if failures == number else PATIENCE):
                break
        return best

    def _finish(self, steps: Steps, run: Runs, polish: bool = False) -> Runs:
        """Converge one run, with exact M steps at the end."""
        while abs(run.gain[0]) > self._tol and run.n_iter[0] < self._max_iter:
            run = self._improve(steps, run, REPORT_EVERY, polish)
            self._report(
                f"iteration {run.n_iter[0]}: mean log likelihood {run.value[0]:.6g}, "
                f"gain {run.gain[0]:.2g}"
            )
        if steps.is_partial and not polish:
            return self._finish(steps, run._replace(gain=np.full(1, np.inf)), True)
        return run

    def run(self, steps: Steps, n_init: int | None, rng: np.random.Generator) -> Runs:
        """Return the best run of `n_init` starts; for None, of the whole search."""
        size, starts = self._size, Starts(steps.sketch, steps.shares, rng)
        thrift = _thrift(steps)
        count = n_init or round(N_STARTS / thrift * min(FEW_COMPONENTS / size, 1) ** 2)
        if size == 1 or count <= 1:
            return self._finish(steps, em.begin(steps, starts.fresh(size, 1)))

        enough = max(N_SCOUTED // thrift**2, int(SCOUTED_MARGIN * size * _fewest_samples(steps)))
        # A law of bounded support may exclude a sample that it has not seen.
        if len(steps.shares) <= 2 * enough or steps.space._has_bounded_support:
            best = self._scout(steps, count, n_init is None, rng)
        else:
            kept, shares = starts.coreset(enough)
            few = type(steps)(steps.space, steps.samples[kept], shares)
            best = self._scout(few, count, n_init is None, rng)
            points = best.points.reshape(best.weights.size, -1)
            laws = Laws(points, best.floored.ravel(), steps.log_pdf(points))
            best = self._improve(steps, em.expect(steps, laws, best.weights), HEATS[0][0])
        return self._finish(steps, _leaders(steps, best, 1))
