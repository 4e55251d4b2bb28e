"""How a Fourier layer's waves should be shared between the axes."""

import numpy as np

from riesz.neural.models.fourier import FULL_LATTICE, FourierLayer
from riesz.neural.task import Task
from riesz.neural.trial import Net

_SAMPLES = 256  # around a period


def aspect_of(task: Task, net: Net) -> np.ndarray | None:
    """By how fast a coarser layer's answer varies along each axis, plus what any smooth function needs."""
    domain, layer = task.domain, net.model
    assert isinstance(layer, FourierLayer)
    if not 1 < domain.dimension <= FULL_LATTICE:
        return None
    points = domain.sample(1024, np.random.default_rng(0))
    if not domain.shape:  # a coarse layer is at its worst near the faces
        points = layer.centre + 0.8 * (points - layer.centre)
    wanted = [(i, axes) for i in range(layer.outputs) for axes in [(), *((a, a) for a in range(domain.dimension))]]
    sizes = np.linalg.norm(layer.at(points, wanted).values(net.weights[: layer.size]), axis=1)
    values, *bends = sizes.reshape(layer.outputs, -1).sum(axis=0)
    return np.sqrt(np.nan_to_num(bends / values)) / layer.spacing + 1


def harmonics(task: Task) -> dict[int, int]:
    """For each periodic axis that no coefficient of a linear problem varies along, the data's highest harmonic.

    Harmonics do not mix there, so the solution has no others.
    """
    problem, domain, found = task.problem, task.domain, {}
    rng = np.random.default_rng(0)
    for axis in domain.periodic if problem.linear and not domain.shape and not problem.observations else ():
        slopes = [slope for item in problem.statements for slope in item.formula.partials]
        regions = [item.region for item in problem.conditions if item.region]
        if any(slope.reach >> axis & 1 for slope in slopes) or any(
            r.tests or r.excluded or axis in r.pins for r in regions
        ):
            continue
        found[axis] = 0
        for item in [*problem.equations, *problem.conditions]:
            inside = problem.domain.sample(16, rng)
            points, normals = item.region.sample(problem.domain, 16, rng)[:2] if item.region else (inside, inside)
            rings = np.repeat(points, _SAMPLES, axis=0)
            rings[:, axis] = (
                domain.low[axis] + domain.extent[axis] * (np.arange(len(rings)) % _SAMPLES + 0.37) / _SAMPLES
            )
            data = item.formula.at(rings, np.repeat(normals, _SAMPLES, axis=0)).value(
                np.zeros(len(item.formula.unknowns))
            )
            spectrum = np.abs(np.fft.rfft(data.reshape(-1, _SAMPLES))).max(axis=0)
            found[axis] = int(np.flatnonzero(~(spectrum <= 1e-13 * spectrum.max())).max(initial=found[axis]))
    return {axis: top for axis, top in found.items() if top <= 8}
