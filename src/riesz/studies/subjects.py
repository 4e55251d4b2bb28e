"""What a study's variants are tried on, and the truth that scores them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from inspect import signature
from typing import Any, NamedTuple

import numpy as np

from riesz.errors import ConvergenceError, ProblemError, UnsuitedError, unknown
from riesz.examples import example
from riesz.numerics.contract import Trial
from riesz.numerics.measures import relative_error
from riesz.problem import Problem
from riesz.problem.calculus import differentiate
from riesz.problem.expr import Derivative
from riesz.problem.formula import evaluate
from riesz.solution import Solution
from riesz.solving import solve
from riesz.solving.methods import RUN_KEYS, configured
from riesz.solving.runs import number, run_from
from riesz.studies.references import allen_cahn_reference, burgers_reference

Solver = partial[Solution]
_POINTS = 4096
_SEED = 31415  # not the seed of any solver's points
_REFERENCE_SECONDS, _WORST_REFERENCE = 120, 1e-4


class Truth(NamedTuple):
    points: np.ndarray
    fields: tuple[str, ...]
    values: np.ndarray
    source: str

    def error(self, trial: Trial) -> float:
        with np.errstate(all="ignore"):
            found = trial.derivatives(self.points, [Derivative(name) for name in self.fields])
            return relative_error(found, self.values)


def _slow_allen_cahn() -> Problem:
    problem = example("allen-cahn")
    equations = ["u_t = epsilon/5*u_xx + u - u^3", *problem.spec["equations"][1:]]
    return problem.replace(equations=equations, domain={"x": [-1, 1], "t": [0, 5]})


# Each reference brings its own problem, so the two cannot disagree: the problem, the solution, the points along x.
REFERENCES: dict[str, tuple[Callable[[], Problem], Callable[..., np.ndarray], int]] = {
    "burgers": (partial(example, "burgers"), burgers_reference, 256),
    "allen-cahn": (partial(example, "allen-cahn"), allen_cahn_reference, 257),
    "allen-cahn-5t": (_slow_allen_cahn, lambda x, t: allen_cahn_reference(x, t / 5), 257),
}


def check_settings(problem: Problem, settings: Mapping[str, Any]) -> None:
    """Refuse a mistake in the keys of `[solve]` before any run starts."""
    run_from(problem, settings)
    method = settings.get("method", problem.settings.get("method", "auto"))
    if method != "auto":
        configured(method, {key: value for key, value in settings.items() if key not in RUN_KEYS})


def _unhurried(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A set number of steps is not cut short by the default time limit, which would depend on the machine."""
    return ({"time_limit": np.inf} if settings.get("steps") else {}) | dict(settings)


@dataclass(frozen=True)
class Equation:
    """Scored against a named reference, or else `[exact]`, or else a spectral solve."""

    problem: Problem
    reference: str | None = None

    def check(self, settings: Mapping[str, Any]) -> None:
        if self.problem.eigenvalue:
            raise ProblemError("a study scores fields, and an eigenfunction has no scale of its own: use riesz sweep")
        check_settings(self.problem, settings)

    def solver(self, settings: Mapping[str, Any], seed: int) -> Solver:
        return partial(solve, self.problem, seed=seed, estimate=False, **_unhurried(settings))

    @cached_property
    def truth(self) -> Truth:
        problem, domain = self.problem, self.problem.domain
        if self.reference:
            _, function, count = REFERENCES[self.reference]
            axes = map(np.linspace, domain.low, domain.high, (count, 101))
            points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
            return Truth(points, problem.fields, function(*points.T)[None], f"the reference {self.reference}")
        points, names = (
            domain.sample(_POINTS, np.random.default_rng(_SEED)),
            run_from(problem, problem.settings).measure,
        )
        if known := tuple(name for name in names if name in problem.exact):
            return Truth(points, known, np.array([evaluate(problem.exact[name], points) for name in known]), "[exact]")
        found = self._spectral(names)
        values = found.result.trial.derivatives(points, [Derivative(name) for name in names])
        return Truth(points, names, values, f"a spectral solve with an estimated error of {found.error:.0e}")

    def _spectral(self, names: tuple[str, ...]) -> Solution:
        try:
            plain = self.problem.replace(solve={"measure": list(names)})
            return solve(plain, "spectral", 1e-7 if plain.domain.dimension < 3 else 1e-5, time_limit=_REFERENCE_SECONDS)
        except (ConvergenceError, UnsuitedError) as error:
            best = getattr(error, "solution", None)
            if best and best.error is not None and best.error <= _WORST_REFERENCE:
                return best
            raise ProblemError(
                f"nothing to score the runs against: give the problem an [exact] table. {error}"
            ) from None


@dataclass(frozen=True)
class Function:
    """`riesz.fit` on the values and gradients of a formula, at `samples` uniform points that the seed fixes.

    With `teacher`, the settings of one fit to the formula, that network takes the formula's place: distillation.
    """

    problem: Problem  # no statements, and the formula as [exact] u
    teacher: Mapping[str, Any] | None = None

    def check(self, settings: Mapping[str, Any]) -> None:
        from riesz.neural.parts import part
        from riesz.solving.fit import fit

        known = signature(fit).parameters.keys() - {"data", "inputs", "outputs", "domain", "progress", "score"}
        for table in (settings, self.teacher or {}):
            for key in table.keys() - known:
                raise unknown("setting of a fit", key, known)
            for kind in ("network", "optimizer"):
                part(kind, table.get(kind))
            run_from(self.problem, table)
            number("samples", table.get("samples"), 5, 1e6, whole=True)
            number("order", table.get("order"), 0, 1, whole=True)

    def solver(self, settings: Mapping[str, Any], seed: int) -> Solver:
        return self._fit(self._source, settings, seed)

    @cached_property
    def truth(self) -> Truth:
        points = self.problem.domain.sample(_POINTS // 4, np.random.default_rng(_SEED))
        return Truth(
            points, ("u",), self._source(points, [Derivative("u")]), "the teacher" if self.teacher else "[exact]"
        )

    @cached_property
    def _source(self) -> Callable[..., np.ndarray]:
        return (
            self._fit(self._formula, self.teacher, _SEED)().result.trial.derivatives if self.teacher else self._formula
        )

    def _formula(self, points: np.ndarray, wanted: list[Derivative]) -> np.ndarray:
        return np.array([evaluate(differentiate(self.problem.exact["u"], *key.axes), points) for key in wanted])

    def _fit(self, source: Callable[..., np.ndarray], settings: Mapping[str, Any], seed: int) -> Solver:
        from riesz.solving.fit import fit

        domain = self.problem.domain
        settings = dict[str, Any](holdout=0, seed=seed) | _unhurried(settings)
        unit = np.random.default_rng([seed, 7]).random((settings.pop("samples", 2000), domain.dimension))
        points = domain.low + unit * domain.extent
        points = points[domain.contains(points)]
        wanted = {"u": Derivative("u")} | {f"u_{name}": Derivative("u", (i,)) for i, name in enumerate(domain.names)}
        columns = dict(zip(domain.names, points.T)) | dict(zip(wanted, source(points, list(wanted.values()))))
        return partial(fit, columns, domain.names, "u", domain=self.problem.spec["domain"], **settings)
