"""An estimate of the H1 error of a coercive problem, from fresh random test functions.

The H1 error is at most the residual's H^-1 norm over the coercivity constant, plus a term for the boundary mismatch.
A grid can only miss some of that norm, so the result is an estimate and not a bound.
"""

from typing import Any

import numpy as np

from riesz.neural.loss import Loss, Probe, Term
from riesz.neural.norms import Draw, Sobolev
from riesz.neural.norms.dual import pairing
from riesz.neural.norms.spaces import space_for
from riesz.neural.task import Task
from riesz.neural.trial import Net
from riesz.problem.calculus import differentiate, expand, partial
from riesz.problem.expr import Derivative, add, field
from riesz.problem.formula import evaluate
from riesz.problem.weak import order

DRAWS = 100
CONFIDENCE = 0.95


def h1_estimate(task: Task, net: Net, rng: np.random.Generator) -> dict[str, Any]:
    """Entries for the report: none unless the problem is scalar, linear, steady, of second order and coercive."""
    problem, domain = task.problem, task.domain
    scalar = len(problem.fields) == 1 and problem.linear and not problem.constraints and not problem.observations
    if not (scalar and domain.dimension == len(domain.space) <= 3 and set(problem.orders[problem.fields[0]]) == {2}):
        return {}
    (statement,), name, length = problem.equations, problem.fields[0], domain.extent.max()
    inner = [region for region in task.conditions.values() if not region.on_boundary]
    if (
        inner
        or any(len(load.levels) > 1 for load in statement.loads)
        or len(statement.formula.unknowns) > len(statement.formula.derivatives)
    ):
        return {}
    # A trained residual hides between the last training points and the boundary, so this grid is densest there.
    count = int(
        (min(max(20 * len(net.weights), 8000), 8000 if domain.dimension == 3 else 25_000) / domain.filled)
        ** (1 / domain.dimension)
    )
    ticks = np.linspace(0, 1, count + 1)
    edges = domain.low + np.outer(ticks - 0.15 * np.sin(2 * np.pi * ticks), domain.extent)
    space = space_for(task, statement, np.empty(0), list(edges.T))
    # One over the least eigenvalue of 1 - Laplacian, by power iteration.
    mode, inverse = np.ones(len(space.points)), 0.0
    for _ in range(8):
        image = space.factor.T @ (space.factor @ (space.volumes * mode))
        inverse, mode = float(np.linalg.norm(image) / np.linalg.norm(mode)), image
    constants = _coercivity(task, space.points, 1 / inverse - 1)
    if constants is None:
        return {}
    coercivity, continuity = constants
    probes, factor = pairing(task, statement, space, rng)
    modes = _rows(net, Term("", probes, factor))
    pairings = rng.standard_normal((DRAWS, len(modes))) @ modes
    jet = net.derivatives(space.points, [Derivative(name), *(Derivative(name, (axis,)) for axis in domain.space)])
    size = np.sqrt(space.volumes @ (jet[0] ** 2 + length**2 * (jet[1:] ** 2).sum(axis=0))) or 1.0
    boundary = (1 + continuity / coercivity) * _mismatch(task, net, rng)
    from scipy.special import chdtri

    quantiles = chdtri(DRAWS, [0.5, (1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    middle, low, high = map(float, (np.sqrt(pairings @ pairings / quantiles) / coercivity + boundary) / size)
    return {"estimated H1 error": middle, f"its {CONFIDENCE:.0%} interval": [low, high]}


def _rows(net: Net, term: Term) -> np.ndarray:
    return Loss([term], net.ansatz, net.model, {term.label: 1.0}).rows(net.weights)


def _coercivity(task: Task, points: np.ndarray, lowest: float) -> tuple[float, float] | None:
    """Lower and upper constants of the bilinear form, for a Laplacian whose least eigenvalue is `lowest`."""
    domain, name, form = task.domain, task.problem.fields[0], task.problem.equations[0].divergence_form
    axes, length = domain.space, domain.extent.max()
    if set(form.flux) != set(axes) or order(form.source) > 1:
        return None
    flux = [expand(form.flux[axis]) for axis in axes]
    diffusion = np.array([[evaluate(partial(part, field(name, [axis])), points) for axis in axes] for part in flux]).T
    sign = -np.sign(diffusion[0, 0, 0])
    spread = np.linalg.eigvalsh(-sign * (diffusion + diffusion.swapaxes(1, 2)) / 2) / length**2
    drift = [partial(form.source, field(name, [axis])) - partial(part, field(name)) for axis, part in zip(axes, flux)]
    reaction = partial(form.source, field(name)) - add(*map(differentiate, drift, axes)) / 2
    reactions = sign * evaluate(reaction, points)
    speed = max(np.abs(evaluate(part, points)).max() for part in drift) / length
    for item, region in task.conditions.items():
        if not task.fixes(item):  # a Robin term must damp, and a drift must not cross a free boundary
            at, normals, _ = region.sample(domain, 64, np.random.default_rng(0))
            value, *gradient = (evaluate(partial(item.residual, field(name, a)), at, normals) for a in [(), *zip(axes)])
            if speed or order(item.residual) > 1 or (value * (normals.T * gradient).sum(axis=0) < 0).any():
                return None
    coercivity = min(spread.min(), (spread.min() * lowest + reactions.min()) / (1 + lowest))
    continuity = spread.max() + speed + np.abs(reactions).max() / (1 + lowest)
    return (float(coercivity), float(continuity)) if coercivity > 1e-3 * spread.min() > 0 else None


def _mismatch(task: Task, net: Net, rng: np.random.Generator) -> float:
    """The H^1/2 norm of the error in given boundary values, interpolated between its L2 and H1 norms."""
    total, name = 0.0, task.problem.fields[0]
    for item, region in task.conditions.items():
        if task.fixes(item):
            points, normals, weights = region.sample(task.domain, 2000, rng)
            probe = Probe(item.residual / partial(item.residual, field(name)), points, normals)
            term = Sobolev(boundary=1).condition(task, probe, region, "", Draw(None, 0, np.empty(0), 0, rng))
            squares = _rows(net, term).reshape(-1, len(points)) ** 2 @ weights * len(points)
            total += np.sqrt(squares[0] * (squares[0] + np.pi**2 * squares[1:].sum()))
    return float(np.sqrt(total * task.domain.extent.max()))
