"""Textbook problems against their closed forms."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import riesz
from riesz.numerics.contract import Run
from riesz.numerics.measures import relative_error
from riesz.problem.expr import Derivative
from riesz.problem.formula import evaluate
from riesz.spectral import Spectral, restore

UNIT = (0, 1)
LINE, SQUARE, DISC = {"x": UNIT}, {"x": UNIT, "y": UNIT}, {"shape": "ball((0, 0), 1)"}
ESTIMATES = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "estimates.py"))


def case(name, statements, domain, exact, tol=1e-6, **keys):
    exact = exact if isinstance(exact, dict) else {"u": exact}
    return pytest.param(
        statements.split("; "), dict(domain=domain, exact=exact, fields=list(exact), **keys), tol, id=name
    )


CASES = [
    case(
        "polar coordinates",
        "u_rr + u_r/r + u_aa/r^2 = 0; u = cos(3*a) + sin(a) on r = 1; periodic in a",
        {"r": UNIT, "a": (0, "2*pi")},
        "r^3*cos(3*a) + r*sin(a)",
    ),
    case(
        "Lane-Emden", "u_rr + 2*u_r/r + u^5 = 0; u = 1 on r = 0; u_r = 0 on r = 0", {"r": (0, 10)}, "(1 + r^2/3)^(-1/2)"
    ),
    case(
        "Black-Scholes",
        "u_t + 0.02*S^2*u_SS + 0.05*S*u_S = 0.05*u; u = max(S - 100, 0) on t = 1; u = 0 on S = 0; "
        "u = S - 100*exp(-0.05*(1 - t)) on S = 400",
        {"S": (0, 400), "t": UNIT},
        "S*erfc(-d1/sqrt(2))/2 - 50*exp(-0.05*(1 - t))*erfc(-(d1 - 0.2*sqrt(1 - t))/sqrt(2))",
        let={"d1": "(log(S/100) + 0.07*(1 - t))/(0.2*sqrt(1 - t))"},
    ),
    case(
        "Stokes on a disc",
        "lap(u) = p_x; lap(v) = p_y; u_x + v_y = 0; u = -exp(x)*(y*cos(y) + sin(y)) on boundary; "
        "v = exp(x)*y*sin(y) on boundary; integral(p) = pi",
        DISC,
        {"u": "-exp(x)*(y*cos(y) + sin(y))", "v": "exp(x)*y*sin(y)", "p": "2*exp(x)*sin(y) + 1"},
    ),
    case(
        "a microchannel in SI units",
        "1e-3*lap(u) = p_x; 1e-3*lap(v) = p_y; u_x + v_y = 0; u = 4e5*y*(1e-4 - y) on boundary; v = 0 on boundary; "
        "p = 101325 on x = 0 and y = 0",
        {"x": (0, 1e-3), "y": (0, 1e-4)},
        {"u": "4e5*y*(1e-4 - y)", "v": "0", "p": "101325 - 800*x"},
    ),
    case(
        "a point load on a disc",
        "-lap(u) = delta(x - 0.3)*delta(y); u = 0 on boundary",
        DISC,
        "-log(((x - 0.3)^2 + y^2)/((0.3*x - 1)^2 + 0.09*y^2))/(4*pi)",
    ),
    case(
        "a point load on a plate",
        "lap(lap(u)) = delta(x)*delta(y); u = 0 on boundary; u_n = 0 on boundary",
        DISC,
        "((x^2 + y^2)*(log(x^2 + y^2) - 1) + 1)/(16*pi)",
    ),
    case("Robin on a circle", "-lap(u) = 1; u_n + 2*u = x on boundary", DISC, "(2 - x^2 - y^2)/4 + x/3"),
    case(
        "a ball",
        "-lap(u) = 3*sin(x + y + z); u = sin(x + y + z) on boundary",
        {"shape": "ball((0, 0, 0), 1)"},
        "sin(x + y + z)",
    ),
    case("an outflow layer", "-1e-6*u_xx + u_x = 1; u = 0 on boundary", LINE, "x - exp((x - 1)/1e-6)"),
    case("reaction layers", "-1e-8*u_xx + u = 1; u = 0 on boundary", LINE, "1 - exp(-1e4*x) - exp(1e4*(x - 1))"),
    case(
        "Bratu's upper branch",
        "u_xx + exp(u) = 0; u = 0 on boundary",
        LINE,
        "-2*log(cosh((x - 1/2)*h/2)/cosh(h/4))",
        guess={"u": "4*sin(pi*x)"},
        let={"h": 10.938702772122106},
    ),
    case("singular at zero", "diff(u*u_x, x) = 0; u = 1 on x = 0; u = 2 on x = 1", LINE, "sqrt(1 + 3*x)"),
    case(
        "a step",
        "u_t = 0.01*u_xx; u = where(x < 0.1, 1, 0) on t = 0; u = 1 on x = -2; u = 0 on x = 2",
        {"x": (-2, 2), "t": UNIT},
        "erfc((x - 0.1)/sqrt(0.04*t))/2",
        1e-4,
    ),
    case(
        "a source between all Gauss points",
        "-u_xx = 1 + exp(-((x - 0.3137)/1e-6)^2)/1e-6/sqrt(pi); u = 0 on boundary",
        LINE,
        "x*(1 - x)/2 + min(x*(1 - 0.3137), 0.3137*(1 - x))",
    ),
    case(
        "a brief pulse",
        "u_t = -u + exp(-((t - 3.3)/1e-6)^2)/1e-6/sqrt(pi); u = 1 on t = 0",
        {"t": (0, 10)},
        "exp(-t) + where(t > 3.3, exp(3.3 - t), 0)",
    ),
    case(
        "an impulse",
        "u_tt + u = delta(t - 1); u = 0 on t = 0; u_t = 0 on t = 0",
        {"t": (0, 10)},
        "where(t > 1, sin(t - 1), 0)",
    ),
    case(
        "growth from a tiny disturbance",
        "u_t = 0.01*u_xx + 400*(u - 0.5)*u*(1 - u); u = 0.5 + 1e-8 on t = 0; u_x = 0 on boundary",
        {"x": UNIT, "t": UNIT},
        "0.5 + 1/sqrt(4 + 1e16*exp(-200*t))",
        1e-4,
    ),
    case(
        "a small hole",
        "lap(u) = 0; u = log(x^2 + y^2) on boundary",
        {"shape": "box((-1, -1), (1.3, 1)) - ball((0, 0), 0.01)"},
        "log(x^2 + y^2)",
        1e-4,
    ),
    case(
        "a stiff inclusion",
        "div(where(q < 1/4, 1e4, 1)*grad(u)) = 0; u = outer on boundary",
        {"x": (-1, 1), "y": (-1, 1)},
        "where(q < 1/4, 2*x/10001, outer)",
        1e-3,
        let={"q": "x^2 + y^2", "outer": "x*(1 - 9999/10001/(4*q))"},
    ),
    case(
        "a stepped cantilever",
        "diff(where(x < 0.4, 2, 1)*u_xx, x, 2) = delta(x - 0.7); u = 0 on x = 0; u_x = 0 on x = 0; "
        "u_xx = 0 on x = 1; u_xxx = 0 on x = 1",
        LINE,
        "x^2*(2.1 - x)/12 + max(x - 0.4, 0)^2*(1.3 - x)/12 + max(x - 0.7, 0)^3/6",
        1e-10,
    ),
    case(
        "an integral in the equation",
        "u_t = u_xx + u*(1 - integral(u)); u = 0.1 + 0.05*cos(pi*x) on t = 0; u_x = 0 on boundary",
        {"x": UNIT, "t": (0, 3)},
        "(1 + exp(-pi^2*t)*cos(pi*x)/2)/(1 + 9*exp(-t))",
    ),
    case(
        "a parameter",
        "u_t = a*u_xx; u = sin(pi*x) on t = 0; u = 0 on boundary",
        {"x": UNIT, "a": (0.1, 1), "t": UNIT},
        "exp(-a*pi^2*t)*sin(pi*x)",
    ),
    case(
        "a change of condition",
        "lap(u) = 0; u = 0 on y = 0 and x > 0; u_n = 0 on y = 0 and x < 0; u = crack on rest",
        {"x": (-1, 1), "y": UNIT},
        "crack",
        1e-5,
        let={"crack": "(x^2 + y^2)^(1/4)*sin(atan2(y, x)/2)"},
    ),
    case(
        "a soliton",
        "u_t + 6*u*u_x + u_xxx = 0; u = sech(x/2)^2/2 on t = 0; periodic in x",
        {"x": (-25, 25), "t": (0, 2)},
        "sech((x - t)/2)^2/2",
    ),
    case(
        "a value held on an inner line",
        "lap(u) = 0; u = 0 on boundary; u = sin(pi*y) on x = 0.5",
        SQUARE,
        "sin(pi*y)*sinh(pi*min(x, 1 - x))/sinh(pi/2)",
    ),
    case("a late start from rest", "u_t = max(t - 1, 0)^0.5; u = 0 on t = 0", {"t": (0, 2)}, "max(t - 1, 0)^1.5/1.5"),
    case("periodic in time", "u_t + u = cos(t); periodic in t", {"t": (0, "2*pi")}, "(cos(t) + sin(t))/2"),
]


def values(trial, problem, points):
    return trial.derivatives(points, [Derivative(name) for name in problem.fields])


@pytest.mark.parametrize(("statements", "keys", "tol"), CASES)
def test_the_error_is_within_the_estimate(statements, keys, tol):
    problem = riesz.Problem(*statements, **keys)
    result = Spectral().solve(problem, Run(tol, time_limit=np.inf))
    points = problem.domain.sample(5000, np.random.default_rng(0))
    truth = np.array([evaluate(item, points) for item in problem.exact.values()])
    assert result.failure is None and result.error <= tol
    assert relative_error(values(result.trial, problem, points), truth) <= max(3 * result.error, 1e-11)


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.integers(10_000, 20_000))
def test_manufactured_problems_keep_the_promise(seed):
    drawn = ESTIMATES["manufactured"](seed)
    true, estimate = ESTIMATES["errors"](drawn._replace(tol=max(drawn.tol, 1e-6)))
    assert true <= max(3 * estimate, 1e-13)


def test_stiff_chemistry_matches_the_published_values():
    rates = ["a_t = -0.04*a + 1e4*b*c", "b_t = 0.04*a - 1e4*b*c - 3e7*b^2", "c_t = 3e7*b^2"]
    problem = riesz.Problem(
        *rates, "a = 1 on t = 0", "b = 0 on t = 0", "c = 0 on t = 0", fields=list("abc"), domain={"t": (0, 40)}
    )
    found = values(Spectral().solve(problem, Run(1e-7)).trial, problem, np.array([[40.0]]))
    assert found[:, 0] == pytest.approx([0.7158271, 9.185535e-6, 0.2841637], rel=1e-6)  # Robertson's problem


def test_a_start_picks_the_branch():
    problem = riesz.Problem("u_xx + exp(u) = 0", "u = 0 on boundary", domain=LINE)
    upper = Spectral().solve(problem.replace(guess={"u": "4*sin(pi*x)"}), Run(1e-2)).trial
    middle = [
        values(Spectral().solve(problem, Run(1e-8), start).trial, problem, np.array([[0.5]])) for start in (None, upper)
    ]
    assert np.ravel(middle) == pytest.approx([0.14053921440, 4.09146724619], rel=1e-7)


def test_the_state_restores_values_and_derivatives_on_both_sides_of_an_interface():
    problem = riesz.Problem(
        "div(where(x + y < 1, 1, 4)*grad(u)) = 0", "u = min(4*(x + y - 1), x + y - 1) on boundary", domain=SQUARE
    )
    trial = restore(problem, Spectral().solve(problem, Run(1e-8)).trial.state())
    points = np.array([[0.2, 0.3], [0.9, 0.4], [1.0, 1.0]])
    found = trial.derivatives(points, [Derivative("u"), Derivative("u", (0,))])
    assert found == pytest.approx(np.array([[-2, 0.3, 1], [4, 1, 1]]), abs=1e-7)
