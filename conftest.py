"""Seeds and fixtures for the tests and the docstring examples."""

import random

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from tests import catalog

#: Looking for examples in this module would need PyTorch, which is optional.
collect_ignore = ["geomstats_warped/_base/adapters/for_torch.py"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _seed():
    """Seed the global generators, which geomstats draws from."""
    random.seed(0)
    np.random.seed(0)


@pytest.fixture
def rng():
    """Return a seeded generator."""
    return np.random.default_rng(0)


@pytest.fixture(params=catalog.SPACES)
def space(request):
    """Return each space in turn."""
    return catalog.build(request.param)


@pytest.fixture(params=catalog.FAMILIES)
def family(request):
    """Return each statistical model in turn."""
    return catalog.build(request.param)
