"""The dense rows of one term in one cell."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas

from riesz.spectral.cells import Site, Wanted
from riesz.spectral.damping import Damping

_SHELF_BYTES = 60e6


@dataclass(frozen=True, eq=False)
class Strip:
    """`slopes` (expressions, wanted, points) times the cell's derivatives, less a link if there is one."""

    site: Site | None
    wanted: Wanted
    fields: int
    slopes: np.ndarray
    shared: np.ndarray | None  # the rows' part on the shared unknowns
    link: int | None = None
    moments: np.ndarray | None = None  # sums the rows of an integral
    damping: Damping | None = None

    @cached_property
    def key(self) -> int:
        """Equal for strips with equal parts on their cells."""
        moments = self.moments is not None and self.moments.tobytes()
        site, damping = self.site and self.site.key, self.damping and self.damping.key
        return hash((site, damping, self.wanted, self.slopes.tobytes(), moments))

    @property
    def height(self) -> int:
        return self.slopes[:, :1].size if self.moments is None else self.moments.shape[1]

    def rows(self) -> np.ndarray:
        """The part on the cell's own unknowns."""
        assert self.site
        matrices = {orders: self.site.matrix(orders) for orders in {orders for _, orders in self.wanted}}
        rows = np.zeros((*self.slopes.shape[::2], self.fields, matrices[self.wanted[0][1]].shape[1]))
        for e, k in np.argwhere(self.slopes.any(axis=2)).tolist():
            field, orders = self.wanted[k]
            rows[e, :, field] += self.slopes[e, k, :, None] * matrices[orders]
        return self.summed(rows.reshape(*rows.shape[:2], -1))

    def summed(self, rows: np.ndarray) -> np.ndarray:
        """From (expressions, points, columns) to the rows of the system."""
        rows = self.damping.apply(rows) if self.damping else rows
        return rows.reshape(-1, rows.shape[2]) if self.moments is None else self.moments.T @ rows[0]


class Shelf:
    """The matrices used last. Most faces, and with constant coefficients most interiors, are alike."""

    def __init__(self) -> None:
        self._held: dict[tuple[int, bool], np.ndarray] = {}
        self._bytes = 0

    def _get(self, key: tuple[int, bool], make: Callable[[], np.ndarray]) -> np.ndarray:
        if (matrix := self._held.pop(key, None)) is None:
            matrix = make()
            self._bytes += matrix.nbytes
        self._held[key] = matrix
        while self._bytes > _SHELF_BYTES:
            self._bytes -= self._held.pop(next(iter(self._held))).nbytes
        return matrix

    def rows(self, strip: Strip) -> np.ndarray:
        return self._get((strip.key, False), strip.rows)

    def gram(self, strip: Strip) -> np.ndarray:
        """The upper triangle."""
        return self._get((strip.key, True), lambda: blas.dsyrk(1.0, strip.rows().T))
