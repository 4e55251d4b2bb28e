"""Gauss-Newton: damped for a deep network, and by QR for a layer that is linear in its weights."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.linalg import blas, lapack

from riesz.errors import ProblemError
from riesz.neural.loss import Loss
from riesz.neural.optimisers import Step

MAX_JACOBIAN = 300_000_000  # entries, or 2.4 GB


def _square(rows: np.ndarray) -> float:
    with np.errstate(all="ignore"):
        value = float(rows @ rows)
    return value if value < np.inf else np.inf


def _check_size(rows: int, columns: int) -> None:
    if rows * columns > MAX_JACOBIAN:
        raise ProblemError(
            f"Gauss-Newton cannot hold {rows:,} rows for {columns:,} weights: use L-BFGS or fewer weights"
        )


class _Linearised:
    """Damped least-squares steps for one Jacobian, through the smaller of J'J and JJ'."""

    def __init__(self, jacobian: np.ndarray) -> None:
        self.transposed, self.wide = jacobian.T, len(jacobian) < jacobian.shape[1]
        self.gram = blas.dsyrk(1.0, self.transposed, trans=self.wide, lower=1)

    def damp(self, damping: float) -> bool:
        shifted = self.gram.copy("F")
        shifted.flat[:: len(shifted) + 1] += damping
        self.factor, failed = lapack.dpotrf(shifted, lower=1, overwrite_a=1, clean=0)
        return not failed

    def change(self, step: np.ndarray) -> np.ndarray:
        return blas.dgemv(1.0, self.transposed, step, trans=1)

    def step_against(self, rows: np.ndarray) -> np.ndarray:
        if self.wide:
            return blas.dgemv(-1.0, self.transposed, lapack.dpotrs(self.factor, rows, lower=1)[0])
        return lapack.dpotrs(self.factor, blas.dgemv(-1.0, self.transposed, rows), lower=1)[0]


@dataclass(frozen=True)
class GaussNewton:
    """Levenberg-Marquardt. What the linear model misses along a step is curvature, and the same factorisation
    corrects for it up to `corrections` times. The first correction is geodesic acceleration.
    """

    redraw: ClassVar[int] = 10
    damping: float = 1e-3
    corrections: int = 3

    def start(self) -> Step:
        damping = self.damping

        def step(loss: Loss, weights: np.ndarray) -> tuple[np.ndarray, float]:
            nonlocal damping
            _check_size(loss.count, len(weights))
            rows, jacobian = loss.linearise(weights)
            linear, before = _Linearised(jacobian), _square(rows)
            for _ in range(24 * np.isfinite(before)):
                if linear.damp(damping):
                    velocity = linear.step_against(rows)
                    move, value = self._curved(loss, weights, rows, linear, velocity)
                    if value < before:
                        gain = (before - value) / max(before - _square(rows + linear.change(velocity)), 1e-300)
                        damping = max(damping * (1 / 2 if gain > 0.6 else 1 if gain > 0.2 else 1.5), 1e-18)
                        return weights + move, value
                damping *= 3
            damping = self.damping
            return weights, before

        return step

    def _curved(
        self, loss: Loss, weights: np.ndarray, rows: np.ndarray, linear: _Linearised, velocity: np.ndarray
    ) -> tuple[np.ndarray, float]:
        move, reached = velocity, loss.rows(weights + velocity)
        for _ in range(self.corrections * np.isfinite(_square(reached))):
            bent = velocity + linear.step_against(reached - rows - linear.change(move))
            further = loss.rows(weights + bent)
            gain = _square(further) / (_square(reached) or 1)
            if gain < 1:
                move, reached = bent, further
            if gain > 0.9:
                break
        return move, _square(reached)


@dataclass(frozen=True)
class LeastSquares:
    """Gauss-Newton by QR, since the normal equations lose half the digits. One step solves a linear problem."""

    redraw: ClassVar[int] = 0
    ridge: float = 1e-13

    def start(self) -> Step:
        def step(loss: Loss, weights: np.ndarray) -> tuple[np.ndarray, float]:
            count, size = loss.count, len(weights)
            _check_size(count, size)
            table = np.zeros((max(count, size + size // 4 + 1), size + 1), order="F")
            rows = loss.linearise(weights, table)[0]
            if not np.isfinite(rows).all():
                return weights, np.inf
            # The ridge must act on the new weights, not on the change.
            table[:count, size] = (table[:, :size] @ weights)[:count] - rows
            goal = self._solve(table)
            for share in 0.5 ** np.arange(8):
                trial = weights + share * (goal - weights)
                if (value := _square(loss.rows(trial))) < _square(rows):
                    return trial, value
            return weights, _square(rows)

        return step

    def _solve(self, table: np.ndarray) -> np.ndarray:
        """Least squares for [A b], which it overwrites."""
        size = table.shape[1] - 1
        norms = np.sqrt(np.einsum("ij,ij->j", table[:, :size], table[:, :size]))
        norms = np.maximum(norms, 1e-6 * np.median(norms)) + (norms == 0)
        table[:, :size] /= norms
        # In a tall matrix, a nudge to one entry of each column acts as a ridge does, at half the cost of its rows.
        table[np.random.default_rng(0).permutation(len(table))[:size], np.arange(size)] += self.ridge
        upper = lapack.dgeqrt(min(size, 128), table, overwrite_a=1)[0]
        return lapack.dtrtrs(upper[:, :size], upper[:size, size].copy())[0] / norms
