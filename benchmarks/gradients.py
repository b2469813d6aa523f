"""Forward and backward passes in PyTorch, on one thread."""

from functools import partial

import joblib
import numpy as np
import torch
from common import header, rng, row, seconds, wishart
from geomstats.geometry.spd_matrices import SPDMatrices
from threadpoolctl import threadpool_limits

import geomstats_warped as gw


def calvo_oller(n, a, b):
    """Return the squared Calvo–Oller bound, in plain PyTorch."""

    def embedded(points):
        column = torch.nn.functional.pad(points[..., :n], (0, 1), value=1.0)
        cov = torch.nn.functional.pad(points[..., n:].unflatten(-1, (n, n)), (0, 1, 0, 1))
        return cov + column[..., :, None] * column[..., None, :]

    solve = partial(torch.linalg.solve_triangular, torch.linalg.cholesky(embedded(a)), upper=False)
    return torch.linalg.eigvalsh(solve(solve(embedded(b)).mT)).log().square().sum(-1) / 2


def both_passes(function, *arrays):
    """Return the time of a call and its backward pass, by every argument."""
    tensors = [torch.tensor(array, requires_grad=True) for array in arrays]
    cotangent = torch.randn_like(function(*tensors))

    def call():
        torch.autograd.grad(function(*tensors), tensors, cotangent)

    call()  # The first may compile.
    return seconds(call, 30, 1.0)


def forward(function, *arrays):
    """Return the time of a call on tensors that need no gradient."""
    return seconds(partial(function, *map(torch.tensor, arrays)), 30, 1.0)


def beside_the_bound():
    """Time `squared_dist` between normals."""
    header("n", "pairs", "both passes, µs a pair", "÷ forward", "bound ÷ ours")
    for n, count in (3, 1), (3, 100), (3, 10_000), (8, 100), (8, 3000), (32, 300), (128, 20):
        space = gw.MultivariateNormalDistributions(n)
        ends = space.pack(rng.normal(size=(2, count, n)), wishart(count, n))
        ours = both_passes(space.metric.squared_dist, *ends)
        alone = forward(space.metric.squared_dist, *ends)
        bound = both_passes(partial(calvo_oller, n), *ends)
        row(n, count, ours / count * 1e6, ours / alone, bound / ours)


def other_operations():
    """Time both passes over the forward one, in batches."""
    header("space", "squared_dist", "exp", "log", "kl_divergence", "fit", "karcher_mean")
    for name, space, count in (
        ("normals, 3", gw.MultivariateNormalDistributions(3), 2000),
        ("normals, 32", gw.MultivariateNormalDistributions(32), 60),
        ("diagonal, 100", gw.DiagonalNormalDistributions(100), 500),
        ("isotropic, 3", gw.IsotropicNormalDistributions(3), 10_000),
        ("vMF, 3", gw.VonMisesFisherDistributions(3), 2000),
        ("Gaussians, SPD(2)", gw.RiemannianGaussianDistributions(SPDMatrices(2)), 500),
    ):
        a, b = np.split(space.random_point(2 * count), 2)
        tasks = [
            (space.metric.squared_dist, a, b),
            (space.metric.exp, space.metric.log(b, a), a),
            (space.metric.log, b, a),
            (space.kl_divergence, a, b),
            (space.maximum_likelihood_fit, space.sample(a[: count // 10], 100)),
            (partial(gw.learning.karcher_mean, space), a.reshape(-1, 10, *space.shape)),
        ]
        row(name, *(both_passes(*task) / forward(*task) for task in tasks))


torch.set_num_threads(1)
with threadpool_limits(1), joblib.parallel_config(n_jobs=1):
    beside_the_bound()
    other_operations()
