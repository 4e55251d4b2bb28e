"""A study as data: problems, variants and seeds, from a TOML file, a preset or a dict."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from riesz.errors import ProblemError, unknown
from riesz.examples import file_of
from riesz.problem import Problem
from riesz.solving.runs import number
from riesz.studies.engine import MAX_RUNS, check_count
from riesz.studies.subjects import REFERENCES, Equation, Function

_KEYS = ("title", "seeds", "baseline", "solve", "problems", "variants")
_CASE_KEYS = ("source", "let", "reference", "function", "domain", "teacher", "samples", "solve", "target", "published")
_NOT_SETTINGS = {"seed", "problem", "progress", "score", "estimate"}
Table = dict[str, Any]


@dataclass(frozen=True)
class Case:
    subject: Equation | Function
    settings: dict[str, dict[str, Any]]  # for each variant
    target: float | None  # the error whose cost in steps and seconds is compared
    published: dict[str, float]


@dataclass(frozen=True)
class Design:
    title: str
    seeds: int
    cases: dict[str, Case]
    against: dict[str, list[str]]  # each variant, with those that it is tested against

    @property
    def runs(self) -> list[tuple[str, str, int]]:
        """Problem, variant and seed. Seed by seed, so that a study stopped early is still balanced."""
        return [(name, variant, seed) for seed in range(self.seeds) for name in self.cases for variant in self.against]


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.toml"))}


def read_design(
    source: str | Path | Mapping[str, Any], seeds: int | None = None, baseline: str | None = None
) -> Design:
    """`seeds` and `baseline` take the place of the study's own."""
    spec, folder = (source, Path()) if isinstance(source, Mapping) else _read_file(source)
    _table("the study", spec, _KEYS)
    problems, variants = (_table(f"[{key}]", spec.get(key, {})) for key in ("problems", "variants"))
    if not (problems and variants):
        raise ProblemError("a study needs at least one table [problems.NAME] and one table [variants.NAME]")
    count = number("seeds", spec.get("seeds", 3) if seeds is None else seeds, 1, MAX_RUNS, whole=True)
    variants = {name: _table(f"[variants.{name}]", table) for name, table in variants.items()}
    usual, against = baseline or spec.get("baseline", next(iter(variants))), {}
    for name, table in variants.items():
        own = table.pop("against", usual)
        others = [usual] if baseline else own if isinstance(own, list) else [own]
        for other in others:
            if not isinstance(other, str) or other not in variants:
                raise unknown("variant to compare with", other, variants)
        against[name] = [other for other in dict.fromkeys(others) if other != name]
    shared = _table("[solve]", spec.get("solve", {}))
    cases: dict[str, Case] = {}
    for name, table in problems.items():
        table = {"source": table} if isinstance(table, Problem | str | Path) else table
        with _naming(f"problem '{name}'"):
            cases |= _cases(name, _table("the problem", table, _CASE_KEYS), folder, shared, variants)
    check_count(count * len(cases) * len(variants))
    return Design(str(spec.get("title", "Study")), count, cases, against)


def _read_file(source: str | Path) -> tuple[dict[str, Any], Path]:
    """A file wins over a preset of the same name."""
    if not os.path.isfile(source) and str(source) not in presets():
        raise ProblemError(f"no such file, and an {unknown('preset', source, presets())}")
    path = Path(source) if os.path.isfile(source) else presets()[str(source)]
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig")), path.parent
    except (OSError, ValueError, RecursionError) as error:
        raise ProblemError(f"cannot read {path} as TOML: {error}") from None


def _table(what: str, value: Any, keys: Sequence[str] = ()) -> dict[str, Any]:
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        raise ProblemError(f"{what} must be a table of names and values")
    for key in value.keys() - set(keys or value):
        raise unknown(f"key in {what}", key, keys)
    return dict(value)


@contextmanager
def _naming(what: str) -> Iterator[None]:
    try:
        yield
    except ProblemError as error:
        raise ProblemError(f"{what}: {error}") from None


def _cases(name: str, table: Table, folder: Path, shared: Table, variants: Table) -> dict[str, Case]:
    """A fit makes one case for each of its counts of samples."""
    subject, shared = _subject(name, table, folder), shared | _table("solve", table.get("solve", {}))
    if "samples" not in table:
        return {name: _case(subject, table, shared, variants)}
    counts = table["samples"] if isinstance(table["samples"], list) else [table["samples"]]
    return {f"{name}, {n} points": _case(subject, table, shared | {"samples": n}, variants) for n in counts or [0]}


def _case(subject: Equation | Function, table: Table, shared: Table, variants: Table) -> Case:
    settings = {variant: shared | changes for variant, changes in variants.items()}
    for variant, keys in settings.items():
        with _naming(f"variant '{variant}'"):
            for key in keys.keys() & _NOT_SETTINGS:
                raise ProblemError(f"the study sets '{key}' itself")
            subject.check(keys)
    published = _table("published", table.get("published", {}), list(variants))
    published = {variant: number("a published error", value, 0, 1e9) for variant, value in published.items()}
    return Case(subject, settings, number("target", table.get("target"), 1e-15, 1e9), published)


def _subject(name: str, table: dict[str, Any], folder: Path) -> Equation | Function:
    kinds = [("reference",), ("function", "domain", "teacher", "samples"), ("source", "let")]
    if len(given := [next(key for key in kind if key in table) for kind in kinds if table.keys() & set(kind)]) > 1:
        raise ProblemError(f"'{given[0]}' and '{given[1]}' do not go together: each belongs to its own kind of problem")
    if "reference" in table:
        if str(table["reference"]) not in REFERENCES:
            raise unknown("reference", table["reference"], REFERENCES)
        return Equation(REFERENCES[table["reference"]][0](), table["reference"])
    if table.keys() & set(kinds[1]):
        if not {"function", "domain"} <= table.keys():
            raise ProblemError("a fit needs both 'function' and 'domain'")
        problem = Problem.from_spec({"domain": table["domain"], "exact": {"u": table["function"]}})
        return Function(problem, _table("teacher", table.get("teacher", {})) or None)
    source, let = table.get("source", name), _table("let", table.get("let", {}))
    if isinstance(source, Problem):
        return Equation(source.with_let(**let) if let else source)
    path = folder / str(source)
    return Equation(Problem.from_file(path if path.suffix or os.path.isfile(path) else file_of(str(source)), **let))
