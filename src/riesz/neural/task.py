"""What one network has to solve: a problem, or one window of its time."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riesz.geometry import Domain, Surface
from riesz.neural.loss import Probe
from riesz.neural.trial import Net
from riesz.problem import Problem
from riesz.problem.expr import Derivative, Expr, field
from riesz.problem.formula import compiled, evaluate
from riesz.problem.regions import Region
from riesz.problem.statements import Statement


@dataclass(frozen=True, eq=False)
class Task:
    problem: Problem
    domain: Domain
    before: Net | None = None  # the previous window's net, which supplies the initial values

    @cached_property
    def conditions(self) -> dict[Statement, Region]:
        placed = {item: item.region for item in self.problem.conditions if item.region}
        return {
            item: region for item, region in placed.items() if not (self.before and self.domain.time in region.pins)
        }

    @cached_property
    def interfaces(self) -> list[Expr]:
        """Those of all the equations, since a kink in one field passes into the others."""
        return list(dict.fromkeys(level for item in self.problem.equations for level in item.interfaces))

    @property
    def start(self) -> Region:
        """The first instant."""
        return Region(pins={self.domain.dimension - 1: float(self.domain.low[-1])})

    def inherited(self, count: int, rng: np.random.Generator) -> dict[str, Probe]:
        """The previous window's values and time derivatives, as conditions at the first instant."""
        if not self.before:
            return {}
        points, time = self.start.sample(self.domain, count, rng).points, self.domain.dimension - 1
        leaves = [field(name, [time] * k) for name, orders in self.problem.orders.items() for k in range(orders[time])]
        return {f"start {leaf.value}": Probe(leaf, points, target=self.before.value(leaf, points)) for leaf in leaves}

    @cached_property
    def can_split(self) -> bool:
        """Whether the problem runs forward in time from data at its first instant."""
        problem, time = self.problem, self.domain.time
        if time is None or time in self.domain.periodic or problem.observations or problem.unknown:
            return False
        pins = [item.region.pins[time] for item in problem.conditions if item.region and time in item.region.pins]
        instants = [level for item in problem.equations for level in item.interfaces if level.reach == 1 << time]
        return bool(pins) and all(pin == problem.domain.low[time] for pin in pins) and not instants

    def fixes(self, statement: Statement) -> str | None:
        """The field whose values this condition gives, if that is all it does."""
        formula = statement.formula
        plain = len(formula.unknowns) == len(formula.derivatives) == 1 and not formula.derivatives[0].axes
        return formula.derivatives[0].field if plain and formula.linear else None

    def is_held(self, name: str, surface: Surface) -> np.ndarray:
        """Which of these boundary points have the values of this field given."""
        regions = [
            region for item, region in self.conditions.items() if region.on_boundary and self.fixes(item) == name
        ]
        inside = (region.contains(self.domain, surface.points, surface.normals) for region in regions)
        return np.any([np.zeros(len(surface.points), bool), *inside], axis=0)

    def first_guess(self, name: str, points: np.ndarray) -> np.ndarray:
        """Where a nonlinear iteration starts: the guess, the initial values, or the mean of the given values."""
        frozen = np.column_stack([points[:, :-1], np.full(len(points), self.domain.low[-1])])
        if self.before:
            return self.before.derivatives(frozen, [Derivative(name)])[0]
        if name in self.problem.guess:
            return evaluate(self.problem.guess[name], points)
        means = [item.values.mean() for item in self.problem.observations if item.expr is field(name)]
        for item, region in self.conditions.items():
            if self.fixes(item) == name:
                initial = self.domain.time is not None and region.pins == self.start.pins and not region.tests
                where = (frozen, None) if initial else region.sample(self.domain, 64, np.random.default_rng(0))[:2]
                offset, slope = item.formula.at(*where).linearise([0.0])
                if initial:
                    return -offset / slope[0]
                means += [np.mean(-offset / slope[0])] * bool(len(offset))
        return np.full(len(points), np.mean(means) if means else 0.0)

    @cached_property
    def sizes(self) -> dict[str, float]:
        """A rough size for each field, from balancing the terms of each statement. Networks work in these units."""
        rng, problem = np.random.default_rng(0), self.problem
        inside = self.domain.sample(512, rng)
        given = [
            Probe(item.residual, *region.sample(self.domain, 128, rng)[:2]) for item, region in self.conditions.items()
        ]
        given += [Probe(item.expr, item.points, target=item.values) for item in problem.observations]
        given += [*self.inherited(128, rng).values(), *(Probe(field(n) - e, inside) for n, e in problem.guess.items())]
        equations = [Probe(item.residual, inside) for item in problem.equations]
        sizes = dict.fromkeys(problem.fields, 0.0)
        for probe in [*given, *equations]:
            drive, responses = self._balance(probe, sizes)
            for name, response in responses.items():
                sizes[name] = max(sizes[name], drive / response)
        for _ in problem.fields:  # a field with no data of its own is driven by the others
            balances = [self._balance(probe, sizes)[1] for probe in equations]
            for name in [name for name in sizes if not sizes[name]]:
                drives = [
                    max(sizes[other] * row[other] for other in row) / row[name] for row in balances if name in row
                ]
                sizes[name] = min(filter(None, drives), default=0.0)
        return {name: size or 1.0 for name, size in sizes.items()}

    def _balance(self, probe: Probe, sizes: dict[str, float]) -> tuple[float, dict[str, float]]:
        """The size of a statement's data, and of its response to a unit of each field that varies as fast."""
        formula, extent = compiled(probe.expr), self.domain.extent
        others = [self.problem.unknown.get(leaf.value, 0.0) for leaf in formula.unknowns[len(formula.derivatives) :]]
        zeros = [*np.zeros(len(formula.derivatives)), *others]
        at = formula.at(probe.points, probe.normals)
        data = at.value(zeros)
        rates = np.pi / extent
        if probe.normals is None and _size(data) and self.domain.dimension <= 3:
            shifted = (formula.at(probe.points + 1e-6 * step).value(zeros) for step in np.diag(extent))
            rates = np.maximum(rates, [_size(other - data) / _size(data) for other in shifted] / (1e-6 * extent))
        slopes = at.linearise(
            [*(sizes[name] * rates[list(axes)].prod() for name, axes in formula.derivatives), *others]
        )[1]
        responses: dict[str, float] = {}
        for (name, axes), slope in zip(formula.derivatives, slopes):
            responses[name] = responses.get(name, 0.0) + _size(slope) * rates[list(axes)].prod()
        leading = {name for name, axes in formula.derivatives if axes} or set(responses)
        return _size(data - probe.target), {name: size for name, size in responses.items() if size and name in leading}


def _size(values: np.ndarray) -> float:
    finite = values[np.isfinite(values)]
    return float(np.abs(finite).mean()) if len(finite) else 0.0
