"""A fixed Gauss rule on a domain."""

import numpy as np

from riesz.geometry.domain import Domain
from riesz.geometry.quadrature import NESTED_AXES, is_graded, stretches


def gauss_rule(domain: Domain, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Points and weights: about `count` on a box, and that many between each two turns of a shape's outline."""
    if domain.dimension > NESTED_AXES:
        return domain.sample(count, np.random.default_rng(0)), np.full(count, domain.volume / count)
    nodes, shares = np.polynomial.legendre.leggauss(min(1024, int(np.ceil(count ** (1 / domain.dimension)))))
    points, weights = domain.low[None], np.ones(1)
    axes = sorted(range(domain.dimension), key=lambda axis: (axis < domain.shaped, axis))
    for position, axis in enumerate(axes):
        inner = axes[position + 1 :]
        rows, low, high = stretches(domain, points, axis, inner)
        unit, slope = (nodes + 1) / 2, shares / 2
        if is_graded(domain, axis, inner):
            unit, slope = np.sin(np.pi / 2 * unit) ** 2, slope * np.pi / 2 * np.sin(np.pi * unit)
        points, weights = (
            np.repeat(points[rows], len(unit), axis=0),
            np.outer(weights[rows] * (high - low), slope).ravel(),
        )
        points[:, axis] = (low[:, None] + (high - low)[:, None] * unit).ravel()
    return points, weights
