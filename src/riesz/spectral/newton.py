"""Damped Gauss-Newton steps that keep a factorisation for as long as it works."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from riesz.numerics.measures import field_sizes
from riesz.spectral.system import System

_ROUNDING = 1e-10  # steps below this that do not shrink are noise


def settle(system: System, x: np.ndarray, goal: float, fraction: float = 0.0) -> tuple[np.ndarray, float]:
    """Step from x until a step is below `goal`, or below this fraction of the first.

    Returns the new x and about how far it still is from the minimum, which is infinite if the steps failed.
    """
    if not system.linearise(x):
        return x, np.inf
    if system.task.linear:
        return _refine(system, x, goal)
    step, fresh, factorings = system.step(x), True, 1
    length = _ruler(system, x, step)
    goal = max(goal, fraction * length(step))
    for _ in range(60):
        size = length(step)
        if size <= goal / 10:
            return x + step, size
        # Deuflhard's test: the next step by the same slopes must be shorter, however the rows are weighted.
        for damping in (1, 1 / 2, 1 / 4, 1 / 8, 1 / 32) if fresh else (1,):
            following = system.step(x + damping * step)
            ratio = length(following) / size
            if accepted := ratio <= 1 - damping / 4:
                x, step = x + damping * step, following
                break
            if size < _ROUNDING:
                return x, size
        if fresh and not accepted:
            return x, size if size < 30 * goal else np.inf
        if accepted and damping == 1 and size * ratio * min(3 * ratio, 1) <= goal:
            return x + step, size * ratio**2
        # Go on with old slopes only if a few more steps will do.
        fresh = not (accepted and damping == 1 and ratio < 0.3 and size * ratio**7 < goal)
        if fresh:
            factorings += 1
            if factorings > 12 or not system.linearise(x):
                break
            step = system.step(x)
            length = _ruler(system, x, step)
    return x, np.inf


def _refine(system: System, x: np.ndarray, goal: float) -> tuple[np.ndarray, float]:
    """For a linear problem, the steps after the first only take out rounding."""
    last = np.inf
    for count in range(12):
        step = system.step(x)
        size = _ruler(system, x, step)(step)
        x = x + step
        if not size > goal or (count > 2 and size > last / 2):
            break
        last = size
    return x, size


def _ruler(system: System, x: np.ndarray, step: np.ndarray) -> Callable[[np.ndarray], float]:
    """The length of a step, relative to the solution."""
    space = system.space
    sizes = field_sizes(np.maximum(space.norms(x), space.norms(x + step)))
    natural = system.natural_sizes
    sizes = np.maximum(sizes, 1e-2 * natural * (sizes / natural).max())  # a field may be zero but for rounding
    count = len(system.task.problem.unknown)
    constants = np.maximum(*(np.abs(space.tail(item)[:count, 0]) for item in (x, step))) + 1e-300

    def length(change: np.ndarray) -> float:
        worst = np.append(space.norms(change) / sizes, np.abs(space.tail(change)[:count, 0]) / constants).max()
        return float(worst) if np.isfinite(worst) else np.inf

    return length
