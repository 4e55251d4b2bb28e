"""A user's Python function as data of a problem."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from riesz.errors import ProblemError
from riesz.geometry import Domain

_OFFSETS = np.array([-3, -2, -1, 1, 2, 3])
_WEIGHTS = np.array([-1, 9, -45, 45, -9, 1]) / 60
_STEP = 2e-4  # of the domain's extent


class PythonFunction:
    """Called with arrays, by the names of its parameters. Its derivatives are sixth-order differences."""

    def __init__(self, function: Callable[..., Any], domain: Domain) -> None:
        self.function, self.domain = function, domain
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except (TypeError, ValueError):
            parameters = []
        if not inspect.isfunction(function) and (not parameters or parameters[0].kind is parameters[0].POSITIONAL_ONLY):
            raise ProblemError(
                f"name the coordinates that it takes, as in lambda {domain.names[0]}: f({domain.names[0]})"
            )
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
            names = list(domain.names)
        else:
            names = [item.name for item in parameters if item.name in domain.names or item.default is item.empty]
        if not set(names) <= set(domain.names):
            raise ProblemError(f"the function's parameters must be among the coordinates: {', '.join(domain.names)}")
        self.axes = [domain.names.index(name) for name in names]

    def derivative(self, points: np.ndarray, axes: tuple[int, ...] = ()) -> np.ndarray:
        if not axes:
            arguments = {self.domain.names[axis]: points[:, axis].copy() for axis in self.axes}
            try:
                values = np.asarray(self.function(**arguments)).astype(float, casting="same_kind")
                return np.broadcast_to(values, len(points))
            except ProblemError:
                raise
            except (TypeError, ValueError) as error:
                raise ProblemError(
                    f"a function in let must take and return real NumPy arrays; it raised: {error}"
                ) from error
        step = _STEP * self.domain.extent * np.eye(points.shape[1])[axes[0]]
        shifted = [self.derivative(points + offset * step, axes[1:]) for offset in _OFFSETS]
        return _WEIGHTS @ shifted / step[axes[0]]

    def jumps(self) -> bool:
        """Whether the values jump along chords of the domain: a steep gap that bisection does not close."""
        ends = self.domain.sample(512, np.random.default_rng(0))
        chords = np.linspace(ends[:256], ends[256:], 65, axis=1)
        left, right = (part.reshape(-1, ends.shape[1]) for part in (chords[:, :-1], chords[:, 1:]))
        at_left, at_right = self.derivative(left), self.derivative(right)
        size = np.nanmax(np.abs(at_left))
        for _ in range(32):
            middle = (left + right) / 2
            at_middle = self.derivative(middle)
            first = np.abs(at_middle - at_left) > np.abs(at_right - at_middle)
            left, right = np.where(first[:, None], left, middle), np.where(first[:, None], middle, right)
            at_left, at_right = np.where(first, at_left, at_middle), np.where(first, at_middle, at_right)
        return bool((self.domain.contains(left) & (np.abs(at_right - at_left) > 1e-6 * size)).any())
