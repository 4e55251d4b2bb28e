"""Optimisers. `start` gives a function that takes one step: (loss, weights) to (new weights, their loss)."""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
from scipy.linalg import blas

from riesz.neural.loss import Loss

Step = Callable[[Loss, np.ndarray], tuple[np.ndarray, float]]  # it returns the same array when it cannot improve


class Optimiser(Protocol):
    redraw: ClassVar[int]  # steps between fresh points, unless the sampler says otherwise; 0 for never

    def start(self) -> Step: ...


@dataclass(frozen=True)
class LBFGS:
    """L-BFGS with a strong Wolfe (zoom) line search. Its cost follows the history that it holds so far."""

    redraw: ClassVar[int] = 0
    history: int = 200

    def start(self) -> Step:
        from scipy.optimize import line_search

        pairs: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=self.history)
        last: list[Any] = [None, None, None]

        def evaluate(loss: Loss, weights: np.ndarray) -> tuple[float, np.ndarray]:
            if last[0] is not loss or not np.array_equal(last[1], weights):
                last[:] = loss, weights, loss.gradient(weights)
            return last[2]

        def direction(gradient: np.ndarray) -> np.ndarray:
            if not pairs:
                return -gradient / (np.linalg.norm(gradient) or 1)
            result, shares = -gradient, []
            for moved, change, curvature in reversed(pairs):
                shares.append(blas.ddot(moved, result) / curvature)
                result = blas.daxpy(change, result, a=-shares[-1])
            result *= pairs[-1][2] / blas.ddot(pairs[-1][1], pairs[-1][1])
            for (moved, change, curvature), share in zip(pairs, reversed(shares)):
                result = blas.daxpy(moved, result, a=share - blas.ddot(change, result) / curvature)
            return result

        def step(loss: Loss, weights: np.ndarray) -> tuple[np.ndarray, float]:
            value, gradient = evaluate(loss, weights)
            heading = direction(gradient)
            with warnings.catch_warnings(action="ignore"):  # a failed search is handled below
                length, *_ = line_search(
                    lambda at: evaluate(loss, at)[0],
                    lambda at: evaluate(loss, at)[1],
                    weights,
                    heading,
                    gradient,
                    value,
                )
            if length is None:
                if not pairs:
                    return weights, value
                pairs.clear()
                return step(loss, weights)
            moved = length * heading
            value, new_gradient = evaluate(loss, reached := weights + moved)
            if (curvature := blas.ddot(moved, change := new_gradient - gradient)) > 0:
                pairs.append((moved, change, curvature))
            return reached, value

        return step


@dataclass(frozen=True)
class Optax:
    """Any Optax transformation of gradients."""

    redraw: ClassVar[int] = 1
    transformation: Any

    def start(self) -> Step:
        import jax

        state = None

        @jax.jit
        def update(gradient: Any, state: Any, weights: Any) -> Any:
            changes, state = self.transformation.update(gradient, state, weights)
            return weights + changes, state

        def step(loss: Loss, weights: np.ndarray) -> tuple[np.ndarray, float]:
            nonlocal state
            value, gradient = loss.gradient(weights)
            with jax.enable_x64():
                updated, state = update(
                    gradient, self.transformation.init(weights) if state is None else state, weights
                )
            return np.asarray(updated), value

        return step


@dataclass(frozen=True)
class Adam:
    """Adam, with the rate times `decay` every `decay_every` steps and gradients clipped to the norm `clip`."""

    redraw: ClassVar[int] = 1
    rate: float = 1e-3
    decay: float = 1.0
    decay_every: int = 100
    clip: float | None = None

    def start(self) -> Step:
        import optax

        adam = optax.adam(optax.exponential_decay(self.rate, self.decay_every, self.decay, staircase=True))
        return Optax(optax.chain(optax.clip_by_global_norm(self.clip), adam) if self.clip else adam).start()
