"""The two iterations for the small systems of a sweep. SciPy's take longer to import than a solve takes to run."""

from collections.abc import Callable

import numpy as np

Map = Callable[[np.ndarray], np.ndarray]


def minimal_residual(apply: Map, target: np.ndarray, goal: float, steps: int) -> np.ndarray:
    """The conjugate residual method with full memory, until the residual's norm is at most `goal`."""
    solution, residual = np.zeros(target.size), target.ravel().copy()
    directions, images = np.empty((2, steps, target.size))
    for step in range(steps):
        if np.linalg.norm(residual) <= goal:
            break
        image = apply(residual.reshape(target.shape)).ravel()
        overlaps = images[:step] @ image
        image = image - overlaps @ images[:step]
        size = np.linalg.norm(image)
        if not size > 0:
            break
        directions[step], images[step] = (residual - overlaps @ directions[:step]) / size, image / size
        length = images[step] @ residual
        solution += length * directions[step]
        residual -= length * images[step]
    return solution.reshape(target.shape)


def conjugate_gradients(apply: Map, precondition: Map, target: np.ndarray, reduction: float, steps: int) -> np.ndarray:
    """Every step lowers the energy. It stops once a step's gain is below `reduction` times the first one's."""
    solution, residual = np.zeros_like(target), target
    direction = precondition(residual)
    first = product = np.vdot(residual, direction)
    for _ in range(steps):
        image = apply(direction)
        curvature = np.vdot(direction, image)
        if not curvature > 0:
            break
        solution, residual = solution + product / curvature * direction, residual - product / curvature * image
        preconditioned = precondition(residual)
        previous, product = product, np.vdot(residual, preconditioned)
        if product <= reduction * first:
            break
        direction = preconditioned + product / previous * direction
    return solution
