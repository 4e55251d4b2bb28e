"""Look between the Gauss points for data that both solutions of an estimate may have missed."""

from __future__ import annotations

import numpy as np

from riesz.spectral.cells import Patch
from riesz.spectral.layout import unit
from riesz.spectral.limits import SMALLEST
from riesz.spectral.statements import at_points
from riesz.spectral.system import System
from riesz.spectral.terms import Side


def overlooked(system: System, x: np.ndarray, gains: np.ndarray) -> list[Patch] | None:
    """A finer mesh, if a cell's misfit at the scouts is far above that at its own points, and above 1 / gain."""
    space, domain = system.space, system.task.problem.domain
    cuts: dict[int, tuple[np.ndarray, list[int]]] = {}
    interior = system.terms[0].sides[0]
    seen = np.maximum(interior.means(_misfit(system, interior, x)), system.by_cell(system.residual(x)))
    widths = np.array([cell.width for cell in space.cells])
    for statement, points, normals, weights, axes in system.task.scouts.parties:
        places = unit(domain, points)
        here = ((places >= space.ambient.low - 1e-15) & (places <= space.ambient.high + 1e-15))[:, -1]
        if not here.any():
            continue
        sites, order = at_points(space, points[here], normals[here])
        side, weights = Side(space, [statement.residual], sites), weights[here][order]
        side.linearise(x)
        parts = np.nan_to_num(_misfit(system, side, x), posinf=0) * weights
        room = np.maximum(np.bincount(side.owner, weights, len(widths)), 0.1 * widths[:, axes].prod(axis=1))
        found = np.bincount(side.owner, parts, len(widths)) / room
        for number in np.flatnonzero((found > 30 * seen) & (found * gains > 1)):
            cuts[space.mesh.owners[number]] = side.rule.points[(parts * (side.owner == number)).argmax()], axes
    patches = [item for owner, patch in enumerate(system.patches) for item in _around(patch, *cuts.get(owner, (x, [])))]
    return patches if len(patches) > len(system.patches) else None


def _misfit(system: System, side: Side, x: np.ndarray) -> np.ndarray:
    size = side.size(system.scales, np.ones(len(system.space.shared)))
    return (np.abs(side.values(side.leaves(x))) / np.where(size > 0, size, np.inf)).max(axis=0)


def _around(patch: Patch, point: np.ndarray, axes: list[int]) -> list[Patch]:
    """Halve a patch twice toward a point."""
    others = []
    for axis in 2 * axes:
        if patch.high[axis] - patch.low[axis] > 2 * SMALLEST:
            halves = patch.split(axis, middle := (patch.low[axis] + patch.high[axis]) / 2)
            patch = halves.pop(int(point[axis] >= middle))
            others += halves
    return [*others, patch]
