"""Order statistics and paired tests. Lower is better, and a run with no result counts as infinite."""

from collections.abc import Sequence

import numpy as np

_TINY, _HUGE = 1e-150, 1e150


def quartiles(values: Sequence[float]) -> np.ndarray:
    """The lower quartile, the median and the upper quartile. One that leans on an infinite value is infinite."""
    found = np.quantile(np.minimum(values, _HUGE), [0.25, 0.5, 0.75])
    return np.where(found > _HUGE / 8, np.inf, found)


def paired(values: Sequence[float], others: Sequence[float]) -> tuple[float | None, int, float]:
    """The median ratio, the wins, and the two-sided Wilcoxon signed-rank p of the log ratios. Ties win nothing."""
    from scipy.stats import wilcoxon

    gaps = np.log(np.clip(values, _TINY, _HUGE)) - np.log(np.clip(others, _TINY, _HUGE))
    if not (known := np.isfinite(values) | np.isfinite(others)).any():  # two infinities have no ratio
        return None, 0, 1.0
    middle = np.median(gaps[known])
    ratio = np.exp(middle) if abs(middle) < np.log(_HUGE) / 4 else np.inf if middle > 0 else 0.0
    p = wilcoxon(gaps[gaps != 0]).pvalue if np.count_nonzero(gaps) > 1 else 1.0
    return float(ratio), int((gaps < 0).sum()), float(p)


def holm(p: Sequence[float]) -> np.ndarray:
    """Holm's step-down correction for the whole family of tests."""
    order, corrected = np.argsort(p), np.empty(len(p))
    corrected[order] = np.maximum.accumulate(np.sort(p) * np.arange(len(p), 0, -1))
    return np.minimum(corrected, 1)
