"""Log normalisers ψ and their derivatives by the natural parameter η, from closed forms."""

import functools

import mpmath as mp

#: In 50 dimensions at σ = 0.01 the sums below cancel by up to 200 digits.
DIGITS = 400
#: The relative step of a central difference, which errs by its square.
STEP = 1e-12


def vmf_slopes(n, eta):
    """Return ψ′ = A = I_{n/2}/I_{n/2−1} and ψ″, which follows from Bessel's equation."""
    A = _bessel(n / 2, eta) / _bessel(n / 2 - 1, eta)
    return A, 1 - A**2 - (n - 1) * A / eta


def _bessel(order, x):
    return mp.besseli(order, x, maxterms=10**6)


@mp.workdps(130)
def vmf_row(row):
    """Return the metric ψ″dη² + β²Q of von Mises–Fisher laws, and its curvatures.

    With β² = ηA and the vertical distance r, K_s = (1 − β_r²)/β² and K_r = −β_rr/β.
    """
    n, eta = row["n"], mp.mpf(row["eta"])
    psi = n / 2 * mp.log(2 * mp.pi) + mp.log(_bessel(n / 2 - 1, eta) / eta ** (n / 2 - 1))
    A, psi2 = vmf_slopes(n, eta)
    psi3 = -2 * A * psi2 - (n - 1) * (psi2 - A / eta) / eta
    beta2 = eta * A
    # These are β′/β and β″/β, by η.
    slope = (A + eta * psi2) / (2 * beta2)
    bend = (2 * psi2 + eta * psi3) / (2 * beta2) - slope**2
    K_s, K_r = 1 / beta2 - slope**2 / psi2, (slope * psi3 / (2 * psi2) - bend) / psi2
    return {"psi": psi, "A": A, "psi2": psi2, "psi3": psi3, "beta2": beta2, "K_s": K_s, "K_r": K_r}


def hyperbolic(d, sigma):
    """Return log ∫ exp(−r²/2σ²) over H^d, by expanding sinh^(d−1) r in powers of eʳ."""
    rates = [(d - 1 - 2 * k) * sigma / mp.sqrt(2) for k in range(d)]
    total = mp.fsum(
        (-1) ** k * mp.binomial(d - 1, k) * mp.exp(rate**2) * mp.erfc(-rate)
        for k, rate in enumerate(rates)
    )
    sphere = 2 * mp.pi ** (d / 2) / mp.gamma(d / 2)
    return mp.log(sphere * sigma * mp.sqrt(mp.pi / 2) * total / 2 ** (d - 1))


def _pfaffian(rows):
    """Return the Pfaffian of a skew matrix, by eliminating two rows at a time."""
    if not rows:
        return 1
    top, second, pivot = rows[0], rows[1], rows[0][1]
    inner = range(2, len(rows))
    rest = [
        [rows[i][j] + (second[i] * top[j] - top[i] * second[j]) / pivot for j in inner]
        for i in inner
    ]
    return pivot * _pfaffian(rest)


def spd(n, sigma):
    """Return log ∫ exp(−r²/2σ²) over SPD(n), by de Bruijn's identity.

    Z = 2^(n(n−1)/4) π^(n²/2) / Γₙ(n/2) · (2πσ²)^(n/2) · exp(n(n² − 1)σ²/24) · Pf erf((j − i)σ/2).
    For odd n, the matrix gets a border of ones.
    """
    erfs = {k: mp.erf(k * sigma / 2) for k in range(1 - n, n)}
    rows = [[erfs[j - i] for j in range(n)] for i in range(n)]
    if n % 2:
        rows = [*([*row, 1] for row in rows), [-1] * n + [0]]
    gamma = mp.pi ** (n * (n - 1) / 4) * mp.fprod(mp.gamma(k / 2) for k in range(1, n + 1))
    constant = mp.mpf(2) ** (n * (n - 1) / 4) * mp.pi ** (n**2 / 2) / gamma
    flat = (2 * mp.pi * sigma**2) ** (n / 2)
    return mp.log(constant * flat * _pfaffian(rows)) + n * (n**2 - 1) * sigma**2 / 24


def derivatives(log_normalizer, sigma):
    """Return ψ, ψ′, ψ″ and ψ‴ by η = −1/(2σ²), from four values around it."""
    eta = -1 / (2 * mp.mpf(sigma) ** 2)
    h = -STEP * eta
    a, b, c, d = (log_normalizer(1 / mp.sqrt(-2 * (eta + k * h / 2))) for k in (-3, -1, 1, 3))
    return (b + c) / 2, (c - b) / h, (a - b - c + d) / (2 * h**2), (d - 3 * (c - b) - a) / h**3


@mp.workdps(DIGITS)
def _gaussian_row(log_normalizer, size, sigma):
    values = derivatives(functools.partial(log_normalizer, size), sigma)
    return dict(zip(["logZ", "psi1", "psi2", "psi3"], values, strict=True))


def hyperbolic_row(row):
    """Return the normaliser of Gaussians on H^d, and its derivatives."""
    return _gaussian_row(hyperbolic, row["d"], row["sigma"])


def spd_row(row):
    """Return the normaliser of Gaussians on SPD(n), and its derivatives."""
    return _gaussian_row(spd, row["n"], row["sigma"])
