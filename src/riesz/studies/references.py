"""Reference solutions of two standard problems, by methods that share nothing with the solvers."""

from typing import Any

import numpy as np

from riesz.errors import ProblemError
from riesz.solving.runs import number

_BLOCK = 2_000_000  # entries of one table of the integrand


def _points(x: Any, t: Any, until: float) -> list[np.ndarray]:
    try:
        x, t = np.broadcast_arrays(np.asarray(x, float), np.asarray(t, float))
    except (TypeError, ValueError):
        raise ProblemError("x and t must be numbers, or arrays that broadcast") from None
    if not np.all((np.abs(x) <= 1) & (t >= 0) & (t <= until)):
        raise ProblemError(f"the reference holds for x from -1 to 1 and t from 0 to {until:g}")
    return [x, t]


def burgers_reference(x: Any, t: Any, nu: float = 0.01 / np.pi) -> np.ndarray:
    """u_t + u u_x = nu u_xx with u = -sin(pi x) at t = 0 and u = 0 at x = -1 and 1. Arguments broadcast.

    The Cole-Hopf integrals are taken by the trapezoid rule, with the largest exponent taken out.
    """
    x, t = _points(x, t, 100)
    nu = number("nu", nu, 1e-5, 100)
    u = np.empty(x.shape)
    for time in np.unique(t):
        # In z = (x - y) / spread the integrand is exp(-z^2) times a factor that varies by exp(1 / (pi nu)).
        spread, reach = np.sqrt(4 * nu * time), np.sqrt(40 + 1 / (np.pi * nu))
        step = min(0.4 / np.sqrt(1 + np.pi * time), 0.1 / (spread or 1))
        z = np.linspace(-reach, reach, 2 * int(reach / step) + 3)
        parts = []
        for part in np.array_split(x[t == time], (t == time).sum() * len(z) // _BLOCK + 1):
            angle = np.pi * (part[:, None] - spread * z)
            exponent = -np.cos(angle) / (2 * np.pi * nu) - z**2
            weight = np.exp(exponent - exponent.max(axis=1, keepdims=True))
            parts.append(-(np.sin(angle) * weight).sum(axis=1) / weight.sum(axis=1))
        u[t == time] = np.concatenate(parts)
    return u[()]


def allen_cahn_reference(x: Any, t: Any, cells: int = 2048) -> np.ndarray:
    """u_t = 0.001 u_xx + 5 (u - u^3) with u = x^2 cos(pi x) at t = 0 and u = -1 at x = -1 and 1. Arguments broadcast.

    Second-order differences on `cells` cells, an adaptive Runge-Kutta method in time, and a spline between the nodes.
    """
    from scipy.integrate import solve_ivp
    from scipy.interpolate import CubicSpline

    x, t = _points(x, t, 1)
    nodes = np.linspace(-1, 1, number("cells", cells, 16, 16384, whole=True) + 1)
    diffusion, times = 0.001 / (nodes[1] - nodes[0]) ** 2, np.unique(np.append(t, 1e-9))
    if len(times) * cells > 50 * _BLOCK:
        raise ProblemError(f"the reference takes at most {50 * _BLOCK // cells:,} different times in one call")

    def rate(time: float, u: np.ndarray) -> np.ndarray:
        change = 5 * (u - u * u * u)  # zero at both ends, where u = -1
        change[1:-1] += diffusion * (u[2:] - 2 * u[1:-1] + u[:-2])
        return change

    states = solve_ivp(rate, (0, times[-1]), nodes**2 * np.cos(np.pi * nodes), t_eval=times, rtol=1e-9, atol=1e-11).y
    u = np.empty(x.shape)
    for time, state in zip(times, states.T):
        u[t == time] = CubicSpline(nodes, state)(x[t == time])
    return u[()]
