"""When the tensor train is the quickest route in two and three dimensions."""

from riesz.errors import UnsuitedError
from riesz.problem import Problem
from riesz.tensor.forms import read_form


def is_soonest(problem: Problem) -> bool:
    """True for a linear elliptic equation on a box, with data that neither jump nor kink. It fits nothing.

    Jumps, also between the values given on two faces, make corner singularities. Those need refinement about a
    point, and a train can only refine along whole lines.
    """
    domain = problem.domain
    if domain.dimension < 2 or domain.shape or any(statement.interfaces for statement in problem.statements):
        return False
    try:
        (conditions,) = read_form(problem).conditions.values()
    except UnsuitedError:
        return False
    return len({condition.value for condition in conditions.values() if condition.is_dirichlet}) <= 1
