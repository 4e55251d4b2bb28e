"""An independent check of every example. Each gives the relative error of a solution, and uses no solver of riesz."""

from functools import partial

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import brentq, curve_fit
from scipy.special import jn_zeros


def distance(found, truth):
    return float(np.linalg.norm(np.subtract(found, truth)) / np.linalg.norm(truth))


def scattered(solution, count=2000):
    domain = solution.problem.domain
    return dict(zip(domain.names, domain.sample(count, np.random.default_rng(5)).T))


def cole_hopf(nu, solution):
    at = scattered(solution)
    z = np.linspace(-30, 30, 4001)[:, None]
    y = at["x"] - z * np.sqrt(2 * nu * at["t"])
    exponent = -np.cos(np.pi * y) / (2 * np.pi * nu) - z**2 / 2
    weights = np.exp(exponent - exponent.max(axis=0))
    return distance(solution(**at), -(np.sin(np.pi * y) * weights).sum(axis=0) / weights.sum(axis=0))


def allen_cahn(solution):
    """Chebyshev collocation in x, and Radau in t."""
    x = np.polynomial.chebyshev.chebpts2(601)
    sign = (-1.0) ** np.arange(len(x)) * np.r_[2, np.ones(len(x) - 2), 2]
    first = np.outer(sign, 1 / sign) / (x[:, None] - x + np.eye(len(x)))
    first -= np.diag(first.sum(axis=1))
    diffusion, x, t = 0.001 * (first @ first)[1:-1, 1:-1], x[1:-1], np.linspace(0, 1, 11)
    run = solve_ivp(
        lambda _, u: diffusion @ (u + 1) + 5 * (u - u**3),
        (0, 1),
        x**2 * np.cos(np.pi * x),
        "Radau",
        t,
        jac=lambda _, u: diffusion + np.diag(5 - 15 * u**2),
        rtol=1e-9,
        atol=1e-10,
    )
    return distance(solution(x=x[:, None], t=t), run.y)


def fokker_planck(solution):
    """Velocity and displacement stay jointly Gaussian."""
    at = scattered(solution)
    x, v, t = at["x"], at["v"], at["t"]
    moments = integrated(lambda s, c, _: (0.2 * (1 - s), s - 0.1 * c, 2 * c), (0.5, 0, 0), 3)
    s, c, spread = moments(t)
    wave = np.exp(-2 * np.pi**2 * (spread - c**2 / s)) * np.cos(2 * np.pi * (x - c * v / s))
    return distance(solution(**at), np.exp(-(v**2) / (2 * s)) / np.sqrt(2 * np.pi * s) * (1 + wave))


def integrated(rates, start, end):
    return solve_ivp(lambda _, y: rates(*y), (0, end), start, "DOP853", rtol=1e-13, atol=1e-14, dense_output=True).sol


def runge_kutta(rates, start, solution):
    t = np.linspace(0, solution.problem.domain.high[0], 500)
    found = np.atleast_2d(solution(t=t))
    return max(map(distance, found, integrated(rates, start, t[-1])(t)))


def eigenvalues(truth, solution):
    return float(np.abs(solution.eigenvalues / truth - 1).max())


def diffusivity(solution):
    (data,) = solution.problem.observations
    best, _ = curve_fit(
        lambda p, a: np.exp(-a * np.pi**2 * p[1]) * np.sin(np.pi * p[0]), data.points.T, data.values, 0.2
    )
    return distance(solution.constants["alpha"], best)


def cavity(solution):
    """The lid's power is all dissipated."""
    return distance(solution.flux("u*u_n", on="y = 1"), solution.integrate("u_x^2 + u_y^2 + v_x^2 + v_y^2"))


def blasius(solution):
    """One shot from the wall is enough, as the equation is invariant under a scaling."""
    slope = integrated(lambda f, g, h: (g, h, -f * h / 2), (0, 0, 1), 12)(12)[1]
    return distance(solution.evaluate("f''", x=0), slope**-1.5)


def duct(solution):
    n = np.arange(1, 2000, 2.0)
    return distance(solution.integrate("u"), 1 / 6 - 16 / np.pi**5 * (np.tanh(n * np.pi) / n**5).sum())


def nonlocal_series(solution):
    """The Neumann series of the nonlocal equation, whose terms all factor by coordinate."""
    delta, d = solution.problem.delta, solution.problem.domain.dimension
    nodes, weights = np.polynomial.legendre.leggauss(120)
    x = (nodes + 1) / 2
    average = np.exp(-((x[:, None] - x) ** 2) / (4 * delta**2)) * weights
    average /= average.sum(axis=1, keepdims=True)
    chosen = np.random.default_rng(0).integers(len(x), size=(d, 200))
    plain, curved, truth = np.cos(np.pi * x) + 2, np.pi**2 * np.cos(np.pi * x), 0
    for n in range(int(25 / delta**2)):
        plain, curved = average @ plain, average @ curved
        truth += (
            delta**2 * (1 - delta**2) ** n * plain[chosen].prod(axis=0) * (1 + (curved / plain)[chosen].sum(axis=0))
        )
    return distance(solution(x=x[chosen].T), truth)


DRUM = np.sort([zero**2 for order in range(-3, 4) for zero in jn_zeros(abs(order), 2)])[:6]
BUCKLING = (2 * np.array([np.pi, brentq(lambda z: np.tan(z) - z, 4, 4.6), 2 * np.pi])) ** 2
CHECKS = {
    "allen-cahn": ("a SciPy solve", allen_cahn),
    "blasius": ("a SciPy solve", blasius),
    "brusselator": (
        "a SciPy solve",
        partial(runge_kutta, lambda x, y: (1 - 4 * x + x * x * y, 3 * x - x * x * y), (1.5, 3)),
    ),
    "buckling": ("known eigenvalues", partial(eigenvalues, BUCKLING)),
    "burgers": ("the Cole-Hopf integral", partial(cole_hopf, 0.01 / np.pi)),
    "burgers-viscous": ("the Cole-Hopf integral", partial(cole_hopf, 0.2)),
    "cavity": ("the energy balance", cavity),
    "drum": ("known eigenvalues", partial(eigenvalues, DRUM)),
    "duct": ("a series for the flow rate", duct),
    "find-diffusivity": ("a SciPy fit", diffusivity),
    "fokker-planck": ("Gaussian moments", fokker_planck),
    "hares-and-lynxes": (
        "a SciPy solve",
        partial(runge_kutta, lambda h, y: ((0.55 - 0.028 * y) * h, (0.026 * h - 0.84) * y), (30, 4)),
    ),
    "hydrogen": ("known eigenvalues", partial(eigenvalues, -0.5 / np.arange(1, 4) ** 2)),
    "nonlocal": ("a Neumann series", nonlocal_series),
    "oscillator": ("known eigenvalues", partial(eigenvalues, np.arange(6) + 0.5)),
    "pendulum": ("a SciPy solve", partial(runge_kutta, lambda angle, speed: (speed, -np.sin(angle)), (2.8, 0))),
    "sir": (
        "a SciPy solve",
        partial(runge_kutta, lambda s, i, r: (-0.35 * s * i, (0.35 * s - 0.12) * i, 0.12 * i), (0.999, 0.001, 0)),
    ),
}


def error(name, solution):
    """Against the check above, or else against the example's closed form."""
    return CHECKS[name][1](solution) if name in CHECKS else solution.true_error
