"""The one entry point."""

from importlib import import_module
from typing import Any

from riesz.errors import ConvergenceError
from riesz.numerics.contract import Run
from riesz.problem import Problem
from riesz.solution import Solution

_PACKAGES = {"spectral": "spectral", "tensor": "tensor", "tnn": "tensor"}


def solve(
    problem: Problem,
    method: Any = None,
    tol: float | None = None,
    steps: int | None = None,
    time_limit: float | None = None,
    seed: int | None = None,
) -> Solution:
    method = method or "auto"
    if method == "auto":
        method = "spectral"
    if isinstance(method, str):
        method = import_module(f"riesz.{_PACKAGES.get(method, 'neural')}").PRESETS[method]
    tol = tol or (None if steps else 1e-6)
    run = Run(
        tol,
        steps,
        time_limit or 300.0,
        seed or 0,
        tuple(problem.settings.get("measure", problem.fields)),
        problem.settings.get("modes", 1),
    )
    result = method.solve(problem, run)
    solution = Solution(problem, result, method.name, run.history, tol, run.seconds)
    if tol and (result.failure or result.error is None or not result.error <= tol):
        raise ConvergenceError(f"{result.failure} (estimate {result.error})", solution)
    return solution
