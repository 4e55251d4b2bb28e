"""Minimise the energy of a tensor neural network, one subnetwork at a time.

With the other subnetworks held, the energy is quadratic in this one's outputs. So its output layer is a linear
solve, and its hidden layer takes a damped Gauss-Newton step that is kept only if the energy falls.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from riesz.tensor import trains
from riesz.tensor.krylov import conjugate_gradients
from riesz.tensor.network import HiddenLayer
from riesz.tensor.trains import Train

SWEEPS_PER_RANK = 10
_RIDGE = 1e-9  # spare terms leave the energy flat in some directions, and roundoff would drift along them
_DISTINCT = 1e-9  # combinations of units that are smaller than this would need weights too large to evaluate


class _Side(NamedTuple):
    """The integrals over all the coordinates on one side of a subnetwork."""

    operator: np.ndarray  # (operator's rank, terms, terms)
    load: np.ndarray  # (terms, load's rank)

    def extended(self, operator: np.ndarray, load: np.ndarray, factors: np.ndarray) -> "_Side":
        between = factors.T @ operator.transpose(0, 3, 1, 2) @ factors
        return _Side((self.operator[:, None] * between).sum(axis=0), trains.advance(self.load, load, factors.T))


@dataclass(frozen=True)
class _Energy:
    """1/2 <F, sum of along[t] @ F @ across[t]> - <F, load>, where F holds one subnetwork's outputs as columns."""

    along: np.ndarray
    across: np.ndarray
    load: np.ndarray

    @staticmethod
    def between(left: _Side, operator: np.ndarray, load: np.ndarray, right: _Side) -> "_Energy":
        a, b = np.nonzero(operator.any(axis=(1, 2)))
        loads = trains.absorb(left.load, load) @ right.load[:, :, None]
        across = (left.operator[a] * right.operator[b]).swapaxes(1, 2)
        return _Energy(operator[a, :, :, b], across, loads[..., 0].T)

    def apply(self, factors: np.ndarray) -> np.ndarray:
        return (self.along @ factors @ self.across).sum(axis=0)

    def within(self, span: np.ndarray) -> "_Energy":
        return _Energy(span.T @ self.along @ span, self.across, span.T @ self.load)

    def typical(self) -> np.ndarray:
        """The one-dimensional operator that an average term sees."""
        return np.tensordot(np.einsum("tjj->t", self.across), self.along, 1)

    def minimum(self, span: np.ndarray, start: np.ndarray) -> np.ndarray:
        """The best factors among the combinations of these orthonormal columns."""
        span = span @ np.linalg.eigh(span.T @ self.typical() @ span)[1]
        small, start = self.within(span), span.T @ start
        # In this basis the functions hardly couple, and each has a small system over the terms.
        blocks = np.tensordot(np.einsum("tii->it", small.along), small.across, 1)
        ridge = _RIDGE * np.einsum("ijj->ij", np.abs(blocks))
        ridge += _RIDGE * ridge.max(axis=1, keepdims=True).mean()
        inverses = np.linalg.inv(blocks + ridge[:, :, None] * np.eye(blocks.shape[1]))
        step = conjugate_gradients(
            lambda factors: small.apply(factors) + ridge * factors,
            lambda residual: (inverses @ residual[:, :, None])[..., 0],
            small.load - small.apply(start),
            reduction=1e-4,
            steps=12,
        )
        return span @ (start + step)

    def change(self, old: np.ndarray, new: np.ndarray) -> float:
        """Found from the difference, since the energies themselves agree to many digits."""
        return float(np.vdot(new - old, self.apply((old + new) / 2) - self.load))


