"""Evenly spread points in the unit cube."""

import numpy as np

_LATTICE_DIMENSIONS = 6


def spread(count: int, dimension: int, rng: np.random.Generator) -> np.ndarray:
    """A randomly shifted Kronecker sequence, or a Latin hypercube where that has too many dimensions.

    SciPy's sequences would do, but importing `scipy.stats` takes longer than a small solve.
    """
    if dimension == 0:
        return np.empty((count, 0))
    if dimension > _LATTICE_DIMENSIONS:
        strata = rng.permuted(np.tile(np.arange(count), (dimension, 1)), axis=1).T
        return (strata + rng.random((count, dimension))) / count
    ratio = 2.0
    for _ in range(60):  # the root of r^(d+1) = r + 1 generalises the golden ratio
        ratio = (1 + ratio) ** (1 / (dimension + 1))
    return (rng.random(dimension) + np.arange(count)[:, None] * ratio ** -np.arange(1.0, dimension + 1)) % 1
