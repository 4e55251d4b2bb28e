"""riesz solve"""

from typing import Annotated

import typer

from riesz.cli import common, outcome

Option = typer.Option


def command(
    source: common.Source,
    method: Annotated[
        str | None, Option(metavar="M", help="auto, spectral, svpinn, svpinn-paper, pinn, sobolev, tnn or tensor.")
    ] = None,
    tol: outcome.Tol = None,
    steps: outcome.Steps = None,
    time_limit: outcome.TimeLimit = None,
    seed: outcome.Seed = None,
    sets: common.Sets = None,
    settings: Annotated[
        list[str] | None, Option("--with", metavar="KEY=VALUE", help="A key of [solve], such as optimizer=adam.")
    ] = None,
    out: outcome.Out = None,
    plot: outcome.Plot = None,
    as_json: common.Json = False,
) -> None:
    """Solve a problem and report its error."""
    import riesz

    problem = common.read_problem(source, sets)
    keys = common.pairs(settings, "--with")
    keys |= outcome.given(method=method, tol=tol, steps=steps, time_limit=time_limit, seed=seed)
    for key in keys.keys() & {"problem", "progress", "score"}:
        raise riesz.ProblemError(f"'{key}' is not a key of [solve]")
    inputs = [source, problem.spec.get("data", {}).get("file")]
    outcome.deliver(lambda show: riesz.solve(problem, progress=show, **keys), inputs, out, plot, as_json)
