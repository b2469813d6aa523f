"""Online estimation: chunks, poor guesses and drift."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import geomstats_warped as gw
from geomstats_warped.learning import OnlineNaturalGradient
from tests.catalog import build


@pytest.mark.parametrize("name", ["normal2", "vmf", "gaussian_spd"])
@pytest.mark.parametrize(("has_guess", "factor"), [(False, 1), (True, 1), (True, 0.99)])
def test_chunks_and_pickles_change_nothing(name, has_guess, factor):
    space = build(name)
    truth, guess = space.random_point(2)
    x = space.sample(truth, 150, random_state=0)
    options = {"init_point": guess if has_guess else None, "forgetting_factor": factor}
    expected = OnlineNaturalGradient(space, **options).fit(x).estimate_
    for pieces in (np.split(x, 150), np.split(x, [3, 61, 63, 148])):
        model = OnlineNaturalGradient(space, **options)
        for piece in pieces[:-1]:
            model.partial_fit(piece)
        model = pickle.loads(pickle.dumps(model)).partial_fit(pieces[-1])
        assert_allclose(model.estimate_, expected, rtol=1e-11)


@pytest.mark.parametrize("mean", [1e3, 1e9])
def test_a_poor_guess_does_no_lasting_harm(mean, rng):
    x = rng.normal(mean, 1, (100_000, 1))
    found = OnlineNaturalGradient(build("normal1"), init_point=[0, 1]).fit(x).estimate_
    assert_allclose(found - [x.mean(), x.var()], 0, atol=1e-3)


def test_forgetting_gives_the_exponential_average_of_a_location(rng):
    x = rng.normal(size=(700, 1)) + np.linspace(0, 3, 700)[:, None]
    space = gw.FixedCovarianceNormalDistributions([[1]])
    found = OnlineNaturalGradient(space, forgetting_factor=0.99).fit(x).estimate_
    assert_allclose(found, np.average(x, 0, 0.99 ** np.arange(700)[::-1]), rtol=1e-12)


def test_forgetting_follows_a_jump(rng):
    x = np.r_[rng.normal(size=(1000, 1)), rng.normal(50, 3, (3000, 1))]
    space = build("normal1")
    found = OnlineNaturalGradient(space, forgetting_factor=0.99).fit(x).estimate_
    assert space.metric.dist(found, [50, 9]) < 0.3
    for factor in (0, 1.5):
        with pytest.raises(ValueError, match="forgetting_factor"):
            OnlineNaturalGradient(space, forgetting_factor=factor).fit(x)


def test_a_block_of_normal_samples_moves_along_its_mean_natural_gradient(rng):
    space, x = build("normal2"), rng.normal([1e6, 0], [1, 1e-4], (105, 2))
    start = space.maximum_likelihood_fit(x[:100])
    mean, cov = space.unpack(start)
    offsets = x[100:] - mean
    step = space.pack(offsets.sum(axis=0), offsets.T @ offsets - 5 * cov) / 105
    found = OnlineNaturalGradient(space, n_warmup=100).fit(x).estimate_
    assert space.metric.dist(found, space.metric.exp(step, start)) < 1e-9
