"""Expressions on a grid, for plots and export."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from riesz.errors import ProblemError
from riesz.geometry import Domain
from riesz.geometry.placing import place
from riesz.problem.expr import Expr, field
from riesz.solution.evaluation import in_range, read_points, spell_out

if TYPE_CHECKING:
    from riesz.solution.solution import Solution, Texts

MAX_POINTS = 20_000_000
_EXPORT_POINTS = {0: 1, 1: 1001, 2: 201, 3: 41, 4: 21}  # along each axis, by the number of axes


class Grid(NamedTuple):
    """`values` has one dimension for each of `axes`, and is NaN off the shape. The other coordinates are `fixed`."""

    axes: dict[str, np.ndarray]
    fixed: dict[str, float]
    values: dict[str, np.ndarray]
    exprs: list[Expr]  # what `values` are the values of


def quantities(solution: Solution, of: Texts) -> dict[str, Expr]:
    """The fields, or these expressions, by label. The components of a vector are numbered from 1."""
    if not of:
        return {name: field(name) for name in solution.problem.fields}
    found: dict[str, Expr] = {}
    for text in [of] if isinstance(of, str) else of:
        parts = solution.problem.components(text)
        found |= {text if len(parts) == 1 else f"{text}[{i}]": part for i, part in enumerate(parts, 1)}
    return found


def free_names(domain: Domain, at: Mapping[str, Any]) -> list[str]:
    """The coordinates that `at` does not fix: space first and parameters last."""
    given = spell_out(domain, at)
    axes = sorted(range(domain.dimension), key=lambda axis: axis in domain.parameters)
    return [domain.names[axis] for axis in axes if np.ndim(given.get(domain.names[axis], [])) > 0]


def along(domain: Domain, name: str, shares: Sequence[float] | np.ndarray | float) -> np.ndarray:
    axis = domain.names.index(name)
    return domain.low[axis] * (1 - np.asarray(shares)) + domain.high[axis] * np.asarray(shares)


def sample(
    solution: Solution, exprs: Mapping[str, Expr], names: Sequence[str], count: int, at: Mapping[str, Any]
) -> Grid:
    """Along `names`, take the list in `at` or else `count` values. Hold the rest as in `at`, or else at mid-range."""
    domain = solution.problem.domain
    given = spell_out(domain, at)
    for name, value in given.items():
        in_range(domain, {name: value})
    sizes = [given[name].size if name in given else count for name in names]
    if not 0 < math.prod(sizes) <= MAX_POINTS:
        raise ProblemError(f"a grid takes 1 to {MAX_POINTS:,} points. Ask for fewer, or hold some coordinates fixed")
    axes = {
        name: given[name].ravel() if name in given else along(domain, name, np.linspace(0, 1, count)) for name in names
    }
    rest = {name: given.get(name, along(domain, name, 0.5)) for name in domain.names if name not in axes}
    for name, value in rest.items():
        if value.size != 1:
            raise ProblemError(f"{name} must be one number here")
    fixed = {name: value.item() for name, value in rest.items()}
    coordinates = fixed | dict(zip(axes, np.meshgrid(*axes.values(), indexing="ij", sparse=True)))
    values = solution.evaluator.evaluate(list(exprs.values()), coordinates, "nan")
    if np.isnan(values).all() and domain.shape and not place(domain, read_points(domain, coordinates, ())[0])[1].any():
        raise ProblemError("no point of the grid lies in the domain's shape. Choose another slice, or more points")
    return Grid(axes, fixed, dict(zip(exprs, values)), list(exprs.values()))


def export_grid(solution: Solution, of: Texts, points: int | None, at: Mapping[str, Any]) -> Grid:
    domain = solution.problem.domain
    free = free_names(domain, at)
    if points is not None and (not isinstance(points, int | np.integer) or points < 2):
        raise ProblemError("points must be a whole number of at least 2")
    count = points or _EXPORT_POINTS.get(len(free), 11)
    return sample(solution, quantities(solution, of), [name for name in domain.names if name in free], count, at)
