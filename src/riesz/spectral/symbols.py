"""What plane waves say about the linearised equations, where a mesh that is too coarse would show nothing."""

from __future__ import annotations

import numpy as np

from riesz.spectral.system import System

_WAVES = np.array([0, 3, 6, 12, 25, 50, 100, 200, 400, 1e4, 1e6])  # radians across the domain


def growth_rate(system: System) -> float:
    """How fast a small disturbance grows in a tenth of the domain, per unit of the time axis.

    A slab that is long against this damps the disturbance at every degree, and no estimate would notice.
    It is infinite if ever shorter waves grow ever faster, as in backward diffusion.
    """
    space, side, domain = system.space, system.terms[0].sides[0], system.task.problem.domain
    time, count = domain.dimension - 1, space.fields
    tops = [orders[time] for orders in space.problem.orders.values()]
    if not all(tops):
        return 0.0
    volumes = np.cumsum(side.rule.weights * space.shares[side.owner])
    slopes = side.slopes[:, :, np.searchsorted(volumes, (np.arange(30) + 0.5) / 30 * volumes[-1])]
    waves = (
        np.vstack([np.outer(_WAVES, row) for row in np.eye(time)]) / domain.extent[:-1] if time else np.zeros((1, 0))
    )
    # The companion form: the state has each field and its time derivatives below the highest.
    starts, shape = np.cumsum([0, *tops]), (len(waves), slopes.shape[2])
    mass, rest = np.zeros((*shape, count, count), complex), np.zeros((*shape, count, starts[-1]), complex)
    for k, (field, orders) in enumerate(side.wanted):
        part = ((1j * waves) ** orders[:-1]).prod(axis=1)[:, None, None] * slopes[:, k].T
        if orders[time] == tops[field]:
            mass[..., field] += part
        else:
            rest[..., starts[field] + orders[time]] += part
    companion = np.zeros((*shape, starts[-1], starts[-1]), complex) + np.eye(starts[-1], k=1)
    try:
        companion[:, :, starts[1:] - 1] = -np.linalg.solve(mass, rest)
        values = np.linalg.eigvals(companion) if starts[-1] > 1 else companion[..., 0]
    except np.linalg.LinAlgError:
        return 0.0
    values = values * domain.extent[time] * (system.task.direction or 1)
    rates = (values.real - 1e-6 * abs(values).max(axis=2, keepdims=True)).max(axis=2)
    rates = np.sort(rates, axis=1)[:, -3]
    if time:
        rates = rates.reshape(time, -1).max(axis=0)
        return np.inf if rates[-1] > 50 * max(rates[-2], 10) else float(rates[:-2].max())
    return float(rates[0])


def waves_unresolved(system: System) -> bool:
    """Whether the equations carry free waves that are too short for some cell, whose resonance would go unseen."""
    space, side, domain = system.space, system.terms[0].sides[0], system.task.problem.domain
    moving = [axis for axis in range(domain.dimension) if axis not in domain.parameters]
    for field in range(space.fields):
        wanted = [(field, tuple(2 * (a == axis) for a in range(domain.dimension))) for axis in (-1, *moving)]
        if not set(wanted) <= set(side.wanted):
            continue
        plain, *bends = (side.means(side.slopes[:, side.wanted.index(item)]) for item in wanted)
        squares = np.nan_to_num(plain / np.array(bends), posinf=0).clip(0)
        numbers = np.sqrt(squares * (squares > 0).all(axis=0)).max(axis=1).T
        resolved = np.array([np.maximum(np.subtract(cell.degrees, 6), 2) / cell.width for cell in space.cells])
        resolved *= 1.5 / domain.extent
        if (numbers > resolved[:, moving]).any():
            return True
    return False
