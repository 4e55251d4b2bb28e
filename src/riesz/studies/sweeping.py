"""One problem over a grid of `let` values, into one table."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from riesz.errors import ConvergenceError, ProblemError
from riesz.problem import Problem
from riesz.solving import solve
from riesz.solving.runs import Progress
from riesz.studies.engine import Job, Record, Work, check_count, finite, gather, write_text
from riesz.studies.subjects import check_settings
from riesz.studies.tables import as_csv


def sweep(
    problem: Problem,
    grid: Mapping[str, Sequence[Any]],
    of: str | Sequence[str] = (),
    at: Mapping[str, float] | None = None,
    *,
    out: str | Path | None = None,
    workers: int | None = 0,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> list[dict[str, Any]]:
    """Solve at every combination of the values in `grid`, with the keys of `[solve]` as keywords. One row for each.

    Each expression `of` is read at the coordinates `at`, and integrated over all the others. A solve that fails
    keeps its row, with the reason and no results. `out`, `workers` and `scheduler` are as in `study`.
    """
    texts, at = [of] if isinstance(of, str) else list(of), dict(at or {})
    if not grid or not all(np.ndim(values) == 1 and len(values) for values in grid.values()):
        raise ProblemError("a sweep needs a list of values for at least one name of [let], such as {'nu': [0.1, 0.2]}")
    check_count(math.prod(map(len, grid.values())))
    lists = [values.tolist() if isinstance(values, np.ndarray) else values for values in grid.values()]
    members = [dict(zip(grid, values)) for values in product(*lists)]
    _check(problem, members[0], texts, at, settings)

    def work(let: dict[str, Any]) -> Work:
        return partial(_member, problem, let, texts, at, settings)

    jobs = [
        Job(
            ", ".join(f"{k} = {v}" for k, v in let.items()),
            ["sweep", problem, let, texts, at, settings],
            partial(work, let),
        )
        for let in members
    ]
    rows = [
        let | {_beside(key, let): value for key, value in record.items() if key != "retry"}
        for let, record in zip(members, gather(jobs, out, workers, scheduler, progress))
        if record
    ]
    if out is not None:
        write_text(Path(out, "sweep.csv"), as_csv(rows))
        write_text(Path(out, "sweep.json"), json.dumps(rows, indent=1, default=float))
    return rows


def _beside(key: str, taken: Any) -> str:
    """A column's name, in brackets if another has it."""
    return f"({key})" if key in taken else key


def _check(problem: Problem, let: dict[str, Any], texts: list[str], at: dict[str, Any], settings: Any) -> None:
    first = problem.with_let(**let)
    check_settings(first, settings)
    for text in texts:
        first.expression(text)
    for name, value in at.items():
        if name not in first.domain.names or np.ndim(value):
            raise ProblemError(f"'at' takes one number for some of the coordinates {', '.join(first.domain.names)}")
    if at and not texts:
        raise ProblemError("name what to read at those coordinates, such as --of u")


def _member(problem: Problem, let: dict[str, Any], texts: list[str], at: dict[str, Any], settings: Any) -> Record:
    try:
        solution = solve(problem.with_let(**let), **settings)
    except ConvergenceError as error:
        return {"failure": str(error)}
    read = solution.evaluate if len(at) == solution.problem.domain.dimension else solution.integrate
    results = solution.constants | {f"{problem.eigenvalue} {k}": value for k, value in enumerate(solution.eigenvalues)}
    results |= {text: read(text, **at) for text in texts}
    facts: Record = {"error": solution.error, "true error": finite(solution.true_error), "seconds": solution.seconds}
    facts |= {"method": solution.method, "failure": None}
    return {_beside(name, [*facts, "retry"]): finite(value) for name, value in results.items()} | facts
