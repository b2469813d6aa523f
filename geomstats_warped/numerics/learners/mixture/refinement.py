"""Lowering KL(f‖g) over mixtures g, by EM on samples of f with split-and-merge moves."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from geomstats_warped.numerics.arithmetic import TINY
from geomstats_warped.numerics.learners.mixture import components, runnalls
from geomstats_warped.numerics.learners.mixture.components import (
    Components,
    constrain,
    match_moments,
)
from geomstats_warped.numerics.matrices import linalg
from geomstats_warped.numerics.normal import density
from geomstats_warped.numerics.rows import Array, take

#: Samples for the search, and for the last fit and for judging.
FEW_SAMPLES, MANY_SAMPLES = 2048, 16_384
#: The search uses at least this many samples for each component of g.
SAMPLES_PER_COMPONENT = 192
#: Each sample is a normal with this share of its source's covariance, so that no
#: component of g can become singular.
KERNEL = 1e-10
#: EM steps to try a move, to settle one that was taken, and for the last fit.
TRIAL_STEPS, SETTLE_STEPS, FINAL_STEPS = 6, 30, 100
#: EM stops at this gain, relative to the divergence.
STALL = 1e-5
#: A move that ends its trial within this factor of the best is settled too.
PROMISING = 1.02
#: Moves tried: at most this many, and no more than this much arithmetic allows.
MAX_MOVES, WORK = 300, 1e8
#: The refined mixture must win by this many standard errors on fresh samples.
SIGNIFICANCE = 2.0


class Sample(NamedTuple):
    """Weighted observations (n, count) of f, its log density, and each source's start."""

    columns: Array
    weights: Array
    log_density: Array
    starts: Array

    def gaps(self, simple: Components) -> Array:
        """Return log f − log g, whose weighted mean estimates the divergence."""
        return self.log_density - components.log_density(simple, self.columns)


def draw(mixture: Components, count: int, rng: np.random.Generator) -> Sample:
    """Sample each component evenly: in opposite pairs, with exact moments if there are enough."""
    size, odds = mixture.means.shape[1], np.sqrt(mixture.weights)
    halves = np.ceil(count / 2 * odds / odds.sum()).astype(int)
    uniform = qmc.Sobol(size, seed=rng).random_base2(int(halves.sum() - 1).bit_length())
    noise = np.split(ndtri(uniform + 2.0**-31).T, halves.cumsum(), axis=1)
    blocks = []
    for mean, root, half in zip(
        mixture.means, components.roots(mixture.covs)[0], noise, strict=False
    ):
        if half.shape[1] >= 4 * size:
            half = np.linalg.solve(np.linalg.cholesky(half @ half.T / half.shape[1]), half)
        offsets = density.transform(root[None], half[None])[0]
        blocks += [mean[:, None] + offsets, mean[:, None] - offsets]
    columns, weights = np.hstack(blocks), (mixture.weights / (2 * halves)).repeat(2 * halves)
    return Sample(
        columns, weights, components.log_density(mixture, columns), 2 * (halves.cumsum() - halves)
    )


