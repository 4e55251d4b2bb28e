"""riesz export"""

from pathlib import Path
from typing import Annotated

import typer

from riesz.cli import common


def command(
    path: common.Saved,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write: .csv, .npz, .nc, .vtu or .pvd.")],
    of: common.Of = None,
    points: Annotated[int | None, typer.Option(metavar="N", help="Grid points along each coordinate.")] = None,
    at: common.At = None,
    mode: common.Mode = None,
) -> None:
    """Write a saved solution on a grid, for other tools."""
    from riesz.solution import export

    common.check_output(out, list(export.WRITERS), [path])
    solution = common.read_solution(path, mode)
    with common.keeping_old(out):
        export.export(solution, out, of, points, common.read_coordinates(solution.problem, at))
    print(out)
