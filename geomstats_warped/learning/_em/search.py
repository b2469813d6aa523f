"""The search for the best optimum: a race among starts, then moves from the winner."""

from collections.abc import Callable
from functools import partial

import numpy as np

from geomstats_warped.learning._em import runs as em
from geomstats_warped.learning._em.merging import merged
from geomstats_warped.learning._em.runs import Runs
from geomstats_warped.learning._em.starts import Starts
from geomstats_warped.learning._em.steps import Laws, Steps
from geomstats_warped.numerics.arithmetic import TINY
from geomstats_warped.numerics.rows import Array, take

#: Starts in a race, up to this many components. Beyond, their number falls with the square
#: of that: optima become too many to find the best, and too alike for it to matter.
N_STARTS, FEW_COMPONENTS = 16, 10
#: Starts and races fall in proportion too, once a run's iteration has more products than this.
MAX_PRODUCTS = 5e6
#: For so many starts, a race has one more that is merged from too many components.
MERGED_EVERY = 4
#: A fresh start of that kind has this many times too many.
FINER = 3
#: The heats of a race: their iterations, and how many runs go on after each.
HEATS = (12, 8), (30, 4), (100, 4)
#: The search ends after so many races without a better optimum, or so many in all.
PATIENCE, MAX_RACES = 4, 16
#: Races see so many samples, or so many times the fewest that the components need.
N_SCOUTED, SCOUTED_MARGIN = 3000, 10
#: Where each density takes a matrix decomposition, the plain starts are fewer by this
#: factor, and the samples by its square.
COSTLY_THRIFT = 2
#: Entries in the tables of one batch of starts.
MAX_ENTRIES = 2**23
#: Runs have found equally good optima if their merits differ by less than the first number,
#: or by less than the second times the parameters per sample, which chance alone can gain.
SAME_OPTIMUM, CHANCE_SHARE = 5e-4, 0.03
#: In a race, a run has settled when it gains this share of that difference.
SETTLED_SHARE = 0.05
#: A component that holds less than this share of one sample is empty. Such a run loses more
#: merit than any other can have.
MIN_SAMPLES, EMPTY_PENALTY = 0.01, 1e6
#: Iterations between reports of progress.
REPORT_EVERY = 10

#: Returns the masses of so many starts.
Draw = Callable[[int], Array]


def _thrift(steps: Steps) -> int:
    return COSTLY_THRIFT if steps.space._support.is_costly else 1


def _fewest_samples(steps: Steps) -> float:
    """Return the size of a cluster that barely determines a law: n + 3 for normals."""
    return 2 * steps.space.dim / steps.space._support.dim


def _margin(steps: Steps, runs: Runs) -> float:
    """Return the least difference in merit that matters."""
    n_parameters = runs.weights.shape[1] * steps.space.dim
    return max(SAME_OPTIMUM, CHANCE_SHARE * n_parameters / len(steps.shares))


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
    is_empty = runs.masses @ (1 / steps.shares) < MIN_SAMPLES
    return (weights * means - optimism / count - EMPTY_PENALTY * is_empty).sum(axis=1)


def _leaders(steps: Steps, runs: Runs, count: int) -> Runs:
    """Return the best distinct runs, best first."""
    merits = merit(steps, runs)
    order = np.argsort(-merits, kind="stable")
    is_new = np.r_[True, -np.diff(merits[order]) > _margin(steps, runs)]
    return take(runs, order[is_new][:count])


class Search:
    """Fits a mixture of `size` components, and tells `report` how that goes."""

    def __init__(self, size: int, tol: float, max_iter: int, report: Callable[[str], None]):
        self._size, self._tol, self._max_iter, self._report = size, tol, max_iter, report

    def _improve(self, steps: Steps, runs: Runs, count: int) -> Runs:
        """Iterate in a race, within the limit of the run that is furthest along."""
        count = min(count, self._max_iter - runs.n_iter.max())
        return em.improve(steps, runs, max(self._tol, SETTLED_SHARE * _margin(steps, runs)), count)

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
        return runs

    def _scout(self, steps: Steps, count: int, races: int, rng: np.random.Generator) -> Runs:
        """Return the best few optima, of at most so many `races`; for 0, of plain starts."""
        starts, places = Starts(steps.sketch, steps.shares, rng), HEATS[-1][1]
        finer = partial(starts.fresh, FINER * self._size) if races else None
        best = self._race(steps, partial(starts.fresh, self._size), count, finer)
        best, failures = _leaders(steps, best, places), 0
        for number in range(1, races):
            self._report(f"race {number}: mean log likelihood {best.value[0]:.6g}")
            # When the winner's moves fail, those of the runners-up get their turn.
            base = take(best, failures % len(best.value))
            joint = steps.log_pdf(base.points) + np.log(base.weights[:, None])
            moved, halved = partial(starts.moved, base, joint), partial(starts.halved, base.masses)
            both = em.join([best, self._race(steps, moved, count, halved)])
            best, merits = _leaders(steps, both, places), merit(steps, both)
            failures = 0 if merits.max() > merits[0] + _margin(steps, both) else failures + 1
            # If the first winner still stands, the optima are few.
            if failures == PATIENCE - (failures == number):
                break
        return best

    def _finish(self, steps: Steps, run: Runs, polish: bool = False) -> Runs:
        """Converge one run, with exact M steps at the end."""
        while abs(run.gain[0]) > self._tol and run.n_iter[0] < self._max_iter:
            count = min(REPORT_EVERY, self._max_iter - run.n_iter[0])
            run = em.improve(steps, run, self._tol, count, polish)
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
        thrift, space, total = _thrift(steps), steps.space, len(steps.shares)
        enough = max(N_SCOUTED // thrift**2, int(SCOUTED_MARGIN * size * _fewest_samples(steps)))
        entries = steps.sketch.size * min(enough / total, 1)
        products = size * entries * space.dim / space._support.dim
        effort = min(1, (FEW_COMPONENTS / size) ** 2, MAX_PRODUCTS / products)
        count = n_init or round(effort * N_STARTS / thrift)
        races = 0 if n_init else round(effort * MAX_RACES)
        if size == 1 or count <= 1:
            return self._finish(steps, em.begin(steps, starts.fresh(size, 1)))

        # A law of bounded support may exclude a sample that it has not seen.
        if total <= 2 * enough or space._has_bounded_support:
            best = self._scout(steps, count, races, rng)
        else:
            kept, shares = starts.coreset(enough)
            few = type(steps)(space, steps.samples[kept], shares)
            best = self._scout(few, count, races, rng)
            points = best.points.reshape(best.weights.size, -1)
            laws = Laws(points, best.floored.ravel(), steps.log_pdf(points))
            best = self._improve(steps, em.expect(steps, laws, best.weights), HEATS[0][0])
        return self._finish(steps, _leaders(steps, best, 1))
