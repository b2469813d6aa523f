"""Saying which row of a batch failed.

Numerical code reports a bad row by raising `RowError`. The boundary with geomstats turns
that into an error that names the user's argument and index.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from geomstats_warped.numerics.rows import Array


class RowError(Exception):
    """One row of a batch failed, for `cause`; users see an error of type `kind`."""

    def __init__(self, row: int, cause: str, kind: type[Exception] = ValueError):
        super().__init__(row, cause, kind)
        self.row, self.cause, self.kind = row, cause, kind


def require(valid: Array, cause: str, kind: type[Exception] = ValueError) -> None:
    """Raise `RowError` for the first row that has a false entry."""
    if np.count_nonzero(valid) < valid.size:
        rows = valid.reshape(len(valid), -1).all(axis=1)
        raise RowError(int(rows.argmin()), cause, kind)


@contextmanager
def rows_of(index: Array | range) -> Iterator[None]:
    """Renumber a failure in the selection `index` as a row of the whole batch."""
    try:
        yield
    except RowError as error:
        raise RowError(int(index[error.row]), error.cause, error.kind) from None
