"""The one entry point."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from riesz.errors import ConvergenceError, IllPosedError, ProblemError, UnsuitedError
from riesz.numerics.contract import Method, Run
from riesz.numerics.measures import relative_error
from riesz.problem import Problem
from riesz.problem.expr import Derivative
from riesz.problem.formula import evaluate
from riesz.solution import Solution
from riesz.solving.methods import PACKAGES, RUN_KEYS, automatic, configured, default_tolerance
from riesz.solving.runs import Progress, Score, carry_out, run_from


def solve(
    problem: Problem,
    method: Any = None,
    tol: float | None = None,
    steps: int | None = None,
    time_limit: float | None = None,
    seed: int | None = None,
    *,
    progress: Progress | None = None,
    score: Score | None = None,
    estimate: bool = True,
    **settings: Any,
) -> Solution:
    """Solve to a relative L2 error of `tol`, or raise `ConvergenceError`. Keywords override the problem's `[solve]`.

    With `steps` and no tolerance the run is an experiment, and returns what it reached. Only there does
    `estimate=False` skip the error estimate. `progress` is given each row of the history. A network's rows also hold
    `true_error`: what `score` makes of its trial, or else its distance from `[exact]`. Neither steers the solve.
    """
    if not isinstance(problem, Problem) or not problem.equations:
        raise ProblemError("solve needs a riesz.Problem with equations; read a file with riesz.Problem.from_file")
    given = {"method": method, "tol": tol, "steps": steps, "time_limit": time_limit, "seed": seed, **settings}
    stated = dict(problem.settings)
    if method is not None and method != stated.get("method", method):  # one method's settings are not another's
        stated = {key: value for key, value in stated.items() if key in RUN_KEYS}
    keys = stated | {key: value for key, value in given.items() if value is not None}
    run, method = run_from(problem, keys), keys.get("method", "auto")
    own = {key: value for key, value in keys.items() if key not in RUN_KEYS}
    auto = isinstance(method, str) and method.lower() == "auto"
    *earlier, (last, _) = automatic(problem, own) if auto else [(method, 1.0)]
    for name, share in earlier:
        try:
            part = replace(run, history=[], time_limit=share * run.time_limit)
            return _attempt(problem, configured(name, own), part, progress, score, estimate)
        except IllPosedError:
            raise
        except (UnsuitedError, ConvergenceError):
            continue
    return _attempt(problem, configured(last, own), run, progress, score, estimate)


def _attempt(
    problem: Problem, method: Method, run: Run, progress: Progress | None, score: Score | None, estimate: bool
) -> Solution:
    if run.tol is None and run.steps is None:
        run.tol = default_tolerance(method)
    if PACKAGES.get(method.name) != "neural":
        return carry_out(problem, method.name, partial(method.solve, problem), run, progress, score)
    from riesz.solving.judges import judged

    method.check(problem)  # type: ignore[attr-defined]
    work = partial(judged, problem, method) if estimate or run.tol else partial(method.solve, problem)
    return carry_out(problem, method.name, work, run, progress, score or _exact_score(problem, run))


def _exact_score(problem: Problem, run: Run) -> Score | None:
    names = [name for name in run.measure if name in problem.exact]
    if not names:
        return None
    points = problem.domain.sample(2048, np.random.default_rng(0))
    truth = np.array([evaluate(problem.exact[name], points) for name in names])
    return lambda trial: relative_error(trial.derivatives(points, [Derivative(name) for name in names]), truth)
