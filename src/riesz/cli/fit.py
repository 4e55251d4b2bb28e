"""riesz fit"""

from pathlib import Path
from typing import Annotated

import typer

from riesz.cli import common, outcome

Option = typer.Option


def command(
    table: Annotated[Path, typer.Argument(metavar="CSV", help="Columns such as x, y, u, u_x, u_y.")],
    inputs: Annotated[str | None, Option(metavar="A,B", help="The input columns, if the headers leave doubt.")] = None,
    outputs: Annotated[str | None, Option(metavar="U,V", help="The output columns, likewise.")] = None,
    order: Annotated[int | None, Option(metavar="K", help="Use derivatives up to this order only.")] = None,
    projected: Annotated[bool, Option("--projected", help="Compare derivatives along random directions.")] = False,
    holdout: Annotated[float, Option(metavar="SHARE", help="The share of rows kept for the error.")] = 0.2,
    tol: outcome.Tol = None,
    steps: outcome.Steps = None,
    time_limit: outcome.TimeLimit = None,
    seed: outcome.Seed = None,
    out: outcome.Out = None,
    plot: outcome.Plot = None,
    as_json: common.Json = False,
) -> None:
    """Fit a surrogate to a table of values and derivatives."""
    import riesz

    inputs_outputs = [text and [name.strip() for name in text.split(",")] for text in (inputs, outputs)]
    keys = outcome.given(order=order, tol=tol, steps=steps, time_limit=time_limit, seed=seed)
    outcome.deliver(
        lambda show: riesz.fit(table, *inputs_outputs, projected=projected, holdout=holdout, progress=show, **keys),
        [table],
        out,
        plot,
        as_json,
    )
