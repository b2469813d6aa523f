"""Derivatives of functions of two normals that no affine map of the data changes."""

from collections.abc import Callable

import numpy as np

from geomstats_warped.numerics import stacks
from geomstats_warped.numerics.normal import reduction
from geomstats_warped.numerics.normal.reduction import Normals
from geomstats_warped.numerics.principal import dual_frame
from geomstats_warped.numerics.rows import Array

#: Takes μ and l for the pairs N(0, I) and N(μ, diag exp 2l). It returns the derivatives
#: by the mean and the covariance of N(0, I).
type Slope = Callable[[Array, Array], tuple[Array, Array]]


def gradients(by_a: Slope, by_b: Slope, a: Normals, b: Normals) -> tuple[Array, Array]:
    """Return the derivatives by both normals of pairs.

    Each is taken where its own normal is N(0, I), so it keeps its digits however far
    the other is.
    """
    mean, logs, frame = reduction.principal(a, b, with_frame=True)
    std = np.exp(logs)
    return (
        stacks.transform(dual_frame(a.cov, frame), *by_a(mean, logs)),
        stacks.transform(dual_frame(b.cov, frame * std[:, None]), *by_b(-mean / std, -logs)),
    )
