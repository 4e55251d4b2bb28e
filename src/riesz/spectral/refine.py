"""Where to split a patch and where to raise its degree, from how its coefficients decay."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from riesz.spectral.basis import Degrees, indices
from riesz.spectral.cells import Cell, Patch
from riesz.spectral.limits import SMALLEST
from riesz.spectral.system import System

_MOST_UNKNOWNS = {1: 10_000, 2: 640, 3: 6500}  # in one cell
_MOST_DEGREE = {1: 32, 2: 32, 3: 48}
_SMOOTH = 2.0  # the decay for each degree from which a higher degree pays better than a split


@lru_cache(maxsize=1024)
def _needed(degrees: Degrees) -> np.ndarray:
    """For each axis and polynomial, the least degree along that axis at which the basis still has it."""
    chosen = indices(degrees)
    squares = (chosen / np.add(degrees, 0.5)) ** 2
    room = np.maximum(1 - squares.sum(axis=1, keepdims=True) + squares, 1e-12)
    return np.ceil(chosen / np.sqrt(room) - 0.5 - 1e-9).astype(int).clip(0, degrees).T


class Spectrum:
    """`tails[axis][n]` is what a cell's fields would lose, relative to their scales, with a degree below n there."""

    def __init__(self, cell: Cell, coefficients: np.ndarray, scales: np.ndarray) -> None:
        self.cell, self.modes = cell, cell.modes(coefficients) / scales[:, None]
        energy = (self.modes**2).sum(axis=0)
        sums = [np.bincount(along, energy, degree + 1) for along, degree in zip(_needed(cell.degrees), cell.degrees)]
        self.tails = [np.sqrt(item[::-1].cumsum()[::-1]) + 1e-300 for item in sums]
        self.tops = np.array([tail[-2] for tail in self.tails])
        self.rates = np.array(
            [(tail[-6] / tail[-2]) ** 0.25 if len(tail) > 6 else (tail[-4] / tail[-2]) ** 0.5 for tail in self.tails]
        )

    def hot_side(self, axis: int) -> int:
        """-1 or 1 if what is unresolved along this axis sits at that end, and else 0."""
        if self.cell.cutter:
            return 0
        chosen, degree = indices(self.cell.degrees), self.cell.degrees[axis]
        dense = np.zeros((*self.cell.shape, len(self.modes)))
        dense[tuple(chosen.T)] = (self.modes * (_needed(self.cell.degrees)[axis] > degree - 4)).T
        k = np.arange(degree + 1)
        low, high = (
            np.linalg.norm(np.tensordot(sign**k * np.sqrt(2 * k + 1), dense, (0, axis))) for sign in (-1.0, 1.0)
        )
        return int(high > 3 * low) - int(low > 3 * high)


def spectra(system: System, x: np.ndarray, sizes: np.ndarray) -> list[Spectrum]:
    """Relative to the fields' `sizes` (fields,) or (cells, fields)."""
    space = system.space
    scales = np.broadcast_to(sizes, (len(space.cells), space.fields))
    return [Spectrum(cell, space.block(x, number), scales[number]) for number, cell in enumerate(space.cells)]


def refined(
    system: System, found: Sequence[Spectrum], excess: np.ndarray, urgent: np.ndarray, axes: Sequence[int]
) -> list[Patch]:
    """Improve each cell by the factor `excess`, along these axes. Only the `urgent` ones are split."""
    mesh = system.space.mesh
    worst = {mesh.owners[number]: number for number in np.argsort(excess).tolist() if excess[number] > 1}
    patches = []
    for place, patch in enumerate(system.patches):
        if place in worst:
            number = worst[place]
            patches += _improved(system, patch, found[number], excess[number], urgent[number], list(axes))
        else:
            patches.append(replace(patch, streak=0) if patch.streak else patch)
    return patches


