"""Coefficients, sources and boundary data as trains, each checked on points that the fit has not seen."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from riesz.errors import UnsuitedError
from riesz.problem.expr import ONE, ZERO, Expr, add, normal, walk, where_positive
from riesz.problem.weak import interfaces
from riesz.tensor import trains
from riesz.tensor.cells import Cell, Side
from riesz.tensor.cross import MAX_RANK, Cross
from riesz.tensor.factoring import Factoring, split_scale, terms_of
from riesz.tensor.grids import Grid, axes_below, broadcast
from riesz.tensor.lines import NOISE, Line
from riesz.tensor.trains import Train

MAX_NODES = 700  # along one axis


@dataclass(frozen=True, eq=False)
class Datum:
    """An expression inside a cell or, times a number for each face (axes, 2), on its boundary."""

    role: str  # "source", "boundary data" or "coefficients"
    expr: Expr
    faces: np.ndarray | None = None
    contrast: float = 1.0  # a coefficient must be right where it is smallest, so its error counts this much more

    @staticmethod
    def on_faces(role: str, values: Mapping[Side, Expr], dimension: int) -> list["Datum"]:
        """One datum for each distinct expression, or one in all if there are many."""
        groups: dict[Expr, np.ndarray] = {}
        for side, value in values.items():
            if value is not ZERO:
                scale, expr = split_scale(value)
                groups.setdefault(expr, np.zeros((dimension, 2)))[side] = scale
        if len(groups) <= 6:
            return [Datum(role, expr, faces) for expr, faces in groups.items()]
        merged = add(*(where_positive((2 * end - 1) * normal(axis), e, 0) for (axis, end), e in values.items()))
        return [Datum(role, merged, 1.0 * (sum(groups.values()) != 0))]

    def sample(self, cell: Cell, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        return cell.sample([] if self.faces is None else list(map(tuple, np.argwhere(self.faces))), count, rng)

    def scales(self, normals: np.ndarray) -> np.ndarray:
        if self.faces is None:
            return np.ones(len(normals))
        return (normals < 0) @ self.faces[:, 0] + (normals > 0) @ self.faces[:, 1]


class Fit:
    """One datum's exact part, and the cross approximation of the rest."""

    def __init__(self, datum: Datum, cell: Cell, rng: np.random.Generator) -> None:
        self.datum, self.cell, self.rng = datum, cell, rng
        self.checks = 4000 if len(cell.low) <= 3 else 1000
        self.anchors = datum.sample(cell, max(6, 120 // len(cell.low)), rng)
        points, normals = datum.sample(cell, self.checks, rng)
        terms = terms_of(datum.expr)
        if datum.faces is not None:
            terms = _felt_on_boundary(terms, cell, points, normals)
        self.expr, self.factoring = add(*terms), Factoring(terms)
        self.axes = sorted(axes_below(self.expr)[self.expr])
        if datum.faces is not None:  # nothing varies across the only axis that has faces
            self.axes = [axis for axis in self.axes if np.delete(datum.faces, axis, axis=0).any()]
        self.noise = NOISE * _rms(_magnitude(self.expr, points, normals))

    def profiles(self, lines: Sequence[Line], axes: Sequence[int], tolerance: float) -> dict[int, np.ndarray]:
        """For each axis, values at its nodes in columns of norm at most 1: fibres, and the factors of products."""
        points, normals = self.anchors
        axes = [axis for axis in axes if axis in self.axes]
        if not axes:
            return {}
        blocks = [np.repeat(points[None], lines[axis].size, axis=0) for axis in axes]
        for axis, block in zip(axes, blocks):
            block[:, :, axis] = lines[axis].nodes[:, None]
        flat = np.concatenate(blocks).transpose(2, 0, 1)
        fibres = _finite(np.broadcast_to(broadcast([self.expr], flat, normals.T)[0], flat.shape[1:]))
        atoms = {atom: axis for atom, axis in self.factoring.atoms.items() if axis in axes}
        factors = broadcast(list(atoms), [line.nodes for line in lines], np.zeros(len(lines)))
        columns = {}
        for axis, block in zip(axes, np.split(fibres, np.cumsum([len(block) for block in blocks]))):
            block = block * (normals[:, axis] == 0)
            columns[axis] = [block / (max(_rms(block), self.noise / tolerance) * len(points) ** 0.5 or 1)]
        for axis, values in zip(atoms.values(), factors):
            values = _finite(np.broadcast_to(values, lines[axis].size))
            size = _rms(values)
            columns[axis].append(values[:, None] / size if size > self.noise else 0 * values[:, None])
        return {axis: np.hstack(parts) * self.datum.contrast for axis, parts in columns.items()}

    def start(self, grid: Grid) -> None:
        self.grid = grid
        self.train = self._exact = self.factoring.train(grid, self.datum.faces)
        coupled = self.factoring.coupled
        self._cross = None if coupled is ZERO else Cross(coupled, grid, self.datum.faces, self.rng)
        self.coupled: Train | None = None
        self.error = 0.0 if self.expr in (ZERO, ONE) else np.inf

    def tighten(self, tolerance: float, keep_time: Callable[[], None]) -> None:
        if self._cross:
            tolerance /= self.datum.contrast
            noise = self.noise * _rms(self.datum.scales(self.anchors[1]))
            floor = max(noise, tolerance / 2 * trains.norm(self.grid.weighted(self._exact)))
            self.coupled = self._cross.fit(tolerance, floor, keep_time)
            self.use(self.coupled)
        elif self.error == np.inf:
            self._check()

    def use(self, coupled: Train) -> None:
        """Take this train for the part that does not factor."""
        self.train = trains.stacked([coupled, self._exact]) if self.factoring.separable else coupled
        self._check()

    def _check(self) -> None:
        points, normals = self.datum.sample(self.cell, self.checks, self.rng)
        scales = self.datum.scales(normals)
        truth = broadcast([self.expr], points.T, normals.T)[0] * scales
        misses = np.abs(trains.contract(self.train, self.grid.rows(points, normals)) - truth)
        size, noise = max(_rms(truth), trains.norm(self.grid.weighted(self.train))), self.noise * _rms(scales)
        # Where terms cancel, as in the Laplacian of a harmonic function, their roundoff is no fault of the fit.
        excess = _rms(misses) - (noise if noise > 10 * NOISE * size else 0)
        self.error = 0.0 if excess <= 0 else excess / size * self.datum.contrast
        worst = np.argsort(misses)[-len(self.anchors[0]) // 2 :]
        self._worst = points[worst], normals[worst]

    @property
    def exhausted(self) -> bool:
        return trains.rank(self.train) > MAX_RANK or bool(self._cross and self._cross.exhausted)

    def look_closer(self) -> None:
        self.anchors = np.vstack([self.anchors[0], self._worst[0]]), np.vstack([self.anchors[1], self._worst[1]])


class Fits:
    """All the data of one cell, on one grid."""

    def __init__(self, cell: Cell, data: Sequence[Datum], tolerance: float, rng: np.random.Generator) -> None:
        self.cell, self._fineness = cell, tolerance / 100
        self._fits = {datum: Fit(datum, cell, rng) for datum in data}
        self.cuts = _cuts(cell, [fit.expr for fit in self._fits.values()])
        self._lay_grid()

    def __getitem__(self, datum: Datum) -> Train:
        return self._fits[datum].train

    def __iter__(self) -> Iterator[Fit]:
        return iter(self._fits.values())

    def errors(self) -> dict[str, float]:
        """The worst relative error on fresh points, for each role."""
        worst: dict[str, float] = {}
        for datum, fit in self._fits.items():
            worst[datum.role] = max(worst.get(datum.role, 0.0), fit.error)
        return worst

    def tighten(self, tolerance: float, acceptable: float, keep_time: Callable[[], None]) -> None:
        """Aim for `tolerance`, and refuse data that cannot be fitted to `acceptable`."""
        for attempt in range(3):
            for fit in self._fits.values():
                fit.tighten(tolerance, keep_time)
                if not fit.error <= acceptable:
                    break
            else:
                return
            if attempt == 2 or (attempt and len(self.cell.low) > 3) or fit.exhausted or self._too_rough:
                break
            fit.look_closer()
            self._fineness /= 10
            self._lay_grid()
        raise UnsuitedError(
            f"the rank of the {fit.datum.role} is too high for the tensor methods: at rank {trains.rank(fit.train)} "
            f"the relative error of the fit is {fit.error:.0e}, and {acceptable:.0e} is needed. Loosen tol"
        )

    def _lay_grid(self) -> None:
        lines = [Line.between(*self.cell.ends(axis), 16, cuts) for axis, cuts in enumerate(self.cuts)]
        threshold, unresolved = self._fineness / len(lines) ** 0.5, list(range(len(lines)))
        self._too_rough = False
        while unresolved:
            profiles = [fit.profiles(lines, unresolved, threshold) for fit in self._fits.values()]
            for axis in unresolved.copy():
                line = lines[axis]
                columns = [np.zeros((line.size, 1)), *(profile[axis] for profile in profiles if axis in profile)]
                coefficients = line.analysis @ np.hstack(columns)
                if line.resolves(coefficients, threshold):
                    lines[axis] = line.trimmed(coefficients, threshold)
                    unresolved.remove(axis)
                    continue
                lines[axis] = line.refined(coefficients, threshold, narrowest=1e-12)
                if lines[axis].size > (MAX_NODES if len(lines) <= 3 else MAX_NODES // 2):
                    lines[axis], self._too_rough = (
                        line,
                        True,
                    )  # the check on fresh points decides whether this is enough
                    unresolved.remove(axis)
        self.grid = Grid(lines)
        for fit in self._fits.values():
            fit.start(self.grid)


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, 0)


def _magnitude(expr: Expr, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """The value with no cancellation in its outer sums and products, which sets the size of its roundoff."""
    steps = walk(expr, into=lambda item: item.op in ("add", "mul"))
    leaves = [item for item in steps if item.op not in ("add", "mul")]
    sizes = {leaf: np.abs(values) for leaf, values in zip(leaves, broadcast(leaves, points[:64].T, normals[:64].T))}
    for item in steps:
        if item not in sizes:
            operands = np.broadcast_arrays(*(sizes[arg] for arg in item.args))
            sizes[item] = (np.sum if item.op == "add" else np.prod)(operands, axis=0)
    return _finite(sizes[expr])


def _felt_on_boundary(terms: list[Expr], cell: Cell, points: np.ndarray, normals: np.ndarray) -> list[Expr]:
    """Without the terms that vanish on the faces, however large or rough they are inside."""
    inside = np.where(normals != 0, cell.low + 0.37 * (cell.high - cell.low), points)
    on, off = (np.array([_rms(_finite(v)) for v in broadcast(terms, at.T, normals.T)]) for at in (points, inside))
    vanishing = (on < 1e-14 * off) & (on <= 1e-14 * on.max())
    return [term for term, gone in zip(terms, vanishing) if not gone]


def _cuts(cell: Cell, exprs: Sequence[Expr]) -> list[list[float]]:
    """Along each axis, where the data jump or kink across it."""
    cuts: list[list[float]] = [[] for _ in cell.low]
    for level in dict.fromkeys(level for expr in exprs for level in interfaces(expr)):
        axes = axes_below(level)[level]
        if len(axes) != 1 or not level.reach:
            continue
        (axis,) = axes

        def positive(x: np.ndarray, level: Expr = level) -> np.ndarray:
            return broadcast([level], [x] * len(cuts), np.zeros(len(cuts)))[0] > 0

        x = np.linspace(*cell.ends(axis), 4097)
        changes = np.flatnonzero(np.diff(positive(x)))
        left, right = x[changes], x[changes + 1]
        side = positive(left)
        for _ in range(44):
            middle = (left + right) / 2
            same = positive(middle) == side
            left, right = np.where(same, middle, left), np.where(same, right, middle)
        cuts[axis] += right.tolist()
    if max(len(set(marks)) for marks in cuts) > MAX_NODES // 16:
        raise UnsuitedError(f"the data jump at more than {MAX_NODES // 16} places along one coordinate")
    return cuts
