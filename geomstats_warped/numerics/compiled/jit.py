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

from geomstats_warped.numerics.compiled.lanes import WIDTH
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


def memory(size: int, matrices: int, lanes: bool | None = None, spare: int = 0) -> Array:
    """Return a kernel's workspace, for so many matrices of this size and `spare` entries.

    It holds lanes or floats; by default, lanes if the matrices are small.
    """
    entries = matrices * (size + 2) ** 2 + 100 * size + spare
    in_lanes = size <= MAX_LANES_SIZE if lanes is None else lanes
    return np.empty((entries, WIDTH) if in_lanes else entries)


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
    if isinstance(value, np.ndarray):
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
    """Mark an entry to compiled code. It takes `memory` first, and arrays of any layout."""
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
