"""riesz solve"""

from pathlib import Path
from typing import Annotated, Any

import typer

from riesz.cli import common
from riesz.errors import ConvergenceError

Option = typer.Option


def command(
    source: common.Source,
    method: Annotated[
        str | None, Option(metavar="M", help="auto, spectral, svpinn, svpinn-paper, pinn, sobolev, tnn or tensor.")
    ] = None,
    tol: Annotated[float | None, Option(metavar="T", help="The relative L2 error to reach.")] = None,
    steps: Annotated[int | None, Option(metavar="N", help="Stop after this many steps.")] = None,
    time_limit: Annotated[float | None, Option(metavar="S", help="Stop after this many seconds.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="The seed of all random draws.")] = None,
    sets: common.Sets = None,
    settings: Annotated[
        list[str] | None, Option("--with", metavar="KEY=VALUE", help="A key of [solve], such as optimizer=adam.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Save the solution (.npz).")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Write a figure (.png, .pdf, .svg).")] = None,
    as_json: common.Json = False,
) -> None:
    """Solve a problem and report its error."""
    import riesz
    from riesz.solution.files import IMAGES

    problem = common.read_problem(source, sets)
    inputs = [source, problem.spec.get("data", {}).get("file")]
    common.check_output(out, inputs=inputs)
    common.check_output(plot, IMAGES, [*inputs, out])
    _refuse_export(out)
    given = {"method": method, "tol": tol, "steps": steps, "time_limit": time_limit, "seed": seed}
    keys = common.pairs(settings, "--with") | {key: value for key, value in given.items() if value is not None}
    for key in keys.keys() & {"problem", "progress", "score"}:
        raise riesz.ProblemError(f"'{key}' is not a key of [solve]")
    code, failure = 0, None
    try:
        with common.progress("solving") as show:
            solution = riesz.solve(problem, progress=show, **keys)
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
    from riesz.errors import ProblemError
    from riesz.solution.files import IMAGES

    if out and out.suffix.lower() in (".csv", ".nc", ".vtu", ".pvd", ".toml", *IMAGES):
        raise ProblemError(f"--out saves the whole solution: name it {out.stem}.npz. See --plot and 'riesz export'")
