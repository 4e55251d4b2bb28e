"""A run from the user's settings, and its outcome as a `Solution` or a `ConvergenceError`."""

import math
import numbers
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from riesz.errors import ConvergenceError, ProblemError, unknown
from riesz.numerics.contract import Result, Run, Trial
from riesz.problem import Problem
from riesz.solution import Solution

Progress = Callable[[Mapping[str, Any]], None]
Score = Callable[[Trial], float]


def number(key: str, value: Any, low: float, high: float, whole: bool = False) -> Any:
    right = isinstance(value, numbers.Integral if whole else numbers.Real) and not isinstance(value, bool)
    if value is not None and not (right and low <= value <= high):
        raise ProblemError(f"{key} must be a {'whole ' * whole}number from {low:g} to {high:g}, not {value!r}")
    return value if value is None else int(value) if whole else float(value)


def run_from(problem: Problem, keys: Mapping[str, Any]) -> Run:
    keys = {key: value for key, value in keys.items() if value is not None}
    measure = keys.get("measure") or problem.fields
    measure = tuple(measure) if isinstance(measure, list | tuple) else (measure,)
    for name in measure:
        if name not in problem.fields:
            raise unknown("field in measure", name, problem.fields)
    if "modes" in keys and not problem.eigenvalue:
        raise ProblemError("modes needs an eigenproblem: name its eigenvalue, as in eigenvalue = 'lambda'")
    return Run(
        tol=number("tol", keys.get("tol"), 1e-15, 1),
        steps=number("steps", keys.get("steps"), 1, 1e9, whole=True),
        time_limit=number("time_limit", keys.get("time_limit", 300), 1e-9, math.inf),
        seed=number("seed", keys.get("seed", 0), 0, 2**62, whole=True),
        measure=measure,
        modes=number("modes", keys.get("modes", 1), 1, 1000, whole=True),
    )


def carry_out(
    problem: Problem, name: str, work: Callable[[Run], Result], run: Run, progress: Progress | None, score: Score | None
) -> Solution:
    """Do the work and hold it to the tolerance. Whatever stops it carries the best attempt as `.solution`."""

    def record(row: Mapping[str, Any]) -> None:
        if score and run.best and "until" not in row:
            before = time.perf_counter()
            run.history[-1]["true_error"] = score(run.best.trial)
            run.started += time.perf_counter() - before  # reporting is not part of the solve
        if progress:
            progress(row)

    def solution(result: Result, failure: str | None = None) -> Solution:
        result = replace(result, failure=failure or result.failure)
        return Solution(problem, result, name, run.history, run.tol, run.seconds)

    run.on_record = record
    try:
        result = work(run)
    except ConvergenceError as error:
        error.solution = run.best and solution(run.best, str(error))
        raise
    except KeyboardInterrupt as interrupt:
        interrupt.solution = run.best and solution(run.best, "interrupted")  # type: ignore[attr-defined]
        raise
    if run.tol is None or (result.failure is None and result.error is not None and result.error <= run.tol):
        return solution(result)
    reason = result.failure or "it stopped improving"
    reached = "could not be checked" if result.error is None else f"is about {result.error:.1e}"
    message = f"{name} missed the tolerance {run.tol:g}: {reason.rstrip('.')}. The best attempt's error {reached}"
    raise ConvergenceError(message, solution(result, reason))
