"""The relative L2 error, as `tol` means it."""

import numpy as np

FLOOR = 1e-10  # a field below this share of the largest one counts as zero


def field_sizes(norms: np.ndarray) -> np.ndarray:
    """What each field's error is relative to: its own norm, or the largest field's if it is zero."""
    largest = norms.max() or 1.0
    return np.where(norms > FLOOR * largest, norms, largest)


def relative_error(values: np.ndarray, truth: np.ndarray, weights: np.ndarray | float = 1.0) -> float:
    """The worst field's relative L2 error, from arrays of shape (fields, points)."""
    errors = np.sqrt((weights * (values - truth) ** 2).sum(axis=1))
    worst = (errors / field_sizes(np.sqrt((weights * truth**2).sum(axis=1)))).max()
    return float(worst) if np.isfinite(worst) else np.inf
