"""The narrow features of a user's function, found from the steps of its formula.

No grid of values shows every feature. But in 1 − exp(−((x − 100)/w)²) the step x − 100 changes
sign across the valley, on any grid and for any w. A *landmark* is a place where some step of a
formula changes sign or has an extremum. Landmarks are found to rounding, and the function is
then sampled on a ladder of distances from each, to see whether it has a feature there.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from geomstats_warped.numerics.arithmetic import EPS
from geomstats_warped.numerics.rows import Array, take
from geomstats_warped.numerics.rules.derivatives import UserFunction
from geomstats_warped.numerics.rules.tracing import trace

#: A step of a formula is taken to be off by this share, through rounding.
ROUNDING = 4 * EPS
#: An interval that holds a landmark is cut at these shares. More cuts take fewer calls.
CUTS = np.linspace(0, 1, 17)
#: Of one step, so many landmarks are followed in each row of a grid. sin x has no end of them.
MAX_LANDMARKS = 64
#: A row with more features than this may have others, at landmarks that were not followed.
MAX_FEATURES = MAX_LANDMARKS // 2
#: A power this high leaps where its base passes 1, within 1% of it.
STEEP_POWER = 100.0
#: Distances from a landmark, as shares of the way to the nearer end of the range.
LADDER = 0.5 ** np.arange(3, 53)
#: When the distance is halved, the differences of `_widths` fall to ⅛ if the function is smooth,
#: and to ½ at a kink. If they keep this share, they still straddle a feature.
STRADDLING = 0.75
#: A feature of a smaller relative height is left alone, as are the seams of a piecewise formula.
FAINT = 1e-9
#: A feature stands this many times as high as random roundings move the values.
ABOVE_NOISE = 16.0
#: Rounding explains a larger share of the values only at a pole, as in (1 − cos x)/x², or all
#: along a ladder. Elsewhere it is a feature that float64 garbles, and must not be passed over.
MAX_NOISE = 1e-3
#: A divisor has a pole if it falls to this share of its size along a ladder.
POLE = 1e-6

#: These ufuncs change their course where their inputs cross.
_SWITCHES = {"less", "less_equal", "greater", "greater_equal"}
_SWITCHES |= {"maximum", "minimum", "fmax", "fmin", "clip"}

#: Takes the rows of a grid that some points belong to, and returns the function for those.
type _Family = Callable[[Array], Callable[[Any], Any]]


class Features(NamedTuple):
    """For each feature, in order: its row of the grid, its place, and roughly its half-width."""

    row: Array
    place: Array
    width: Array


def _columns(values: Any, count: int) -> Array:
    """Return real values with a row for each of `count` points; no columns if they have none."""
    values = np.asarray(values)
    if count < 2 or count not in values.shape or values.dtype.kind not in "biuf":
        return np.empty((count, 0))
    return np.moveaxis(values, values.shape.index(count), 0).reshape(count, -1).astype(float)


def _telling(ufunc: np.ufunc, inputs: list[Any], result: Array) -> list[Any]:
    """Return the values whose landmarks are those of one step."""
    if ufunc.__name__ in _SWITCHES and len(inputs) > 1:
        return [result, *(np.subtract(inputs[0], other, dtype=float) for other in inputs[1:])]
    if ufunc in (np.power, np.float_power) and np.max(np.abs(inputs[1])) > STEEP_POWER:
        return [result, np.abs(inputs[0]) - 1]
    # An input of logaddexp may come from outside the trace, and vanish in the result.
    return [result, *inputs] if ufunc is np.logaddexp else [result]


def _marks(values: Array, is_joined: Array) -> Array:
    """Tell between which neighbouring rows a column changes sign or turns back."""
    change, is_joined = np.diff(values, axis=0), is_joined[:, None]
    noise = ROUNDING * np.abs(values[1:])
    rises, falls = (change > noise) & is_joined, (change < -noise) & is_joined
    marks = np.diff(values < 0, axis=0) & is_joined
    if rises.any() and falls.any():
        turns = rises[:-1] & falls[1:] | falls[:-1] & rises[1:]
        marks[:-1] |= turns
        marks[1:] |= turns
        # Two points may lie equally high, on either side of an extremum.
        marks[1:-1] |= (rises[:-2] & falls[2:] | falls[:-2] & rises[2:]) & is_joined[1:-1]
    return np.logical_or.reduce(marks, axis=1)


def _marked(family: _Family, row: Array, x: Array, is_joined: Array, focus: Array) -> Array:
    """Tell which of the intervals that are joined, from each x to the next, hold a landmark."""
    marked = np.zeros(len(x), bool)

    def watch(ufunc: np.ufunc, inputs: list[Any], result: Array, at: Array) -> None:
        joined = is_joined[at[:-1]] & (np.diff(at) == 1) if len(at) < len(x) else is_joined[:-1]
        for values in _telling(ufunc, inputs, result):
            found = at[:-1][_marks(_columns(values, len(at)), joined)]
            found = found[np.lexsort((np.abs(np.log(x[found] / focus[row[found]])), row[found]))]
            rank = np.arange(len(found)) - row[found].searchsorted(row[found])
            # An extremum marks the intervals on both of its sides.
            marked[found[rank < 2 * MAX_LANDMARKS]] = True

    trace(family(row), x, watch)
    return marked


def _bound(
    call: Callable[..., Any], others: Array | None, by: int, rows: Array
) -> Callable[[Any], Any]:
    """Return a function of one argument, for points in these rows of a grid."""
    if others is None:
        return call
    return lambda x: call(others[rows], x) if by else call(x, others[rows])


def landmarks(
    function: UserFunction, grid: Array, focus: Array, others: Array | None = None, by: int = 0
) -> tuple[Array, Array]:
    """Return the rows and the places of landmarks. The arguments are those of `features`.

    The intervals that hold one are cut up again and again, which also shows the landmarks
    that lie hidden close to others.
    """
    family = functools.partial(_bound, function.formula, others, by)
    row, x = np.arange(len(grid)).repeat(grid.shape[1]), grid.ravel()
    is_joined, found = np.r_[np.diff(row) == 0, False], [(row[:0], x[:0])]
    marked = _marked(family, row, x, is_joined, focus)
    while marked.any():
        left = np.flatnonzero(marked)
        cuts = x[left, None] + (x[left + 1] - x[left])[:, None] * CUTS
        cuts[:, -1] = x[left + 1]
        row, x = row[left].repeat(len(CUTS)), cuts.ravel()
        # Marked intervals that touch form a run. Its points are kept once each.
        run = np.r_[0, np.diff(left) > 1].cumsum().repeat(len(CUTS))
        row, x, run = take((row, x, run), np.r_[True, (np.diff(x) > 0) | (np.diff(run) > 0)])
        marked = _marked(family, row, x, np.r_[np.diff(run) == 0, False], focus)
        marked[:-1] &= np.diff(x) > EPS * x[1:]
        # A run ends when rounding hides where in it the landmark lies.
        sizes = np.bincount(run)
        ended = (sizes.cumsum() - (sizes + 1) // 2)[np.bincount(run, marked) == 0]
        found.append((row[ended], x[ended]))
    rows, places = map(np.concatenate, zip(*found, strict=True))
    return take((rows, places), np.lexsort((places, rows)))


def _shaken(function: Callable[[Any], Any], x: Array) -> tuple[Array, Array]:
    """Return values with random roundings in every step, and which ladders x lead to a pole."""
    rng, has_pole = np.random.default_rng(0), np.zeros(len(x), bool)

    def watch(ufunc: np.ufunc, inputs: list[Any], result: Array, at: Array) -> None:
        is_inverse = ufunc is np.reciprocal or ufunc is np.power and np.min(inputs[1]) < 0
        if is_inverse or ufunc is np.divide:
            divisor = np.full(x.shape, np.nan)
            for column in _columns(inputs[0 if is_inverse else -1], len(at)).T:
                divisor.flat[at] = np.abs(column)
                least, most = np.fmin.reduce(divisor, axis=1), np.fmax.reduce(divisor, axis=1)
                has_pole[least < POLE * most] = True
        if result.dtype == float:
            result *= 1 + ROUNDING * rng.uniform(-1, 1, result.shape)

    return trace(function, x.ravel(), watch).reshape(x.shape), has_pole


def _widths(values: Array, shaken: Array, has_pole: Array, steps: Array) -> Array:
    """Return the least of the `steps` of each ladder that straddles a feature, or infinity.

    A ladder has the value at the landmark, those below it, and those above it.
    """
    center, sides = values[:, :1], values[:, 1:].reshape(len(values), 2, -1)
    even, odd = sides.sum(axis=1) - 2 * center, sides[:, 1] - sides[:, 0]
    # The fourth difference is 6 times the height of a bump, and the third is that of a step.
    height = np.abs(4 * even[:, 1:] - even[:, :-1]) / 6 + np.abs(2 * odd[:, 1:] - odd[:, :-1])

    def most_within(ladders: Array) -> Array:
        """Return the most at twice each step of `height`, or nearer to the landmark."""
        most = np.fmax(ladders[:, 1:].reshape(sides.shape).max(axis=1), ladders[:, :1])
        return np.fmax.accumulate(most[:, ::-1], axis=1)[:, :0:-1]

    moved = np.abs(shaken - values)
    size, noise = most_within(np.abs(values)), ABOVE_NOISE * most_within(moved)
    is_noisy = moved[:, 1:].reshape(sides.shape)[:, :, 0].max(axis=1) > FAINT * size[:, 0]
    noise = np.where((has_pole | is_noisy)[:, None], noise, np.minimum(noise, MAX_NOISE * size))
    stands_out = height > np.fmax(FAINT * size, noise)
    straddles = stands_out[:, 1:] & (height[:, 1:] > STRADDLING * height[:, :-1])
    return np.where(straddles, steps[:, 2:], np.inf).min(axis=1)


def _distinct(found: Features) -> Features:
    """Keep the narrowest of the features that lie within its half-width of each other."""
    kept: list[int] = []
    row, place, width = (column.tolist() for column in found)
    for new in range(len(row)):
        old = kept[-1] if kept else new
        if (
            not kept
            or row[new] != row[old]
            or place[new] - place[old] > min(width[new], width[old])
        ):
            kept.append(new)
        elif width[new] < width[old]:
            kept[-1] = new
    return take(found, np.array(kept, int))


@np.errstate(all="ignore")
def features(
    function: UserFunction,
    grid: Array,
    focus: Array,
    ends: tuple[float, float],
    *,
    others: Array | None = None,
    by: int = 0,
    is_log: bool = False,
) -> Features:
    """Return the features of a function that are narrower than a few percent of their place.

    Parameters
    ----------
    function : UserFunction
    grid : array of shape (rows, points)
        Rising positive arguments, between which a step of the formula turns at most once.
    focus : array of shape (rows,)
        Where a step has too many landmarks, those nearest to this are followed.
    ends : (float, float)
        The function is evaluated only between these.
    others : array of shape (rows,), optional
        The other argument of a function of two.
    by : int
        The position of the argument that runs along the grid.
    is_log : bool
        Whether the features are those of the exponential of the function.
    """
    row, place = landmarks(function, grid, focus, others, by)
    if not row.size:
        return Features(row, place, place)
    room = np.minimum(place - ends[0], ends[1] - place)
    steps = 2 ** np.floor(np.log2(room))[:, None] * LADDER
    x = place[:, None] + np.column_stack([np.zeros(len(row)), -steps, steps])
    rows = row.repeat(x.shape[1])
    values = _bound(function, others, by, rows)(x.ravel()).reshape(x.shape)
    shaken, has_pole = _shaken(_bound(function.formula, others, by, rows), x)
    if np.isnan(shaken).all():
        shaken = values
    if is_log:
        top = np.fmax.reduce(values, axis=1, keepdims=True)
        values, shaken = np.exp(values - top), np.exp(shaken - top)
    values, shaken = (np.where(np.isfinite(v), v, 0.0) for v in (values, shaken))
    width = _widths(values, shaken, has_pole, steps)
    return _distinct(take(Features(row, place, width), width < np.inf))
