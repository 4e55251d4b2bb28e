"""How the fields are made from a model's outputs, so that what is known of them need not be learnt."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from riesz.neural.models import Model
from riesz.problem import expr as graph
from riesz.problem.calculus import differentiate
from riesz.problem.expr import Derivative, Expr
from riesz.problem.formula import compiled
from riesz.problem.statements import Statement


@dataclass(frozen=True, eq=False)
class Ansatz:
    """`meaning` writes each field, unknown constant and integral in terms of `outputs` and `extras`.

    Outputs are the model's, as the fields "0", "1", ... Extras are single numbers, the constants "0", "1", ...,
    which follow the model's own in the vector of weights.
    """

    meaning: Mapping[Expr, Expr] = field(default_factory=dict)
    outputs: int = 0
    extras: int = 0
    built_in: frozenset[Statement] = frozenset()  # conditions that hold whatever the weights
    periodic: bool = True  # whether periodic outputs give periodic fields
    _written: dict[Expr, Expr] = field(default_factory=dict, init=False)

    def with_output(self, leaf: Expr, factor: graph.Operand) -> Ansatz:
        """Add `factor` times a new output to the meaning of `leaf`."""
        return replace(self._plus(leaf, graph.field(str(self.outputs)) * factor), outputs=self.outputs + 1)

    def with_extra(self, leaf: Expr, factor: graph.Operand, offset: float = 0.0) -> Ansatz:
        extra = graph.node("constant", value=str(self.extras))
        return replace(self._plus(leaf, extra * factor + offset), extras=self.extras + 1)

    def _plus(self, leaf: Expr, term: Expr) -> Ansatz:
        return replace(self, meaning={**self.meaning, leaf: self.meaning.get(leaf, graph.ZERO) + term})

    def written(self, expr: Expr) -> Expr:
        """An expression of the fields as one of the outputs and extras."""
        if expr not in self._written:
            leaves = compiled(expr).unknowns
            # Integrals go first, while the fields inside them still have their own names.
            plain = graph.substitute(expr, {leaf: self.meaning[leaf] for leaf in leaves if leaf.op == "integral"})
            self._written[expr] = graph.substitute(plain, {leaf: self._leaf(leaf) for leaf in leaves})
        return self._written[expr]

    def _leaf(self, leaf: Expr) -> Expr:
        if leaf.op != "field":
            return self.meaning[leaf]
        return differentiate(self.meaning[graph.field(leaf.value.field)], *leaf.value.axes)

    def state(self) -> dict[str, Any]:
        fields = {leaf.value.field: expr for leaf, expr in self.meaning.items() if leaf.op == "field"}
        index = {item: i for i, item in enumerate(graph.walk(*fields.values()))}
        nodes = [[item.op, [index[arg] for arg in item.args], item.value] for item in index]
        roots = {name: index[expr] for name, expr in fields.items()}
        return {"nodes": nodes, "fields": roots, "outputs": self.outputs, "extras": self.extras}

    @classmethod
    def restore(cls, nodes: list[Any], fields: dict[str, int], outputs: int, extras: int) -> Ansatz:
        built: list[Expr] = []
        for op, args, value in nodes:
            value = Derivative(value[0], tuple(value[1])) if op == "field" else value
            built.append(graph.node(op, *(built[i] for i in args), value=value))
        return cls({graph.field(name): built[i] for name, i in fields.items()}, outputs, extras)


class ExprAt:
    """An expression of the fields at fixed points, as a function of the weights."""

    def __init__(
        self, ansatz: Ansatz, model: Model, expr: Expr, points: np.ndarray, normals: np.ndarray | None = None
    ) -> None:
        formula = compiled(ansatz.written(expr))
        self.formula, self.size, self.extra_count = formula.at(points, normals), model.size, ansatz.extras
        self.model = model.at(points, [(int(name), axes) for name, axes in formula.derivatives])
        self.split = len(formula.derivatives)
        self.extras = [int(leaf.value) for leaf in formula.unknowns[self.split :]]

    def _unknowns(self, weights: np.ndarray) -> list[Any]:
        return [*self.model.values(weights[: self.size]), *weights[self.size :][self.extras]]

    def value(self, weights: np.ndarray) -> np.ndarray:
        return self.formula.value(self._unknowns(weights))

    def linearise(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.formula.linearise(self._unknowns(weights))

    def _by_extras(self, slopes: np.ndarray) -> np.ndarray:
        columns = np.zeros((slopes.shape[1], self.extra_count))
        columns[:, self.extras] = slopes[self.split :].T
        return columns

    def jacobian(self, weights: np.ndarray, slopes: np.ndarray) -> Iterator[np.ndarray]:
        yield from self.model.jacobian(weights[: self.size], slopes[: self.split])
        if self.extra_count:
            yield self._by_extras(slopes)

    def gradient(self, weights: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        by_model = self.model.gradient(weights[: self.size], slopes[: self.split])
        return np.concatenate([by_model, self._by_extras(slopes).sum(axis=0)]) if self.extra_count else by_model
