"""Derivatives of functions of two normals that no affine map of the data changes."""

from collections.abc import Callable

import numpy as np

from geomstats_warped.numerics.arithmetic import dot
from geomstats_warped.numerics.failures import rows_of
from geomstats_warped.numerics.matrices import linalg, stacks
from geomstats_warped.numerics.normal import reduction, shortest
from geomstats_warped.numerics.normal.compression import Solution
from geomstats_warped.numerics.normal.reduction import Normals
from geomstats_warped.numerics.rows import Array

#: The velocity at the end can have the errors of that at the start, times S or μ. Past this
#: factor it might keep fewer than nine digits, so the pair is solved from its end too.
MAX_GAIN = 1e3
#: Takes μ and l for the pairs N(0, I) and N(μ, diag exp 2l). It returns the derivatives
#: by the mean and the covariance of N(0, I).
type Slope = Callable[[Array, Array], tuple[Array, Array]]
#: Takes the same. It returns squared distances, and (x, B) such that their derivatives by
#: N(0, I) are −2x and −B. For real normals that is the velocity.
type Solver = Callable[[Array, Array], Solution]


def gradients(by_a: Slope, by_b: Slope, a: Normals, b: Normals) -> tuple[Array, Array]:
    """Return the derivatives by both normals of pairs.

    Each is taken where its own normal is N(0, I), so it keeps its digits however far
    the other is.
    """
    mean, logs, frame = reduction.principal(a, b, with_frame=True)
    std = np.exp(logs)
    return (
        stacks.dual_transform(a.cov.inverse, frame, *by_a(mean, logs)),
        stacks.dual_transform(b.cov.inverse, frame * std[:, None], *by_b(-mean / std, -logs)),
    )


def dist_gradients(
    a: Normals, b: Normals, solver: Solver = shortest.geodesic
) -> tuple[Array, Array, Array]:
    """Return squared distances and their derivatives by both normals.

    No affine map changes the distance. So if the velocity at N(0, I) is (x, B), that at
    N(μ, S²), whitened, is Sx and S (B − xμᵀ) S⁻¹.
    """
    mean, logs, frame = reduction.principal(a, b, with_frame=True)
    (squares, x, B), std = solver(mean, logs), np.exp(logs)
    end_B = (B - linalg.outer(x, mean)) * linalg.outer(std, 1 / std)
    # The lower triangle scales rounding errors down, and the upper one up.
    end_B = np.where(np.tri(mean.shape[1], dtype=bool), end_B, end_B.mT)
    end_x = std * x
    far = np.flatnonzero((logs[:, 0] > np.log(MAX_GAIN)) | (dot(mean, mean) > MAX_GAIN**2))
    if far.size:
        with rows_of(far):
            _, back_x, back_B = solver((-mean / std)[far, ::-1], -logs[far, ::-1])
        end_x[far], end_B[far] = -back_x[:, ::-1], -back_B[:, ::-1, ::-1]
    return (
        squares,
        stacks.dual_transform(a.cov.inverse, frame, -2 * x, -B),
        stacks.dual_transform(b.cov.inverse, frame * std[:, None], 2 * end_x, end_B),
    )
