"""Trained networks as the answer to a problem."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from riesz.geometry import Domain
from riesz.neural.ansatz import Ansatz, ExprAt
from riesz.neural.models import Model
from riesz.neural.models.fourier import FourierLayer
from riesz.problem import Problem
from riesz.problem.expr import Derivative, Expr, field, node
from riesz.problem.formula import compiled

_BATCH = 4096


@dataclass(frozen=True, eq=False)
class Net:
    """One model with its weights. In an evolution problem it holds up to the time `until`."""

    ansatz: Ansatz
    model: Model
    weights: np.ndarray
    until: float

    @classmethod
    def start(cls, ansatz: Ansatz, model: Model, weights: np.ndarray, domain: Domain) -> Net:
        return cls(ansatz, model, np.concatenate([weights, np.zeros(ansatz.extras)]), float(domain.high[-1]))

    def value(self, expr: Expr, points: np.ndarray, normals: np.ndarray | None = None) -> np.ndarray:
        parts = [slice(start, start + _BATCH) for start in range(0, len(points), _BATCH)]
        ats = (ExprAt(self.ansatz, self.model, expr, points[p], None if normals is None else normals[p]) for p in parts)
        return np.concatenate([np.empty(0), *(at.value(self.weights) for at in ats)])

    def constant(self, name: str) -> float:
        formula = compiled(self.ansatz.meaning[node("constant", value=name)])
        extras = [self.weights[self.model.size + int(leaf.value)] for leaf in formula.unknowns]
        return float(formula.at(np.zeros((1, 0))).value(extras)[0])

    def derivatives(self, points: np.ndarray, wanted: Sequence[Derivative]) -> np.ndarray:
        formulas = [compiled(self.ansatz.written(field(*item))) for item in wanted]
        needed = sorted({item for formula in formulas for item in formula.derivatives})
        extras = self.weights[self.model.size :]
        out = np.empty((len(wanted), len(points)))
        for start in range(0, len(points), _BATCH):
            part = points[start : start + _BATCH]
            at = self.model.at(part, [(int(name), axes) for name, axes in needed])
            known = dict(zip(needed, at.values(self.weights[: self.model.size])))
            for row, formula in zip(out, formulas):
                values = [
                    known[leaf.value] if leaf.op == "field" else extras[int(leaf.value)] for leaf in formula.unknowns
                ]
                row[start : start + _BATCH] = formula.at(part).value(values)
        return out


@dataclass(frozen=True, eq=False)
class NetworkTrial:
    """One net, or one for each window of time, which is the last coordinate."""

    kind: ClassVar[str] = "neural"
    nets: Sequence[Net]

    def derivatives(self, points: np.ndarray, wanted: Sequence[Derivative]) -> np.ndarray:
        window = np.searchsorted([net.until for net in self.nets[:-1]], points[:, -1])
        out = np.empty((len(wanted), len(points)))
        for index in np.unique(window):
            out[:, window == index] = self.nets[index].derivatives(points[window == index], wanted)
        return out

    def as_jax(self) -> Callable[[Any], Any]:
        """A function from one point, a vector of the coordinates, to the vector of the fields."""
        from riesz.neural.traced import traced

        return traced(self.nets)

    def state(self) -> dict[str, Any]:
        return {
            "nets": [
                {"ansatz": net.ansatz.state(), "model": net.model.state(), "weights": net.weights, "until": net.until}
                for net in self.nets
            ]
        }


def restore(problem: Problem, state: dict[str, Any]) -> NetworkTrial:
    nets = state["nets"]
    return NetworkTrial(
        [Net(Ansatz.restore(**n["ansatz"]), _model(**n["model"]), n["weights"], n["until"]) for n in nets]
    )


def _model(model: str, **state: Any) -> Model:
    if model == "fourier":
        return FourierLayer(**state)
    from riesz.neural.models.deep import DeepModel

    return DeepModel.restore(model, **state)
