"""The named network methods against closed forms. Each estimate must be honest too."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import riesz
import riesz.neural
from riesz.numerics.contract import Run
from riesz.numerics.measures import relative_error
from riesz.problem.expr import Derivative
from riesz.problem.formula import evaluate

LINE, SQUARE = {"x": (0, 1)}, {"x": (0, 1), "y": (0, 1)}
L_SHAPE = {"shape": "polygon((0, 0), (1, 0), (1, 1), (-1, 1), (-1, -1), (0, -1))"}


def problem(*statements, g, domain=LINE, **keys):
    return riesz.Problem(*statements, domain=domain, let={"g": g} | keys.pop("let", {}), exact={"u": "g"}, **keys)


def poisson(g, domain):
    return problem("lap(u) = lap(g)", "u = g on boundary", g=g, domain=domain)


CASES = {
    "disc": poisson("exp(x)*sin(4*y)", {"shape": "ball((0, 0), 1)"}),
    "cube": poisson("exp(x*y)*cos(z)", SQUARE | {"z": (0, 1)}),
    "robin": problem("-lap(u) = -lap(g)", "u = g on x = 0", "u_n + u = g_n + g on rest", g="cos(3*x*y)", domain=SQUARE),
    "corner": problem(
        "lap(u) = 0", "u = g on boundary", g="(x^2 + y^2)^(1/3)*cos(2*atan2(x + y, y - x)/3)", domain=L_SHAPE
    ),
    "half held": problem(
        "lap(u) = 0",
        "u = g on boundary and (y > 0 or x < 0)",
        "u_n = 0 on rest",
        g="(x^2 + y^2)^(1/4)*cos(atan2(y, x)/2)",
        domain={"x": (-1, 1), "y": (0, 1)},
    ),
    "point load": problem("-2*u_xx = delta(3*x - 1)", "u = 0 on boundary", g="min(x/9, (1 - x)/18)"),
    "point load in the plane": problem(
        "-lap(u) = delta(x)*delta(y)",
        "u = 0 on boundary",
        g="-log(x^2 + y^2)/(4*pi)",
        domain={"shape": "ball((0, 0), 1)"},
    ),
    "jump in the flux's coefficient": problem(
        "div(k*grad(u)) = 0", "u = x on boundary", g="min(1.6*x, 0.6 + 0.4*x)", let={"k": "where(x < 0.5, 1, 4)"}
    ),
    "jump outside the derivative": problem(
        "k*u_xx = 2", "u = g on boundary", g="where(x < 0.5, 1, 0.25)*(x - 0.5)^2", let={"k": "where(x < 0.5, 1, 4)"}
    ),
    "beam with a point load": problem(
        "u_xxxx = 6*delta(x - 0.5)", "u = g on boundary", "u_x = 3*max(x - 0.5, 0)^2 on boundary", g="max(x - 0.5, 0)^3"
    ),
    "plate": problem(
        "lap(lap(u)) = lap(lap(g))",
        "u = 0 on boundary",
        "u_n = 0 on boundary",
        g="(sin(pi*x)*sin(pi*y))^2",
        domain=SQUARE,
    ),
    "kick": problem("u_t = -u + delta(t - 1)", "u = 0 on t = 0", g="where(t > 1, exp(1 - t), 0)", domain={"t": (0, 3)}),
    "heat in real units": problem(
        "1.6e6*u_t = 150*u_xx",
        "u = g on t = 0",
        "u = 0 on boundary",
        g="1e-9*sin(pi*x/5e-6)*exp(-150/1.6e6*(pi/5e-6)^2*t)",
        domain={"x": (0, 5e-6), "t": (0, 1e-7)},
    ),
    "periodic wave": problem(
        "u_tt = u_xx",
        "u = g on t = 0",
        "u_t = g_t on t = 0",
        "periodic in x",
        g="sin(2*pi*(x - t))",
        domain=LINE | {"t": (0, 2)},
    ),
    "nonlinear": problem("u_xx = 2*u^3", "u = g on boundary", g="1/(x + 0.5)"),
    "mean pinned": problem("-u_xx = cos(pi*x)", "u_n = 0 on boundary", "integral(u) = 2", g="2 + cos(pi*x)/pi^2"),
}


def assert_solved(solution, method, tol):
    assert solution.method == method
    assert solution.error <= tol
    assert solution.true_error <= max(2 * solution.error, 1e-11)


@pytest.mark.parametrize("name", CASES)
def test_svpinn(name):
    solution = riesz.solve(CASES[name], "svpinn", 1e-5)
    assert_solved(solution, "svpinn", 1e-5)
    assert "Fourier layer" in solution.details["network"]


@pytest.mark.parametrize("method", ["pinn", "sobolev"])
@pytest.mark.parametrize("name", ["disc", "robin", "point load", "jump in the flux's coefficient", "periodic wave"])
def test_strong_norms_treat_the_same_problems_rightly(name, method):
    assert_solved(riesz.solve(CASES[name], method, 1e-6), method, 1e-6)


@pytest.mark.parametrize("a", [1, 100, 300])
def test_the_first_experiment(a):
    assert_solved(riesz.solve(riesz.example("multiscale-1d", a=a), "svpinn", 1e-9), "svpinn", 1e-9)


def test_a_system_in_mixed_units():
    system = riesz.Problem(
        "u_x = 1e-9*p",
        "p_x = -4e9*u",
        "u = 0 on x = 0",
        "p = 2e9 on x = 0",
        fields=["u", "p"],
        domain={"x": (0, 3)},
        exact={"u": "sin(2*x)", "p": "2e9*cos(2*x)"},
    )
    assert_solved(riesz.solve(system, "pinn", 1e-7), "pinn", 1e-7)


def test_a_long_run_is_cut_into_windows():
    logistic = problem(
        "u_t = 4*cos(t)*u*(1 - u)", "u = 0.5 on t = 0", g="1/(1 + exp(-4*sin(t)))", domain={"t": (0, 40)}
    )
    solution = riesz.solve(logistic, "pinn", 1e-7)
    assert_solved(solution, "pinn", 1e-7)
    assert solution.details["time windows"] > 2


def test_with_no_judge_errors_that_grow_across_windows_are_counted():
    # sin(t) solves this, and any error grows as exp(t).
    def unstable(end):
        return problem(
            "u_t = u - sin(t) + cos(t) + (u - sin(t))^3/100", "u = 0 on t = 0", g="sin(t)", domain={"t": (0, end)}
        )

    for end in (14, 24):
        result = riesz.neural.PRESETS["pinn"].solve(unstable(end), Run(1e-7, measure=("u",), steps=600))
        t = np.linspace(0, end, 500)
        error = relative_error(result.trial.derivatives(t[:, None], [Derivative("u")]), np.sin(t)[None])
        assert result.failure or error < 3e-7


def test_a_front_goes_to_a_deep_network():
    front = problem(
        "u_t + u*u_x = 0.005*u_xx",
        "u = g on t = 0",
        "u = g on boundary",
        g="0.5 - 0.5*tanh((x - 0.3 - t/2)/0.02)",
        domain=LINE | {"t": (0, 0.6)},
    )
    solution = riesz.solve(front, "pinn", 1e-3)
    assert_solved(solution, "pinn", 1e-3)
    assert solution.details["network"].startswith("mlp")


def test_a_guess_picks_the_branch():
    bratu = riesz.Problem("u_xx + 2*exp(u) = 0", "u = 0 on boundary", domain=LINE, guess={"u": "3*sin(pi*x)"})
    # u(1/2) = 2 log cosh(theta / 4), with the larger root of theta = 2 cosh(theta / 4).
    assert riesz.solve(bratu, "svpinn", 1e-7)(x=0.5) == pytest.approx(2 * np.log(np.cosh(8.507199570713 / 4)), rel=1e-6)


def test_an_unknown_constant_is_found():
    x = np.linspace(0.1, 0.9, 9)
    data = {"x": x, "u": np.sinh(2 * x) / np.sinh(2)}
    inverse = riesz.Problem("u_xx = k*u", "u = x on boundary", domain=LINE, unknown={"k": 1.0}, data=data)
    assert riesz.solve(inverse, "pinn", 1e-5).constants["k"] == pytest.approx(4, rel=3e-5)


def test_noisy_data_give_a_constant_within_its_standard_error():
    rng = np.random.default_rng(0)
    t = rng.random(200)
    data = {"t": t, "u": np.exp(-3 * t) + 0.01 * rng.standard_normal(200)}
    decay = riesz.Problem("u_t = -k*u", "u = 1 on t = 0", domain={"t": (0, 1)}, unknown={"k": 1}, data=data)
    solution = riesz.solve(decay, "pinn", 1e-4)
    assert abs(solution.constants["k"] - 3) < 3 * solution.details["standard errors"]["k"] < 0.05


def test_an_unknown_coefficient_field_is_found():
    x = np.linspace(0, 1, 80)
    statements = "diff(k*u_x, x) = exp(x)*(2 + x)", "k = 1 on x = 0"
    inverse = riesz.Problem(*statements, fields=["u", "k"], domain=LINE, data={"x": x, "u": np.exp(x)})
    assert riesz.solve(inverse, "svpinn", 1e-2).evaluate("k", x=0.5) == pytest.approx(1.5, rel=3e-2)


def test_sobolev_training_in_twenty_dimensions():
    solution = riesz.solve(poisson("sum(exp(x[i]) for i)", {"x": (0, 1), "dimension": 20}), "sobolev", 1e-5)
    assert_solved(solution, "sobolev", 1e-5)
    assert solution.true_errors["H1"] < 1e-3


@pytest.mark.parametrize("name", ["disc", "robin", "point load"])
def test_the_h1_estimate_covers_the_true_error(name):
    solution = riesz.solve(CASES[name], "svpinn", 1e-3)
    low, high = solution.details["its 95% interval"]
    assert low < solution.details["estimated H1 error"] < high
    assert high / 300 < solution.true_errors["H1"] < 1.5 * high


def test_an_indefinite_problem_gets_no_h1_estimate():
    helmholtz = problem("-u_xx - 50*u = -g_xx - 50*g", "u = g on boundary", g="exp(x)")
    assert "estimated H1 error" not in riesz.solve(helmholtz, "svpinn").details


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.floats(1, 12), st.floats(-3, 3), st.integers(-6, 6), st.sampled_from(["svpinn", "pinn", "sobolev"]))
def test_with_no_judge_the_estimate_comes_from_convergence(rate, drift, decades, method):
    made = problem(
        "-div(k*grad(u)) + b*u_y = -div(k*grad(g)) + b*g_y",
        "u = g on boundary",
        g=f"1e{decades}*sin({rate}*x + y^2)",
        domain=SQUARE,
        let={"k": "2 + x*y", "b": drift},
    )
    result = riesz.neural.PRESETS[method].solve(made, Run(1e-4, measure=("u",)))
    points = made.domain.sample(2000, np.random.default_rng(9))
    error = relative_error(result.trial.derivatives(points, [Derivative("u")]), evaluate(made.exact["u"], points)[None])
    assert error <= result.error <= 1e-4


@pytest.mark.parametrize("name", ["corner", "point load", "periodic wave"])
def test_a_saved_network_gives_the_same_values(name, tmp_path):
    solution = riesz.solve(CASES[name], "svpinn")
    solution.save(tmp_path / "u.npz")
    domain = CASES[name].domain
    points = dict(zip(domain.names, domain.sample(20, np.random.default_rng(0)).T))
    assert (
        riesz.load(tmp_path / "u.npz").evaluate("u + u_x", **points) == solution.evaluate("u + u_x", **points)
    ).all()
