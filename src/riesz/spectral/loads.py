"""Point loads in two and three dimensions, whose singular response is known and is taken out of the problem."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from riesz.errors import UnsuitedError
from riesz.problem import Problem
from riesz.problem.calculus import differentiate
from riesz.problem.expr import ZERO, Expr, add, apply, coordinate, find, rewrite
from riesz.problem.formula import evaluate
from riesz.problem.statements import Statement
from riesz.problem.weak import Load


@lru_cache(maxsize=16)
def singular_parts(problem: Problem) -> dict[str, Expr]:
    """For each field with point loads, the sum of their fundamental solutions."""
    parts: dict[str, Expr] = {}
    for statement in problem.equations:
        for load in statement.loads:
            if len(load.levels) > 1:
                name, response = _response(problem, statement, load)
                parts[name] = parts.get(name, ZERO) + response
    return parts


def without_singular_parts(problem: Problem, expr: Expr) -> Expr:
    """The expression in terms of what is left of each field."""
    parts = singular_parts(problem)

    def shifted(item: Expr) -> Expr:
        if item.op == "field" and item.value.field in parts:
            return item + differentiate(parts[item.value.field], *item.value.axes)
        return item

    return rewrite(expr, shifted) if parts and find(expr, "field") else expr


def _response(problem: Problem, statement: Statement, load: Load) -> tuple[str, Expr]:
    domain, formula, count = problem.domain, statement.formula, len(load.levels)

    def refuse(reason: str) -> UnsuitedError:
        return UnsuitedError(f'the spectral method cannot treat the point load in "{statement.text}": {reason}')

    slopes = [[differentiate(level, axis) for axis in range(domain.dimension)] for level in load.levels]
    if any(slope.op != "number" for row in slopes for slope in row) or load.weight.has_unknowns:
        raise refuse("its place must be fixed, as in delta(x - 0.3)*delta(y), and its size known")
    gradient = np.array([[slope.value for slope in row] for row in slopes])
    axes = np.flatnonzero(gradient.any(axis=0)).tolist()
    if len(axes) != count or domain.time in axes:
        raise refuse("it needs one delta for each of its coordinates, and none in time")
    point = (domain.low + domain.high) / 2
    point[axes] -= np.linalg.solve(gradient[:, axes], [evaluate(level, point[None])[0] for level in load.levels])
    if not domain.contains(point[None])[0]:
        return problem.fields[0], ZERO
    around = point + 1e-6 * domain.extent * np.vstack([np.eye(len(point))[axes], -np.eye(len(point))[axes]])
    if not domain.contains(around).all():
        raise refuse("it lies on the boundary")
    terms = [(item, slope) for item, slope in zip(formula.derivatives, formula.partials) if set(item.axes) <= set(axes)]
    top = max((len(item.axes) for item, _ in terms), default=0)
    leading = {item: slope for item, slope in terms if len(item.axes) == top}
    names = {item.field for item in leading}
    others = [item for item in problem.equations if item is not statement and item.fields & names]
    coupled = any(len(d.axes) >= top - 1 for item in others for d in item.formula.derivatives if d.field in names)
    if len(names) != 1 or coupled or any(slope.has_unknowns for slope in leading.values()):
        raise refuse("the highest derivatives must be linear, and of one field. Spread the load over a small disc")
    if any(
        np.ptp(evaluate(slope, around)) > 1e-3 * np.abs(evaluate(slope, around)).max() for slope in leading.values()
    ):
        raise refuse("it lies on an interface")

    def at_point(expr: Expr) -> Expr:
        places = {coordinate(axis): point[axis] for axis in axes}
        return rewrite(expr, lambda item: ZERO + places[item] if item in places else item)

    if any(at_point(slope).op != "number" for slope in leading.values()):
        raise refuse("the leading coefficients must not change along the other coordinates")
    values = {item.axes: at_point(slope).value for item, slope in leading.items()}
    strength = at_point(load.weight) / abs(np.linalg.det(gradient[:, axes]))
    response = _fundamental(values, axes, [coordinate(axis) - point[axis] for axis in axes], domain.extent[axes].max())
    if response is None:
        raise refuse("the operator must be elliptic of second order, or lap(lap(u)) in the plane")
    return names.pop(), -strength * response


def _fundamental(terms: dict[tuple[int, ...], float], axes: list[int], offset: list[Expr], size: float) -> Expr | None:
    """The function that these leading terms turn into a unit point load."""
    if len(next(iter(terms))) == 4:
        x, y = axes[:2]
        scale = terms.get((x,) * 4, 0)
        if len(axes) > 2 or terms != {(x,) * 4: scale, (x, x, y, y): 2 * scale, (y,) * 4: scale}:
            return None
        square = offset[0] ** 2 + offset[1] ** 2 + 1e-60 * size**2
        return square * apply("log", square / size**2) / (16 * np.pi * scale)
    matrix = np.array([[terms.get((min(a, b), max(a, b)), 0) / (1 + (a != b)) for b in axes] for a in axes])
    sign = np.sign(matrix[0, 0])
    if np.linalg.eigvalsh(sign * matrix)[0] <= 0:
        return None
    volume = np.linalg.det(sign * matrix) ** (1 / len(axes))
    metric = np.linalg.inv(sign * matrix) * volume
    square = add(*(metric[i, j] * a * b for i, a in enumerate(offset) for j, b in enumerate(offset)))
    if len(axes) == 2:
        return apply("log", square / size**2) * (sign / (4 * np.pi * volume))
    return square**-0.5 * (-sign / (4 * np.pi * volume))
