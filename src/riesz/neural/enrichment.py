"""An ansatz for a task. A smooth network cannot kink or blow up, so it is given the factors that do."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from riesz.errors import UnsuitedError
from riesz.geometry import Box, Corner, Domain, Piece, Shape
from riesz.neural.ansatz import Ansatz
from riesz.neural.interfaces import load_point, zero_set
from riesz.neural.lifting import NONE, lifting
from riesz.neural.task import Task
from riesz.numerics.roughness import breaks_at_seam
from riesz.problem.expr import ONE, Expr, add, apply, coordinate, field, node, where_positive
from riesz.problem.formula import evaluate
from riesz.problem.weak import order

MAX_INTERFACES = 12
MAX_CORNERS = 24


def ansatz_for(
    task: Task, build_in: bool = False, vanishing: bool = False, corners: bool = False, scaled: bool = True
) -> Ansatz:
    """`build_in` makes given values exact where it can; `vanishing` says that the outputs are zero on the boundary."""
    problem = task.problem
    seams = (
        breaks_at_seam(problem, item.residual, axis) for item in problem.equations for axis in task.domain.periodic
    )
    ansatz = Ansatz(periodic=not any(seams))
    rough = any(item.interfaces or item.loads for item in problem.equations)
    for name in problem.fields:
        leaf, size = field(name), task.sizes[name] if scaled else 1.0
        lift, bubble, met = lifting(task, name) if build_in or vanishing else NONE
        factors = [*_kinks(task, name), *_poles(task, name)] if rough else []
        if vanishing and not task.is_held(name, edge := task.domain.boundary(256, np.random.default_rng(0))).all():
            raise UnsuitedError(f"domain-aware features vanish on the boundary, so {name} must be given on all of it")
        if vanishing and not met and np.abs(task.first_guess(name, edge.points)).any():
            raise UnsuitedError("domain-aware features need boundary values that are zero, or smooth on a box")
        ansatz = replace(ansatz, meaning={**ansatz.meaning, leaf: lift}, built_in=ansatz.built_in | met)
        for factor in [ONE, *factors]:
            ansatz = ansatz.with_output(leaf, size * factor * (1.0 if vanishing else bubble))
        singular = list(_corner_functions(task, name)) if corners and not met else []
        for function in singular:
            ansatz = ansatz.with_extra(leaf, size * function)
        if any(item.reach >> axis & 1 for item in [*factors, *singular] for axis in task.domain.periodic):
            ansatz = replace(ansatz, periodic=False)
    for integral in integrals(task):
        ansatz = ansatz.with_extra(integral, task.domain.volume * max(task.sizes.values()))
    for name, start in problem.unknown.items():  # last, so that one net can hand them to the next
        ansatz = ansatz.with_extra(node("constant", value=name), abs(start) or 1.0, start)
    return ansatz


def integrals(task: Task) -> tuple[Expr, ...]:
    found = task.problem.integrals
    if found and len(task.domain.space) < task.domain.dimension:
        raise UnsuitedError("networks take integral(...) only where every coordinate is one of space")
    return found


def _kinks(task: Task, name: str) -> Iterator[Expr]:
    """For each interface, a factor that is as smooth across it as the weak solution must be, and no smoother."""
    domain, rng = task.domain, np.random.default_rng(0)
    if len(task.interfaces) > MAX_INTERFACES or domain.dimension > 5:
        raise UnsuitedError(f"networks take up to {MAX_INTERFACES} jumps or kinks in the data, in up to 5 coordinates")
    inside = domain.sample(256, rng)
    for level in task.interfaces:
        if len(zero_set(level, domain, 64, rng).points):
            across = max(n for axis, n in enumerate(task.problem.orders[name]) if level.reach >> axis & 1)
            yield where_positive(level, (level / np.nanmax(np.abs(evaluate(level, inside)))) ** (across // 2), 0)


def _squared_distance(point: np.ndarray, domain: Domain) -> Expr:
    # The tiny term keeps 0 * log(0) finite at the point itself.
    return add(*(((coordinate(axis) - value) / domain.extent.max()) ** 2 for axis, value in enumerate(point)), 1e-40)


def _poles(task: Task, name: str) -> Iterator[Expr]:
    """The Laplacian's fundamental solution at each point load."""
    for item in task.problem.equations:
        for load in [load for load in item.loads if len(load.levels) > 1 and name in item.fields]:
            if order(item.residual) != 2:
                raise UnsuitedError("networks take a product of deltas only in a second-order equation")
            squared = _squared_distance(load_point(load, task.domain)[0], task.domain)
            yield apply("log", squared) if task.domain.dimension == 2 else squared**-0.5


