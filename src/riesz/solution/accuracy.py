"""The true error, where the problem states its solution."""

from itertools import combinations_with_replacement

import numpy as np

from riesz.numerics.measures import relative_error
from riesz.problem.calculus import differentiate
from riesz.problem.expr import field
from riesz.solution.evaluation import Evaluator

_MOST_DERIVATIVES = 24  # of one order; in high dimensions a random choice stands for the rest


def true_errors(evaluator: Evaluator, order: int) -> list[float]:
    """The worst field's relative error in L2, H1, ... up to this order, on evenly spread points.

    The norms take derivatives along every coordinate but time and parameters, or along time if it is alone.
    """
    problem, domain = evaluator.problem, evaluator.domain
    names = [name for name in problem.fields if name in problem.exact]
    axes = [axis for axis in range(domain.dimension) if axis not in domain.parameters]
    axes = [axis for axis in axes if axis != domain.time] or axes
    rng = np.random.default_rng(2718)  # not the seed of any solver's points
    points = domain.sample(8192 if domain.dimension <= 6 else 2048, rng)
    terms: list[tuple[int, ...]] = []
    weights = []
    for count in range(order + 1):
        every = list(combinations_with_replacement(axes, count))
        pure, mixed = [item for item in every if len(set(item)) < 2], [item for item in every if len(set(item)) > 1]
        for group in (pure, mixed):
            chosen = [group[i] for i in rng.permutation(len(group))[:_MOST_DERIVATIVES]]
            terms += chosen
            weights += [len(group) / len(chosen) for _ in chosen]
    shape = len(names), len(terms), len(points)
    found = evaluator.at([field(name, term) for name in names for term in terms], points).reshape(shape)
    exact = [differentiate(problem.exact[name], *term) for name in names for term in terms]
    truth = evaluator.at(exact, points).reshape(shape)
    if problem.eigenvalue:  # an eigenfunction has no scale of its own
        truth *= (found[:, 0] * truth[:, 0]).sum() / (truth[:, 0] ** 2).sum()
    errors = []
    for count in range(order + 1):
        used = sum(len(term) <= count for term in terms)
        flat = [array[:, :used].reshape(len(names), -1) for array in (found, truth)]
        errors.append(relative_error(flat[0], flat[1], np.repeat(weights[:used], len(points))))
    return errors
