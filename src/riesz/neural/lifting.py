"""Building given values into a network: field = lift + bubble * output."""

import numpy as np

from riesz.geometry import Ball, Box
from riesz.neural.task import Task
from riesz.problem.calculus import differentiate
from riesz.problem.expr import ONE, ZERO, Expr, add, coordinate, field, find, mul, normal, substitute
from riesz.problem.formula import evaluate
from riesz.problem.statements import Statement
from riesz.problem.weak import interfaces

Lifting = tuple[Expr, Expr, frozenset[Statement]]  # the lift, the bubble, and the conditions that they meet
NONE: Lifting = (ZERO, ONE, frozenset())


def lifting(task: Task, name: str) -> Lifting:
    """What the geometry and the data allow. The lift uses the data only where their conditions hold."""
    data = {
        item: -substitute(item.residual, {field(name): 0}) / item.formula.partials[0]
        for item in task.conditions
        if task.fixes(item) == name and not find(item.residual, "python") and not interfaces(item.residual)
    }
    return _on_ball(task, data) if task.domain.shape else _on_box(task, name, data)


def _on_ball(task: Task, data: dict[Statement, Expr]) -> Lifting:
    ball, domain = task.domain.shape, task.domain
    for item, value in data.items():
        whole = task.conditions[item].whole_boundary and len(domain.walled) == domain.shaped
        if isinstance(ball, Ball) and whole and value.op == "number":
            bubble = 1 - add(*(((coordinate(i) - c) / ball.radius) ** 2 for i, c in enumerate(ball.centre)))
            return value, bubble, frozenset([item])
    return NONE


def _on_box(task: Task, name: str, data: dict[Statement, Expr]) -> Lifting:
    """Transfinite interpolation: blend in, axis by axis, what is still missing on each face."""
    domain, rng = task.domain, np.random.default_rng(0)
    axes = [*domain.walled, *([] if domain.time in (None, *domain.periodic) else [domain.dimension - 1])]
    if len(axes) > 3:
        return NONE
    lift, bubble, used = ZERO, ONE, set()
    for axis in axes:
        unit = (coordinate(axis) - domain.low[axis]) / domain.extent[axis]
        missing = {}
        for side, end in ((-1, domain.low[axis]), (1, domain.high[axis])):
            points, normals = Box(domain.low, domain.high).face(axis, side).at(rng.random((64, domain.dimension - 1)))
            face = {coordinate(axis): end} | {normal(i): value for i, value in enumerate(normals[0])}
            for item, value in data.items():
                if task.conditions[item].contains(domain, points, normals).all():
                    missing[side] = substitute(value - lift, face)
                    used.add(item)
        blends = {-1: 1 - unit, 1: unit} if len(missing) == 2 else dict.fromkeys(missing, ONE)
        lift = add(lift, *(blends[side] * part for side, part in missing.items()))
        bubble = mul(bubble, len(missing) ** 2 or 1, *(unit if side < 0 else 1 - unit for side in missing))
    met = frozenset(item for item in used if _meets(task, item, lift - data[item], bubble, name))
    return (lift, bubble, met) if met == used and _is_smooth(task, lift, name) else NONE


def _meets(task: Task, item: Statement, gap: Expr, bubble: Expr, name: str) -> bool:
    """Data that disagree at a corner cannot be blended, and a condition may reach beyond whole faces."""
    points, normals, _ = task.conditions[item].sample(task.domain, 128, np.random.default_rng(0))
    exact = np.abs(evaluate(gap, points, normals)) <= 1e-13 * task.sizes[name]
    return bool((exact & (np.abs(evaluate(bubble, points)) <= 1e-13)).all())


def _is_smooth(task: Task, lift: Expr, name: str) -> bool:
    """A kink or a seam in the lift would run through the whole domain, unseen by the residual."""
    domain = task.domain
    for axis in range(domain.dimension):
        ends = np.tile(domain.sample(16, np.random.default_rng(0)), (2, 1, 1))
        ends[:, :, axis] = [[domain.low[axis]], [domain.high[axis]]]
        for order in range(task.problem.orders[name][axis] + 1):
            slope = differentiate(lift, *[axis] * order)
            low, high = (evaluate(slope, points) for points in ends)
            size = task.sizes[name] / domain.extent[axis] ** order + np.abs(low).max()
            if not np.isfinite(low + high).all() or (
                axis in domain.periodic and np.abs(low - high).max() > 1e-11 * size
            ):
                return False
    return True
