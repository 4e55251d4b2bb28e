"""Piecewise polynomials along one coordinate: the basis, its Gauss-Legendre rule, and refinement."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np
from numpy.polynomial import legendre

NOISE = 2e-14  # coefficients below this share of the norm say nothing
_GRADING = 0.15

gauss = cache(legendre.leggauss)


@cache
def _differentiation(count: int, order: int) -> np.ndarray:
    derivative = legendre.legder(np.eye(count), order)
    return np.pad(derivative, ((0, count - len(derivative)), (0, 0)))


@dataclass(frozen=True)
class Line:
    """Panels between `breaks`, each with its first `counts` Legendre polynomials, orthonormal in the mean."""

    breaks: tuple[float, ...]
    counts: tuple[int, ...]

    @staticmethod
    def between(low: float, high: float, count: int, cuts: Iterable[float] = ()) -> Line:
        breaks = [float(low)]
        for cut in sorted(cuts):
            if min(cut - breaks[-1], high - cut) > 1e-12 * (high - low):
                breaks.append(float(cut))
        return Line((*breaks, float(high)), (count,) * len(breaks))

    @property
    def size(self) -> int:
        return sum(self.counts)

    @property
    def length(self) -> float:
        return self.breaks[-1] - self.breaks[0]

    def panels(self) -> Iterator[tuple[float, float, slice]]:
        """Each panel's ends and its place among the coefficients."""
        starts = np.cumsum([0, *self.counts])
        return zip(self.breaks, self.breaks[1:], map(slice, starts, starts[1:]))

    @cached_property
    def nodes(self) -> np.ndarray:
        return np.concatenate([(a + b + (b - a) * gauss(n)[0]) / 2 for (a, b, _), n in zip(self.panels(), self.counts)])

    @cached_property
    def weights(self) -> np.ndarray:
        return np.concatenate([(b - a) / 2 * gauss(n)[1] for (a, b, _), n in zip(self.panels(), self.counts)])

    @cached_property
    def analysis(self) -> np.ndarray:
        """The matrix from values at the nodes to coefficients."""
        return self.values(self.nodes).T * self.weights / self.length

    def _panel_of(self, x: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.breaks[1:-1], x, side="right")

    def on_panel(self, panel: int, x: np.ndarray, order: int = 0) -> np.ndarray:
        """One panel's polynomials, or their derivatives, along a new last axis."""
        (a, b), count = self.breaks[panel : panel + 2], self.counts[panel]
        table = legendre.legvander(((x - a) - (b - x)) / (b - a), count - 1)
        if order:
            table = table @ _differentiation(count, order) * (2 / (b - a)) ** order
        return table * np.sqrt((2 * np.arange(count) + 1) * self.length / (b - a))

    def values(self, x: np.ndarray, order: int = 0) -> np.ndarray:
        """The basis, or its derivatives, of shape (points, size)."""
        table, owner = np.zeros((len(x), self.size)), self._panel_of(x)
        for panel, (_, _, place) in enumerate(self.panels()):
            table[owner == panel, place] = self.on_panel(panel, x[owner == panel], order)
        return table

    def interpolation(self, x: np.ndarray) -> np.ndarray:
        """The matrix from values at the nodes to values at x."""
        return self.values(x) @ self.analysis

    def cut(self, cuts: Iterable[float], low: float | None = None, high: float | None = None) -> Line:
        """With more breaks, and between other ends if they are given."""
        low, high = self.breaks[0] if low is None else low, self.breaks[-1] if high is None else high
        return Line.between(low, high, 1, [*self.breaks, *cuts]).at_least(self)

    def at_least(self, other: Line) -> Line:
        """The same panels, none with fewer polynomials than `other` has at its middle."""
        middles = np.convolve(self.breaks, [0.5, 0.5], "valid")
        theirs = np.array(other.counts)[other._panel_of(middles)]
        theirs[(middles < other.breaks[0]) | (middles > other.breaks[-1])] = 0
        return Line(self.breaks, tuple(np.maximum(self.counts, theirs).tolist()))

    def joined(self, other: Line) -> Line:
        """The line between these ends that holds the functions of both."""
        return self.cut(other.breaks).at_least(other)

    def raised(self, extra: int, factor: float = 1) -> Line:
        return Line(self.breaks, tuple(int(factor * count) + extra for count in self.counts))

    def resolves(self, coefficients: np.ndarray, threshold: float) -> bool:
        """Whether the functions in the columns have died out on every panel."""
        return all(_tails(coefficients[place])[-2] <= max(threshold, NOISE) for _, _, place in self.panels())

    def trimmed(self, coefficients: np.ndarray, threshold: float) -> Line:
        """Without the polynomials that these functions do not need. Counts are even, so no node is at a centre."""
        needed = [int((_tails(coefficients[place]) > max(threshold, NOISE)).sum()) for _, _, place in self.panels()]
        return Line(self.breaks, tuple(max(2, count + count % 2) for count in needed))

    def refined(self, coefficients: np.ndarray, threshold: float, narrowest: float) -> Line:
        """Raise the degree where the coefficients fall fast, and split the panel where they do not."""
        threshold = max(threshold, NOISE)
        breaks, counts = [self.breaks[0]], []
        for a, b, place in self.panels():
            block = coefficients[place]
            count, tails = len(block), _tails(block)
            if tails[-2] <= threshold:
                wanted = max(count, int((tails > threshold).sum()) + 4)
            else:
                start = count // 2 - 1
                rate = max(np.log(tails[start] / tails[-2]) / (count - 2 - start), 1e-3)
                wanted = count + 2 + int(np.ceil(np.log(tails[-2] / threshold) / rate))
                share = _split_share(block)
                if count >= 16 and wanted > (56 if share == 0.5 else 32) and b - a > narrowest * self.length:
                    breaks += [a + share * (b - a), b]
                    counts += [16 if part < 0.5 else max(16, int(0.8 * count)) for part in (share, 1 - share)]
                    continue
            breaks.append(b)
            counts.append(min(wanted, 2 * count, max(count + 2, 64)))
        return Line(tuple(breaks), tuple(counts))


def _tails(block: np.ndarray) -> np.ndarray:
    """Entry j is the norm of the rows from j on."""
    return np.sqrt(np.cumsum((block**2).sum(axis=1)[::-1]))[::-1]


def _split_share(block: np.ndarray) -> float:
    """Where to split: near the end at which the highest polynomials pile up, since a singularity lies there."""
    left, right = (np.linalg.norm(signs @ block[-4:]) for signs in (np.array([1, -1, 1, -1]), np.ones(4)))
    return _GRADING if left > 3 * right else 1 - _GRADING if right > 3 * left else 0.5


@lru_cache(maxsize=256)
def transfer(source: Line, target: Line) -> np.ndarray:
    """The L2 projection from one line's coefficients to another's."""
    rule = target.joined(source)
    return target.values(rule.nodes).T * rule.weights / target.length @ source.values(rule.nodes)
