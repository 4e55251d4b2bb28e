"""The Galerkin system that both methods solve, and what a model must supply to make one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from riesz.tensor import trains
from riesz.tensor.fits import Fits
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

    def constant(self) -> Train:
        return trains.outer(onto @ line.analysis.sum(axis=1) for onto, line in zip(self.projections(), self.lines))

    def balanced(self, train: Train) -> Train:
        """Plus the constant that makes the mean residual zero.

        With flux conditions and a weak reaction a constant costs almost no energy, and sweeps settle without it.
        """
        one = self.constant()
        tested = [np.einsum("amnb,m->anb", core, ones[0, :, 0]) for core, ones in zip(self.operator, one)]
        shift = (trains.inner(self.load, one) - trains.inner(tested, train)) / trains.inner(tested, one)
        return trains.stacked([train, trains.scaled(one, shift)])


class Model(Protocol):
    """A variational problem, with its data fitted in `fits`, one for each cell of the domain."""

    fits: list[Fits]
    symmetric: bool  # whether the system is that of an energy
    anchored: bool  # whether u is given on some face
    definite: bool  # whether it is sure to have one solution

    def first_lines(self, tolerance: float) -> list[Line]:
        """Lines that hold what is known of the solution in advance."""

    def system(self, lines: Sequence[Line]) -> System: ...
