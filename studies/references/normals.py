"""Distances between normals, by Newton's method in mpmath.

From N(0, I) to N(μ, S²), with S diagonal, d² is the least over skew matrices K of

    f(K) = 2 Σ θᵢ²,   where cosh θᵢ are the singular values of R = ½ (I + S² + ½ μμᵀ − K) S⁻¹.

Every value of f is the squared length of a path; docs/mathematics.md derives this. The package
supplies a start, and no digit of the result. That no other minimum is lower is proved for n = 2.
For larger n it rests on further starts: in mpmath for n = 3, and in float64 from every set of cuts.
"""

import itertools

import mpmath as mp
import numpy as np

import geomstats_warped as gw
from studies import oracles

DIGITS = 80
#: Differences of the gradient give the Hessian. A step of 1 changes entries of R by up to ½.
STEP = 1e-25
#: Newton's method stops when it expects to gain this share of f. The velocity errs by its root.
GAIN = 1e-32
MAX_ITERATIONS = 200
#: A length from another method that is shorter by this share is another geodesic.
SHORTER = 1e-10


def _of_spectrum(function, values, vectors):
    return vectors * mp.diag([function(value) for value in values]) * vectors.T


def _weight(theta):
    """Return the derivative of 2θ² by cosh² θ."""
    return 4 * theta / mp.sinh(2 * theta) if theta else mp.mpf(2)


class Pair:
    """N(0, I) and N(mean, diag(std²)). The unknowns k are the K_ij/min(sᵢ, sⱼ), for i < j."""

    def __init__(self, mean, std):
        self.n, self.mean, self.std = len(mean), mp.matrix(mean), mp.matrix(std)
        self.inverse = mp.diag([1 / s for s in self.std])
        self.middle = mp.diag([1 + s**2 for s in self.std]) + self.mean * self.mean.T / 2
        self.units = {
            (i, j): min(self.std[i], self.std[j])
            for i, j in itertools.combinations(range(self.n), 2)
        }

    def _weighted(self, k):
        """Return f, R and WR, where W is the derivative of f by RRᵀ."""
        K = mp.zeros(self.n)
        for ((i, j), unit), entry in zip(self.units.items(), k, strict=True):
            K[i, j], K[j, i] = unit * entry, -unit * entry
        R = (self.middle - K) * self.inverse / 2
        squares, vectors = mp.eigsy(R * R.T)
        thetas = [mp.asinh(mp.sqrt(max(square - 1, 0))) for square in squares]
        return 2 * mp.fdot(thetas, thetas), R, _of_spectrum(_weight, thetas, vectors) * R

    def evaluate(self, k):
        """Return f and its gradient."""
        value, _, WR = self._weighted(k)
        G = WR * self.inverse
        return value, mp.matrix([u * (G[j, i] - G[i, j]) for (i, j), u in self.units.items()])

    def velocity(self, k):
        """Return the velocity x = ½ WRS⁻¹μ and B = WR(R − S⁻¹)ᵀ at a minimum."""
        _, R, WR = self._weighted(k)
        B = WR * (R - self.inverse).T
        return WR * self.inverse * self.mean / 2, (B + B.T) / 2

    def start(self):
        """Return the k of the package's geodesic, by solving the formula of B for R."""
        space = gw.MultivariateNormalDistributions(self.n)
        mean, std = np.array(list(self.mean), float), np.array(list(self.std), float)
        origin, end = space.pack([0 * mean, mean], [np.eye(self.n), np.diag(std**2)])
        x, B = (mp.matrix(part.tolist()) for part in space.unpack(space.metric.log(end, origin)))
        squares, vectors = mp.eigsy(B * B + 2 * x * x.T)
        thetas = [mp.sqrt(abs(square)) / 2 for square in squares]
        RRt = _of_spectrum(lambda theta: mp.cosh(theta) ** 2, thetas, vectors)
        inverse_W = _of_spectrum(lambda theta: 1 / _weight(theta), thetas, vectors)
        K = self.middle - 2 * (RRt - inverse_W * B) * self.inverse**-2
        # Rounding in B matters least in the column with the smaller s.
        entries = [
            (K[i, j] if self.std[j] < self.std[i] else -K[j, i]) / unit
            for (i, j), unit in self.units.items()
        ]
        return mp.matrix(entries)

    def corners(self):
        """Return the starts K_ij = ±½ μᵢμⱼ, which cancel one of each two large entries of R."""
        sizes = [self.mean[i] * self.mean[j] / (2 * unit) for (i, j), unit in self.units.items()]
        return [mp.matrix(k) for k in itertools.product(*((size, -size) for size in sizes))]

    def _inverse_hessian(self, k, gradient):
        """Return it with its eigenvalues made positive, so that each step goes downhill."""
        axes = mp.eye(len(k))
        rows = [list(self.evaluate(k + STEP * axes[:, i])[1] - gradient) for i in range(len(k))]
        hessian = mp.matrix(rows) / STEP
        try:
            mp.cholesky(hessian)
        except ValueError:
            return _of_spectrum(lambda value: 1 / abs(value), *mp.eigsy(hessian + hessian.T)) * 2
        return hessian**-1

    def descend(self, k):
        """Return the last f and k of Newton's method, and whether it converged."""
        (value, gradient), gain, inverse = self.evaluate(k), mp.inf, None
        for _ in range(MAX_ITERATIONS):
            # Close to the minimum, the last Hessian still gains digits fast.
            if gain > mp.sqrt(GAIN) * value:
                inverse = self._inverse_hessian(k, gradient)
            step = -inverse * gradient
            gain = -mp.fdot(step, gradient)
            if gain < GAIN * value:
                return value, k, True
            while (trial := self.evaluate(k + step))[0] > value:
                step /= 2
            k, (value, gradient) = k + step, trial
        return value, k, False

    def shortest(self):
        """Return the distance and the velocity, and raise if another method finds less."""
        if self.n == 1:
            return mp.sqrt(self._weighted([])[0]), *self.velocity([])
        value, k, converged = self.descend(self.start())
        order = np.argsort(list(-self.std))
        mean, std = (np.array(list(x), float)[order] for x in (self.mean, self.std))
        others = [oracles.every_cut(mean[None], np.log(std)[None]).min()]
        if self.n == 2:
            others.append(oracles.in_the_plane(mean, std))
        if self.n == 3:
            others += [mp.sqrt(self.descend(corner)[0]) for corner in self.corners()]
        if not converged or min(others) < mp.sqrt(value) * (1 - SHORTER):
            raise RuntimeError(f"No shortest geodesic to {mean}, {std}: {mp.sqrt(value)}, {others}")
        return mp.sqrt(value), *self.velocity(k)


@mp.workdps(DIGITS)
def principal_row(row):
    """Return the distance from N(0, I) to N(mean, diag(std²))."""
    return {"dist": Pair(row["mean"], row["std"]).shortest()[0]}


@mp.workdps(DIGITS)
def general_row(row):
    """Return the distance from a to b, and for an ordinary pair log(b) at a."""
    mean_a, cov_a, mean_b, cov_b = (
        mp.matrix(row[key]) for key in ("mean_a", "cov_a", "mean_b", "cov_b")
    )
    root = mp.cholesky(cov_a, tol=0)
    variances, axes = mp.eigsy(root**-1 * cov_b * root.T**-1)
    frame = root * axes
    dist, x, B = Pair(frame**-1 * (mean_b - mean_a), variances.apply(mp.sqrt)).shortest()
    if row["kind"] != "ordinary":
        return {"dist": dist}
    return {"dist": dist, "log_mean": list(frame * x), "log_cov": (frame * B * frame.T).tolist()}
