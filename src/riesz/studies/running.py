"""`study`, and `compare` as a small case of it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from riesz.errors import ConvergenceError, ProblemError
from riesz.problem import Problem
from riesz.solving.runs import Progress
from riesz.studies.design import Case, read_design
from riesz.studies.engine import Job, Record, Work, finite, gather
from riesz.studies.outcome import Outcome
from riesz.studies.subjects import Solver, Truth

_WARM: set[str] = set()


def study(
    source: str | Path | Mapping[str, Any],
    out: str | Path | None = None,
    *,
    seeds: int | None = None,
    baseline: str | None = None,
    workers: int | None = 0,
    scheduler: str | None = None,
    run: bool = True,
    progress: Progress | None = None,
) -> Outcome:
    """Run a study: a TOML file, the name of a preset, or a dict with the keys of such a file.

    Each finished run is kept in the folder `out`, and is not run again; the report is written there too.
    With `run=False` only the runs kept so far are read. `workers` is 0 for this process, or the size of a local
    Dask cluster (None for one worker a core); `scheduler` is the address of a cluster that exists.
    """
    design = read_design(source, seeds, baseline)
    jobs = []
    for name, variant, seed in design.runs:
        case = design.cases[name]
        identity = ["study", case.subject, case.settings[variant], seed]
        jobs.append(Job(f"{name}, {variant}, seed {seed}", identity, partial(_work, name, case, variant, seed)))

    def outcome(records: Sequence[Record | None]) -> Outcome:
        found = Outcome(design, {key: record for key, record in zip(design.runs, records) if record})
        if out is not None and found.records:
            found.write(out)
        return found

    try:
        records = gather(jobs, out, workers, scheduler, progress, run)
    except KeyboardInterrupt as interrupt:
        interrupt.outcome = outcome(getattr(interrupt, "records", []))  # type: ignore[attr-defined]
        raise
    if not any(records):
        raise ProblemError(f"no run of this study, with these settings, has finished in {out}")
    return outcome(records)


def compare(
    problem: Problem,
    methods: str | Sequence[str] = ("pinn", "svpinn"),
    optimizers: str | Sequence[str] = (),
    seeds: int = 3,
    *,
    name: str = "problem",
    out: str | Path | None = None,
    baseline: str | None = None,
    workers: int | None = 0,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Outcome:
    """Methods x optimisers x seeds on one problem, with the keys of `[solve]` as keywords.

    Each method is tested against the first one under the same optimiser, unless `baseline` names a variant.
    """
    methods, optimizers = ([names] if isinstance(names, str) else list(names) for names in (methods, optimizers))
    if not isinstance(problem, Problem) or not all(isinstance(item, str) for item in (*methods, *optimizers)):
        raise ProblemError("compare takes a riesz.Problem, and methods and optimisers by name. For objects use study")
    variants = {}
    for optimizer in optimizers or [""]:
        names = [f"{method}, {optimizer}" if optimizer else method for method in methods]
        for variant, method in zip(names, methods):
            variants[variant] = {"method": method, **({"optimizer": optimizer} if optimizer else {})}
            variants[variant] |= {"against": names[0]} if len(methods) > 1 else {}
    spec = {"title": problem.title or name, "solve": settings, "problems": {name: problem}, "variants": variants}
    return study(spec, out, seeds=seeds, baseline=baseline, workers=workers, scheduler=scheduler, progress=progress)


def _work(name: str, case: Case, variant: str, seed: int) -> Work:
    settings = case.settings[variant]
    return partial(_measure, case.subject.solver(settings, seed), case.subject.truth, repr((name, settings)))


def _measure(solver: Solver, truth: Truth, kind: str) -> Record:
    """One run's true error against its steps, residual evaluations and seconds."""
    if kind not in _WARM:  # or whichever run came first in this process would pay for importing and compiling
        _WARM.add(kind)
        with suppress(ConvergenceError):
            solver(steps=1, time_limit=1)
    try:
        solution, failure = solver(score=truth.error), None
    except ConvergenceError as error:
        if not error.solution:
            return {"failure": str(error)}
        solution, failure = error.solution, str(error)
    last = solution.history[-1] if solution.history else {"step": 0}
    rows = [row for row in solution.history if "true_error" in row]
    end = {**last, "seconds": solution.seconds, "true_error": truth.error(solution.result.trial)}
    if not math.isfinite(end["true_error"] + (last.get("loss") or 0)):
        end["true_error"], failure = math.inf, f"it diverged at step {last['step']}"
    rows = [*(row for row in rows if row is not last), end]
    names = {"steps": "step", "evaluations": "evaluations", "seconds": "seconds", "error": "true_error"}
    curve = {name: [finite(row[key]) for row in rows] for name, key in names.items() if all(key in row for row in rows)}
    return {"failure": failure, "method": solution.method, "scored against": truth.source, "curve": curve}
