"""riesz plot"""

from pathlib import Path
from typing import Annotated

import typer

from riesz.cli import common

Option = typer.Option


def command(
    path: common.Saved,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="A figure (.png, .pdf, .svg) or a film (.gif, .html). SOLUTION.png by default."),
    ] = None,
    of: common.Of = None,
    kind: Annotated[
        str, Option(metavar="NAME", help="overview, solution, error, history, vectors or streamlines.")
    ] = "overview",
    at: common.At = None,
    along: Annotated[str, Option(metavar="NAME", help="The coordinate that a film runs along.")] = "t",
    frames: Annotated[int, Option(metavar="N", help="The length of a film.")] = 40,
    mode: common.Mode = None,
) -> None:
    """Draw a saved solution, or animate it."""
    from riesz.errors import ProblemError
    from riesz.solution import animation, plots
    from riesz.solution.files import FILMS, IMAGES

    solution = common.read_solution(path, mode)
    out = out or path.with_suffix(".png")
    common.check_output(out, IMAGES + FILMS, [path])
    coordinates = common.read_coordinates(solution.problem, at)
    if out.suffix.lower() not in FILMS:
        plots.plot(solution, out, of, kind, coordinates)
    elif kind in ("overview", "solution"):
        animation.animate(solution, out, of, along, frames, coordinates)
    else:
        raise ProblemError(f"a film shows the fields or the expressions after --of, not the kind '{kind}'")
    print(out)
