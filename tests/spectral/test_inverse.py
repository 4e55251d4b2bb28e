"""Constants and coefficient fields from observations of known solutions."""

import numpy as np
import pytest

import riesz
from riesz.errors import IllPosedError
from riesz.numerics.contract import Run
from riesz.numerics.statistics import fit_statistics
from riesz.problem.expr import Derivative
from riesz.spectral import Spectral

TIMES = np.linspace(0.1, 2, 30)


def fit(statements, tol=1e-5, **keys):
    result = Spectral().solve(riesz.Problem(*statements.split("; "), **keys), Run(tol))
    assert result.failure is None and result.error <= tol
    return result


def decay(statements, noise, seed, **unknown):
    data = {"t": TIMES, "u": 3 * np.exp(-1.5 * TIMES) + noise * np.random.default_rng(seed).standard_normal(30)}
    return fit(statements, 1e-4 if noise else 1e-8, domain={"t": (0, 2)}, unknown=unknown, data=data)


@pytest.mark.parametrize("statements", ["u_t = -k*u; u = 3 on t = 0", "u_t = -k*u"])
def test_exact_data_give_the_constant_with_or_without_conditions(statements):
    assert decay(statements, 0, 0, k=0.3).constants["k"] == pytest.approx(1.5, rel=3e-8)


@pytest.mark.parametrize(("statements", "more"), [("u_t = -k*u; u = a on t = 0", {"a": 2}), ("u_t = -k*u", {})])
def test_noisy_data_give_the_least_squares_fit_and_its_standard_error(statements, more):
    from scipy.optimize import curve_fit

    result = decay(statements, 0.05, 1, k=1, **more)
    data = 3 * np.exp(-1.5 * TIMES) + 0.05 * np.random.default_rng(1).standard_normal(30)
    best, covariance = curve_fit(lambda t, k, a: a * np.exp(-k * t), TIMES, data, (1, 2))
    assert result.constants["k"] == pytest.approx(best[0], rel=2e-4)
    assert result.details["standard errors"]["k"] == pytest.approx(covariance[0, 0] ** 0.5, rel=0.03)


@pytest.mark.parametrize(("statements", "count"), [("u_t = -k*u; u = 3 on t = 0", 25), ("u_t = -k*u", 150)])
def test_the_intervals_cover_the_truth_as_often_as_they_claim(statements, count):
    results = [decay(statements, 0.05, seed, k=1.4) for seed in range(count)]
    scores = np.array([(item.constants["k"] - 1.5) / item.details["standard errors"]["k"] for item in results])
    for width, share in ((1, 0.674), (2, 0.945)):  # Student's t with 28 degrees of freedom
        assert (abs(scores) < width).mean() == pytest.approx(share, abs=3 * np.sqrt(share * (1 - share) / count))


def test_constants_of_any_magnitude():
    x = np.linspace(0.5, 5.5, 8)
    data = {"x": x, "u": -1500 * x**2 * (6 - x) ** 2 / (24 * 2.1e11 * 8e-6)}
    statements = "E*8e-6*u_xxxx = -1500; u = 0 on boundary; u_x = 0 on boundary"
    result = fit(statements, 1e-7, domain={"x": (0, 6)}, unknown={"E": 1e10}, data=data)
    assert result.constants["E"] == pytest.approx(2.1e11, rel=3e-7)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_diffusivity_without_any_condition(noise):
    rng = np.random.default_rng(0)
    x, t = rng.random((2, 600))
    data = {"x": x, "t": t, "u": np.exp(-0.8 * t) * np.sin(2 * x) + noise * rng.standard_normal(600)}
    result = fit("u_t = D*u_xx", 1e-4, domain={"x": (0, 1), "t": (0, 1)}, unknown={"D": 1}, data=data)
    assert abs(result.constants["D"] - 0.2) < 3 * result.details["standard errors"]["D"] + 6e-5
    assert result.details["standard errors"]["D"] < 0.02


def test_a_coefficient_field():
    x = np.linspace(0, 1, 80)
    statements = "diff(k*u_x, x) = exp(x)*(2 + x); k = 1 on x = 0"
    result = fit(statements, fields=["u", "k"], domain={"x": (0, 1)}, data={"x": x, "u": np.exp(x)})
    assert result.trial.derivatives(x[:, None], [Derivative("k")])[0] == pytest.approx(1 + x, abs=3e-5)


def test_a_spare_condition_determines_a_constant():
    result = fit("-u_xx = q; u = 0 on boundary; u = 1 on x = 0.5", domain={"x": (0, 1)}, unknown={"q": 1})
    assert result.constants["q"] == pytest.approx(8)


@pytest.mark.parametrize("statements", ["u_t = -a*b*u; u = 3 on t = 0", "u_t = -a*b*u", "u_t = -(a + b)*u"])
def test_constants_that_the_data_cannot_tell_apart_are_named(statements):
    with pytest.raises(IllPosedError, match="cannot tell a and b apart"):
        decay(statements, 0.01, 0, a=1, b=2)


def test_standard_errors_of_a_straight_line():
    x = np.array([-1.0, -1, 1, 1])
    details = fit_statistics({"a": 1, "b": 2}, [np.c_[np.ones(4), 3 * x]], [np.array([1.0, -1, 1, -1])])
    assert details["standard errors"] == pytest.approx({"a": np.sqrt(2 / 4), "b": np.sqrt(2 / 36)})
