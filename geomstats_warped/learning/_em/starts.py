"""Ways to share the samples among components, from which EM starts."""

from typing import Any

import numpy as np
from sklearn.utils.extmath import row_norms

from geomstats_warped.learning._em.directions import dense
from geomstats_warped.learning._em.runs import Runs
from geomstats_warped.numerics.arithmetic import TINY, dot
from geomstats_warped.numerics.rows import Array

#: Every other start caps its squared distances at this quantile, so that outliers draw
#: no centre.
CAP_QUANTILE = 0.75
#: k-means only has to give a rough start.
LLOYD_ITERATIONS = 4
#: The shares of moves that cut a component in two, and that gather the least likely samples.
CUT_SHARE, TAIL_SHARE = 0.5, 0.1


class Starts:
    """Partitions of weighted samples, by Euclidean distances among dense or sparse vectors."""

    def __init__(self, sketch: Any, shares: Array, rng: np.random.Generator):
        self._sketch, self._shares, self._rng = sketch, shares, rng
        self._squares = row_norms(sketch, squared=True)

    def _squared_dists(self, centers: Array) -> Array:
        """Return the squared distances (..., samples) from centres (..., n)."""
        rows = centers.reshape(-1, centers.shape[-1])
        table = np.ascontiguousarray((-2 * rows) @ self._sketch.T)
        table += self._squares
        table += dot(rows, rows)[:, None]
        return np.maximum(table, 0, out=table).reshape(*centers.shape[:-1], -1)

    def _draw(self, odds: Array, count: int) -> Array:
        """Return `count` samples for each row of odds."""
        totals = odds.cumsum(axis=1)
        marks = totals[:, -1:] * self._rng.random((len(odds), count))
        chosen = np.array([np.searchsorted(*pair) for pair in zip(totals, marks, strict=True)])
        return dense(self._sketch[chosen.ravel()]).reshape(len(odds), count, -1)

    def coreset(self, count: int) -> tuple[Array, Array]:
        """Return about `count` samples, among them any far ones, and their weights.

        This is the lightweight coreset of Bachem, Lucic and Krause (2018).
        """
        far = self._shares * self._squared_dists(self._shares @ self._sketch)
        chance = np.minimum(count / 2 * (self._shares + far / (far.sum() + TINY)), 1)
        kept = np.flatnonzero(self._rng.random(len(chance)) < chance)
        weights = self._shares[kept] / chance[kept]
        return kept, weights / weights.sum()

    def _masses(self, labels: Array, size: int) -> Array:
        return (labels[:, None] == np.arange(size)[:, None]) * self._shares

    def fresh(self, size: int, count: int) -> Array:
        """Return masses (count, size, samples), from greedy k-means++ and a few Lloyd steps."""
        runs, shares = np.arange(count), self._shares
        nearest = self._squared_dists(self._draw(np.tile(shares, (count, 1)), 1))[:, 0]
        labels, trials = np.zeros(nearest.shape, int), 2 + int(np.log(size))
        for label in range(1, size):
            caps = np.full((count, 1), np.inf)
            if count > 1:
                caps[1::2, 0] = np.quantile(nearest[1::2], CAP_QUANTILE, axis=1)
                caps[caps == 0] = np.inf
            capped = np.minimum(nearest, caps)
            options = self._squared_dists(self._draw(capped * shares, trials))
            best = options[runs, (np.minimum(options, capped[:, None]) @ shares).argmin(axis=1)]
            labels[best < nearest], nearest = label, np.minimum(best, nearest)
        masses = self._masses(labels, size)
        # A third of the starts stay as they are drawn: Lloyd's method makes them alike.
        moving = runs % 3 < 2
        for _ in range(LLOYD_ITERATIONS):
            rows = masses[moving].reshape(-1, len(shares))
            centers = rows @ self._sketch / (rows.sum(axis=1, keepdims=True) + TINY)
            found = self._squared_dists(centers.reshape(-1, size, centers.shape[1])).argmin(axis=1)
            if (found == labels[moving]).all():
                break
            labels[moving], masses[moving] = found, self._masses(found, size)
        return masses

    def _part(self, masses: Array) -> Array:
        """Return the part of each row that is nearer to one of its samples than to another."""
        dists = self._squared_dists(self._draw(masses, 2))
        return masses * (dists[:, 0] < dists[:, 1])

    def halved(self, masses: Array, count: int) -> Array:
        """Return `count` ways to cut each row of masses in two."""
        parts = self._part(np.tile(masses, (count, 1))).reshape(count, *masses.shape)
        return np.hstack([parts, masses - parts])

    def moved(self, run: Runs, joint: Array, count: int) -> Array:
        """Return masses in which one component of a single `run` has moved.

        It leaves each of its samples to the next likeliest, by the table `joint` of log(w p).
        Then it takes part of another one, or the least likely samples, or a neighbourhood.
        """
        old, size, rng = run.masses, len(joint), self._rng
        first, second = np.argsort(-joint, axis=0)[:2]
        masses, everyone = np.tile(old, (count, 1, 1)), np.arange(len(first))
        for own, leaving in zip(masses, np.resize(rng.permutation(size), count), strict=True):
            own[np.where(first == leaving, second, first), everyone] += old[leaving]
            own[leaving], kind = 0, rng.random()
            if kind < CUT_SHARE:
                cut = rng.choice(size, p=own.sum(axis=1) / own.sum())
                own[leaving] = self._part(own[[cut]])[0]
                own[cut] -= own[leaving]
                continue
            if kind < CUT_SHARE + TAIL_SHARE:
                rank, share = run.density, rng.random() ** 2 / size
            else:
                rank = self._squared_dists(self._draw(self._shares[None], 1)[0])[0]
                share = rng.uniform(0.1, 1) / size
            taken = rank <= np.quantile(rank, share)
            own[:, taken], own[leaving, taken] = 0, self._shares[taken]
        return masses
