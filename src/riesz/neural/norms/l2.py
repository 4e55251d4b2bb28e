"""The mean square of the residual: the plain PINN, and the base of the other norms."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from riesz.neural.loss import Probe, Term
from riesz.neural.norms.spaces import space_for
from riesz.neural.task import Task
from riesz.problem.regions import Region
from riesz.problem.statements import Statement


class Draw(NamedTuple):
    """One draw of interior points."""

    points: np.ndarray | None  # None asks for the regular grid
    total: int
    counts: np.ndarray  # the points along each axis, were they a grid
    sketch: int  # the rows that a sketch of one equation keeps
    rng: np.random.Generator
    step: int = 0
    seed: int = 0
    length: np.ndarray | float = 1 / np.pi  # the share of each axis over which a derivative counts as much as a value
    data_weight: float = 1.0


@dataclass(frozen=True)
class L2:
    method: ClassVar[str] = "pinn"

    @property
    def every(self) -> int:
        """Steps between the norm's own fresh draws; 0 if it has none."""
        return 0

    def equation(self, task: Task, statement: Statement, label: str, draw: Draw) -> Term:
        return Term(label, [self._residual(task, statement, draw).averaged()], interior=True)

    def condition(self, task: Task, probe: Probe, region: Region, label: str, draw: Draw) -> Term:
        return Term(label, [probe.averaged()])

    def _residual(self, task: Task, statement: Statement, draw: Draw) -> Probe:
        points = space_for(task, statement, draw.counts).points if draw.points is None else draw.points
        return Probe(statement.residual, points)
