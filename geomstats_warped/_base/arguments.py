"""Turning what users pass into arrays and numbers, or into clear errors."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from geomstats_warped._base.autodiff import NoDerivativeError, detached, is_traced
from geomstats_warped._base.items import ComplexShape
from geomstats_warped.numerics.rows import Array

RandomState = int | np.random.Generator | np.random.RandomState | None
FOR_COMPLEX = (
    "For complex samples use ComplexNormalDistributions, whose pack makes real points; for "
    "Hermitian matrices, geomstats' HPDMatrices. To drop imaginary parts, pass the real part."
)


def _converted(value: Any, name: str) -> Array:
    """Return an array for whatever is not yet a plain array of numbers."""
    if is_traced(value):
        raise NoDerivativeError(name)
    if value is None:
        raise ValueError(f"{name} is required; got None.")
    if issparse(value) or (isinstance(value, list | tuple) and any(map(issparse, value[:1]))):
        raise ValueError(f"{name} is sparse, and must be dense here; use its toarray().")
    try:
        array = np.asarray(detached(value))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a regular array of numbers: {error}") from None
    if array.dtype == object:
        kinds = set(map(type, array.flat))
        is_complex = any(issubclass(kind, complex | np.complexfloating) for kind in kinds)
        try:
            array = array.astype(complex if is_complex else float)
        except TypeError, ValueError:
            is_number = np.vectorize(lambda entry: isinstance(entry, numbers.Complex))
            check(is_number(array), name, "is missing, or not a number")
    if np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries; fill or drop them.")
    return array


def as_array(value: ArrayLike, name: str, tail: tuple[int, ...] = ()) -> Array:
    """Return numbers whose shape ends in `tail`, without copying or widening.

    They are real, unless `tail` is a `ComplexShape`.
    """
    if type(value) is np.ndarray and not value.dtype.hasobject:
        array = value
    else:
        array = _converted(value, name)
    if array.dtype.kind not in ("fiubc" if type(tail) is ComplexShape else "fiub"):
        remedy = f" {FOR_COMPLEX}" if array.dtype.kind == "c" else ""
        raise ValueError(f"{name} must hold real numbers; got dtype {array.dtype}.{remedy}")
    if tail and array.shape[-len(tail) :] != tail:
        raise ValueError(
            f"{name} must have shape (..., {', '.join(map(str, tail))}); got "
            f"{array.shape}. Check the layout, and the dimension of the space."
        )
    return array


def label(name: str, index: tuple[Any, ...]) -> str:
    """Return ``name[i, j]``, or `name` for an empty index."""
    return f"{name}[{', '.join(map(str, index))}]" if len(index) else name


def check(valid: Array, name: str, cause: str) -> None:
    """Raise a ValueError that names the first index where `valid` is false."""
    if not valid.all():
        index = np.unravel_index(valid.argmin(), valid.shape)
        raise ValueError(f"{label(name, index)}: {cause}.")


def as_finite(value: ArrayLike, name: str, tail: tuple[int, ...] = ()) -> Array:
    """Return finite float64 numbers whose shape ends in `tail`."""
    kind = complex if type(tail) is ComplexShape else float
    array = as_array(value, name, tail).astype(kind, copy=False)
    finite = np.isfinite(array).all(axis=tuple(range(-len(tail), 0)))
    check(finite, name, "contains NaN or infinity; drop or fill those values")
    return array


def as_weights(value: ArrayLike | None, name: str, count: int) -> Array:
    """Return `count` weights along the last axis, scaled to sum to 1."""
    if count == 0:
        raise ValueError("There are no samples; pass at least one.")
    if value is None:
        return np.full(count, 1 / count)
    weights = as_finite(value, name)
    if weights.shape[-1:] != (count,):
        raise ValueError(
            f"{name} must have one entry for each of the {count} samples; "
            f"got shape {weights.shape}."
        )
    check(weights >= 0, name, "is negative; weights must be 0 or more")
    largest = weights.max(axis=-1, keepdims=True)
    check(largest[..., 0] > 0, name, "all weights are zero; one must be positive")
    weights = weights / largest
    return weights / weights.sum(axis=-1, keepdims=True)


def as_count(value: Any, name: str, least: int = 1, most: float = np.inf) -> int:
    """Return an integer within bounds."""
    is_integer = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not (is_integer and least <= value <= most):
        bounds = f"of at least {least}" if most == np.inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be an integer {bounds}; got {value!r}.")
    return int(value)


def as_real(value: Any, name: str, least: float = 0.0, most: float = np.inf) -> float:
    """Return a finite number within bounds."""
    if type(value) is float and math.isfinite(value) and least <= value <= most:
        return value
    number = as_finite(value, name)
    if number.ndim or not least <= number <= most:
        raise ValueError(f"{name} must be a number from {least} to {most}; got {value!r}.")
    return float(number)


def as_option(value: Any, name: str, options: tuple[str, ...]) -> str:
    """Return one of `options`."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {options}; got {value!r}.")
    return value


def as_generator(random_state: RandomState) -> np.random.Generator:
    """Return a generator. None follows NumPy's global seed, as geomstats does."""
    if random_state is None:
        return np.random.default_rng(np.random.randint(2**31, size=4))
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31, size=4))
    return np.random.default_rng(random_state)


def broadcast(**shapes: tuple[int, ...]) -> tuple[int, ...]:
    """Return the common batch shape of named arguments."""
    first, *others = shapes.values()
    if all(shape == first for shape in others):
        return first
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        listed = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
        raise ValueError(
            f"The batch shapes do not broadcast: {listed}. For all pairs, add an "
            "axis, as in a[:, None] and b[None]."
        ) from None
