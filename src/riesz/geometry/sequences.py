"""Evenly spread points in the unit cube."""

import numpy as np

_PRIMES = (2, 3, 5, 7, 11, 13)


def spread(count: int, dimension: int, rng: np.random.Generator) -> np.ndarray:
    """A shifted Kronecker sequence in the plane, a scrambled Halton sequence above, and then a Latin hypercube.

    SciPy's sequences would do, but importing `scipy.stats` takes longer than a small solve.
    """
    if dimension == 0:
        return np.empty((count, 0))
    if dimension > len(_PRIMES):
        return latin_hypercube(count, dimension, rng)
    if dimension > 2:  # there, pairs of a Kronecker sequence's coordinates fall on a few lines
        return np.column_stack([_radical_inverses(count, base, rng) for base in _PRIMES[:dimension]])
    ratio = 2.0
    for _ in range(60):  # the root of r^(d+1) = r + 1 generalises the golden ratio
        ratio = (1 + ratio) ** (1 / (dimension + 1))
    return (rng.random(dimension) + np.arange(count)[:, None] * ratio ** -np.arange(1.0, dimension + 1)) % 1


def latin_hypercube(count: int, dimension: int, rng: np.random.Generator) -> np.ndarray:
    strata = rng.permuted(np.tile(np.arange(count), (dimension, 1)), axis=1).T
    return (strata + rng.random((count, dimension))) / count


def _radical_inverses(count: int, base: int, rng: np.random.Generator) -> np.ndarray:
    """The digits of 0, 1, 2, ... mirrored behind the point, with a random permutation for each place."""
    values, unit = np.zeros(1), 1.0
    while len(values) < count:
        unit /= base
        values = (unit * rng.permutation(base)[:, None] + values).ravel()
    return values[:count] + unit * rng.random()
