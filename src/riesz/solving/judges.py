"""A network's error, as its distance from an independent solve. A judge may stop a network, never train it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from riesz.errors import ConvergenceError, IllPosedError, UnsuitedError
from riesz.geometry import Domain, spread
from riesz.neural import Neural
from riesz.numerics.contract import Method, Result, Run, Trial
from riesz.numerics.measures import field_sizes
from riesz.problem import Problem
from riesz.problem.expr import Derivative
from riesz.solving.methods import classical, configured

Judge = Callable[[Result, Domain], float]
MARGIN = 5  # the reference aims this far below the tolerance
EXPERIMENT_TOL = 1e-6  # what it aims for when a run has no tolerance
_POINTS = 8192
_MEMBERS = 24  # of a family, each solved by itself


def judged(problem: Problem, method: Any, run: Run) -> Result:
    """A network's solve, under the judge that suits the problem."""
    method.check(problem)
    run.judge = _judge_for(problem, method, run)
    result = method.solve(problem, run)
    if isinstance(run.judge, _Reference):
        result.details["judged by"] = run.judge.solver.name
        # What the data say of the constants does not depend on the method that found them.
        result.details |= {key: value for key, value in run.judge.reference.details.items() if key == "standard errors"}
    return result


def _judge_for(problem: Problem, method: Neural, run: Run) -> Judge | None:
    """None where no other solver suits: the tuned path then goes by its own convergence."""
    domain = problem.domain
    if domain.parameters and domain.dimension - len(domain.parameters) <= 3 < domain.dimension:
        return _family(problem, run)
    solvers = [*classical(problem), *([] if method.tuned or domain.dimension <= 3 else [("pinn", 1.0)])]
    for name, share in solvers:
        if reference := _reference(problem, configured(name), run, share / 2):
            return _Reference(problem, configured(name), run, reference)
    return None


def _reference(problem: Problem, solver: Method, run: Run, share: float = 0.5, **keys: Trial) -> Result | None:
    tol = run.tol or EXPERIMENT_TOL * MARGIN
    limit = share * (run.remaining if run.tol else min(run.remaining, 60))
    inner = Run(max(tol / MARGIN, 1e-13), None, limit, run.seed + 1, run.measure)
    try:
        result = solver.solve(problem, inner, **keys)
    except IllPosedError as error:
        raise IllPosedError(str(error)) from None  # the judge's attempt is not the network's
    except (UnsuitedError, ConvergenceError):
        return None
    return result if result.error is not None and result.error < (0.7 * tol if run.tol else 1e-2) else None


def _distance(values: np.ndarray, truth: np.ndarray, sizes: np.ndarray) -> float:
    worst = (np.sqrt(np.mean((values - truth) ** 2, axis=1)) / sizes).max()
    return float(worst) if np.isfinite(worst) else np.inf


def _sizes(truth: np.ndarray) -> np.ndarray:
    return field_sizes(np.sqrt(np.mean(truth**2, axis=1)))


class _Reference:
    def __init__(self, problem: Problem, solver: Method, run: Run, reference: Result) -> None:
        self.problem, self.solver, self.run = problem, solver, run
        self.wanted = [Derivative(name) for name in run.measure]
        self.last = np.inf
        self.may_branch = solver.name == "spectral" and not problem.linear and problem.domain.time is None
        self._trust(reference)

    def _trust(self, reference: Result) -> None:
        self.reference = reference
        self.samples: dict[Domain, tuple[np.ndarray, np.ndarray]] = {}
        self.sizes = _sizes(self._sample(self.problem.domain)[1])

    def _sample(self, domain: Domain) -> tuple[np.ndarray, np.ndarray]:
        if domain not in self.samples:
            count = _POINTS if domain is self.problem.domain and domain.dimension <= 3 else _POINTS // 4
            points = domain.sample(count, np.random.default_rng([self.run.seed, 5]))
            self.samples = {domain: (points, self.reference.trial.derivatives(points, self.wanted))}
        return self.samples[domain]

    def __call__(self, result: Result, domain: Domain) -> float:
        points, truth = self._sample(domain)
        distance = _distance(result.trial.derivatives(points, self.wanted), truth, self.sizes)
        settled, self.last = distance > 0.01 and abs(distance - self.last) < 1e-3 * distance, distance
        if settled and self.may_branch and not self.problem.guess:  # the network may have found another solution
            self.may_branch = False
            self._trust(_reference(self.problem, self.solver, self.run, start=result.trial) or self.reference)
            return self(result, domain)
        for name, value in self.reference.constants.items():
            distance = max(distance, abs(result.constants[name] - value) / (abs(value) or 1))
        return distance + (self.reference.error or 0)


def _family(problem: Problem, run: Run) -> Judge | None:
    """Spectral solves at parameter values that the network has not been trained on."""
    domain, rng = problem.domain, np.random.default_rng([run.seed, 5])
    axes, wanted = list(domain.parameters), [Derivative(name) for name in run.measure]
    names = [domain.names[axis] for axis in axes]
    ranges = {name: bounds for name, bounds in problem.spec["domain"].items() if name not in names}
    places, truths, floor = [], [], 0.0
    for values in domain.low[axes] + spread(_MEMBERS, len(axes), rng) * domain.extent[axes]:
        member = problem.replace(domain=ranges, let=problem.spec.get("let", {}) | dict(zip(names, map(float, values))))
        reference = _reference(member, configured("spectral"), replace(run, tol=(run.tol or EXPERIMENT_TOL) / 2), 0.1)
        if not reference:
            return None
        points = domain.sample(_POINTS // _MEMBERS, rng)
        points[:, axes] = values
        places.append(points)
        truths.append(reference.trial.derivatives(np.delete(points, axes, axis=1), wanted))
        floor = max(floor, reference.error or 0)
    points, truth = np.concatenate(places), np.hstack(truths)

    def judge(result: Result, slab: Domain) -> float:
        inside = slab.contains(points)
        # A few members stand for the whole range, so leave room for those between them.
        return (
            1.25 * _distance(result.trial.derivatives(points[inside], wanted), truth[:, inside], _sizes(truth)) + floor
        )

    return judge
