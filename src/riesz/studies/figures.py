"""A study's figures, with a panel for each problem."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from riesz.solution.files import IMAGES, atomically, writable
from riesz.studies.outcome import END, column, error_at
from riesz.studies.statistics import quartiles

if TYPE_CHECKING:
    from riesz.studies.outcome import Outcome

MAX_PANELS = 48
_MAX_POINTS = 400


def saved(figure: Figure, path: str | Path | None) -> Figure:
    if path is not None:
        with atomically(writable(path, IMAGES)) as draft:
            figure.savefig(draft, dpi=120)
    return figure


def _literal(text: str) -> str:
    return text[:60].replace("$", r"\$")


def _style(i: int) -> dict:
    return {"color": f"C{i}", "linestyle": ("-", "--", ":")[i // 10 % 3]}


def _panels(figure: Figure, outcome: Outcome, label: str) -> Iterator[tuple[str, Axes]]:
    names, variants = list(outcome.balanced)[:MAX_PANELS], list(outcome.design.against)
    columns = 2 if len(names) == 4 else max(1, min(len(names), 3))
    rows = max(1, -(-len(names) // columns))
    figure.set_size_inches(max(6.4, 4.2 * columns), 0.9 + 3.0 * rows)
    handles = [Line2D([], [], **_style(i)) for i in range(len(variants))]
    figure.legend(
        handles, map(_literal, variants), loc="outside upper center", ncols=max(3, 2 * columns), frameon=False
    )
    for i, name in enumerate(names):
        axes = figure.add_subplot(rows, columns, i + 1, yscale="log", ylabel=label if i % columns == 0 else "")
        axes.set_title(_literal(name), fontsize=11)
        axes.grid(alpha=0.25)
        yield name, axes


def curves(outcome: Outcome, cost: str) -> Figure:
    """A run that has ended holds its last error. A line is drawn where every seed that ran has a finite one."""
    figure = Figure(layout="constrained")
    for name, axes in _panels(figure, outcome, "relative L2 error"):
        ends = []
        for i, runs in enumerate(outcome.balanced[name].values()):
            if not (ran := [run for run in runs.values() if cost in run.get("curve", {})]):
                continue
            at = np.unique(np.concatenate([column(run, cost) for run in ran]))
            at = at[np.unique(np.linspace(0, len(at) - 1, _MAX_POINTS).astype(int))]
            logs = np.log(np.maximum([error_at(run, cost, at) for run in ran], 1e-17))
            at, logs = (array[..., np.isfinite(logs).all(axis=0)] for array in (at, logs))
            mean, error = logs.mean(axis=0), logs.std(axis=0) / np.sqrt(max(1, len(ran) - 1))
            axes.plot(at, np.exp(mean), marker="o", markersize=4, markevery=[-1] if len(at) else [], **_style(i))
            axes.fill_between(at, np.exp(mean - error), np.exp(mean + error), color=f"C{i}", alpha=0.2, linewidth=0)
            ends += list(at[-1:])
        if target := outcome.design.cases[name].target:
            axes.axhline(target, color="0.4", linestyle=":")
        axes.set(xlabel=cost, xscale="log" if ends and max(ends) > 20 * min(ends) > 0 else "linear")
    return figure


def seeds(outcome: Outcome) -> Figure:
    """Every seed's last error, with the median. A cross at the top is a run with no result."""
    figure = Figure(layout="constrained")
    for name, axes in _panels(figure, outcome, END):
        variants = outcome.values(name, END)[1]
        for i, values in enumerate(variants.values()):
            errors, places = np.maximum(values, 1e-17), i + np.linspace(-0.25, 0.25, len(values) + 2)[1:-1]
            lost = np.isinf(errors)
            axes.plot(places[~lost], errors[~lost], "o", color=f"C{i}", markersize=5, alpha=0.8)
            axes.plot(places[lost], np.full(lost.sum(), 0.97), "x", color=f"C{i}", transform=axes.get_xaxis_transform())
            if 0 < (median := quartiles(values)[1]) < np.inf:
                axes.plot([i - 0.3, i + 0.3], [median] * 2, color="black")
        axes.set(xticks=[], xlim=(-0.6, len(variants) - 0.4))
    return figure
