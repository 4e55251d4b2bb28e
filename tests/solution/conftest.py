import numpy as np
import pytest

from riesz import Problem, Solution
from riesz.numerics.contract import Result
from riesz.problem.calculus import differentiate
from riesz.problem.formula import evaluate


class ClosedForm:
    """A trial whose fields are given expressions, and which insists on points in the domain."""

    kind = "closed form"

    def __init__(self, problem, texts):
        self.domain, self.fields = problem.domain, {name: problem.expression(text) for name, text in texts.items()}

    def derivatives(self, points, wanted):
        assert ((points >= self.domain.low - 1e-12) & (points <= self.domain.high + 1e-12)).all()
        return np.array([evaluate(differentiate(self.fields[name], *axes), points) for name, axes in wanted])


@pytest.fixture
def known():
    """Make the solution whose fields are these expressions, for a problem or a bare domain."""

    def make(problem, result=None, tol=1e-9, modes=(), **texts):
        problem = problem if isinstance(problem, Problem) else Problem.of_fields(list(texts), problem)
        history = [{"step": i, "seconds": i, "error": 10.0**-i, "loss": None} for i in range(1, 5)]
        keys = {"error": 1e-11, "modes": [ClosedForm(problem, {"u": text}) for text in modes], **(result or {})}
        return Solution(problem, Result(ClosedForm(problem, texts), **keys), "closed form", history, tol, 0.5)

    return make
