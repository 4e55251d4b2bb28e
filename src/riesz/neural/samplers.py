"""Where the residual is measured. A sampler yields one set of points after another."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from riesz.geometry import Domain
from riesz.geometry.sequences import latin_hypercube

Rng = np.random.Generator


class Gauge(Protocol):
    """What a sampler may ask of the network in training. Every point it asks about counts as an evaluation."""

    def residual(self, points: np.ndarray) -> np.ndarray: ...

    def curvature(self, points: np.ndarray) -> np.ndarray: ...


class Sampler(Protocol):
    @property
    def every(self) -> int | None:
        """Steps between fresh points: 0 for never, None to leave it to the optimiser."""

    def draws(self, domain: Domain, count: int, gauge: Gauge, rng: Rng) -> Iterator[np.ndarray | None]: ...


def _inside(domain: Domain, count: int, rng: Rng, unit: Callable[[int], np.ndarray] | None = None) -> np.ndarray:
    """`count` points of the domain, by rejection from draws in the unit cube (uniform ones by default)."""
    points = np.empty((0, domain.dimension))
    while len(points) < count:
        tries = int(np.ceil(count / domain.filled))
        more = domain.low + (unit(tries) if unit else rng.random((tries, domain.dimension))) * domain.extent
        points = np.concatenate([points, more[domain.contains(more)] if domain.shape else more])
    return points[:count]


def _relative(sizes: np.ndarray) -> np.ndarray:
    return sizes / (sizes.mean() or 1)


@dataclass(frozen=True)
class Grid:
    """The regular grid of the domain's test functions."""

    every: int | None = 0

    def draws(self, domain: Domain, count: int, gauge: Gauge, rng: Rng) -> Iterator[None]:
        while True:
            yield None


@dataclass(frozen=True)
class Uniform:
    """Independent uniform points. `Uniform(every=100)` is the control for the adaptive samplers."""

    every: int | None = None

    def draws(self, domain: Domain, count: int, gauge: Gauge, rng: Rng) -> Iterator[np.ndarray]:
        while True:
            yield _inside(domain, count, rng)


@dataclass(frozen=True)
class Stratified:
    """A Latin hypercube."""

    every: int | None = None

    def draws(self, domain: Domain, count: int, gauge: Gauge, rng: Rng) -> Iterator[np.ndarray]:
        while True:
            yield _inside(domain, count, rng, lambda n: latin_hypercube(n, domain.dimension, rng))


@dataclass(frozen=True)
class Spread:
    """A low-discrepancy sequence, drawn closer together near the faces of the box, where a fit is least held."""

    every: int | None = None

    def draws(self, domain: Domain, count: int, gauge: Gauge, rng: Rng) -> Iterator[np.ndarray]:
        walls = [axis for axis in range(domain.shaped, domain.dimension) if axis not in domain.periodic]
        while True:
            points = domain.sample(count, rng)
            phase = 2 * np.pi * (points - domain.low)[:, walls] / domain.extent[walls]
            points[:, walls] -= 0.1 * domain.extent[walls] * np.sin(phase)
            yield points


@dataclass(frozen=True)
class RAD:
    """From a pool `pool` times as large, without replacement, with weight |r|^k / mean |r|^k + c.

    A share `steep` of the first term follows the root of the solution's curvature in place of the residual. That
    keeps points on a front after the residual there has fallen.
    """

    every: int | None = None
    pool: int = 20
    k: float = 1.0
    c: float = 1.0
    steep: float = 0.0

    def draws(self, domain: Domain, count: int, gauge: Gauge, rng: Rng) -> Iterator[np.ndarray]:
        while True:
            pool = _inside(domain, self.pool * count, rng)
            weight = self.c + (1 - self.steep) * _relative(gauge.residual(pool) ** self.k)
            if self.steep:
                weight += self.steep * _relative(np.sqrt(gauge.curvature(pool)))
            # The smallest exponential clocks are a weighted draw without replacement.
            yield pool[np.argpartition(rng.exponential(size=len(pool)) / weight, count - 1)[:count]]


@dataclass(frozen=True)
class Bandit:
    """Cells earn their mean residual when probed. Half the points go to cells by a softmax of their running means.

    `cells` gives the count along each axis. By default the longest are halved in turn, first axis first, up to 128.
    """

    every: int | None = None
    cells: tuple[int, ...] | None = None
    probed: int = 32
    probes: int = 8
    temperature: float = 0.5

    def draws(self, domain: Domain, count: int, gauge: Gauge, rng: Rng) -> Iterator[np.ndarray]:
        shape = np.array(self.cells or 2 ** np.bincount(np.arange(7) % domain.dimension, minlength=domain.dimension))
        strides = np.cumprod([1, *shape[:-1]])
        value, exploration = np.zeros(shape.prod()), 1.0

        def within(cells: np.ndarray) -> np.ndarray:
            return (cells[:, None] // strides % shape + rng.random((len(cells), domain.dimension))) / shape

        def by_chance(n: int) -> np.ndarray:
            return within(rng.choice(len(chance), n, p=chance))

        while True:
            chance: np.ndarray = np.exp((value - value.max()) / self.temperature)
            chance = (1 - exploration) * chance / chance.sum() + exploration / len(value)
            cells = np.repeat(rng.choice(len(value), min(self.probed, len(value)), False, chance), self.probes)
            points = domain.low + within(cells) * domain.extent
            inside = domain.contains(points)
            size, visits = gauge.residual(points[inside]), np.bincount(cells[inside], minlength=len(value))
            reward = np.bincount(cells[inside], size, len(value))[visits > 0] / visits[visits > 0] / (size.mean() or 1)
            value[visits > 0] += 0.5 * (reward - value[visits > 0])
            exploration = max(0.05, exploration * 0.998**self.probed)
            chosen = _inside(domain, count // 2, rng, by_chance)
            yield np.concatenate([chosen, _inside(domain, count - count // 2, rng)])
