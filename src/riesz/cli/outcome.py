"""What `solve` and `fit` share: their options, and delivering a solution or the best attempt at one."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from riesz.cli import common
from riesz.errors import ConvergenceError, ProblemError

Tol = Annotated[float | None, typer.Option(metavar="T", help="The relative L2 error to reach.")]
Steps = Annotated[int | None, typer.Option(metavar="N", help="Stop after this many steps.")]
TimeLimit = Annotated[float | None, typer.Option(metavar="S", help="Stop after this many seconds.")]
Seed = Annotated[int | None, typer.Option(metavar="N", help="The seed of all random draws.")]
Out = Annotated[Path | None, typer.Option(metavar="FILE", help="Save the solution (.npz).")]
Plot = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a figure (.png, .pdf, .svg).")]


def given(**options: Any) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value is not None}


def deliver(
    work: Callable[[Any], Any], inputs: Sequence[Any], out: Path | None, plot: Path | None, as_json: bool
) -> None:
    """Check the output paths, run `work` with a function that shows progress, then report, save and plot."""
    from riesz.solution.files import IMAGES

    common.check_output(out, inputs=inputs)
    common.check_output(plot, IMAGES, [*inputs, out])
    _refuse_export(out)
    code, failure = 0, None
    try:
        with common.progress("solving") as show:
            solution = work(show)
    except ConvergenceError as error:
        solution, code, failure = error.solution, common.MISSED, str(error)
    except KeyboardInterrupt as error:
        solution, code, failure = getattr(error, "solution", None), common.INTERRUPTED, "interrupted"
    if failure:
        common.note(f"error: {failure}")
    try:
        saved = save(solution, out) if solution and out else None
    finally:  # a solution that cannot be saved is still reported
        if solution and not as_json:
            print(common.printable(solution.report()), flush=True)
    if as_json:
        facts = solution.summary() if solution else {"converged": False, "error": None}
        common.print_json(facts | {"failure": failure, "saved": saved and str(saved)})
    if solution and plot and code != common.INTERRUPTED:
        solution.plot(plot)
    raise typer.Exit(code)


def save(solution: Any, path: Path) -> Path:
    """A failed attempt never takes the place of a file that exists."""
    if solution.missed and path.exists() and path.stat().st_size:
        path = common.unused(path, "attempt")
    with common.keeping_old(path):
        solution.save(path)
    if solution.missed:
        common.note(f"the best attempt is saved as {path}, marked as not converged")
    return path


def _refuse_export(out: Path | None) -> None:
    from riesz.solution.files import IMAGES

    if out and out.suffix.lower() in (".csv", ".nc", ".vtu", ".pvd", ".toml", *IMAGES):
        raise ProblemError(f"--out saves the whole solution: name it {out.stem}.npz. See --plot and 'riesz export'")