class Subnetwork:
    """One coordinate's network. `analysis` turns its outputs at the Gauss `nodes` into the operator's `factors`."""

    def __init__(self, first: HiddenLayer, nodes: np.ndarray, analysis: np.ndarray) -> None:
        self.first, self.nodes, self.analysis = first, nodes, analysis
        self.hidden, self.damping = first, 1e-2
        self.span, self.to_weights = self._span(first)
        self.factors = np.zeros((len(analysis), 0))

    def _span(self, hidden: HiddenLayer) -> tuple[np.ndarray, np.ndarray]:
        """Orthonormal columns that span the units, and the matrix from their multiples to output weights."""
        left, values, right = np.linalg.svd(self.analysis @ hidden.values(self.nodes), full_matrices=False)
        keep = values > _DISTINCT * values[0]
        return left[:, keep], right[keep].T / values[keep]

    @property
    def outputs(self) -> np.ndarray:
        return self.to_weights @ (self.span.T @ self.factors)

    def hold(self, factors: np.ndarray) -> np.ndarray:
        """Keep these factors at unit norm, since a product of many would overflow, and return their norms."""
        norms = np.linalg.norm(factors, axis=0)
        self.factors = np.where(norms > 0, factors / np.where(norms > 0, norms, 1), self.span[:, :1])
        return norms

    def train_hidden(self, energy: _Energy) -> None:
        # Variable projection: the output layer follows, so only directions that it cannot supply count.
        typical = self.span.T @ energy.typical()
        directions = self.analysis @ self.hidden.sensitivities(self.nodes)
        directions -= self.span @ np.linalg.lstsq(typical @ self.span, typical @ directions, rcond=1e-14)[0]
        weights = np.tile(self.outputs[1:], (2, 1))
        curvature = ((directions.T @ energy.along @ directions) * (weights @ energy.across @ weights.T)).sum(axis=0)
        descent = ((directions.T @ (energy.load - energy.apply(self.factors))) * weights).sum(axis=1)
        ridge = self.damping * np.trace(curvature) / len(curvature)
        if not ridge > 0:
            return
        hidden = self.hidden.moved(np.linalg.solve(curvature + ridge * np.eye(len(curvature)), descent), self.first)
        span, to_weights = self._span(hidden)
        factors = energy.minimum(span, self.factors)
        if energy.change(self.factors, factors) < 0:
            self.hidden, self.span, self.to_weights, self.factors = hidden, span, to_weights, factors
            self.damping = max(self.damping / 5, 1e-8)
        else:
            self.damping = min(self.damping * 10, 1e4)


class Training:
    """Minimises 1/2 <operator u, u> - <load, u>. The terms of u are `scales` times factors of unit norm."""

    def __init__(self, operator: Train, load: Train, parts: Sequence[Subnetwork], rng: np.random.Generator) -> None:
        self.operator, self.load, self.parts, self.rng = operator, load, parts, rng
        self.scales, self.energy = np.zeros(0), 0.0

    @property
    def rank(self) -> int:
        return len(self.scales)

    def factors(self) -> list[np.ndarray]:
        return [self.parts[0].factors * self.scales, *(part.factors for part in self.parts[1:])]

    def outputs(self) -> list[np.ndarray]:
        return [self.parts[0].outputs * self.scales, *(part.outputs for part in self.parts[1:])]

    def start_from(self, hidden: Sequence[HiddenLayer], outputs: Sequence[np.ndarray]) -> None:
        self.scales = np.ones(outputs[0].shape[1])
        for part, layer, weights in zip(self.parts, hidden, outputs):
            values = part.analysis @ layer.values(part.nodes) @ weights
            self.scales = self.scales * part.hold(part.span @ (part.span.T @ values))

    def add_terms(self, max_rank: int) -> None:
        """Each starts at zero, with factors near the largest term's: in many dimensions no others would overlap."""
        count = min(max_rank - self.rank, max(2, self.rank // 2) if self.rank else 1)
        for part in self.parts:
            base = part.factors[:, self.scales.argmax()] if self.rank else part.analysis.sum(axis=1)
            smooth = part.analysis @ np.cos(np.outer(np.linspace(0, np.pi, len(part.nodes)), np.arange(4)))
            noise = smooth @ (self.rng.standard_normal((4, count)) / np.arange(1, 5)[:, None] ** 2)
            fresh = base[:, None] + min(1, 2 / len(self.parts) ** 0.5) * noise / (1 if self.rank else 10)
            part.hold(np.hstack([part.factors, part.span @ (part.span.T @ fresh)]))
        self.scales = np.r_[self.scales, np.zeros(count)]

    def _visits(self) -> Iterator[tuple[Subnetwork, _Energy]]:
        """Each subnetwork with its energy. The caller may change one before it takes the next."""
        left = _Side(np.ones((1, self.rank, self.rank)), np.ones((self.rank, 1)))
        rights = [left]
        for part, operator, load in zip(self.parts[:0:-1], trains.mirrored(self.operator), trains.mirrored(self.load)):
            rights.append(rights[-1].extended(operator, load, part.factors))
        for part, operator, load in zip(self.parts, self.operator, self.load):
            yield part, _Energy.between(left, operator, load, rights.pop())
            left = left.extended(operator, load, part.factors)

    def sweep(self, hidden_too: bool) -> float:
        """Train every subnetwork once, and return how far the energy fell."""
        fall = 0.0
        for part, energy in self._visits():
            old = part.factors * self.scales
            part.factors = energy.minimum(part.span, old)
            if hidden_too:
                part.train_hidden(energy)
            fall -= energy.change(old, part.factors)
            if part is self.parts[-1]:
                self.energy = energy.change(0 * old, part.factors)
            self.scales = part.hold(part.factors)
        return fall

    def gain_from_width(self) -> float:
        """About how far the energy would fall if the hidden layers could make any function at all."""
        fall = 0.0
        for part, energy in self._visits():
            held = energy.minimum(part.span, part.factors * self.scales)
            fall -= energy.change(held, energy.minimum(np.eye(len(held)), held))
        return fall
