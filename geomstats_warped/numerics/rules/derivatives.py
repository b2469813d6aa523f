"""Values and derivatives of a function that the user wrote, in any way that NumPy allows.

Autograd's derivative is exact where it exists, but autograd cannot follow every
function, and may lose a term without a word. So it is used at just those points
where it agrees with differences of the values, and the differences elsewhere.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from autograd.core import VJPNode, backward_pass
from autograd.tracer import trace

from geomstats_warped.numerics.arithmetic import EPS
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.rules import stencils

#: A value may depend this much on its place in an array, through vectorised loops or
#: through a series that runs until every entry has converged.
ENTRYWISE_TOLERANCE = 1e-6
#: Entries that are evaluated alone, to see that they do not depend on the others.
N_ENTRYWISE_TRIALS = 5
#: A term that rounding hides from the values, such as exp(−x) in 1 + exp(−x), may still vary
#: over this share of max(|x|, 1). Autograd is believed about it.
HIDDEN_WIDTH = 1e-2
#: A log density that cancels, such as κ(cos r − 1), may hide x times its slope in its rounding:
#: this much, or more where its values are all equal. That does not discredit autograd.
HIDDEN_LOG, HIDDEN_IN_FLAT = 1e-8, 1e-4
#: Points that are differenced at once, so that their stencils stay in the cache.
BLOCK = 4096


class Jet(NamedTuple):
    """Values, with first and second derivatives."""

    value: Array
    first: Array
    second: Array


class Slopes(NamedTuple):
    """First derivatives, and whether autograd has them too, nowhere against the values."""

    value: Array
    is_traceable: bool


class _WholeArrays(VJPNode):
    """A step of autograd's trace that refuses to take an array apart.

    np.asarray and its like split a traced array into traced numbers, which loses
    the derivative, or takes time quadratic in their count.
    """

    __slots__ = ()

    def __init__(self, value: Any, *step: Any):
        if not np.ndim(value):
            raise TypeError("the function takes its argument apart")
        super().__init__(value, *step)


def _autograd(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return the entrywise derivative of a function that may ignore its argument."""

    def derivative(x: Any) -> Any:
        _, end = trace(_WholeArrays.new_root(), lambda x: function(x) + 0 * x, x)
        return backward_pass(np.ones(x.shape), end)

    return derivative


def _copies(arguments: Sequence[Array]) -> list[Array]:
    """Return flat copies. One entry is doubled, or a function of numbers would accept it."""
    return [
        np.array(a, float, order="C").ravel() if a.size != 1 else np.full(2, a.item(), float)
        for a in arguments
    ]


