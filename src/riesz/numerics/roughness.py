"""Jumps and loads that the solvers would lose: those they must refuse, and those on a periodic seam."""

from functools import lru_cache

import numpy as np

from riesz.errors import UnsuitedError
from riesz.problem import Problem
from riesz.problem.calculus import expand
from riesz.problem.expr import Expr, find
from riesz.problem.formula import compiled, evaluate
from riesz.problem.statements import Statement


def check_roughness(problem: Problem) -> None:
    for statement in (*problem.conditions, *problem.constraints):
        if statement.loads:
            raise UnsuitedError(
                f'delta(...) can stand in equations only, not in "{statement.text}". Write a narrow bump in its place'
            )
    for statement in problem.equations:
        _check_loads(problem, statement)
        for held in find(statement.held, "diff"):
            if any(_jumps(problem, item) for item in find(expand(held.args[0]), "where") if item.args[0].has_unknowns):
                raise UnsuitedError(
                    f'"{statement.text}" differentiates a term that jumps where the solution crosses a level. '
                    "Such a free boundary cannot be followed: smooth the jump, as with tanh"
                )


def _check_loads(problem: Problem, statement: Statement) -> None:
    """A load acts between two cells, so one on the boundary would be lost."""
    domain, rng = problem.domain, np.random.default_rng(0)
    for level in (load.levels[0] for load in statement.loads if len(load.levels) == 1):
        inside = domain.sample(256, rng)
        faces = [domain.on_piece(piece, 64, rng).points for piece in domain.pieces]
        for axis in {*domain.periodic, domain.time} - {None}:
            faces += [np.where(np.arange(domain.dimension) == axis, end, inside) for end in (domain.low, domain.high)]
        rounding = 1e-11 * np.abs(evaluate(level, inside)).max()
        if any(len(face) and (np.abs(evaluate(level, face)) <= rounding).mean() > 0.1 for face in faces):
            raise UnsuitedError(
                f'the delta(...) in "{statement.text}" lies on the edge of the domain. State it as a condition there'
            )


def _jumps(problem: Problem, switch: Expr) -> bool:
    """False for `abs`, `min` and `max`, whose branches differ by a multiple of the level and so meet on it."""
    test, first, second = switch.args
    if test.op != "positive":
        return True
    rng = np.random.default_rng(0)
    formula = compiled((first - second) / test.args[0])
    ratios = formula.at(problem.domain.sample(8, rng)).value(rng.uniform(0.1, 1, (len(formula.unknowns), 8)))
    return not np.allclose(ratios, ratios[0], rtol=1e-6, atol=0)


def breaks_at_seam(problem: Problem, expr: Expr, axis: int) -> bool:
    """Whether the same values of the fields give the expression different values on two periodic faces."""
    domain, rng, formula = problem.domain, np.random.default_rng(0), compiled(expand(expr))
    points, values = domain.sample(32, rng), rng.uniform(0.1, 1, (len(formula.unknowns), 32))
    ends = (np.where(np.arange(domain.dimension) == axis, end, points) for end in (domain.low, domain.high))
    low, high, inside = (formula.at(at).value(values) for at in (*ends, points))
    return not (np.abs(low - high) <= 1e-11 * np.nanmax(np.abs(inside))).all()


@lru_cache(maxsize=256)
def seam_is_interface(problem: Problem, axis: int) -> bool:
    """Whether a coefficient under a derivative jumps at the seam. The flux is then continuous, and the slope is not."""
    held = [item for statement in problem.equations for item in find(statement.held, "diff") if item.value == axis]
    return any(breaks_at_seam(problem, item.args[0], axis) for item in held)
