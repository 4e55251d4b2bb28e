"""The Gaussian kernel along one coordinate, and its integrals against polynomials."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from riesz.tensor.lines import Line, gauss

REACH = 12  # in units of delta: beyond it the kernel is below roundoff
_WINDOW_NODES = 44  # enough for the kernel over its whole reach


def kernel(distance: np.ndarray, delta: float) -> np.ndarray:
    return np.exp(-((distance / (2 * delta)) ** 2)) / (2 * delta * np.sqrt(np.pi))


def convolved(line: Line, x: np.ndarray, delta: float, ends: tuple[float, float]) -> np.ndarray:
    """The integral between `ends` of the kernel about each x times each polynomial, of shape (points, size).

    Each x has its own Gauss rule over the kernel's reach, so the cost does not grow as delta shrinks.
    """
    table = np.zeros((len(x), line.size))
    for panel, (a, b, place) in enumerate(line.panels()):
        first = np.maximum(max(a, ends[0]) - x, -REACH * delta)
        last = np.minimum(min(b, ends[1]) - x, REACH * delta)
        near = last > first
        nodes, weights = gauss(_WINDOW_NODES + line.counts[panel] // 2)
        half = (last - first)[near, None] / 2
        offsets = first[near, None] + half * (1 + nodes)
        weights = half * weights * kernel(offsets, delta)
        table[near, place] = (weights[:, None] @ line.on_panel(panel, x[near, None] + offsets))[:, 0]
    return table


def mass(x: np.ndarray, delta: float, ends: tuple[float, float]) -> np.ndarray:
    """The integral of the kernel alone, by the same rule, so that the operator takes constants to zero."""
    return convolved(Line(ends, (1,)), x, delta, ends)[:, 0]


def graded_breaks(edges: Iterable[float], delta: float) -> list[float]:
    """Where the graded penalty has its kink, and then as often as its 1/distance needs."""
    steps = delta**2 * 5.0 ** np.arange(max(1, np.ceil(np.log(4 / delta) / np.log(5))))
    return [edge + sign * step for edge in edges for step in steps for sign in (-1, 1)]


def penalty(distance: np.ndarray, delta: float, graded: bool) -> np.ndarray:
    """The weight of Dirichlet data at this distance from their face."""
    return 2 * kernel(distance, delta) / (np.maximum(delta**2, np.abs(distance)) if graded else delta)


@lru_cache(maxsize=256)
def outer_rule(line: Line, delta: float, ends: tuple[float, float], extra: tuple[float, ...] = ()) -> Line:
    """Panels between `ends` that resolve the polynomials, their convolutions, and the layer about each break."""
    cuts = list(extra)
    for a, b, _ in line.panels():
        cuts += [
            x for step in (REACH / 2, REACH) if 2 * step * delta < b - a for x in (a + step * delta, b - step * delta)
        ]
    return line.cut(cuts, *ends).raised(24)