class _Fitter:
    """EM on one sample of f."""

    def __init__(self, mixture: Components, kind: str, count: int, rng: np.random.Generator):
        self.mixture, self.kind = mixture, kind
        self.sample = draw(mixture, count, rng)

    def _step(self, simple: Components) -> tuple[Components, Array]:
        """Return the next mixture, and log f − log g for this one."""
        columns, weights, log_f, starts = self.sample
        offsets = columns - simple.means[:, :, None]
        masses = components.joint_log_densities(simple, offsets)
        gaps = log_f - components.normalize(masses)
        masses *= weights
        totals = masses.sum(axis=1) + TINY
        masses /= totals[:, None]
        shift = (offsets @ masses[:, :, None])[:, :, 0]
        offsets -= shift[:, :, None]
        if simple.covs.ndim == 2:
            covs = ((offsets * offsets) @ masses[:, :, None])[:, :, 0]
        else:
            covs = linalg.sym((offsets * masses[:, None]) @ offsets.mT)
        covs += KERNEL * np.tensordot(np.add.reduceat(masses, starts, axis=1), self.mixture.covs, 1)
        return constrain(Components(totals, simple.means + shift, covs), self.kind), gaps

    def fit(self, simple: Components, steps: int) -> tuple[Components, float, Array]:
        """Return an improved mixture, a bound on its divergence, and its gaps."""
        previous = np.inf
        for _ in range(steps):
            simple, gaps = self._step(simple)
            value = float(gaps @ self.sample.weights)
            if previous - value < STALL * abs(value):
                break
            previous = value
        return simple, value, gaps

    def move(self, simple: Components, gaps: Array, rng: np.random.Generator) -> Components:
        """Add a component where f is served badly, and merge two others."""
        if rng.random() < 0.5:
            grown = self._split(
                simple,
                rng.choice(len(simple.weights), p=simple.weights / simple.weights.sum()),
                rng,
            )
        else:
            deficit = (
                np.maximum(np.add.reduceat(gaps * self.sample.weights, self.sample.starts), 0)
                + TINY
            )
            source = take(self.mixture, rng.choice(len(deficit), 1, p=deficit / deficit.sum()))
            source = source._replace(covs=source.covs * rng.choice([1, 2]))
            grown = Components(*map(np.concatenate, zip(simple, source, strict=True)))
        grown = self.fit(constrain(grown, self.kind), 2)[0]

        count = len(grown.weights)
        one = int(rng.choice(count, p=(odds := self._dispensability(grown)) / odds.sum()))
        others = np.delete(np.arange(count), one)
        labels = np.arange(count) - (np.arange(count) > one)
        labels[one] = labels[
            others[runnalls.merged_with(grown, one, others, self.kind)[1].argmin()]
        ]
        return constrain(match_moments(grown, labels), self.kind)

    def _dispensability(self, simple: Components) -> Array:
        """Return odds that favour the components whose removal costs least."""
        shares = components.joint_log_densities(
            simple, self.sample.columns - simple.means[:, :, None]
        )
        components.normalize(shares)
        losses = (
            np.log1p(-np.minimum(simple.weights, 0.99))
            - np.log1p(-np.minimum(shares, 0.99)) @ self.sample.weights
        )
        return 1 / (1.0 + losses.argsort().argsort())

    @staticmethod
    def _split(simple: Components, index: int, rng: np.random.Generator) -> Components:
        """Replace a component by two halves, set apart along a random direction."""
        weights, means, covs = take(simple, np.r_[: len(simple.weights), index])
        direction = rng.standard_normal((1, means.shape[1], 1))
        offset = density.transform(
            components.roots(covs[-1:])[0], 0.7 * direction / np.linalg.norm(direction)
        )[:, :, 0]
        both = [index, -1]
        weights[both] /= 2
        means[both] += [[1], [-1]] * offset
        covs[both] -= components.spread(offset, covs)
        return Components(weights, means, covs)


def refine(
    mixture: Components, start: Components, kind: str, judge: Sample, rng: np.random.Generator
) -> Components:
    """Return a mixture of the size of `start` that is closer to f, or else `start`."""
    size = len(start.weights)
    fitter = _Fitter(
        mixture, kind, min(max(FEW_SAMPLES, SAMPLES_PER_COMPONENT * size), MANY_SAMPLES), rng
    )
    settled, value, gaps = fitter.fit(start, SETTLE_STEPS)
    best = settled
    for _ in range(min(MAX_MOVES, int(WORK / (size * fitter.sample.columns.size)))):
        trial, trial_value, _ = fitter.fit(fitter.move(best, gaps, rng), TRIAL_STEPS)
        if trial_value < value * PROMISING:
            trial, trial_value, trial_gaps = fitter.fit(trial, SETTLE_STEPS)
            if trial_value < value:
                best, value, gaps = trial, trial_value, trial_gaps
    # The search may have fitted the noise of its few samples, so its start competes.
    fitter = _Fitter(mixture, kind, MANY_SAMPLES, rng)
    finalists = [fitter.fit(each, FINAL_STEPS)[0] for each in (settled, best)]
    best = min(finalists, key=lambda each: judge.gaps(each) @ judge.weights)

    gains = judge.gaps(start) - judge.gaps(best)
    gain = gains @ judge.weights
    return best if gain > SIGNIFICANCE * np.linalg.norm((gains - gain) * judge.weights) else start
