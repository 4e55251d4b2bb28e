"""What the spectral method refuses, since it could not treat it rightly."""

from __future__ import annotations

from riesz.errors import UnsuitedError
from riesz.numerics.roughness import check_roughness
from riesz.problem import Problem
from riesz.spectral.loads import singular_parts

MAX_COORDINATES = 3


def check_suited(problem: Problem) -> None:
    domain = problem.domain
    if domain.dimension > MAX_COORDINATES:
        raise UnsuitedError(
            f"the spectral method takes up to three coordinates, and this problem has {domain.dimension}"
        )
    if problem.delta is not None:
        raise UnsuitedError("the spectral method does not solve the nonlocal model. Use 'tensor' or 'tnn'")
    if problem.integrals and not domain.space:
        raise UnsuitedError("integral(...) runs over x, y and z, and the domain has none of them")
    check_roughness(problem)
    singular_parts(problem)
