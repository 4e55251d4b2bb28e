"""What passes between `solve`, the solvers and `Solution`."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np

from riesz.geometry import Domain
from riesz.problem import Problem
from riesz.problem.expr import Derivative


class Trial(Protocol):
    """The fields that a solver found, as functions."""

    kind: ClassVar[str]  # the package whose `restore(problem, state)` undoes `state`

    def derivatives(self, points: np.ndarray, wanted: Sequence[Derivative]) -> np.ndarray:
        """Values of shape (len(wanted), n) at points of shape (n, coordinates) in the domain."""

    def state(self) -> dict[str, Any]:
        """Nested dicts and lists of JSON values and NumPy arrays."""


@dataclass
class Result:
    """A solver's answer. It counts as solved only if `failure` is None and `error` is within the tolerance."""

    trial: Trial
    error: float | None = None
    failure: str | None = None  # why the tolerance was missed, in the user's terms
    constants: dict[str, float] = field(default_factory=dict)
    eigenvalues: list[float] = field(default_factory=list)
    modes: list[Trial] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)  # JSON values for the report, under readable names


@dataclass
class Run:
    """One solve's settings, clock and history."""

    tol: float | None  # None in an experiment, which runs for `steps` and returns what it reached
    steps: int | None = None
    time_limit: float = 300.0
    seed: int = 0
    measure: tuple[str, ...] = ()  # the fields that `tol` applies to
    modes: int = 1
    judge: Callable[[Result, Domain], float] | None = None  # a network's estimated error on (a slab of) the domain
    on_record: Callable[[Mapping[str, Any]], None] = lambda row: None
    history: list[dict[str, Any]] = field(default_factory=list)
    best: Result | None = None  # solvers keep this current, so that an interrupted solve loses nothing
    started: float = field(default_factory=time.perf_counter)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started

    @property
    def remaining(self) -> float:
        return self.time_limit - self.seconds

    def record(self, **row: Any) -> None:
        """Add a row of numbers or text to the history. The usual keys are step, loss, error and unknowns."""
        self.history.append({"step": len(self.history) + 1, "seconds": self.seconds, **row})
        self.on_record(self.history[-1])


class Method(Protocol):
    """A configured solver: a frozen dataclass, whose fields are the method's own keys of `[solve]`."""

    @property
    def name(self) -> str: ...

    def solve(self, problem: Problem, run: Run) -> Result:
        """Raise `UnsuitedError` for a problem outside the method, and `ConvergenceError` if there is no attempt."""
