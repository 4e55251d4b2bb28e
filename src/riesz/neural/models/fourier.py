"""A network with one fixed hidden layer of sines and cosines. Only its output weights are trained."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from riesz.geometry import Domain
from riesz.neural.models import Output

FULL_LATTICE = 5  # with more coordinates than this, each wave runs along one axis
_BLOCK = 64  # waves built at a time


@dataclass(frozen=True, eq=False)
class FourierLayer:
    """Each output is Re sum c exp(i (x - centre) . (spacing * k)) over the rows k of `lattice`."""

    centre: np.ndarray
    spacing: np.ndarray
    lattice: np.ndarray
    outputs: int
    periodic: bool

    @classmethod
    def on(
        cls, domain: Domain, width: int, outputs: int = 1, aspect: np.ndarray | None = None, periodic: bool = True
    ) -> FourierLayer:
        """About `width` features an output. `aspect` says how the waves are shared between the axes."""
        lattice = _lowest(width // 2, np.ones(domain.dimension) if aspect is None else aspect)
        # Waves of a longer period fit any smooth function. Long periods converge faster, short ones resolve more.
        periods = 1.4 + 6 / np.maximum(np.abs(lattice).max(axis=0), 1)
        periods[list(domain.periodic) if periodic else []] = 1
        return cls((domain.low + domain.high) / 2, 2 * np.pi / (periods * domain.extent), lattice, outputs, periodic)

    @property
    def size(self) -> int:
        return 2 * len(self.lattice) * self.outputs

    @property
    def frequencies(self) -> np.ndarray:
        return self.lattice * self.spacing

    @property
    def summary(self) -> str:
        return f"a fixed Fourier layer of width {2 * len(self.lattice)}"

    def at(self, points: np.ndarray, wanted: Sequence[Output]) -> _LayerAt:
        return _LayerAt(self, points, wanted)

    def state(self) -> dict[str, Any]:
        return {"model": "fourier", **asdict(self)}


def _lowest(count: int, aspect: np.ndarray) -> np.ndarray:
    """The integer vectors of one half-space that lie in an ellipsoid with about `count` of them."""
    dimension = len(aspect)
    if dimension > FULL_LATTICE:
        steps = np.maximum(1, np.round(count * aspect / aspect.sum())).astype(int)
        rows = [k * unit for unit, top in zip(np.eye(dimension, dtype=int), steps) for k in range(1, top + 1)]
        return np.array([np.zeros(dimension, int), *rows])
    ball = np.pi ** (dimension / 2) / math.gamma(dimension / 2 + 1)
    radii = 1.2 * aspect * (2 * count / ball / aspect.prod()) ** (1 / dimension)
    grid = np.stack(np.meshgrid(*(np.arange(-int(r), int(r) + 1) for r in radii), indexing="ij"), -1)
    half = grid.reshape(-1, dimension)[grid[..., 0].size // 2 :]
    size = np.round(((half / radii) ** 2).sum(axis=1), 12)
    return half[size <= np.sort(size)[min(count, len(size)) - 1]]


def symbols(frequencies: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    """What differentiating along `axes` multiplies each wave by."""
    return (1j * frequencies[:, list(axes)]).prod(axis=1)


class _LayerAt:
    def __init__(self, layer: FourierLayer, points: np.ndarray, wanted: Sequence[Output]) -> None:
        self.layer, self.count = layer, len(points)
        self.output = np.array([output for output, _ in wanted], int)
        frequencies = layer.frequencies
        self.symbols = np.array([symbols(frequencies, axes) for _, axes in wanted], complex).reshape(
            -1, len(frequencies)
        )
        # A wave is a product of a few one-dimensional waves, which are far fewer.
        axes = np.argsort(layer.lattice == 0, axis=1, kind="stable")[:, : (layer.lattice != 0).sum(axis=1).max()]
        pairs = np.stack([axes, np.take_along_axis(layer.lattice, axes, 1)], -1)
        distinct, index = np.unique(pairs.reshape(-1, 2), axis=0, return_inverse=True)
        self.factors = index.reshape(axes.shape).T
        self.table = np.exp(1j * ((points - layer.centre) * layer.spacing)[:, distinct[:, 0]] * distinct[:, 1])

    def _waves(self) -> Iterator[tuple[slice, np.ndarray]]:
        for start in range(0, len(self.layer.lattice), _BLOCK):
            part = slice(start, start + _BLOCK)
            waves = self.table.take(self.factors[0, part], axis=1)
            for factor in self.factors[1:]:
                waves *= self.table.take(factor[part], axis=1)
            yield part, waves

    def values(self, weights: np.ndarray) -> np.ndarray:
        if not weights.any():
            return np.zeros((len(self.output), self.count))
        mix = np.ascontiguousarray(weights).view(complex).conj().reshape(self.layer.outputs, -1)[self.output]
        mix = (mix * self.symbols).conj()
        return sum(mix[:, part].copy().view(float) @ waves.view(float).T for part, waves in self._waves())  # type: ignore[return-value]

    def jacobian(self, weights: np.ndarray, slopes: np.ndarray) -> Iterator[np.ndarray]:
        for output in range(self.layer.outputs):
            mine = self.output == output
            for part, waves in self._waves():
                waves *= (slopes[mine].T @ self.symbols[mine, part].copy().view(float)).view(complex)
                yield waves.view(float)

    def gradient(self, weights: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        sums = np.hstack([slopes @ waves.view(float) for _, waves in self._waves()]).view(complex) * self.symbols
        return np.concatenate([sums[self.output == i].sum(axis=0) for i in range(self.layer.outputs)]).view(float)


@dataclass(frozen=True)
class Fourier:
    """One fixed layer of `width` sines and cosines for each field, as a choice of network."""

    width: int = 512
