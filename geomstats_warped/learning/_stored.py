"""How estimators are pickled and copied."""

import copy
import inspect
from typing import Any

from sklearn.base import BaseEstimator

from geomstats_warped import _migration
from geomstats_warped.storage import FORMAT, is_current


class StoredEstimator(BaseEstimator):
    """An estimator whose pickle holds its parameters and its public fitted attributes."""

    #: The cached properties that derive from those. Copies share them, and pickles omit them.
    _stored_caches: tuple[str, ...] = ()

    def _forget_caches(self) -> None:
        for name in self._stored_caches:
            self.__dict__.pop(name, None)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {
            **{k: v for k, v in state.items() if k not in self._stored_caches},
            "_stored_format": FORMAT,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if not is_current(state):
            _migration.estimator(self, state)
        # A parameter that is newer than the pickle has its default.
        for cls in type(self).__mro__:
            if cls.__module__.startswith("geomstats_warped."):
                for name, parameter in inspect.signature(cls).parameters.items():
                    if parameter.default is not parameter.empty:
                        state.setdefault(name, parameter.default)
        super().__setstate__(state)

    def __deepcopy__(self, memo: dict[int, Any]) -> StoredEstimator:
        other = memo[id(self)] = object.__new__(type(self))
        other.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        other.__dict__.update({k: v for k, v in vars(self).items() if k in self._stored_caches})
        return other
