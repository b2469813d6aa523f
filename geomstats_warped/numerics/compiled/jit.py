"""Compiling kernels when they are first called, and keeping them on disk."""

import contextlib
import functools
import hashlib
import sys
import threading
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.extending import lower_builtin, type_callable

from geomstats_warped.numerics.compiled.lanes import WIDTH, lanes
from geomstats_warped.numerics.rows import Array

#: Up to this size, eight matrices in lanes beat LAPACK on one after another.
MAX_LANES_SIZE = 32
NOTICE = "geomstats_warped: compiling solvers for this machine; later runs reuse them."

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_lock = threading.Lock()


def compiled(function: Any = None, **options: Any) -> Any:
    """Mark a function that only compiled code calls."""
    decorate = numba.njit(no_cpython_wrapper=True, **{**_OPTIONS, **options})
    return decorate if function is None else decorate(function)


def inlined(function: Any) -> Any:
    """Mark a function that becomes part of each caller.

    numba optimises a function again at each level of calls above it, so long chains
    of calls are slow to compile.
    """
    return compiled(function, inline="always")


def by_entry(for_lanes: Any, for_floats: Any) -> Any:
    """Return a function that runs one of two, by what its first argument holds."""

    def choose(*arguments: Any) -> Any:
        return numba.types.Dispatcher(for_lanes if arguments[0].entry == lanes else for_floats)

    def function(*arguments: Any) -> Any:
        raise TypeError("Only compiled code can call this.")

    @type_callable(function)
    def _type(context: Any) -> Any:
        def typer(a: Any, b: Any = None, c: Any = None, d: Any = None) -> Any:
            arguments = tuple(kind for kind in (a, b, c, d) if kind is not None)
            found = context.resolve_function_type(choose(*arguments), arguments, {})
            return found.return_type(*found.args)

        return typer

    @lower_builtin(function, numba.types.VarArg(numba.types.Any))
    def _lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = choose(*signature.args).dispatcher.overloads[signature.args]
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, values)

    return function


def memory(size: int, matrices: int, in_lanes: bool | None = None, spare: int = 0) -> Array:
    """Return a kernel's workspace, for so many matrices of this size and `spare` entries.

    It holds lanes or floats; by default, lanes if the matrices are small.
    """
    entries = matrices * (size + 2) ** 2 + 100 * size + spare
    in_lanes = size <= MAX_LANES_SIZE if in_lanes is None else in_lanes
    return np.empty((entries, WIDTH) if in_lanes else entries)


def record(**fields: type) -> np.dtype:
    """Return the type of a record, whose fields compiled code reads and sets by name."""
    return np.dtype(list(fields.items()), align=True)


@functools.cache
def _digest() -> str:
    """Hash all numerical code, since numba would notice edits to one file only."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


@functools.cache
def _announce() -> None:
    print(NOTICE, file=sys.stderr)


class _Announcer(event.Listener):
    def on_start(self, started: Any) -> None:
        _announce()

    def on_end(self, ended: Any) -> None:
        pass


def _any_layout(value: Any) -> Any:
    kind = numba.typeof(value)
    if isinstance(value, np.ndarray) and not value.dtype.names:
        return numba.types.Array(kind.dtype, kind.ndim, "A", readonly=True, aligned=False)
    return kind


def _compile(function: Any, signature: tuple[Any, ...], variant: int) -> Callable[..., Any]:
    # The name of a function is the name of its cache file. With one file for each
    # version and variant, processes that compile at once cannot mix up their code.
    twin = types.FunctionType(function.__code__, function.__globals__)
    twin.__qualname__ = f"{function.__name__}_{variant}_{_digest()}"
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(twin)
    # If no directory is writable, each process compiles for itself.
    with contextlib.suppress(RuntimeError):
        dispatcher.enable_caching()
    with event.install_listener("numba:compile", _Announcer()):
        dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


def kernel(function: Any) -> Callable[..., Any]:
    """Mark an entry to compiled code. It takes `memory` first.

    Arrays of numbers may have any layout, and are written by `store`. Arrays of
    records are contiguous, and are written by field.
    """
    variants: dict[int, Callable[..., Any]] = {}

    @functools.wraps(function)
    def call(room: Array, *arguments: Any) -> Any:
        if room.ndim not in variants:
            with _lock:
                if room.ndim not in variants:
                    signature = tuple(map(_any_layout, (room, *arguments)))
                    variants[room.ndim] = _compile(function, signature, room.ndim)
        return variants[room.ndim](room, *arguments)

    return call
