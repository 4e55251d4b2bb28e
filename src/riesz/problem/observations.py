"""Reading `[data]`: measurements from a file or from arrays."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from riesz.errors import ProblemError, unknown
from riesz.geometry.placing import describe_outside, place
from riesz.problem.expr import Expr, find
from riesz.problem.tables import read_table

if TYPE_CHECKING:
    from riesz.problem.problem import Problem


class Observations(NamedTuple):
    """Measured `values` (n,) of one expression at `points` (n, coordinates)."""

    text: str
    expr: Expr
    points: np.ndarray
    values: np.ndarray


def read_observations(problem: Problem, data: Mapping[str, Any]) -> tuple[Observations, ...]:
    """Every column that is an expression of the fields is observed, at the rows where it has a value."""
    domain = problem.domain
    columns, source, where = _columns(problem, data)
    observed = [header for header in columns if header not in domain.names]
    if missing := [name for name in domain.names if name not in columns]:
        raise ProblemError(f"{source} has no column for the coordinate {missing[0]}")
    points, inside = place(domain, np.column_stack([columns[name] for name in domain.names]))
    measured = np.any([~np.isnan(columns[header]) for header in observed], axis=0)
    if not measured.any():
        raise ProblemError(f"{source} has no observation. Name a column after a field, such as {problem.fields[0]}")
    for row, axis in np.argwhere(np.isnan(points) & measured[:, None])[:1]:
        raise ProblemError(f"{source}, {where(row)}: the observation has no {domain.names[axis]}")
    if len(outside := np.flatnonzero(measured & ~inside)):
        raise ProblemError(
            f"{source}: {len(outside):,} of {measured.sum():,} observations lie outside the domain. The first is in "
            f"{where(outside[0])}: {describe_outside(domain, points[outside[0]])}. Remove them, or widen the domain"
        )
    rows = {header: ~np.isnan(columns[header]) for header in observed}
    return tuple(
        Observations(header, problem.expression(header), points[keep], columns[header][keep])
        for header, keep in rows.items()
        if keep.any()
    )


def as_columns(observations: Sequence[Observations], names: Sequence[str]) -> dict[str, np.ndarray]:
    """The `data` that gives these observations with no file."""
    columns = dict(zip(names, np.vstack([item.points for item in observations]).T))
    for item in observations:
        parts = [other.values if other is item else np.full(len(other.values), np.nan) for other in observations]
        columns[item.text] = np.concatenate(parts)
    return columns


def _observable(problem: Problem, header: str) -> bool:
    try:
        expr = problem.expression(header)
    except ProblemError:
        return False
    if find(expr, "normal", "integral", "delta"):
        raise ProblemError(f"'{header}' cannot be observed: use the fields and their derivatives, such as u_x")
    return bool(find(expr, "field"))


def _columns(problem: Problem, data: Mapping[str, Any]) -> tuple[Mapping[str, np.ndarray], str, Callable[[int], str]]:
    """The columns, the name of their source, and how to name a row of it."""
    names = [*problem.domain.names, *problem.fields]
    if "file" in data:
        for key in data.keys() - {"file"}:
            raise unknown("key in [data]", key, ["file"])
        if not isinstance(data["file"], str | PathLike):
            raise ProblemError("[data] file must be the name of a CSV file, in quotes")
        table = read_table(str(data["file"]), names, lambda header: _observable(problem, header))
        source = str(data["file"]) + (f" (ignoring {', '.join(table.ignored[:8])})" if table.ignored else "")
        return table, source, lambda row: f"line {table.lines[row]}"
    for key in data:
        if key not in names and not (isinstance(key, str) and _observable(problem, key)):
            raise unknown("key in [data]", key, ["file", *names])
    try:
        arrays = np.broadcast_arrays(*(np.asarray(value, float) for value in data.values()))
    except (TypeError, ValueError):
        raise ProblemError("the columns of data must be numbers, in arrays of one length") from None
    if any(np.isinf(array).any() for array in arrays):
        raise ProblemError("the columns of data must be finite. Write NaN for a missing value")
    return {key: array.ravel() for key, array in zip(data, arrays)}, "data", lambda row: f"row {row}"
