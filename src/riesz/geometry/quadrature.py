"""Adaptive integrals over a domain, a cut through it, or its boundary.

One axis is integrated at a time, between the places where the line meets the shape's outline. So curved boundaries
are exact, and a layer, a jump or a corner singularity costs a number of bisections, not a power of it.
"""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from riesz.geometry.domain import Domain
from riesz.geometry.pieces import Arc, Face, Piece, Segment, Sphere

Integrand = Callable[[np.ndarray], np.ndarray]

NESTED_AXES = 4  # beyond these, quasi-Monte Carlo
_INTERVALS, _DEPTH = 24, 44
_BUDGET, _BUDGET_PER_ROW = 4_000_000, 100_000  # evaluations
_LINES_AT_ONCE = 8192


@cache
def _rule() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Chebyshev nodes on [0, 1], Fejér's weights, and the map from values to the last Chebyshev coefficients.

    The end nodes have no weight, as they may be singular. They are there to notice a jump close to an end.
    """
    nodes = -np.cos(np.linspace(0, np.pi, _INTERVALS + 1)) * np.r_[1 - 1e-10, np.ones(_INTERVALS - 1), 1 - 1e-10]
    moments = np.eye(_INTERVALS - 1)[0]
    weights = np.linalg.solve(np.polynomial.legendre.legvander(nodes[1:-1], _INTERVALS - 2).T, moments)
    return (nodes + 1) / 2, weights, np.linalg.inv(np.polynomial.chebyshev.chebvander(nodes, _INTERVALS))[-3:]


def integrate(
    function: Integrand, domain: Domain, anchors: np.ndarray, axes: Sequence[int], tol: float
) -> tuple[np.ndarray, np.ndarray]:
    """Integrals along `axes`, with the other coordinates held at each row of `anchors`, and their estimated errors.

    `tol` and the errors are relative to the integral of the absolute value. `function` sees only points inside.
    """
    value, error, size = _integrate(function, domain, anchors, axes, tol)
    return value, error / np.where(size > 0, size, 1)


def integrate_boundary(
    function: Callable[[np.ndarray, np.ndarray], np.ndarray],
    domain: Domain,
    anchors: np.ndarray,
    axes: Sequence[int],
    tol: float,
) -> tuple[np.ndarray, np.ndarray]:
    """As `integrate`, for a function of points and normals over the boundary. `axes` holds all of a shape's axes."""
    total = np.zeros((3, len(anchors)))
    for piece in domain.pieces:
        if isinstance(piece, Face) and piece.axis not in axes:
            continue
        total += _over_piece(function, domain, piece, anchors, axes, tol)
    return total[0], total[1] / np.where(total[2] > 0, total[2], 1)


def _over_piece(
    function: Callable[[np.ndarray, np.ndarray], np.ndarray],
    domain: Domain,
    piece: Piece,
    anchors: np.ndarray,
    axes: Sequence[int],
    tol: float,
) -> np.ndarray:
    shape, k = domain.shape, domain.shaped
    if not (shape and piece in shape.pieces):
        assert isinstance(piece, Face)
        anchors, normal = anchors.copy(), piece.side * np.eye(domain.dimension)[piece.axis]
        anchors[:, piece.axis] = piece.low[piece.axis]
        along = [axis for axis in axes if axis != piece.axis]
        return _integrate(lambda at: function(at, np.broadcast_to(normal, at.shape)), domain, anchors, along, tol)

    def on_piece(at: np.ndarray) -> np.ndarray:
        """The shape's axes hold the piece's parameters, and the first of them is unused."""
        points, normals = at.copy(), np.zeros_like(at)
        points[:, :k], normals[:, :k] = piece.at(at[:, 1:k])
        keep = np.ones(len(at), bool)
        if k != 2:
            side = shape.trim(piece, points[:, :k], normals[:, :k])
            normals, keep = normals * side[:, None], side != 0
        keep &= ~domain._on_seam(points[:, :k])
        values = np.zeros(len(at))
        values[keep] = piece.measure * function(points[keep], normals[keep])
        return values

    chart = Domain(domain.names, np.r_[np.zeros(k), domain.low[k:]], np.r_[np.ones(k), domain.high[k:]])
    return _integrate(on_piece, chart, anchors, [axis for axis in axes if axis], tol)


def _integrate(function: Integrand, domain: Domain, anchors: np.ndarray, axes: Sequence[int], tol: float) -> np.ndarray:
    """Rows of integrals, errors and integrals of the absolute value."""
    if len(axes) > NESTED_AXES:
        return np.transpose([_sampled(function, domain, anchor, list(axes), tol) for anchor in anchors])
    axes = sorted(axes, key=lambda axis: (axis < domain.shaped, axis))
    found = _Nested(function, domain, budget=0).over(anchors, axes, np.zeros(len(anchors)), tol)
    for _ in range(4):  # a node on a singularity overstates the size that the tolerance is relative to
        size = np.nan_to_num(found[2], posinf=0)
        if (found[1] <= tol * size).all():
            break
        nested = _Nested(function, domain, _BUDGET + _BUDGET_PER_ROW * len(anchors))
        found = nested.over(anchors, axes, size / domain.extent[axes].prod(), tol)
        if not (found[2] < size / 4).any():
            break
    return found


