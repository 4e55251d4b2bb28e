"""A problem's random test functions, to look at and to measure with."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from riesz.neural.norms.spaces import space_for
from riesz.neural.task import Task
from riesz.problem import Problem
from riesz.problem.formula import evaluate
from riesz.solution.files import IMAGES, atomically, writable
from riesz.solving.runs import number

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class RandomTestFunctions:
    """Those of the first equation, on a grid of about `points` points. The domain's longest side counts as length 1."""

    def __init__(self, problem: Problem, points: int = 4096) -> None:
        self.problem, domain = problem, problem.domain
        side = round((number("points", points, 8, 2e6, whole=True) / domain.filled) ** (1 / domain.dimension))
        self.space = space_for(Task(problem, domain), problem.equations[0], np.full(domain.dimension, max(side, 2)))
        self.points = self.space.points

    def draw(self, count: int = 1, seed: int = 0) -> np.ndarray:
        """Gaussian draws at `points`, of shape (count, points)."""
        return self.space.draw(count, np.random.default_rng(seed))

    def norm(self, function: Any, draws: int | None = None, seed: int = 0) -> float:
        """The dual norm of a function of the coordinates: exact, or the root mean square of `draws` pairings."""
        values = evaluate(self.problem.expression(function), self.points)
        if draws is None:
            return self.space.norm(values)
        return float(np.sqrt(np.mean((self.draw(draws, seed) @ (self.space.volumes * values)) ** 2)))

    def plot(self, path: str | Path | None = None, count: int = 3, seed: int = 0) -> Figure:
        """Some draws. Beyond two coordinates, the others are held at their middle."""
        from matplotlib.figure import Figure

        figure, points, domain = Figure((3.6 * count, 3.2), layout="constrained"), self.points, self.problem.domain
        offset = np.abs((points - domain.low) / domain.extent - 0.501)[:, 2:].sum(axis=1)
        shown = offset <= offset.min() + 1e-12
        for axes, values in zip(figure.subplots(1, count, squeeze=False)[0], self.draw(count, seed)):
            axes.set_xlabel(domain.names[0])
            if domain.dimension == 1:
                axes.plot(points[:, 0], values, linewidth=0.8)
                continue
            from matplotlib.tri import Triangulation

            mesh = Triangulation(*points[shown, :2].T)
            mesh.set_mask(~domain.contains(points[shown][mesh.triangles].mean(axis=1)))
            top = np.abs(values).max()
            figure.colorbar(axes.tripcolor(mesh, values[shown], cmap="RdBu_r", vmin=-top, vmax=top, rasterized=True))
            axes.set_ylabel(domain.names[1])
        if path is not None:
            with atomically(writable(path, IMAGES)) as draft:
                figure.savefig(draft, dpi=110)
        return figure
