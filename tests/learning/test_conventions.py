"""scikit-learn's estimator checks, and data frames."""

import functools

import numpy as np
import pandas as pd
import pytest
from geomstats.geometry.euclidean import Euclidean
from numpy.testing import assert_allclose
from sklearn.utils import estimator_checks

import geomstats_warped as gw
from geomstats_warped import learning
from tests.catalog import build

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def any_width(cls, make):
    """Return a subclass whose `fit` picks the space, since the checks vary the columns."""

    def picking(method):
        @functools.wraps(method)
        def fit(self, X, *arguments, **options):
            if method.__name__ == "fit" or not hasattr(self, "n_features_in_"):
                shape = np.asarray(X).shape
                self._width = max(shape[1], 1) if len(shape) > 1 else 1
            return method(self, X, *arguments, **options)

        return fit

    members = {
        "__module__": __name__,
        "_width": 1,
        "space": property(
            lambda self: make(self._width), lambda self, v: vars(self).update(space=v)
        ),
        "get_params": lambda self, deep=True: (
            cls.get_params(self, False) | {"space": vars(self)["space"]}
        ),
    }
    members |= {
        name: picking(getattr(cls, name)) for name in ("fit", "partial_fit") if hasattr(cls, name)
    }
    return type(cls.__name__, (cls,), members)


KarcherMean = any_width(learning.KarcherMean, Euclidean)
KMeans = any_width(learning.KMeans, Euclidean)
KNeighborsClassifier = any_width(learning.KNeighborsClassifier, Euclidean)
MinimumDistanceToMean = any_width(learning.MinimumDistanceToMean, Euclidean)
TangentCoordinates = any_width(learning.TangentCoordinates, Euclidean)
Mixture = any_width(learning.Mixture, gw.IsotropicNormalDistributions)
OnlineNaturalGradient = any_width(learning.OnlineNaturalGradient, gw.IsotropicNormalDistributions)

ESTIMATORS = [
    KarcherMean(None),
    KMeans(None, 2),
    KNeighborsClassifier(None),
    MinimumDistanceToMean(None),
    TangentCoordinates(None),
    Mixture(None, 2, n_init=1),
    OnlineNaturalGradient(None),
]
#: The checks that cannot apply, with the reasons.
EXPECTED = {
    KMeans: {
        "check_sample_weight_equivalence_on_dense_data": "the seeds are drawn by row, as in "
        "scikit-learn's KMeans",
    },
    TangentCoordinates: {"check_fit2d_predict1d": "a vector is one point, as in geomstats"},
}


@estimator_checks.parametrize_with_checks(
    ESTIMATORS, expected_failed_checks=lambda model: EXPECTED.get(type(model), {})
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda model: type(model).__name__)
def test_scikit_learns_checks_of_names(estimator):
    name = type(estimator).__name__
    estimator_checks.check_dataframe_column_names_consistency(name, estimator)
    if hasattr(estimator, "transform"):
        estimator_checks.check_transformer_get_feature_names_out_pandas(name, estimator)
        estimator_checks.check_set_output_transform_pandas(name, estimator)


@pytest.mark.parametrize(
    "estimator", [learning.WindowsToPoints(None), learning.MixtureSimplifier()]
)
def test_estimators_that_take_no_table(estimator):
    """Every other check feeds rows of random numbers, which are neither windows nor normals."""
    name = type(estimator).__name__
    estimator_checks.check_estimator_cloneable(name, estimator)
    estimator_checks.check_no_attributes_set_in_init(name, estimator)
    estimator_checks.check_get_params_invariance(name, estimator)
    estimator_checks.check_set_params(name, estimator)


def test_swapped_columns_are_refused(rng):
    table = pd.DataFrame(rng.normal(size=(50, 2)) * [1, 9], columns=["a", "b"])
    model = learning.Mixture(build("normal2")).fit(table)
    assert_allclose(model.score(table), build("normal2").log_pdf(model.components_, table).mean())
    with pytest.raises(ValueError, match="same order"):
        model.score(table[["b", "a"]])