def _sampled(function: Integrand, domain: Domain, anchor: np.ndarray, axes: list[int], tol: float) -> np.ndarray:
    """Eight independently scrambled Sobol sequences, whose spread gives the error."""
    from scipy.stats import qmc

    engines = [qmc.Sobol(len(axes), rng=np.random.default_rng(seed)) for seed in range(8)]
    sums, count = np.zeros((2, len(engines))), 0
    on_face = len(axes) < len(domain.walled)  # then there are many faces to share the work
    for batch in (256, 256, 512, 1024, 2048, 4096, 8192, 16384)[: 4 if on_face else None]:
        for i, engine in enumerate(engines):
            points = np.tile(anchor, (batch, 1))
            points[:, axes] = domain.low[axes] + engine.random(batch) * domain.extent[axes]
            values = function(points[domain.contains(points)])
            sums[:, i] += values.sum(), np.abs(values).sum()
        count += batch
        out = np.array([sums[0].mean(), sums[0].std(ddof=1), sums[1].mean()]) * domain.extent[axes].prod() / count
        if out[1] <= tol * out[2]:
            break
    return out


class _Nested:
    """Bisection along many lines at once, until the tolerance is met or the budget is spent."""

    def __init__(self, function: Integrand, domain: Domain, budget: int) -> None:
        self.function, self.domain, self.budget = function, domain, budget

    def over(self, points: np.ndarray, axes: list[int], typical: np.ndarray, tol: float) -> np.ndarray:
        if not axes:
            self.budget -= len(points)
            values = self.function(points)
            return np.array([values, np.zeros(len(values)), np.abs(values)])
        if len(points) > _LINES_AT_ONCE:
            halves = zip(np.array_split(points, 2), np.array_split(typical, 2))
            return np.hstack([self.over(part, axes, size, tol) for part, size in halves])
        (axis, *inner), (nodes, weights, tail) = axes, _rule()
        rows, low, high = stretches(self.domain, points, axis, inner)
        graded = is_graded(self.domain, axis, inner)
        start, width = np.zeros(len(rows)), 1.0
        total = np.zeros((3, len(points)))
        allowed = tol * typical * self.domain.extent[axes].prod()
        for depth in range(_DEPTH + 1):
            if not len(rows):
                break
            unit, slope = start[:, None] + width * nodes, np.ones(1)
            if graded:
                unit, slope = np.sin(np.pi / 2 * unit) ** 2, np.pi / 2 * np.sin(np.pi * unit)
            at = np.repeat(points[rows], len(nodes), axis=0)
            at[:, axis] = (low[:, None] + (high - low)[:, None] * unit).ravel()
            parts = self.over(at, inner, np.repeat(typical[rows], len(nodes)), tol / 3).reshape(3, *unit.shape)
            with np.errstate(invalid="ignore"):
                parts = parts * slope * (width * (high - low))[:, None]
                sums = parts[..., 1:-1] @ weights
                error = np.nan_to_num(np.abs(parts[0] @ tail.T).max(axis=1), nan=np.inf, posinf=np.inf)
            enough = np.maximum(allowed[rows], tol * np.nan_to_num(total[2, rows] + sums[2], posinf=0))
            # Bisection cannot mend the errors of the inner integrals, nor a stretch with no finite value.
            split = (error > np.maximum(enough, np.median(parts[1], axis=1))) & np.isfinite(parts[0]).any(axis=1)
            split &= self.budget > 0 and depth < _DEPTH
            sums[1] += np.minimum(error, sums[2]) if depth else error
            np.add.at(total.T, rows[~split], sums.T[~split])
            rows, low, high, width = (*(np.tile(item[split], 2) for item in (rows, low, high)), width / 2)
            start = np.r_[start[split], start[split] + width]
        return total


def is_graded(domain: Domain, axis: int, inner: list[int]) -> bool:
    """A chord of a circle opens like a square root, which a cosine map along the outer axis makes smooth."""
    pieces = domain.shape.pieces if domain.shape and axis < domain.shaped and inner else []
    return any(isinstance(piece, Arc | Sphere) for piece in pieces)


def stretches(domain: Domain, points: np.ndarray, axis: int, inner: list[int]) -> tuple[np.ndarray, ...]:
    """The row, start and end of each stretch of the lines over which the outline does not change."""
    shape = domain.shape
    breaks = [domain.low[axis], domain.high[axis]]
    if shape and axis < domain.shaped:
        known = [other for other in range(domain.shaped) if other != axis and other not in inner]
        breaks += [item for piece in shape.pieces for item in _crossings(piece, points, axis, known)]
    table = np.column_stack([np.broadcast_to(item, len(points)) for item in breaks])
    table = np.sort(np.clip(table, domain.low[axis], domain.high[axis]), axis=1)
    rows, columns = np.nonzero(np.diff(table, axis=1) > 1e-13 * domain.extent[axis])
    low, high = table[rows, columns], table[rows, columns + 1]
    if shape and not inner:
        middles = points[rows]
        middles[:, axis] = (low + high) / 2
        inside = shape.level(middles[:, : domain.shaped]) < 0
        return rows[inside], low[inside], high[inside]
    return rows, low, high


def _crossings(piece: Piece, points: np.ndarray, axis: int, known: list[int]) -> list[np.ndarray | float]:
    """Where a piece begins and ends along `axis`, given the `known` coordinates; NaN where it is missed."""
    if isinstance(piece, Face):
        return [piece.low[axis], piece.high[axis]]
    ends = [] if known or isinstance(piece, Sphere) else list(piece.at(np.array([[0.0], [1.0]]))[0][:, axis])
    with np.errstate(invalid="ignore", divide="ignore"):
        if not isinstance(piece, Segment):
            reach = np.sqrt(piece.radius**2 - ((points[:, known] - piece.centre[known]) ** 2).sum(axis=1))
            return [*ends, piece.centre[axis] - reach, piece.centre[axis] + reach]
        if not known:
            return ends
        along = piece.end - piece.start
        share = (points[:, known[0]] - piece.start[known[0]]) / along[known[0]]
        return [np.where((share >= 0) & (share <= 1), piece.start[axis] + share * along[axis], np.nan)]
