"""Residual, initial and boundary errors in H1 or H2.

Derivatives of an error are difference quotients between nearby points. The exact solution makes every one of them
zero, so their step biases nothing, and one more direction costs one more residual in any dimension.
"""

from dataclasses import dataclass
from math import comb
from typing import ClassVar

import numpy as np
import scipy.sparse as sparse

from riesz.errors import ProblemError
from riesz.neural.loss import Probe, Term
from riesz.neural.norms.l2 import L2, Draw
from riesz.neural.task import Task
from riesz.problem.expr import find
from riesz.problem.regions import Region
from riesz.problem.statements import Statement

_STEP = 1e-3  # of the length that counts as 1
_FULL_GRADIENT = 3  # with more axes than this, derivatives are taken along random directions


@dataclass(frozen=True)
class Sobolev(L2):
    """`order` (1 or 2) picks the terms that control the error in that Sobolev space. Each can be set by itself:

    `time` and `space` are the orders of the residual's derivatives, `initial` of the initial error's, and `boundary`
    of the boundary error's along the boundary. `projections` is the number of random directions at each point.
    """

    method: ClassVar[str] = "sobolev"
    order: int = 1
    time: int | None = None
    space: int | None = None
    initial: int | None = None
    boundary: int | None = None
    projections: int | None = None

    def __post_init__(self) -> None:
        if {self.order, self.time, self.space, self.initial, self.boundary} - {0, 1, 2, None}:
            raise ProblemError("the orders of a Sobolev norm are 0, 1 or 2")

    def equation(self, task: Task, statement: Statement, label: str, draw: Draw) -> Term:
        time, space = task.domain.time, _moving(task)
        # Diffusion along every axis gains a derivative by itself; elsewhere the residual's gradient must supply it.
        smoothing = time is not None and all(
            any(row[axis] >= 2 for row in task.problem.orders.values()) for axis in space
        )
        in_space = _either(self.space, min(self.order, 1) * (not smoothing))
        in_time = _either(self.time, int(self.order == 2 or (self.order == 1 and not space)))
        groups = [(space, in_space), ([] if time is None else [time], in_time)]
        return self._term(task, self._residual(task, statement, draw), None, groups, label, draw)

    def condition(self, task: Task, probe: Probe, region: Region, label: str, draw: Draw) -> Term:
        axes = [axis for axis in _moving(task) if axis not in region.pins]
        order = _either(self.boundary, int(self.order == 2 and task.domain.time is None))
        order = _either(self.initial, self.order) if task.domain.time in region.pins else order
        # Values at points have no derivatives, and a curved boundary's normal is known only at its own points.
        if np.ndim(probe.target) or (task.domain.shape and find(probe.expr, "normal")) or find(probe.expr, "positive"):
            order = 0
        return self._term(task, probe, region, [(axes, order)], label, draw)

    def _term(
        self,
        task: Task,
        probe: Probe,
        region: Region | None,
        groups: list[tuple[list[int], int]],
        label: str,
        draw: Draw,
    ) -> Term:
        places, stencils = [probe.points], [{0: 1.0}]
        for axes, order in groups:
            for direction, share in self._directions(probe.points.shape, axes if order else [], draw.rng):
                line = [0, *range(len(places), len(places) + order)]
                places += _along(task, probe, region, draw.length * direction, order)
                for k in range(1, order + 1):
                    stencils.append({line[j]: share * (-1) ** j * comb(k, j) / _STEP**k for j in range(k + 1)})
        differences = np.array([[stencil.get(j, 0.0) for j in range(len(places))] for stencil in stencils])
        test = sparse.kron(differences, sparse.eye_array(len(probe.points)), "csr") / np.sqrt(len(probe.points))
        normals = None if probe.normals is None else np.tile(probe.normals, (len(places), 1))
        return Term(label, [probe._replace(points=np.concatenate(places), normals=normals)], test, region is None)

    def _directions(
        self, shape: tuple[int, ...], axes: list[int], rng: np.random.Generator
    ) -> list[tuple[np.ndarray, float]]:
        """Directions at each point, with weights that make the expected square that of the whole gradient."""
        units = np.eye(shape[1])[axes]
        if len(axes) <= (1 if self.projections else _FULL_GRADIENT):
            return [(np.broadcast_to(unit, shape), 1.0) for unit in units]
        count = self.projections or 1
        drawn = rng.standard_normal((count, shape[0], len(axes)))
        drawn /= np.linalg.norm(drawn, axis=2, keepdims=True)
        return [(direction, np.sqrt(len(axes) / count)) for direction in drawn @ units]


def _either(chosen: int | None, default: int) -> int:
    return default if chosen is None else chosen


def _moving(task: Task) -> list[int]:
    return [axis for axis in range(task.domain.dimension) if axis not in (task.domain.time, *task.domain.parameters)]


def _along(task: Task, probe: Probe, region: Region | None, direction: np.ndarray, steps: int) -> list[np.ndarray]:
    """Points 1 to `steps` steps on. Only a condition's tangential derivatives are known, so they keep to it."""
    domain, normals = task.domain, probe.normals
    step = _STEP * domain.extent * direction
    if normals is not None:
        step = step - normals * (step * normals).sum(axis=1, keepdims=True)

    def moved(offset: np.ndarray) -> np.ndarray:
        points = probe.points + offset
        if domain.shape and region and region.on_boundary and normals is not None:
            for _ in range(3):
                points = points - normals * domain.shape.level(points[:, : domain.shaped])[:, None] * normals[
                    :, : domain.shaped
                ].any(axis=1, keepdims=True)
        return points

    def allowed(points: np.ndarray) -> np.ndarray:
        inside = domain.contains(points)
        return inside & region.contains(domain, points, normals) if region and normals is not None else inside

    sign = np.where(allowed(moved(steps * step)), 1, np.where(allowed(moved(-steps * step)), -1, 0))[:, None]
    return [moved(k * sign * step) for k in range(1, steps + 1)]
