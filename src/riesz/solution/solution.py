"""The answer to a problem."""

from typing import Any

import numpy as np

from riesz.numerics.contract import Result
from riesz.problem import Problem
from riesz.problem.formula import compiled


class Solution:
    def __init__(
        self,
        problem: Problem,
        result: Result,
        method: str,
        history: list[dict[str, Any]],
        tol: float | None,
        seconds: float,
    ) -> None:
        self.problem, self.result, self.method, self.history = problem, result, method, history
        self.tol, self.seconds = tol, seconds
        self.error, self.constants, self.eigenvalues = result.error, result.constants, np.array(result.eigenvalues)

    def evaluate(self, text: str, /, **coordinates: Any) -> np.ndarray:
        arrays = np.broadcast_arrays(*(np.asarray(coordinates[name], float) for name in self.problem.domain.names))
        points = np.column_stack([array.ravel() for array in arrays])
        formula = compiled(self.problem.expression(text))
        values = self.result.trial.derivatives(points, formula.derivatives)
        return formula.at(points).value(values).reshape(arrays[0].shape)
