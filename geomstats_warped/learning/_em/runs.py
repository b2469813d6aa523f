"""The iteration of EM, on a batch of runs."""

from typing import NamedTuple

import numpy as np

from geomstats_warped.learning._em.steps import Laws, Steps
from geomstats_warped.numerics.arithmetic import TINY
from geomstats_warped.numerics.rows import Array, take

#: Smaller responsibilities become 0: they count for nothing, and their exponentials are slow.
LEAST_LOG = -200.0


class Runs(NamedTuple):
    """Mixtures, one in each row, with how they share the samples."""

    points: Array  # (runs, components, size)
    weights: Array  # (runs, components)
    floored: Array  # (runs, components)
    masses: Array  # (runs, components, samples)
    density: Array  # (runs, samples): log densities
    value: Array  # their weighted mean
    gain: Array  # its change in the last iteration
    n_iter: Array


def join(batches: list[Runs]) -> Runs:
    """Return the runs of several batches as one."""
    if len(batches) == 1:
        return batches[0]
    return Runs(*map(np.concatenate, zip(*batches, strict=True)))


def expect(steps: Steps, laws: Laws, weights: Array) -> Runs:
    """Share each sample among the components. It overwrites the table of `laws`."""
    count, size = weights.shape
    masses = laws.table.reshape(count, size, -1)
    masses += np.log(weights)[:, :, None]
    peak = masses.max(axis=1, keepdims=True)
    masses -= peak
    np.exp(np.fmax(masses, LEAST_LOG, out=masses), out=masses)
    masses -= np.exp(LEAST_LOG)
    total = masses.sum(axis=1, keepdims=True)
    masses *= steps.shares / total
    density = (peak + np.log(total))[:, 0]
    return Runs(
        points=laws.points.reshape(count, size, -1),
        weights=weights,
        floored=laws.floored.reshape(count, size),
        masses=masses,
        density=density,
        value=density @ steps.shares,
        gain=np.full(count, np.inf),
        n_iter=np.ones(count, int),
    )


def _flattened(steps: Steps, masses: Array) -> tuple[Array, Array]:
    """Return a row of masses for each law, and the weights of the components."""
    weights = masses.sum(axis=2)
    if not weights.all():
        # An empty component keeps the weight 0, but needs some law.
        masses = np.where(weights[:, :, None] > 0, masses, TINY * steps.shares)
    return masses.reshape(weights.size, -1), weights


def begin(steps: Steps, masses: Array) -> Runs:
    """Return the mixtures of one iteration from masses (runs, components, samples)."""
    rows, weights = _flattened(steps, masses)
    return expect(steps, steps.maximize(rows, None, weights.shape[1]), weights)


def _iterate(steps: Steps, runs: Runs, polish: bool) -> Runs:
    rows, weights = _flattened(steps, runs.masses)
    laws = steps.maximize(rows, runs.points.reshape(len(rows), -1), weights.shape[1])
    if polish:
        laws = steps.polish(rows, laws.points, laws.floored)
    after = expect(steps, laws, weights)
    return after._replace(gain=after.value - runs.value, n_iter=runs.n_iter + 1)


def improve(steps: Steps, runs: Runs, tol: float, count: int, polish: bool = False) -> Runs:
    """Iterate each run `count` times, or until it gains at most `tol`. The order may change."""
    finished = []
    for _ in range(count):
        settled = np.abs(runs.gain) <= tol
        if settled.all():
            break
        if settled.any():
            finished.append(take(runs, settled))
            runs = take(runs, ~settled)
        runs = _iterate(steps, runs, polish)
    return join([*finished, runs])