def plane_shape(task: Task) -> Shape | None:
    """The domain's shape, if the problem is a steady one of second order in the plane."""
    domain = task.domain
    if domain.dimension != 2 or domain.walled != (0, 1) or max(map(max, task.problem.orders.values())) != 2:
        return None
    return domain.shape or Box(domain.low, domain.high)


def has_sharp_corner(task: Task) -> bool:
    """Whether the solution's gradient is likely to be unbounded somewhere on the boundary."""
    shape = plane_shape(task)
    return bool(shape and any(corner.angle >= np.pi for corner in [*shape.corners, *_changes(task, shape)]))


def _corner_functions(task: Task, name: str) -> Iterator[Expr]:
    """Harmonic functions with the powers that solutions have at each corner, the sharpest corners first."""
    shape = plane_shape(task)
    if not shape:
        return
    for corner in sorted([*shape.corners, *_changes(task, shape)], key=lambda corner: -corner.angle)[:MAX_CORNERS]:
        log_radius, angle = _polar(corner, shape, task.domain)
        yield angle  # for boundary values that jump here
        # Quarter turns of the wedge cover values or fluxes given on either side.
        for exponent in np.arange(0.5, 6.1, 0.5) * np.pi / corner.angle:
            cosine, sine = (apply("exp", exponent * log_radius) * apply(f, exponent * angle) for f in ("cos", "sin"))
            if exponent < 4.1 and abs(exponent - round(exponent)) < 1e-6:
                yield from (cosine * log_radius - sine * angle, sine * log_radius + cosine * angle)
            elif exponent < 4.1:
                yield from (cosine, sine)


def _changes(task: Task, shape: Shape) -> Iterator[Corner]:
    """Where one condition gives way to another along a smooth stretch of the boundary: a corner of half a turn."""

    def holding(piece: Piece, ticks: np.ndarray) -> np.ndarray:
        return np.array(
            [region.contains(task.domain, *piece.at(ticks[:, None])) for region in task.conditions.values()]
        )

    for piece in shape.pieces if any(region.tests for region in task.conditions.values()) else []:
        ticks = (np.arange(500) + 0.318) / 500
        for index in np.flatnonzero(np.diff(holding(piece, ticks)).any(axis=0)):
            low, high = ticks[index : index + 2]
            for _ in range(44):
                middle = (low + high) / 2
                low, high = (low, middle) if np.diff(holding(piece, np.array([low, middle]))).any() else (middle, high)
            (point,), (outward,) = piece.at(np.array([[low]]))
            yield Corner(point, float(np.arctan2(outward[0], -outward[1])), np.pi)


def _polar(corner: Corner, shape: Shape, domain: Domain) -> tuple[Expr, Expr]:
    """The logarithm of the distance from a corner, and the angle from its bisector, cut outside the domain."""
    middle = corner.start + corner.angle / 2
    inward = np.array([np.cos(middle), np.sin(middle)])
    x, y = (coordinate(axis) - value for axis, value in enumerate(corner.point))
    along, across = x * inward[0] + y * inward[1], y * inward[0] - x * inward[1]
    log_radius = apply("log", _squared_distance(corner.point, domain)) / 2
    distances = np.linspace(1e-3, 1.5, 1500) * shape.size
    returns = distances[shape.level(corner.point - distances[:, None] * inward) < 0]
    if len(returns):  # the cut would re-enter the domain: end it half-way there, by dividing by z - z_end
        gap = returns[0] / 2
        log_radius = log_radius - apply("log", _squared_distance(corner.point - gap * inward, domain)) / 2
        along, across = along * (along + gap) + across**2, across * gap
    return log_radius, apply("atan2", across, along + 1e-20 * shape.size)
