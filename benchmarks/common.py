"""Timing, data and tables for the benchmarks. Run them one at a time."""

import logging
import time

import numpy as np
from geomstats.datasets.utils import load_emg
from geomstats.geometry.spd_matrices import SPDMatrices

logging.disable(logging.WARNING)
rng = np.random.default_rng(2027)
np.random.seed(2027)


def seconds(call, repeat=5, budget=3.0):
    """Return the least time of up to `repeat` calls, stopping after `budget` seconds.

    The first call may compile, so the budget never stops the second.
    """
    times = []
    while len(times) < repeat and (len(times) < 2 or sum(times) < budget):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def one_by_one(function, first, second, count=200):
    """Return the mean time of a call on one pair."""
    pairs = list(zip(first[:count], second[:count], strict=True))
    return seconds(lambda: [function(a, b) for a, b in pairs]) / len(pairs)


def wishart(count, n, dof=None):
    """Return two batches of Wishart covariances with mean I and `dof`, by default 2n."""
    roots = rng.normal(size=(2, count, n, dof or 2 * n))
    return roots @ roots.mT / roots.shape[-1]


def spd_seconds(covs):
    """Return the time of geomstats' SPD distance per pair: batched, and alone."""
    dist = SPDMatrices(covs.shape[-1]).metric.dist
    return seconds(lambda: dist(*covs)) / covs.shape[1], one_by_one(dist, *covs)


def emg_windows(length):
    """Return windows of geomstats' EMG recordings, and the gesture of each."""
    table = load_emg()
    count = len(table) // length
    signal = table.filter(regex=r"^c\d").to_numpy(float)[: count * length]
    gestures = table["label"].to_numpy(str)[: count * length].reshape(count, length)
    pure = (gestures == gestures[:, :1]).all(axis=1)
    return signal.reshape(count, length, -1)[pure], gestures[pure, 0]


def header(*columns):
    """Start a Markdown table."""
    print()
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    """Print a row of a Markdown table, with numbers to three digits."""
    text = (f"{float(f'{c:.3g}'):g}" if isinstance(c, float) else str(c) for c in cells)
    print("|", " | ".join(text), "|", flush=True)
