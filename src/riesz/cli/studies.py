"""riesz compare, study, sweep and baseline"""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from riesz.cli import common
from riesz.errors import ProblemError

Option = typer.Option
Seeds = Annotated[int | None, Option(metavar="N", help="Run the seeds 0 to N - 1.")]
Against = Annotated[str | None, Option("--baseline", metavar="VARIANT", help="Test every variant against this one.")]
Folder = Annotated[Path | None, Option(metavar="FOLDER", help="Keep the runs and results here, and resume from it.")]
Workers = Annotated[int | None, Option(metavar="N", help="Local Dask workers; 0 runs in this process.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Use this Dask scheduler.")]
Tol = Annotated[float | None, Option(metavar="T", help="The relative L2 error to reach.")]
Steps = Annotated[int | None, Option(metavar="N", help="Stop each run after this many steps.")]
TimeLimit = Annotated[float | None, Option(metavar="S", help="Stop each run after this many seconds.")]
With = Annotated[list[str] | None, Option("--with", metavar="KEY=VALUE", help="A key of [solve], such as points=2000.")]
_NOT_SETTINGS = "problem methods optimizers seeds name out baseline workers scheduler progress score grid of at"


def compare(
    source: common.Source,
    methods: Annotated[str, Option("--methods", "--method", metavar="A,B", help="The methods.")] = "pinn,svpinn",
    optimizers: Annotated[
        str, Option("--optimizers", "--optimizer", metavar="A,B", help="adam, lbfgs or gauss-newton.")
    ] = "",
    seeds: Seeds = 3,
    steps: Steps = None,
    tol: Tol = None,
    time_limit: TimeLimit = None,
    sets: common.Sets = None,
    settings: With = None,
    baseline: Against = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Write the figure of error against step.")] = None,
    out: Folder = None,
    workers: Workers = 0,
    scheduler: Scheduler = None,
    as_json: common.Json = False,
) -> None:
    """Compare methods and optimisers on one problem."""
    import riesz
    from riesz.solution.files import IMAGES

    problem = common.read_problem(source, sets)
    common.check_output(plot, IMAGES, [source])
    keys = _settings(settings, steps=steps, tol=tol, time_limit=time_limit)
    keys |= {"out": out, "baseline": baseline, "workers": workers, "scheduler": scheduler, "progress": _show}
    outcome = riesz.compare(problem, _names(methods), _names(optimizers), seeds, name=Path(source).stem, **keys)
    if plot:
        outcome.plot(plot)
    _finish(outcome, as_json)


def study(
    source: Annotated[
        str | None, typer.Argument(metavar="FILE|PRESET", help="A study file, or a preset. Leave it out to list them.")
    ] = None,
    out: Folder = None,
    seeds: Seeds = None,
    baseline: Against = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    report: Annotated[bool, Option("--report", help="Run nothing: report the runs finished so far.")] = False,
    as_json: common.Json = False,
) -> None:
    """Run problems x variants x paired seeds, with statistics."""
    import riesz
    from riesz.studies.design import presets, read_design

    if source is None:
        for name in presets():
            design = read_design(presets()[name])
            print(f"{name:24}{len(design.runs):4} runs  {design.title}")
        return
    out = out or Path(f"{Path(source).stem}-study")
    keys = {"seeds": seeds, "baseline": baseline, "workers": workers, "scheduler": scheduler}
    try:
        outcome = riesz.study(source, out, run=not report, progress=_show, **keys)
    except KeyboardInterrupt:
        common.note(f"interrupted: the finished runs are in {out}, and the same command resumes")
        raise typer.Exit(common.INTERRUPTED) from None
    common.note(f"the report is {out / 'report.html'}")
    _finish(outcome, as_json)


def sweep(
    source: common.Source,
    over: Annotated[
        list[str], Option(metavar="NAME=VALUES", help="A name of [let] and its values: a=1,2,5 or a=LOW:HIGH:COUNT.")
    ],
    of: Annotated[
        list[str] | None, Option(metavar="EXPRESSION", help="Read this at --at, integrated over the other coordinates.")
    ] = None,
    at: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="A coordinate, such as t=1.")] = None,
    method: Annotated[str | None, Option(metavar="M", help="The method.")] = None,
    tol: Tol = None,
    steps: Steps = None,
    time_limit: TimeLimit = None,
    sets: common.Sets = None,
    settings: With = None,
    out: Folder = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: common.Json = False,
) -> None:
    """Solve one problem over a grid of values, into one table."""
    import numpy as np

    import riesz
    from riesz.studies.tables import as_markdown

    problem, out = common.read_problem(source, sets), out or Path(f"{Path(source).stem}-sweep")
    try:
        grid = {name: np.ravel(values).tolist() for name, values in common.read_coordinates(problem, over).items()}
    except ProblemError as error:
        raise ProblemError(str(error).replace("--at", "--over").replace("a coordinate", "--over")) from None
    grid = {name: [int(v) if v.is_integer() and abs(v) < 1e9 else v for v in values] for name, values in grid.items()}
    keys = _settings(settings, method=method, tol=tol, steps=steps, time_limit=time_limit)
    keys |= {"out": out, "workers": workers, "scheduler": scheduler, "progress": _show}
    rows = riesz.sweep(problem, grid, of or (), common.read_coordinates(problem, at), **keys)
    if as_json:
        common.print_json(rows)
    else:
        rough = ("error", "true error", "seconds")
        cells = [{k: f"{v:.7g}" if isinstance(v, float) and k not in rough else v for k, v in r.items()} for r in rows]
        print(common.printable(as_markdown(cells)))
    common.note(f"the table is {out / 'sweep.csv'}")
    raise typer.Exit(common.MISSED if any(row["failure"] for row in rows) else 0)


def baseline(
    equation: Annotated[str, typer.Argument(metavar="heat|wave", help="Forward Euler, or leap-frog.")],
    points: Annotated[int, Option(metavar="N", help="Distinct points on the periodic interval [0, 1).")] = 101,
    dt: Annotated[float, Option(metavar="S", help="The time step.")] = 2.5e-4,
    until: Annotated[float, Option(metavar="T", help="The final time.")] = 1.0,
    coefficient: Annotated[float | None, Option(metavar="C", help="The diffusivity (0.1) or the speed (1).")] = None,
    waves: Annotated[float, Option(metavar="K", help="Start from sin(2 pi K x).")] = 1,
    as_json: common.Json = False,
) -> None:
    """Run a classical finite-difference scheme."""
    import riesz

    found = riesz.baseline(equation, points, dt, until, coefficient, waves)
    if as_json:
        common.print_json({key: value for key, value in found._asdict().items() if key not in ("x", "u")})
    else:
        print(f"relative L2 error  {found.error:.6e}\nmaximum error      {found.max_error:.6e}")
        print(f"steps              {found.steps:,}\nseconds            {found.seconds:.3g}")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _settings(items: Sequence[str] | None, **given: Any) -> dict[str, Any]:
    keys = common.pairs(items, "--with")
    for key in keys.keys() & set(_NOT_SETTINGS.split()):
        raise ProblemError(f"'{key}' is not a key of [solve]")
    return keys | {key: value for key, value in given.items() if value is not None}


def _show(row: Mapping[str, Any]) -> None:
    if sys.stderr.isatty():
        common.note(f"{row['done']}/{row['of']}  {row['run']}" + "  FAILED" * bool(row["failure"]))


def _finish(outcome: Any, as_json: bool) -> None:
    if as_json:
        common.print_json(outcome.summary())
    else:
        print(common.printable(str(outcome)))
    raise typer.Exit(common.MISSED if len(outcome.failures) == len(outcome.records) else 0)