def _improved(
    system: System, patch: Patch, spectrum: Spectrum, excess: float, urgent: bool, axes: list[int]
) -> list[Patch]:
    cell, base, dimension = spectrum.cell, system.task.degree, len(patch.degrees)
    lacking = excess * spectrum.tops / spectrum.tops[axes].max()
    active = [axis for axis in axes if lacking[axis] > 1 and lacking[axis] > 1e-3 * excess]
    degrees, splits = list(patch.degrees), []
    most_degree = _MOST_DEGREE[dimension] - 8 * (max(map(max, system.task.problem.orders.values())) > 2)
    crowded = dimension == 3 and (len(system.patches) > 2 or cell.cutter)
    most_unknowns = _MOST_UNKNOWNS[dimension] / (4 if crowded else 1)
    for axis in sorted(active, key=lambda axis: -lacking[axis]):
        rate = spectrum.rates[axis]
        # Degrees are cheaper than faces in three dimensions, unless the trouble sits at one end.
        patient = dimension == 3 and not crowded and not spectrum.hot_side(axis)
        extra = int(np.clip(2 * np.ceil(np.log(lacking[axis]) / np.log(max(rate, 1.1)) / 2), 2, 6 if patient else 8))
        if rate < _SMOOTH and not patient:
            extra = 0
        while extra:
            trial = (*degrees[:axis], degrees[axis] + extra, *degrees[axis + 1 :])
            if trial[axis] <= most_degree and system.space.fields * len(indices(trial)) <= most_unknowns:
                break
            extra -= 2
        degrees[axis] += extra
        if not extra and lacking[axis] > 0.05 * excess:
            splits.append(axis)
    if cell.cutter and set(splits) & set(cell.cutter.axes):  # the axes of a cut cell cannot be told apart
        widths = cell.width * system.task.problem.domain.extent
        walled = [axis for axis in cell.cutter.axes if axis in axes]
        splits = [axis for axis in splits if axis not in walled] + [
            a for a in walled if widths[a] > 0.6 * widths[walled].max()
        ]
    splits = [axis for axis in splits if cell.width[axis] > 2 * SMALLEST]
    if not (urgent and splits):
        return [replace(patch, degrees=tuple(degrees), streak=0)]
    sides = {axis: spectrum.hot_side(axis) if spectrum.rates[axis] < _SMOOTH + 1 else 0 for axis in splits}
    # A cell that is split time after time toward one corner holds a singularity: grade toward it at once.
    depth = int(np.clip(np.log(excess) / np.log(4), 1, min(patch.streak + 1, 4))) if all(sides.values()) else 1
    for axis in splits:
        degrees[axis] = max(base, 2 * round(0.35 * patch.degrees[axis]))
    current, done = [replace(patch, degrees=tuple(degrees), streak=patch.streak + 1)], []
    low, high = cell.low.copy(), cell.high.copy()
    for _ in range(depth):
        middle = (low + high) / 2
        for axis in splits:
            if high[axis] - low[axis] > 2 * SMALLEST:
                current = [half for item in current for half in item.split(axis, middle[axis])]
                (low if sides[axis] > 0 else high)[axis] = middle[axis]
        inner = [item for item in current if ((item.low < high) & (item.high > low)).all()]
        done += [item for item in current if item not in inner]
        current = inner
    return done + current


def raised(patches: list[Patch], extra: int = 2) -> list[Patch]:
    return [replace(patch, degrees=tuple(degree + extra for degree in patch.degrees)) for patch in patches]


def coarsened(system: System, found: Sequence[Spectrum], targets: np.ndarray, axes: Sequence[int]) -> list[Patch]:
    """Lower the degrees that leave less than `targets` behind, and join two halves that one polynomial can hold."""
    mesh, base = system.space.mesh, system.task.degree
    needs = [np.zeros(len(patch.degrees), int) for patch in system.patches]
    for owner, spectrum, target in zip(mesh.owners, found, targets):
        needs[owner] = np.maximum(needs[owner], [(tail > target).sum() + 1 for tail in spectrum.tails])
    patches: list[Patch] = []
    waiting: dict[Patch | None, tuple[Patch, np.ndarray]] = {}
    for patch, need in zip(system.patches, needs):
        degrees = [
            max(min(base, degree), need[axis] + need[axis] % 2) if axis in axes and need[axis] < degree - 2 else degree
            for axis, degree in enumerate(patch.degrees)
        ]
        patch = replace(patch, degrees=tuple(map(int, degrees)), streak=0)
        if patch.parent and patch.parent in waiting:
            other, other_need = waiting[patch.parent]
            across = (patch.low != other.low) & np.isin(np.arange(len(need)), axes)
            joint = int(1.5 * np.maximum(need, other_need)[across].sum())
            if joint <= base + 4:
                merged = np.where(across, max(base, joint + joint % 2), np.maximum(patch.degrees, other.degrees))
                bounds = np.minimum(patch.low, other.low), np.maximum(patch.high, other.high)
                patches[patches.index(other)] = Patch(*bounds, tuple(merged.tolist()), patch.parent.parent)
                continue
        waiting[patch.parent] = patch, need
        patches.append(patch)
    return patches


def toward_outflow(system: System, patches: list[Patch], axes: Sequence[int]) -> list[Patch]:
    """Split the patches in which a flow runs into a wall, until they resolve its boundary layer.

    Least squares spreads the misfit of an unresolved layer over the whole domain, where no residual points to it.
    """
    space, side, domain = system.space, system.terms[0].sides[0], system.task.problem.domain
    layers = []
    for first, second, rule, along, _ in space.mesh.contacts:
        if second is not None or len(along) > 1 or along[0] not in axes or along[0] not in domain.walled:
            continue
        axis, normal = along[0], rule.normals[0, along[0]]
        for name in space.problem.fields:
            if space.problem.orders[name][axis] != 2 or (name, (axis,)) not in side.derivatives:
                continue
            drift, spread = (
                side.slopes[:, side.derivatives.index((name, (axis,) * k)), side.slices[first]] for k in (1, 2)
            )
            distance = np.abs(space.cells[first].rule.points[:, axis] - rule.points[0, axis])
            row = np.abs(spread).sum(axis=1).argmax()
            peclet = (-normal * drift[row] / spread[row] * domain.extent[axis]) * (distance < distance.max() / 2)
            if 8 < (speed := np.nanmax(peclet)) * space.cells[first].width[axis] < np.inf:
                layers.append((space.cells[first], axis, rule.points[0, axis], max(8 / speed, 2 * SMALLEST)))
    for cell, axis, place, width in layers:
        stack, patches = patches, []
        while stack:
            patch = stack.pop()
            touches = (
                place in (patch.low[axis], patch.high[axis])
                and ((patch.low < cell.high) & (patch.high > cell.low)).all()
            )
            if touches and patch.high[axis] - patch.low[axis] > width:
                stack += patch.split(axis, (patch.low[axis] + patch.high[axis]) / 2)
            else:
                patches.append(patch)
    return patches
