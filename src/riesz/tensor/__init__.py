"""Tensor trains and tensor neural networks, for high dimensions and nonlocal diffusion."""

from typing import Any

from riesz.numerics.contract import Method, Trial
from riesz.problem import Problem
from riesz.tensor.cells import cells_of
from riesz.tensor.method import Tensor
from riesz.tensor.network import HiddenLayer, Network
from riesz.tensor.routing import is_soonest
from riesz.tensor.separated import Separated, lines_from
from riesz.tensor.smoothing import Smoothed
from riesz.tensor.tnn import TensorNetwork

__all__ = ["PRESETS", "Smoothed", "Tensor", "TensorNetwork", "is_soonest", "restore"]

PRESETS: dict[str, Method] = {"tensor": Tensor(), "tnn": TensorNetwork()}


def restore(problem: Problem, state: dict[str, Any]) -> Trial:
    cells, lines = cells_of(problem.domain), lines_from(state["lines"])
    if "cores" in state:
        return Separated(cells, lines, list(state["cores"]))
    hidden = [HiddenLayer(layer["slopes"], layer["centres"]) for layer in state["hidden"]]
    return Network.of(cells, lines, hidden, state["outputs"])
