"""When the tensor train is the quickest route in two and three dimensions."""

from itertools import combinations

import numpy as np

from riesz.errors import UnsuitedError
from riesz.problem import Problem
from riesz.problem.expr import Expr
from riesz.problem.formula import evaluate
from riesz.tensor.cells import Cell, Side
from riesz.tensor.forms import read_form


def is_soonest(problem: Problem) -> bool:
    """True for a linear elliptic equation on a box, with data that neither jump nor kink. It fits nothing.

    Jumps, also between the values given on two faces, make strong corner singularities. Those need refinement about
    a point, and a train can only refine along whole lines.
    """
    domain = problem.domain
    if domain.dimension < 2 or domain.shape or any(statement.interfaces for statement in problem.statements):
        return False
    try:
        ((cell, conditions),) = read_form(problem).conditions.items()
    except UnsuitedError:
        return False
    given = {side: condition.value for side, condition in conditions.items() if condition.is_dirichlet}
    return domain.dimension > 3 or _meet_at_edges(cell, given)


def _meet_at_edges(cell: Cell, given: dict[Side, Expr]) -> bool:
    rng = np.random.default_rng(0)
    size = max(
        (np.abs(evaluate(value, *cell.sample([side], 16, rng))).max() for side, value in given.items()), default=0
    )
    for pair in combinations(given, 2):
        if pair[0][0] == pair[1][0]:
            continue
        along, values = rng.random((8, len(cell.low))), []
        for (axis, end), (other, other_end) in (pair, pair[::-1]):
            along[:, axis], along[:, other] = end, abs(other_end - 1e-12)
            normals = np.zeros_like(along)
            normals[:, axis] = 2 * end - 1
            values.append(evaluate(given[axis, end], cell.low + along * (cell.high - cell.low), normals))
        if not np.abs(values[0] - values[1]).max() <= 1e-8 * size + 1e-14:
            return False
    return True
