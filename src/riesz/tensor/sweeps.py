"""Alternating solves for the cores of a train, whose ranks adapt: the AMEn method of Dolgov and Savostyanov."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from riesz.tensor import trains
from riesz.tensor.krylov import Map, minimal_residual
from riesz.tensor.systems import System
from riesz.tensor.trains import Train, absorb, unfolded


class _Frame(NamedTuple):
    """The system on one side of a bond, tested by some orthonormal functions."""

    operator: np.ndarray  # (test, operator's rank, the solution's functions)
    load: np.ndarray  # (test, load's rank)
    square: np.ndarray  # the operator between the test functions themselves

    def extended(self, operator: np.ndarray, load: np.ndarray, test: np.ndarray, trial: np.ndarray) -> "_Frame":
        """Across one more axis, with these cores for the test functions and for the solution."""
        rows = unfolded(test).T
        mixed = absorb(rows, _through(self.operator, operator, trial))
        square = mixed if test is trial else absorb(rows, _through(self.square, operator, test))
        return _Frame(mixed, rows @ unfolded(absorb(self.load, load)), square)


_END = _Frame(np.ones((1, 1, 1)), np.ones((1, 1)), np.ones((1, 1, 1)))


def _through(left: np.ndarray, operator: np.ndarray, core: np.ndarray) -> np.ndarray:
    """Shapes (i, a, j), (a, m, n, b) and (j, n, l) give (i * m, b, l)."""
    a, m, n, b = operator.shape
    carried = absorb(unfolded(left), core).reshape(len(left), a * n, -1)
    return (operator.transpose(1, 3, 0, 2).reshape(m * b, a * n) @ carried).reshape(len(left) * m, b, -1)


def _close(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return left.reshape(len(left), -1) @ right.reshape(len(right), -1).T


def sweeps(
    system: System, start: Train, tolerance: float, max_rank: int, rng: np.random.Generator
) -> Iterator[tuple[Train, float]]:
    """After each pass along the axes: the solution, and how far the pass moved it, relative to its norm."""
    dimension = len(start)
    # In memory each operator core has the order that `_through` multiplies by, for either direction.
    operators = [
        [np.ascontiguousarray(core.transpose(1, 3, 0, 2)).transpose(2, 0, 3, 1) for core in cores]
        for cores in (trains.mirrored(system.operator), system.operator)
    ]
    cores, load = trains.mirrored(start), trains.mirrored(system.load)
    # A second train follows the error, and its directions enrich the solution's. Only its frames are kept.
    frames, probes = [_END] * (dimension + 1), [_END] * (dimension + 1)
    cut, forward, solving, width = tolerance / (1.5 * dimension**0.5), False, False, 4
    while True:
        changes = []
        for k, operator in enumerate(operators[forward]):
            core = cores[k]
            if solving:
                step = _correction(frames[k], operator, load[k], frames[k + 1], core, cut)
                core = core + step
                changes.append(np.linalg.norm(step) / (np.linalg.norm(core) or 1))
            if k == dimension - 1:
                cores[k] = core
                break
            basis, carried = trains.truncated(unfolded(core), cut)
            basis, carried = basis[:, :max_rank], carried[:max_rank]
            probe = rng.standard_normal((len(probes[k].load), core.shape[1], width))
            if solving:
                core = (basis @ carried).reshape(core.shape)
                found, enrichment = (_remedy(f[k], operator, load[k], probes[k + 1], core)[0] for f in (probes, frames))
                probe = np.concatenate([found, probe], axis=2)[..., :width]
                basis, triangle = np.linalg.qr(np.hstack([basis, unfolded(enrichment)]))
                carried = triangle[:, : len(carried)] @ carried
            cores[k], cores[k + 1] = basis.reshape(*core.shape[:2], -1), absorb(carried, cores[k + 1])
            probe = np.linalg.qr(unfolded(probe))[0].reshape(*probe.shape[:2], -1)
            probes[k + 1] = probes[k].extended(operator, load[k], probe, cores[k])
            frames[k + 1] = frames[k].extended(operator, load[k], cores[k], cores[k])
        if solving:
            yield (cores.copy() if forward else trains.mirrored(cores)), float(np.linalg.norm(changes))
        cores, load = trains.mirrored(cores), trains.mirrored(load)
        frames, probes, forward, solving = frames[::-1], probes[::-1], not forward, True
        width = max(width, min(trains.rank(cores) // 3, 24))


def _remedy(
    left: _Frame, operator: np.ndarray, load: np.ndarray, right: _Frame, core: np.ndarray
) -> tuple[np.ndarray, Map]:
    """The preconditioned residual between two frames, which is about the error there, and the preconditioner."""
    residual = unfolded(absorb(left.load, load)) @ right.load.T
    residual -= _close(_through(left.operator, operator, core), right.operator)
    precondition = _mean_field(left.square, operator, right.square)
    return precondition(residual.reshape(len(left.load), core.shape[1], -1)), precondition


def _correction(
    left: _Frame, operator: np.ndarray, load: np.ndarray, right: _Frame, core: np.ndarray, cut: float
) -> np.ndarray:
    """The step to the Galerkin solution for one core, with the others held."""
    target, precondition = _remedy(left, operator, load, right, core)

    def apply(trial: np.ndarray) -> np.ndarray:
        return precondition(_close(_through(left.operator, operator, trial), right.operator).reshape(core.shape))

    # The frames will change again, so there is no gain in solving much better than they are.
    goal = max(1e-3 * np.linalg.norm(target), 0.05 * cut * np.linalg.norm(core))
    return minimal_residual(apply, target, min(float(goal), 0.3 * float(np.linalg.norm(target))), steps=40)


def _mean_field(left: np.ndarray, operator: np.ndarray, right: np.ndarray) -> Map:
    """The inverse of the nearest sum of three commuting parts: left of this axis, on it, and right of it.

    Each part is the operator with the other two in their lowest states. For constant coefficients it is exact.
    """
    on_left, on_right = left[0, :, 0], right[0, :, 0]
    for _ in range(1 if len(operator) <= 2 >= operator.shape[-1] else 2):
        middle = _spectrum(np.einsum("amnb,ab->mn", operator, np.outer(on_left, on_right)))
        link = np.einsum("amnb,mn->ab", operator, np.outer(middle[1][:, 0], middle[1][:, 0]))
        before = _spectrum((link @ on_right) @ left)
        on_left = before[1][:, 0] @ (left @ before[1][:, 0])
        after = _spectrum((on_left @ link) @ right)
        on_right = after[1][:, 0] @ (right @ after[1][:, 0])
    (a, p), (b, q), (c, r) = before, middle, after
    values = (a - a[0])[:, None, None] + (b - b[0])[:, None] + c
    floor = 1e-15 * np.abs(values).max()
    values = np.where(np.abs(values) > floor, values, floor or 1.0)
    return lambda core: absorb(p, q @ (absorb(p.T, q.T @ core @ r) / values) @ r.T)


def _spectrum(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.linalg.eigh((matrix + matrix.T) / 2)
