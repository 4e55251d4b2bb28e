"""A network with one fixed hidden layer of sines and cosines. Only its output weights are trained."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from riesz.errors import ProblemError
from riesz.geometry import Domain
from riesz.neural.models import Output

FULL_LATTICE = 5  # with more coordinates than this, each wave runs along one axis
_BLOCK = 32  # waves built at a time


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
        cls,
        domain: Domain,
        width: int,
        outputs: int = 1,
        aspect: np.ndarray | None = None,
        periodic: bool = True,
        harmonics: Mapping[int, int] | None = None,
    ) -> FourierLayer:
        """About `width` features an output. `aspect` says how the waves are shared between the axes."""
        lattice = _lowest(width // 2, np.ones(domain.dimension) if aspect is None else aspect, harmonics or {})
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

    @cached_property
    def halves(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The distinct frequencies along the first axes and along the others, and which of them each wave has."""
        dimension = len(self.centre)
        first = np.arange(dimension) < (dimension // 2 if dimension <= FULL_LATTICE else 0)
        parts = (np.unique(self.lattice * axes, axis=0, return_inverse=True) for axes in (first, ~first))
        return [(distinct * self.spacing, index) for distinct, index in parts]

    @property
    def summary(self) -> str:
        return f"a fixed Fourier layer of width {2 * len(self.lattice)}"

    def at(self, points: np.ndarray, wanted: Sequence[Output]) -> _LayerAt:
        return _LayerAt(self, points, wanted)

    def state(self) -> dict[str, Any]:
        return {"model": "fourier", **asdict(self)}


def _lowest(count: int, aspect: np.ndarray, harmonics: Mapping[int, int]) -> np.ndarray:
    """The `count` integer vectors of one half-space that lie in an ellipsoid, or a cylinder up to the `harmonics`."""
    dimension = len(aspect)
    if dimension > FULL_LATTICE:
        steps = np.maximum(1, np.round(count * aspect / aspect.sum())).astype(int)
        rows = [k * unit for unit, top in zip(np.eye(dimension, dtype=int), steps) for k in range(1, top + 1)]
        return np.array([np.zeros(dimension, int), *rows])
    free = [axis for axis in range(dimension) if axis not in harmonics]
    radii = aspect / aspect.max()
    while True:
        radii = 1.3 * radii
        tops = [harmonics.get(axis, int(radius)) for axis, radius in enumerate(radii)]
        grid = np.indices([2 * top + 1 for top in tops]).reshape(dimension, -1).T - tops
        half = grid[len(grid) // 2 :]
        size = ((half / radii)[:, free] ** 2).sum(axis=1)
        if (size <= 1).sum() >= count or not free:
            return half[np.sort(np.argsort(size, kind="stable")[:count])]


def symbols(frequencies: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    """What differentiating along `axes` multiplies each wave by."""
    return (1j * frequencies[:, list(axes)]).prod(axis=1)


class _LayerAt:
    """Each wave is the product of a head, along the first axes, and a tail. Those are far fewer than the waves."""

    def __init__(self, layer: FourierLayer, points: np.ndarray, wanted: Sequence[Output]) -> None:
        self.outputs, self.output = layer.outputs, np.array([output for output, _ in wanted], int)
        frequencies = layer.frequencies
        self.symbols = np.array([symbols(frequencies, axes) for _, axes in wanted], complex).reshape(
            -1, len(frequencies)
        )
        (heads, self.head), (tails, self.tail) = layer.halves
        self.heads, self.tails = (np.exp(1j * ((points - layer.centre) @ part.T)) for part in (heads, tails))

    def values(self, weights: np.ndarray) -> np.ndarray:
        mixes = np.ascontiguousarray(weights).view(complex).conj().reshape(self.outputs, -1)[self.output] * self.symbols
        out, table = (
            np.empty((len(mixes), len(self.heads))),
            np.zeros((self.tails.shape[1], self.heads.shape[1]), complex),
        )
        for row, mix in zip(out, mixes):
            table[self.tail, self.head] = mix
            row[:] = np.einsum("ij,ij->i", self.tails @ table, self.heads).real
        return out

    def jacobian(self, weights: np.ndarray, slopes: np.ndarray) -> Iterator[np.ndarray]:
        for output in range(self.outputs):
            mine = self.output == output
            for start in range(0, len(self.head), _BLOCK):
                part = slice(start, start + _BLOCK)
                block = slopes[mine].T @ self.symbols[mine, part].copy().view(float)
                for table, index in ((self.heads, self.head), (self.tails, self.tail)):
                    np.multiply(block.view(complex), table.take(index[part], axis=1, mode="clip"), block.view(complex))
                yield block

    def gradient(self, weights: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        total = np.zeros((self.outputs, len(self.head)), complex)
        for output, slope, symbol in zip(self.output, slopes, self.symbols):
            total[output] += symbol * (self.tails.T @ (slope[:, None] * self.heads))[self.tail, self.head]
        return total.ravel().view(float)


@dataclass(frozen=True)
class Fourier:
    """One fixed layer of `width` sines and cosines for each field, as a choice of network."""

    width: int = 512

    def __post_init__(self) -> None:
        if not 4 <= self.width <= 20_000:
            raise ProblemError("the width of a Fourier layer must be from 4 to 20,000")
