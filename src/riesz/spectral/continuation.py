"""Reach the solution of a nonlinear problem from a distant start, by bringing in the start's misfit bit by bit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from riesz.numerics.measures import field_sizes
from riesz.problem.formula import evaluate
from riesz.spectral import diagnosis
from riesz.spectral.cells import Patch
from riesz.spectral.layers import toward_outflow
from riesz.spectral.layout import physical
from riesz.spectral.newton import settle
from riesz.spectral.refine import refined
from riesz.spectral.space import Sampler
from riesz.spectral.spectrum import spectra
from riesz.spectral.system import System
from riesz.spectral.task import Task

_RESOLVED = 1e-3  # how well each stage on the way is resolved


class State(NamedTuple):
    system: System
    x: np.ndarray


def starts(task: Task, given: Sampler | None) -> Iterator[Sampler]:
    """The start that was asked for; or else zero, and then simple functions of the size of the conditions' data."""
    problem, domain = task.problem, task.problem.domain
    if given:
        yield given
        return

    def guessed(fallback: Sampler) -> Sampler:
        def sample(points: np.ndarray) -> np.ndarray:
            values = fallback(points) + np.zeros((len(problem.fields), len(points)))
            for name, expr in problem.guess.items():
                values[problem.fields.index(name)] = evaluate(expr, physical(domain, points))
            return np.nan_to_num(values)

        return sample

    yield guessed(lambda points: np.zeros(1))
    if len(problem.guess) == len(problem.fields):
        return
    samples: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {name: [] for name in problem.fields}
    for item in problem.conditions:
        if item.region and len(item.formula.unknowns) == 1 and not item.formula.derivatives[0].axes:
            points, normals, _ = item.region.sample(domain, 32, np.random.default_rng(0))
            value, slope = item.formula.at(points, normals).linearise([1.0])
            samples[item.formula.derivatives[0].field].append(
                ((points - domain.low) / domain.extent, 1 - value / slope[0])
            )
    planes, sizes = np.zeros((len(problem.fields), domain.dimension + 1)), np.ones((len(problem.fields), 1))
    for k, found in enumerate(samples.values()):
        if found:
            points, values = (
                np.vstack([item[0] for item in found]),
                np.nan_to_num(np.hstack([item[1] for item in found])),
            )
            planes[k] = np.linalg.lstsq(np.c_[points - points.mean(axis=0), np.ones(len(points))], values)[0]
            planes[k, -1] -= planes[k, :-1] @ points.mean(axis=0)
            sizes[k] = np.abs(values).max() or 1.0

    def plane(points: np.ndarray) -> np.ndarray:
        return planes[:, :-1] @ points.T + planes[:, -1:]

    if planes.any():
        yield guessed(plane)
    yield guessed(lambda points: sizes)
    yield guessed(lambda points: plane(points) + sizes * (1 - ((2 * points - 1) ** 2).mean(axis=1)))


def reach(task: Task, patches: list[Patch], given: Sampler | None, goal: float) -> State:
    furthest, singular = 0.0, None
    for start in starts(task, given):
        share, state = _follow(task, patches, start, goal)
        if share == 1:
            if not state.system.singular:
                return state
            singular = state
        furthest = max(furthest, share)
    if singular:
        raise diagnosis.null_space(singular.system)
    raise diagnosis.fold(task, furthest)


def _follow(task: Task, patches: list[Patch], start: Sampler, goal: float) -> tuple[float, State]:
    """The share of the way that was covered, and the solution there."""
    problem, axes = task.problem, range(task.problem.domain.dimension)
    system = System(task, patches, np.ones(len(problem.fields)))
    x = origin = system.space.fit(start, problem.unknown)
    system.sizes = field_sizes(system.space.norms(x))
    share, stride, refinements = 0.0, 1.0, 0
    while stride > max(2e-4 * share, 1e-6):
        aim = min(share + stride, 1.0)
        system.offsets = [(1 - aim) * term.misfit(origin) if aim < 1 else 0.0 for term in system.terms]
        y, remainder = settle(system, x, max(goal, 1e-4 * (aim < 1)))
        if remainder == np.inf:
            if not share and (not system.linearise(x) or system.singular):
                break
            stride = (aim - share) / 4
            continue
        if aim == 1:
            return 1.0, State(system, y)
        x, share, stride = y, aim, 2 * stride
        sizes = field_sizes(system.space.norms(x))
        found = spectra(system, x, system.scales * sizes.max())
        excess = np.array([item.tops.max() for item in found]) * np.sqrt(system.space.shares) / _RESOLVED
        patches = toward_outflow(system, x, refined(system, found, excess, excess > 0.1 * excess.max(), axes))
        if (excess.max() > 1 or len(patches) > len(system.patches)) and refinements < 40:
            old, system, refinements = system.space, System(task, patches, sizes), refinements + 1
            x, origin = system.space.fit(old.function(x), old.constants(x)), system.space.fit(start, problem.unknown)
        task.run.record(load=share, cells=len(system.space.cells))
    return share, State(system, x)
