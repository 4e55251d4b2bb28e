"""What `fit` learns from: a table, arrays, or a teacher function."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations_with_replacement
from os import PathLike
from typing import Any

import numpy as np

from riesz.errors import ProblemError, unknown
from riesz.geometry.domain import is_space
from riesz.neural.surrogate import Samples
from riesz.problem import Problem
from riesz.problem.expr import Derivative
from riesz.problem.tables import read_table, respell

MAX_TEACHER_VALUES = 100_000_000
Names = Sequence[str] | None


def from_columns(data: Any, inputs: Names, outputs: Names, domain: Mapping[str, Any] | None) -> tuple[Problem, Samples]:
    if domain:
        names = Problem.of_fields(["u_"], domain).domain.names
        if inputs and set(inputs) != set(names):
            raise ProblemError(f"the domain has {', '.join(names)}, and the inputs are {', '.join(inputs)}")
        inputs = names
    columns, where = _columns(data, [*(inputs or "xyzt"), *(outputs or "u")])
    inputs, outputs = _roles(list(columns), inputs, outputs)
    columns = {respell(header, [*inputs, *outputs]): column for header, column in columns.items()}
    for name in [*inputs, *outputs]:
        if name not in columns:
            raise unknown("column", name, columns)
        if np.isnan(columns[name]).all():
            raise ProblemError(f"the column '{name}' is empty")
    ranges = {name: [float(np.nanmin(columns[name])), float(np.nanmax(columns[name]))] for name in inputs}
    for name in [name for name in inputs if ranges[name][0] == ranges[name][1] and not domain]:
        raise ProblemError(f"the input '{name}' has only one value: name the inputs without it")
    problem = Problem.of_fields(outputs, domain or ranges)
    known = {}
    for header in columns:
        if header in outputs or (header not in inputs and header.rpartition("_")[0] in outputs):
            try:
                known[problem.expression(header).value] = columns[header]
            except ProblemError:
                continue  # such as u_error
    points = np.column_stack([columns[name] for name in problem.domain.names])
    used = np.any([~np.isnan(column) for column in known.values()], axis=0)
    for row in np.flatnonzero(used & ~problem.domain.contains(points))[:1]:
        empty = [name for name, value in zip(problem.domain.names, points[row]) if np.isnan(value)]
        raise ProblemError(
            f"{where(row)}: " + (f"the input '{empty[0]}' is empty" if empty else "it lies outside the domain")
        )
    return problem, Samples(points, known).take(used)


def _columns(data: Any, names: Sequence[str]) -> tuple[Mapping[str, np.ndarray], Callable[[int], str]]:
    if isinstance(data, str | PathLike):
        table = read_table(str(data), names)
        return table, lambda row: f"{data}, line {table.lines[row]}"
    try:
        columns = {str(name): np.asarray(data[name]).astype(float, casting="same_kind").ravel() for name in data}
    except (TypeError, ValueError, IndexError):
        raise ProblemError(
            "fit takes a file, a function, or columns of real numbers such as {'x': x, 'u': u}"
        ) from None
    if len({len(column) for column in columns.values()}) != 1 or any(np.isinf(c).any() for c in columns.values()):
        raise ProblemError("the columns must be finite and of one length. Write NaN for a missing value")
    return columns, lambda row: f"row {row}"


def _roles(headers: list[str], inputs: Names, outputs: Names) -> tuple[list[str], list[str]]:
    """What the user left unsaid, where the headers make it plain."""
    lower = {header.lower(): header for header in headers}
    letters = "|".join(map(re.escape, sorted(lower, key=len, reverse=True)))
    slopes = [(lower[m[1]], m[2]) for name in lower if (m := re.fullmatch(f"({letters})_((?:{letters})+)", name))]
    along = {lower[name] for _, suffix in slopes for name in re.findall(letters, suffix)}
    outputs = outputs or list(dict.fromkeys(base for base, _ in slopes))
    usual = [name for name in headers if name in along or is_space(name.lower()) or name.lower() == "t"]
    if not outputs:
        rest = [name for name in headers if name not in (inputs or usual)]
        outputs = rest if len(rest) == 1 else headers[1:] if len(headers) == 2 and not inputs else []
    inputs = inputs or [name for name in usual if name not in outputs] or headers[:1] * (len(headers) == 2)
    if not (inputs and outputs):
        raise ProblemError(f"say which of the columns {', '.join(headers[:20])} are the inputs and which the outputs")
    return list(inputs), list(outputs)


def from_teacher(
    teacher: Callable[[Any], Any], outputs: Names, domain: Mapping[str, Any] | None, order: int, count: int, seed: int
) -> tuple[Problem, Samples]:
    """The teacher takes one vector, of the coordinates in the order that `domain` names them."""
    import jax
    from jax.experimental import checkify

    if not domain:
        raise ProblemError("a function needs the domain to learn it on, such as domain={'x': (0, 1)}")
    space = Problem.of_fields(["u_"], domain).domain
    named = [name for name in domain if name in space.names]
    shuffle = [space.names.index(name) for name in named] if len(named) == space.dimension else slice(None)
    if count * space.dimension**order > MAX_TEACHER_VALUES:
        raise ProblemError(f"{count:,} samples of order {order} pass the limit of {MAX_TEACHER_VALUES:,} numbers")
    points, tensors = space.sample(count, np.random.default_rng(seed)), []

    def function(point: Any) -> Any:
        return jax.numpy.ravel(jax.numpy.asarray(teacher(point[np.arange(space.dimension)[shuffle]])))

    with jax.enable_x64():
        try:  # JAX would clamp an index past the end of the vector, and so teach another function
            checkify.checkify(function, checkify.index_checks)(jax.numpy.asarray(points[0]))[0].throw()
        except (TypeError, ValueError, IndexError, checkify.JaxRuntimeError) as error:
            raise ProblemError(
                f"the function must take one vector of {space.dimension} coordinate(s), and use jax.numpy: "
                f"{str(error).splitlines()[0]}"
            ) from None
        for _ in range(order + 1):
            tensors.append(np.asarray(jax.jit(jax.vmap(function))(points), float))
            function = jax.jacfwd(function)
    width = tensors[0].shape[1]
    outputs = outputs or (["u"] if width == 1 else [f"u{i + 1}" for i in range(width)])
    if len(outputs) != width or not all(np.isfinite(tensor).all() for tensor in tensors):
        raise ProblemError(f"the function must return {len(outputs)} finite value(s), with finite derivatives")
    known = {
        Derivative(name, axes): np.moveaxis(tensor, 0, -1)[(i, *axes)]
        for k, tensor in enumerate(tensors)
        for axes in combinations_with_replacement(range(space.dimension), k)
        for i, name in enumerate(outputs)
    }
    return Problem.of_fields(outputs, domain), Samples(points, known)
