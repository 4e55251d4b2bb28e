"""The command line. Each command imports what it needs when it runs, so that `riesz --help` is quick."""

import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from riesz.cli import check, evaluate, examples, export, fit, plot, solve, studies
from riesz.cli.common import BAD_INPUT, INTERRUPTED, MISSED, note
from riesz.errors import ConvergenceError, ProblemError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Start with: riesz solve burgers --plot burgers.png",
)
app.command("solve")(solve.command)
app.command("check")(check.command)
app.command("eval")(evaluate.command)
app.command("plot")(plot.command)
app.command("export")(export.command)
app.command("examples")(examples.command)
app.command("fit")(fit.command)
app.command("compare")(studies.compare)
app.command("study")(studies.study)
app.command("sweep")(studies.sweep)
app.command("baseline")(studies.baseline)


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"riesz {version('riesz')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    """Type a differential equation and a tolerance; get the solution with an error estimate.

    Exit codes: 0 done, 2 bad input, 3 tolerance missed, 130 interrupted.
    """


def _keep_compiled_code() -> None:
    """JAX loads machine code from this cache, so the folder must be the user's alone."""
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    with suppress(OSError, RuntimeError):
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "riesz")
        folder.mkdir(0o700, parents=True, exist_ok=True)
        state = folder.stat()
        if os.name != "posix" or (state.st_uid == os.getuid() and not state.st_mode & 0o022):
            os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder / "jax")
            os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.05")


def main(arguments: Sequence[str] | None = None) -> None:
    _keep_compiled_code()
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
            app(arguments, prog_name="riesz")
    except (ProblemError, ConvergenceError) as error:
        note(f"error: {error}")
        sys.exit(BAD_INPUT if isinstance(error, ProblemError) else MISSED)
    except MemoryError:
        note("error: out of memory")
        sys.exit(MISSED)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
