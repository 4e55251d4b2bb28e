"""A weaker norm for the rows on a Gauss grid.

A residual that oscillates moves the solution less than a smooth one, by a power of its frequency that is the
row's order. Weighting its Legendre modes by that power is a local negative Sobolev norm. In plain L2, the rough
residual at a singularity is fitted at the cost of the smooth part, and pollutes the whole solution.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from riesz.spectral.basis import Degrees, gauss, table

_BALANCE = 10  # the weight of the mean and the first moments, whose misfit acts like a load on the whole domain


class Damping:
    """Acts on weighted rows of shape (expressions, points, columns). `orders` has each expression's, by axis."""

    def __init__(self, counts: Degrees, orders: tuple[Degrees, ...]) -> None:
        self.counts, self.key = counts, hash((counts, orders))
        self.transforms = [table(2 * gauss(n)[0] - 1, n - 1).T * np.sqrt(gauss(n)[1]) for n in counts]
        self.orders = orders
        if len(counts) == 3:
            # The Gram matrix is summed axis by axis, so here the weight is a product, alike for all expressions.
            self.factors = np.ones(1)
            self.transforms = [
                (1 + np.arange(n)[:, None] ** 2) ** (-order / 4) * matrix if order else np.eye(n)
                for n, order, matrix in zip(counts, orders[0], self.transforms)
            ]
            return
        modes = np.indices(counts).reshape(len(counts), -1).T / max(1, 0.75 * np.max(orders) - 0.25)
        self.factors = np.array([1 / np.sqrt(1 + ((modes**row) ** 2 * np.sign(row)).sum(axis=1)) for row in orders])[
            ..., None
        ]
        self.factors *= np.where(np.indices(counts).sum(axis=0).reshape(-1, 1) < 2, _BALANCE, 1)

    def _transformed(self, rows: np.ndarray, transposed: bool) -> np.ndarray:
        shape, before = rows.shape, len(rows)
        for count, matrix in zip(self.counts, self.transforms):
            if count > 1:
                rows = (matrix.T if transposed else matrix) @ rows.reshape(before, count, -1)
            before *= count
        return rows.reshape(shape)

    def apply(self, rows: np.ndarray) -> np.ndarray:
        return self.factors * self._transformed(rows, False)

    def adjoint(self, rows: np.ndarray) -> np.ndarray:
        return self._transformed(self.factors * rows, True)


damping = lru_cache(maxsize=1024)(Damping)
