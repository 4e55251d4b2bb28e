"""The Galerkin system that both methods solve, and what a model must supply to make one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from riesz.tensor import trains
from riesz.tensor.data import Fits
from riesz.tensor.lines import Line
from riesz.tensor.trains import Train


@dataclass(frozen=True)
class System:
    """operator u = load. The operator's cores have the shape (rank, test, trial, next rank).

    Column j of `bases[k]` holds the coefficients, on `lines[k]`, of the j-th function of that axis.
    """

    lines: Sequence[Line]
    bases: Sequence[np.ndarray]
    operator: Train
    load: Train

    def to_lines(self, train: Train) -> Train:
        return trains.mapped(train, self.bases)

    def projections(self) -> list[np.ndarray]:
        """From coefficients on each line to the nearest combination of its basis."""
        distinct = {id(basis): basis for basis in self.bases}
        inverses = {key: np.linalg.solve(basis.T @ basis, basis.T) for key, basis in distinct.items()}
        return [inverses[id(basis)] for basis in self.bases]


class Model(Protocol):
    """A variational problem, with its data fitted in `fits`, one for each cell of the domain."""

    fits: list[Fits]
    symmetric: bool  # whether the system is that of an energy
    definite: bool  # whether it is sure to have one solution

    def first_lines(self, tolerance: float) -> list[Line]:
        """Lines that hold what is known of the solution in advance."""

    def system(self, lines: Sequence[Line]) -> System: ...
