"""The problem files that ship with riesz, in a folder for each subject."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from riesz.errors import unknown

if TYPE_CHECKING:
    from riesz.problem import Problem


def files() -> dict[str, Path]:
    """Each example's file, by name."""
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*/*.toml"))}


def file_of(name: str) -> Path:
    if name not in (known := files()):
        raise unknown("example", name, known)
    return known[name]


def example(name: str, /, **let: Any) -> Problem:
    """The example of this name. Keywords replace values of its `[let]`."""
    from riesz.problem import Problem

    return Problem.from_file(file_of(name), **let)
