"""From a problem to its model, and what both methods say about it."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from riesz.errors import ProblemError, UnsuitedError
from riesz.problem import Problem
from riesz.tensor.forms import read_form
from riesz.tensor.local import LocalModel
from riesz.tensor.nonlocal_model import NonlocalModel
from riesz.tensor.systems import Model

PENALTIES = ("uniform", "graded")
DATA_ROLES = ("source", "boundary data", "coefficients")


def check_settings(penalty: str, **counts: Any) -> None:
    if penalty not in PENALTIES:
        raise ProblemError(f"penalty must be 'uniform' or 'graded', not {penalty!r}")
    for name, count in counts.items():
        if count is not None and (isinstance(count, bool) or not isinstance(count, int) or not 1 <= count <= 1000):
            raise ProblemError(f"{name} must be a whole number from 1 to 1000, not {count!r}")


def one_thread() -> AbstractContextManager:
    """The matrices of a sweep are small, and threads cost more than they gain on them."""
    return threadpool_limits(1, "blas")


def model_of(problem: Problem, penalty: str, tolerance: float, rng: np.random.Generator) -> Model:
    form = read_form(problem)
    if problem.delta:
        return NonlocalModel(problem.domain, form, problem.delta, penalty == "graded", tolerance, rng)
    if penalty == "graded":
        raise UnsuitedError("penalty = 'graded' belongs to the nonlocal Dirichlet model: add [nonlocal] with a delta")
    return LocalModel(problem.domain, form, tolerance, rng)


def fit_errors(model: Model) -> dict[str, float]:
    """For each kind of data, the relative error of its fit on fresh points."""
    errors = [fits.errors() for fits in model.fits]
    return {role: max(e.get(role, 0.0) for e in errors) for role in DATA_ROLES if any(role in e for e in errors)}


def bound_terms(model: Model, trial_space: float | None, optimiser: float) -> dict[str, Any]:
    """The terms of the error bound of Cai and Shi, each relative, under the names that the report shows."""
    fits = {"source": 0.0, "boundary data": 0.0} | fit_errors(model)
    terms = {f"fit of the {role}": error for role, error in fits.items()}
    return terms | {"trial space error": trial_space, "optimiser residual": optimiser}
