"""What a least-squares fit says about its constants: standard errors, and which ones the data cannot tell apart."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from riesz.errors import IllPosedError

_CORRELATED = 0.999


def fit_statistics(
    constants: Mapping[str, float],
    jacobians: Sequence[np.ndarray],
    misfits: Sequence[np.ndarray],
    fitted: float | None = None,
    accuracy: float = 1e-8,
) -> dict[str, Any]:
    """The entries of `Result.details` for a fit. Raises `IllPosedError` if the data do not determine the constants.

    For each observed quantity, `misfits` has model minus data (n,) and `jacobians` its slopes by the constants
    (n, constants) when the fields follow them, both weighted as in the fit. Each quantity gets its own noise level.
    `fitted` counts all the free parameters, if there are more than the constants. `accuracy` is the slopes'.
    """
    names, jacobian = list(constants), np.vstack(jacobians)
    lengths = np.linalg.norm(jacobian, axis=0)
    reach = lengths * np.abs(list(constants.values()))
    for name, length, effect in zip(names, lengths, reach):
        if not length or (constants[name] and effect < 1e-3 * accuracy**2 * reach.max()):
            raise IllPosedError(f"the data do not determine {name}: the observed values do not change with it")
    padded = np.vstack([jacobian / lengths, np.zeros((max(len(names) - len(jacobian), 0), len(names)))])
    left, sizes, right = np.linalg.svd(padded, full_matrices=False)
    if sizes[-1] < 10 * accuracy:
        tied = " and ".join(name for name, part in zip(names, right[-1]) if abs(part) > 0.03)
        raise IllPosedError(
            f"the data cannot tell {tied} apart: only a combination of them is determined. "
            "Fix one in [let], or observe another quantity"
        )
    spare = 1 - (fitted or len(names)) / len(jacobian)
    noise = np.concatenate([np.full(len(part), np.mean(part**2) / spare if spare > 0 else np.nan) for part in misfits])
    influence = (right.T / sizes) @ left.T / lengths[:, None]
    errors = np.sqrt(influence**2 @ noise)
    details: dict[str, Any] = {}
    if spare > 0:  # with no observation to spare, nothing shows how noisy they are
        details["standard errors"] = dict(zip(names, errors.tolist()))
    directions = influence / np.linalg.norm(influence, axis=1, keepdims=True)
    correlation = np.triu(directions @ directions.T, 1)
    if pairs := [f"{names[i]} and {names[j]}" for i, j in np.argwhere(np.abs(correlation) > _CORRELATED)]:
        details["hard to tell apart"] = ", ".join(pairs)
    return details
