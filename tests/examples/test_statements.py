"""The examples as statements, with no solver: each loads, and each [exact] solves its own problem."""

import numpy as np
import pytest

import riesz
from riesz.examples import files
from riesz.problem.calculus import differentiate
from riesz.problem.formula import evaluate

WITH_EXACT = [name for name, path in files().items() if "\n[exact]" in path.read_text(encoding="utf-8")]


@pytest.mark.parametrize("name", files())
def test_loads_with_a_title(name):
    assert riesz.example(name).title


@pytest.mark.parametrize("name", WITH_EXACT)
def test_the_exact_solution_satisfies_every_statement(name):
    problem, rng = riesz.example(name), np.random.default_rng(1)
    assert set(problem.exact) == set(problem.fields)
    inside = problem.domain.sample(200, rng)

    def derivatives(formula, points):
        return np.array([evaluate(differentiate(problem.exact[f], *axes), points) for f, axes in formula.derivatives])

    for statement in (*problem.equations, *problem.conditions):
        points, normals, _ = statement.region.sample(problem.domain, 50, rng) if statement.region else (inside, None, 0)
        formula = statement.formula
        residual, slopes = formula.at(points, normals).linearise(derivatives(formula, points))
        size = np.abs(slopes).max(axis=1) @ np.abs(derivatives(formula, inside)).max(axis=1)
        assert np.abs(residual).max() <= 1e-9 * size + 1e-13, statement.text


def test_values_can_be_set():
    assert evaluate(riesz.example("multiscale-1d", a=1).exact["u"], np.array([[0.5]])) == pytest.approx(0.1)
    assert riesz.example("poisson-10d", dimension=50).domain.dimension == 50
    assert riesz.example("nonlocal", delta=0.1).delta == 0.1
    with pytest.raises(riesz.ProblemError, match="Did you mean 'burgers'"):
        riesz.example("burger")
    with pytest.raises(riesz.ProblemError, match="Choose from: nu"):
        riesz.example("burgers", viscosity=1)
