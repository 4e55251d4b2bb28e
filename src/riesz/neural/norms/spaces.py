"""The test space that suits an equation and its domain."""

from collections.abc import Sequence

import numpy as np

from riesz.errors import UnsuitedError
from riesz.geometry import Ball, Domain
from riesz.neural.norms.grids import Map, TestSpace, cell_space, sine_space
from riesz.neural.task import Task
from riesz.problem.statements import Statement
from riesz.problem.weak import order

MAX_GRID_DIMENSION = 5


def unit_lengths(domain: Domain) -> np.ndarray:
    """The length that counts as 1 along each axis, so that the norm does not depend on the user's units."""
    lengths = domain.extent.copy()
    lengths[list(domain.space)] = lengths[list(domain.space)].max(initial=0)
    return lengths


def space_for(task: Task, statement: Statement, counts: np.ndarray, edges: Sequence[np.ndarray] = ()) -> TestSpace:
    """Test functions for an equation of order 2m: in H^m along the axes it has that order in, white in the others."""
    domain = task.domain
    if domain.dimension > MAX_GRID_DIMENSION:
        raise UnsuitedError(
            f"test functions live on a grid, in up to {MAX_GRID_DIMENSION} coordinates: use method='pinn' or 'sobolev'"
        )
    orders = np.array([order(statement.residual, axis) * (axis != domain.time) for axis in range(domain.dimension)])
    half, lengths = min(int(orders.max()) // 2, 2), unit_lengths(domain) * (orders >= 2)
    free = _free_boundary(task, statement) if half == 1 else None
    if not edges and half == 1 and not free and not lengths[list(domain.periodic)].any():
        if not domain.shape:
            return sine_space(domain, [int(n) for n in counts], lengths)
        if isinstance(domain.shape, Ball) and domain.dimension == domain.shaped == 2 and lengths.all():
            from riesz.neural.norms.disc import disc_space

            return disc_space(domain.shape, int(counts.prod() * domain.filled), lengths[0])
    edges = edges or [np.linspace(low, high, n + 1) for low, high, n in zip(domain.low, domain.high, counts)]
    return cell_space(domain, edges, lengths, half, free)


def _free_boundary(task: Task, statement: Statement) -> Map | None:
    """Marks the places nearest to parts of the boundary where the leading field's values are not given."""
    name = max(statement.formula.derivatives, key=lambda item: len(item.axes)).field
    surface = task.domain.boundary(1024, np.random.default_rng(0))
    held = task.is_held(name, surface)
    if held.all():
        return None
    from scipy.spatial import KDTree

    tree = KDTree(surface.points / task.domain.extent)
    return lambda places: ~held[tree.query(places / task.domain.extent)[1]]
