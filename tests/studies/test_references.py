"""The baselines and references, against published numbers, rates and the spectral solver."""

import numpy as np
import pytest

import riesz
from riesz.problem.calculus import differentiate
from riesz.problem.formula import evaluate
from riesz.studies.design import read_design
from riesz.studies.subjects import REFERENCES, Equation


@pytest.mark.parametrize(("equation", "published"), [("heat", 6.749469e-4), ("wave", 1.012647e-3)])
def test_baselines_give_the_published_error_at_second_order(equation, published):
    coarse = riesz.baseline(equation)
    fine = riesz.baseline(equation, 202, 2.5e-4 / (4 if equation == "heat" else 2))
    assert coarse.error == pytest.approx(published, rel=1e-6)
    assert coarse.error / fine.error == pytest.approx(4, rel=0.01)
    assert coarse.max_error / fine.max_error == pytest.approx(4, rel=0.01)


def test_leap_frog_with_another_speed_and_wave_number():
    found = riesz.baseline("wave", 400, 1e-4, until=0.33333, coefficient=2, waves=3)
    assert found.u == pytest.approx(np.sin(6 * np.pi * (found.x - 0.66666)), abs=2e-3)


@pytest.mark.parametrize(
    ("equation", "keys", "message"),
    [
        ("heat", {"dt": 5e-4}, "unstable"),
        ("wave", {"dt": 0.01}, "unstable"),
        ("heat", {"waves": 1.5}, "not periodic"),
        ("heat", {"dt": 1e-12}, "limits"),
        ("heat", {"dt": float("nan")}, "dt must be"),
        ("waves", {}, "Did you mean 'wave'"),
    ],
)
def test_baselines_refuse(equation, keys, message):
    with pytest.raises(riesz.ProblemError, match=message):
        riesz.baseline(equation, **keys)


def test_burgers_has_basdevants_steepest_slope():
    assert riesz.burgers_reference(1e-7, 1.6037 / np.pi) / 1e-7 == pytest.approx(-152.00516, abs=2e-5)


@pytest.mark.parametrize("nu", [0.05, 1.0])
def test_burgers_matches_the_bessel_series(nu):
    from scipy.special import ive

    x, t, n = np.linspace(-1, 1, 21)[:, None], np.array([0, 0.01, 0.5, 3]), np.arange(1, 60)[:, None, None]
    terms = (-1) ** n * ive(n, 1 / (2 * np.pi * nu)) * np.exp(-nu * (n * np.pi) ** 2 * t)
    top = 4 * np.pi * nu * (n * terms * np.sin(n * np.pi * x)).sum(axis=0)
    bottom = ive(0, 1 / (2 * np.pi * nu)) + 2 * (terms * np.cos(n * np.pi * x)).sum(axis=0)
    assert riesz.burgers_reference(x, t, nu) == pytest.approx(top / bottom, abs=1e-11)


def test_allen_cahn_converges_to_the_published_limit():
    x, t = np.linspace(-1, 1, 257)[:, None], np.linspace(0, 1, 11)
    usual, fine = riesz.allen_cahn_reference(x, t), riesz.allen_cahn_reference(x, t, 4096)
    assert usual[128, -1] == pytest.approx(0.275323, abs=1e-6)
    assert np.linalg.norm(usual - fine) < 1e-5 * np.linalg.norm(fine)
    assert (4 * fine - usual)[128, -1] / 3 == pytest.approx(0.2753265, abs=2e-7)


@pytest.mark.parametrize(("name", "within"), [("burgers", 1e-6), ("allen-cahn", 2e-5), ("allen-cahn-5t", 2e-5)])
def test_references_agree_with_the_spectral_solver(name, within):
    subject = Equation(REFERENCES[name][0](), name)
    solution = riesz.solve(subject.problem, "spectral", min(within, 1e-5))
    assert subject.truth.error(solution.result.trial) < within


def test_the_closed_form_that_scores_fokker_planck_meets_every_statement():
    problem = read_design("sobolev-pinn").cases["fokker-planck"].subject.problem
    rng, exact = np.random.default_rng(0), problem.exact["u"]
    for item in problem.statements:
        points = item.region.sample(problem.domain, 99, rng).points if item.region else problem.domain.sample(99, rng)
        values = [evaluate(differentiate(exact, *axes), points) for _, axes in item.formula.derivatives]
        assert np.abs(item.formula.at(points).value(values)).max() < 1e-9


@pytest.mark.parametrize("reference", ["burgers_reference", "allen_cahn_reference"])
@pytest.mark.parametrize("point", [(1.5, 0.5), (0, -1), (np.nan, 0), ("a", 0)])
def test_references_refuse_points_outside(reference, point):
    with pytest.raises(riesz.ProblemError):
        getattr(riesz, reference)(*point)
