"""Two classical finite-difference schemes on the periodic interval [0, 1), as a yardstick for cost and error."""

import time
from typing import NamedTuple

import numpy as np

from riesz.errors import ProblemError, unknown
from riesz.solving.runs import number

MAX_STEPS, MAX_UPDATES = 10_000_000, 2_000_000_000


class Baseline(NamedTuple):
    """The solution at the final time, and its distance from the exact one."""

    x: np.ndarray
    u: np.ndarray
    error: float  # relative L2
    max_error: float
    steps: int
    seconds: float


def baseline(
    equation: str,
    points: int = 101,
    dt: float = 2.5e-4,
    until: float = 1.0,
    coefficient: float | None = None,
    waves: float = 1,
) -> Baseline:
    """Solve "heat" by forward Euler, or "wave" by leap-frog, from u = sin(2 pi waves x).

    `coefficient` is the diffusivity (0.1) or the speed (1) of the wave, which runs to the right.
    """
    if equation not in ("heat", "wave"):
        raise unknown("baseline", equation, ["heat", "wave"])
    heat = equation == "heat"
    points, until = number("points", points, 3, 1e7, whole=True), number("until", until, 1e-12, 1e12)
    c = number("coefficient", (0.1 if heat else 1.0) if coefficient is None else coefficient, 1e-12, 1e12)
    if not number("waves", waves, 1e-9, (points - 1) / 2).is_integer():
        raise ProblemError(f"sin(2*pi*{waves:g}*x) is not periodic on [0, 1): waves must be a whole number")
    steps = int(np.ceil(until / number("dt", dt, 1e-15, 1e12) * (1 - 1e-12)))  # shortened, to end on time
    dt, limit = until / steps, 0.5 / (c * points**2) if heat else 1 / (c * points)
    if dt > limit * (1 + 1e-12):
        raise ProblemError(f"a step of {dt:g} is unstable on {points} points: dt must be at most {limit:.6g}")
    if steps > MAX_STEPS or steps * points > MAX_UPDATES:
        raise ProblemError(f"the limits are {MAX_STEPS:,} steps, and {MAX_UPDATES:,} for steps times points")
    x, k, started = np.arange(points) / points, 2 * np.pi * waves, time.perf_counter()
    if heat:
        u = _forward_euler(np.sin(k * x), c * dt * points**2, steps)
    else:
        u = _leap_frog(np.sin(k * x), -c * k * dt * np.cos(k * x), (c * dt * points) ** 2, steps)
    seconds = time.perf_counter() - started
    exact = np.exp(-c * k**2 * until) * np.sin(k * x) if heat else np.sin(k * (x - c * until))
    if not (size := np.linalg.norm(exact)):
        raise ProblemError("the solution has decayed to zero, so it has no relative error: use an earlier time")
    return Baseline(x, u, float(np.linalg.norm(u - exact) / size), float(np.abs(u - exact).max()), steps, seconds)


def _second_difference(u: np.ndarray) -> np.ndarray:
    wrapped = np.concatenate([u[-1:], u, u[:1]])
    return wrapped[2:] - 2 * u + wrapped[:-2]


def _forward_euler(u: np.ndarray, ratio: float, steps: int) -> np.ndarray:
    for _ in range(steps):
        u = u + ratio * _second_difference(u)
    return u


def _leap_frog(u: np.ndarray, drift: np.ndarray, ratio: float, steps: int) -> np.ndarray:
    """`drift` is dt times the initial velocity. The first step is a second-order Taylor step."""
    before, u = u, u + drift + ratio / 2 * _second_difference(u)
    for _ in range(steps - 1):
        before, u = u, 2 * u - before + ratio * _second_difference(u)
    return u
