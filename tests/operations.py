"""Every differentiable operation, with arguments and directions in which to move them."""

import numpy as np

from geomstats_warped import Family, learning
from geomstats_warped._base import items


def _tangent(family, x):
    rows = items.to_rows(x, family.support_shape)
    moves = family._support.to_tangent(np.random.normal(size=rows.shape), rows)
    return items.from_rows(moves, family.support_shape)


def operations(space, bound=1.0):
    """Yield (name, function, [(argument, direction), …]). A `bound` of 0 is the origin."""
    metric = space.metric

    def moving(points):
        points = np.asarray(points)
        return points, space.random_tangent_vec(points)

    def free(values):
        return np.array(values), np.random.normal(size=np.shape(values))

    a, b = moving(np.asarray(space.random_point(2, bound))[:, None]), moving(space.random_point(2))
    u, v = (moving(a[0])[1], moving(a[0])[1]), (moving(a[0])[1], moving(a[0])[1])
    t, weights = free([0.2, 0.9]), free([1.0, 2.0, 0.5])
    three = moving(np.vstack([a[0][0], b[0]]))
    yield "squared_dist", metric.squared_dist, [a, b]
    yield "dist", metric.dist, [b, a]
    yield "dist_pairwise", metric.dist_pairwise, [three]
    yield "inner_product", metric.inner_product, [u, v, a]
    yield "norm", metric.norm, [u, a]
    yield "exp", metric.exp, [u, a]
    yield "exp of 0", metric.exp, [(0 * u[0], u[1]), a]
    yield "log", metric.log, [b, a]
    yield "log back", metric.log, [a, b]
    yield "log of itself", metric.log, [(a[0], u[0]), a]
    yield "geodesic to", lambda a, b, t: metric.geodesic(a, b)(t), [a, b, t]
    yield "geodesic along", lambda a, u, t: metric.geodesic(a, None, u)(t), [a, u, t]
    yield "projection", space.projection, [b]
    yield "to_tangent", space.to_tangent, [free(u[0]), a]
    yield "karcher_mean", lambda *own: learning.karcher_mean(space, *own, tol=0), [three, weights]
    parts = space.unpack(b[0])
    for index in range(len(parts)):
        yield "unpack", lambda point, index=index: space.unpack(point)[index], [b]
    step = 1e-6 * b[1]
    nudges = zip(space.unpack(b[0] + step), space.unpack(b[0] - step), strict=True)
    yield "pack", space.pack, [(p, (x - y) / 2e-6) for p, (x, y) in zip(parts, nudges, strict=True)]
    if isinstance(space, Family):
        x = space.sample(b[0][0], 8, random_state=0)
        x, weights = (x, _tangent(space, x)), free(np.linspace(1, 2, 8))
        yield "log_pdf", space.log_pdf, [a, x]
        yield "point_to_pdf", lambda a, x: space.point_to_pdf(a)(x), [b, x]
        yield "entropy", space.entropy, [a]
        yield "kl_divergence", space.kl_divergence, [a, b]
        yield "kl_divergence back", space.kl_divergence, [b, a]
        yield "fit", space.maximum_likelihood_fit, [x, weights]