class UserFunction:
    """A function that acts on each entry of its arrays; errors call it `name`.

    It is only ever given flat float64 copies, with floating-point warnings off.
    If it cannot be used, every method raises a ValueError that says why.
    """

    def __init__(self, function: Callable[..., Any], name: str):
        if not callable(function):
            raise ValueError(f"{name} must be a function; got {type(function).__name__}.")
        #: The function as the user wrote it, without any check.
        self.formula = function
        self.name, self._is_entrywise = name, False
        #: The (argument, order) of derivatives that autograd has failed to take.
        self._untraceable: set[tuple[int, int]] = set()

    def __call__(self, *arguments: Array) -> Array:
        """Return the values at arguments that broadcast. They may be infinite or NaN."""
        arrays = np.broadcast_arrays(*arguments)
        if not arrays[0].size:
            return np.empty(arrays[0].shape)
        with np.errstate(all="ignore"):
            values = self._evaluate(arrays)
            if not self._is_entrywise:
                self._require_entrywise(arrays, values)
        return values

    def _evaluate(self, arrays: Sequence[Array]) -> Array:
        copies, name = _copies(arrays), self.name
        try:
            output = self.formula(*copies)
            values = np.asarray(output)
        except Exception as error:
            raise ValueError(self._explain(error, arrays)) from error
        if values.dtype.kind == "c":
            raise ValueError(f"{name} must return real numbers; it returned complex ones.")
        if values.dtype.kind == "O" and all(isinstance(v, int | float) for v in values.flat):
            values = values.astype(float)
        if values.dtype.kind not in "biuf":
            kind = type(values.flat[0] if values.size else output).__name__
            raise ValueError(f"{name} must return real numbers; it returned {kind}.")
        if values.shape not in ((), (1,), copies[0].shape):
            raise ValueError(
                f"{name} must return one value for each entry; for an array of shape "
                f"{copies[0].shape} it returned the shape {values.shape}."
            )
        if values.dtype.kind == "f" and values.itemsize < 8 and values.size > 1:
            raise ValueError(f"{name} must compute in float64; it returned {values.dtype}.")
        result = np.empty(copies[0].shape)
        result[:] = np.where(output.mask, np.nan, values) if np.ma.is_masked(output) else values
        return result[: arrays[0].size].reshape(arrays[0].shape)

    def _explain(self, error: Exception, arrays: Sequence[Array]) -> str:
        """Say why the function raised; if it takes each point alone, it is not vectorised."""
        cause = f"{type(error).__name__}: {error}"
        ranges = " and ".join(f"from {a.min():.3g} to {a.max():.3g}" for a in arrays)
        for index in range(min(arrays[0].size, BLOCK)):
            try:
                self.formula(*(np.float64(a.flat[index]) for a in arrays))
            except Exception as alone:
                if repr(alone) == repr(error) or not index and type(alone) is type(error):
                    return f"{self.name} raised an error, for arguments {ranges} ({cause})."
        return (
            f"{self.name} is not vectorised: it takes numbers, but not arrays ({cause}). Use "
            "NumPy's functions, with np.where for `if`, or wrap it in np.vectorize."
        )

    def _require_entrywise(self, arrays: Sequence[Array], values: Array) -> None:
        """Refuse a function, such as a sum or a norm, that mixes the entries of its arrays."""
        for index in np.linspace(0, values.size - 1, N_ENTRYWISE_TRIALS).astype(int):
            alone = self._evaluate([np.array(a.flat[index]) for a in arrays])
            if not np.isclose(alone, values.flat[index], ENTRYWISE_TOLERANCE, 0, equal_nan=True):
                raise ValueError(
                    f"{self.name} is not vectorised: its value at one entry of an array "
                    "depends on the other entries, or changes from call to call."
                )
        # Entries that are nearly equal would hide a dependence on each other.
        self._is_entrywise = any(np.ptp(a) > np.abs(a).min() for a in arrays)

    def traced(self, *arguments: Array, by: int = 0, order: int = 1) -> Array:
        """Return autograd's derivative by one argument, unchecked; NaN if there is none."""
        arrays = np.broadcast_arrays(*arguments)
        if (by, order) in self._untraceable or not arrays[0].size:
            return np.full(arrays[0].shape, np.nan)
        copies = _copies(arrays)

        def function(x: Any) -> Any:
            return self.formula(*(x if i == by else a for i, a in enumerate(copies)))

        derivative: Callable[[Any], Any] = function
        for _ in range(order):
            derivative = _autograd(derivative)
        try:
            with np.errstate(all="ignore"):
                found = np.asarray(derivative(copies[by])).astype(float, casting="safe")
            return found[: arrays[0].size].reshape(arrays[0].shape)
        except Exception:  # A fault of the function itself shows in its values.
            self._untraceable.add((by, order))
            return np.full(arrays[0].shape, np.nan)

    def jet(self, x: Array, low: float = 0.0, high: float = np.inf) -> Jet:
        """Return values and two derivatives at points of the open interval (low, high).

        The function is evaluated inside that interval only. At a kink, the
        derivatives are those of one side. They are NaN where the value is not
        finite, and a ValueError is raised where it is finite but has none.
        """
        x = np.asarray(x, float)
        if not ((x > low) & (x < high)).all():
            raise ValueError(f"{self.name} is only defined between {low:.6g} and {high:.6g}.")
        values, derivatives = self(x), np.full((2, x.size), np.nan)
        finite = np.flatnonzero(np.isfinite(values))
        for start in range(0, len(finite), BLOCK):
            rows = finite[start : start + BLOCK]
            points = x.flat[rows]
            exact = np.array([self.traced(points, order=order) for order in (1, 2)])
            with np.errstate(all="ignore"):
                found = stencils.widening(lambda nodes, _: self(nodes), points, low, high)
                width = HIDDEN_WIDTH * np.maximum(np.abs(points), 1.0)
                hidden = EPS * np.abs(values.flat[rows]) / [width, width**2]
                # A term that the first derivative lacks is missing from the second too.
                agrees = np.logical_and.accumulate(found.admits(exact, hidden))
            derivatives[:, rows] = np.where(agrees, exact, found.value)
            for row in rows[np.isnan(derivatives[:, rows]).any(axis=0)]:
                raise ValueError(
                    f"{self.name} cannot be differentiated at {x.flat[row]:.6g}: its values "
                    "there are not smooth at any spacing that float64 resolves."
                )
        return Jet(values, *derivatives.reshape(2, *x.shape))

    def log_slopes(
        self, *arguments: Array, by: int, low: float, high: float, detail: Array | float = 1.0
    ) -> Slopes:
        """Return the derivative of a log density by a positive argument in (low, high).

        This takes a fiftieth of the values that `jet` does, for an error that is
        small beside 1/x but not beside the slope. NaN marks a point that has none.
        `detail` is the relative width of a feature near each point, if one is known.
        """
        arrays = np.broadcast_arrays(*arguments)
        flat, slopes, is_traceable = [a.ravel() for a in arrays], np.empty(arrays[0].size), True
        details = np.broadcast_to(detail, arrays[0].shape).ravel()
        for start in range(0, len(slopes), BLOCK):
            block = [a[start : start + BLOCK] for a in flat]

            def sample(nodes: Array, rows: Array, block: list[Array] = block) -> Array:
                return self(*(nodes if i == by else a[rows] for i, a in enumerate(block)))

            exact = self.traced(*block, by=by)
            with np.errstate(all="ignore"):
                found = stencils.narrowing(
                    sample, block[by], low, high, details[start : start + BLOCK]
                )
                hidden = np.where(found.value == 0, HIDDEN_IN_FLAT, HIDDEN_LOG) / block[by]
                agrees, is_close = found.admits(exact), found.admits(exact, hidden)
            slopes[start : start + BLOCK] = np.where(agrees, exact, found.value)
            is_traceable &= bool((is_close | ~np.isfinite(exact)).all())
        is_traceable &= (by, 1) not in self._untraceable
        return Slopes(slopes.reshape(arrays[0].shape), is_traceable)
