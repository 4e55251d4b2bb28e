"""Where to split a patch and where to raise its degree, from how its coefficients decay."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from riesz.spectral.basis import indices
from riesz.spectral.cells import Patch
from riesz.spectral.diagnosis import place
from riesz.spectral.limits import SMALLEST, Exhausted
from riesz.spectral.spectrum import Spectrum
from riesz.spectral.system import System

_MOST_UNKNOWNS = {1: 10_000, 2: 640, 3: 6500}  # in one cell
_MOST_DEGREE = {1: 32, 2: 32, 3: 48}
_SMOOTH = 2.0  # the decay for each degree from which a higher degree pays better than a split


def refined(
    system: System, found: Sequence[Spectrum], excess: np.ndarray, urgent: np.ndarray, axes: Sequence[int]
) -> list[Patch]:
    """Improve each cell by the factor `excess`, along these axes. Only the `urgent` ones are split."""
    mesh = system.space.mesh
    worst = {mesh.owners[number]: number for number in np.argsort(excess).tolist() if excess[number] > 1}
    plans = {
        owner: _improved(system, system.patches[owner], found[number], excess[number], urgent[number], list(axes))
        for owner, number in worst.items()
    }
    # A cell beside one that is split shares its misfit, which a higher degree of its own would not mend.
    split = {owner for owner, plan in plans.items() if len(plan) > 1}
    for first, second, *_ in mesh.contacts:
        for one, other in ((first, second), (second, first)) if second is not None else ():
            if mesh.owners[one] in split and mesh.owners[other] not in split and excess[other] < excess[one]:
                plans.pop(mesh.owners[other], None)
    kept = [replace(patch, streak=0) if patch.streak else patch for patch in system.patches]
    return [item for owner, patch in enumerate(kept) for item in plans.get(owner, [patch])]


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
    # Coefficients that are small and yet decay slowly mean a singularity. Each time it is met again, grade deeper.
    singular = all(spectrum.rates[a] < _SMOOTH + 1 and spectrum.tops[a] < 0.1 * spectrum.tails[a][1] for a in splits)
    sides = {axis: spectrum.hot_side(axis, 1.2) if singular else 0 for axis in splits}
    depth = int(np.clip(np.log(excess) / np.log(3), 1, min(2 * patch.streak, 5) or 1)) if all(sides.values()) else 1
    for axis in splits:
        degrees[axis] = max(base, 2 * round(0.37 * patch.degrees[axis]))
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
        lowest = tuple(base if axis in splits else degree for axis, degree in enumerate(degrees))
        current = [replace(item, degrees=lowest) for item in inner] if depth > 1 else inner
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


def improved(system: System, found: Sequence[Spectrum], shares: np.ndarray, error: float) -> list[Patch]:
    """The next mesh, for an error that the cells cause in these shares."""
    axes = range(system.task.problem.domain.dimension)
    if not shares.any():
        shares = np.array([item.tops.max() for item in found])
    shares = shares * error / np.linalg.norm(shares)
    # The level that leaves half the tolerance, if every cell above it is brought down to it.
    ordered = np.sort(shares**2)
    levels = ((system.task.tol / 2) ** 2 - (ordered.cumsum() - ordered)) / np.arange(len(shares), 0, -1)
    target = min(np.sqrt(levels.max()), shares.max() / 2)
    excess = np.where(shares > 1e-3 * shares.max(), shares / target, 0)
    patches = refined(system, found, excess, shares > 0.05 * shares.max(), axes)
    if same(patches, system.patches):
        raise Exhausted(f"the patches cannot be made smaller at {place(system, int(shares.argmax()))}")
    return patches


def same(first: list[Patch], second: list[Patch]) -> bool:
    return [(item.box, item.degrees) for item in first] == [(item.box, item.degrees) for item in second]
