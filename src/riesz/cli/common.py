"""What the commands share: their options, reading problems and solutions, and care for files that exist."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from riesz.errors import ProblemError

if TYPE_CHECKING:
    from riesz.problem import Problem
    from riesz.solution import Solution

BAD_INPUT, MISSED, INTERRUPTED = 2, 3, 130
MAX_RANGE = 10_000_000

Source = Annotated[str, typer.Argument(metavar="FILE|EXAMPLE", help="A problem file, or the name of an example.")]
Saved = Annotated[Path, typer.Argument(metavar="SOLUTION", help="A file written by solve --out.")]
Sets = Annotated[list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change a value of [let].")]
Of = Annotated[list[str] | None, typer.Option("--of", metavar="EXPRESSION", help="In place of the fields.")]
At = Annotated[
    list[str] | None,
    typer.Option("--at", metavar="NAME=VALUES", help="A coordinate: t=0.5, t=0,0.5,1 or t=LOW:HIGH:COUNT."),
]
Mode = Annotated[int | None, typer.Option(metavar="K", help="The eigenfunction, counted from 0.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def printable(text: str) -> str:
    """Text from a file must not steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def pairs(items: Sequence[str] | None, option: str) -> dict[str, Any]:
    """NAME=VALUE items. A value is a number, true, false or a [list] where it reads as one, and text otherwise."""
    import tomllib

    found = {}
    for name, text in _split(items, option).items():
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except (ValueError, RecursionError):
            value = text
        found[name] = value
    return found


def _split(items: Sequence[str] | None, option: str) -> dict[str, str]:
    found = {}
    for item in items or []:
        name, _, text = (part.strip() for part in item.partition("="))
        if not (name and text):
            raise ProblemError(f"write {option} NAME=VALUE, not '{item}'")
        if name in found:
            raise ProblemError(f"{option} gives {name} twice")
        found[name] = text
    return found


def read_problem(source: str, sets: Sequence[str] | None = None) -> Problem:
    """A file wins over an example of the same name."""
    from riesz.examples import file_of
    from riesz.problem import Problem

    let = pairs(sets, "--set")
    if os.path.isfile(source) or not re.fullmatch(r"[\w-]+", source):
        return Problem.from_file(source, **let)
    try:
        path = file_of(source)
    except ProblemError as error:
        raise ProblemError(f"no such file, and an {error} See 'riesz examples'") from None
    return Problem.from_file(path, **let)


def read_solution(path: Path, mode: int | None = None) -> Solution:
    from riesz.solution import load, report

    if path.suffix == ".toml":
        raise ProblemError(f"{path} is a problem, not a solution. First run: riesz solve {path} --out {path.stem}.npz")
    solution = load(path)
    if solution.missed:
        note(f"warning: {path} is {report.status(solution)}")
    return solution if mode is None else solution.mode(mode)


def read_coordinates(problem: Problem, items: Sequence[str] | None) -> dict[str, Any]:
    """A number or an array for each coordinate named. Numbers may be expressions, such as pi/2."""
    import numpy as np

    def numbers(text: str) -> list[float]:
        parts = problem.components(f"[{text}]")
        if any(part.op != "number" for part in parts):
            raise ProblemError(f"a coordinate takes numbers, not '{text}'")
        return [part.value for part in parts]

    found: dict[str, Any] = {}
    for name, text in _split(items, "--at").items():
        values = numbers(text.replace(":", ","))
        if ":" not in text:
            found[name] = values[0] if len(values) == 1 else np.array(values)
        elif len(values) == 3 and values[2].is_integer() and 2 <= values[2] <= MAX_RANGE:
            found[name] = np.linspace(values[0], values[1], int(values[2]))
        else:
            raise ProblemError(f"write a range as {name}=LOW:HIGH:COUNT, with a count from 2 to {MAX_RANGE:,}")
    return found


def check_output(path: Path | None, suffixes: Sequence[str] = (), inputs: Sequence[Any] = ()) -> None:
    """Refuse a bad path before any work is done."""
    from riesz.solution.files import writable

    if path is not None and writable(path, suffixes).resolve() in [Path(item).resolve() for item in inputs if item]:
        raise ProblemError(f"cannot write {path}: the command also uses it for something else")


def unused(path: Path, label: str) -> Path:
    """A name beside `path` that no file has."""
    names = (path.with_name(f"{path.stem}.{label}{n if n > 1 else ''}{path.suffix}") for n in count(1))
    return next(name for name in names if not os.path.lexists(name))


@contextmanager
def keeping_old(path: Path) -> Iterator[None]:
    """Around the writing of a result: what `path` held lives on under another name, unless the two are the same."""
    import filecmp
    import shutil

    from riesz.solution.files import atomically

    if not path.is_file() or not path.stat().st_size:
        yield
        return
    old = unused(path, "old")
    with atomically(old) as draft:
        shutil.copy2(path, draft)
    try:
        yield
    finally:
        if filecmp.cmp(path, old, shallow=False):
            old.unlink()
        else:
            note(f"the earlier {path} is now {old}")


@contextmanager
def progress(label: str) -> Iterator[Callable[[Mapping[str, Any]], None]]:
    """Give a function that shows a row of the history on stderr, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda row: None
        return
    from rich.console import Console
    from rich.text import Text

    def show(row: Mapping[str, Any]) -> None:
        parts = [f"{key} {value:.3g}" if isinstance(value, float) else f"{key} {value}" for key, value in row.items()]
        status.update(Text("  ".join([label, *(part for part in parts if not part.endswith(" None"))])))

    with Console(stderr=True).status(Text(label), refresh_per_second=4) as status:
        yield show
