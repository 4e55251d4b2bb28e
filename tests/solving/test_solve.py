import subprocess
import sys

import numpy as np
import pytest

import riesz

LINE = {"x": (0, 1)}
ROD = riesz.Problem("-u_xx = 1", "u = 0 on boundary", domain=LINE)


@pytest.mark.parametrize(
    ("problem", "method"),
    [
        (ROD, "spectral"),
        (riesz.Problem("-lap(u) = 1", "u = 0 on boundary", domain={"shape": "ball((0, 0), 1)"}), "spectral"),
        (riesz.Problem("lap(u) = 0", "u = x1 on boundary", domain=LINE | {"dimension": 8}), "tensor"),
    ],
)
def test_auto_names_what_really_ran(problem, method):
    solution = riesz.solve(problem)
    assert (solution.method, solution.tol) == (method, 1e-6)


def test_a_family_is_one_network_judged_by_its_members():
    ranges = {"t": (0, 1), "a": (0.5, 1), "b": (0, 1), "c": (1, 2)}
    family = riesz.Problem("u_t = b - a*u", "u = c on t = 0", domain=ranges, exact={"u": "b/a + (c - b/a)*exp(-a*t)"})
    solution = riesz.solve(family, tol=1e-3)
    assert solution.method == "pinn"
    assert solution.true_error < 1.5 * solution.error <= 1.5e-3


def test_keywords_override_the_problems_settings():
    problem = ROD.replace(solve={"method": "pinn", "tol": 1e-3, "network": "fourier"})
    assert (riesz.solve(problem).method, riesz.solve(problem, tol=1e-5).tol) == ("pinn", 1e-5)
    assert riesz.solve(problem, "spectral").method == "spectral"


def test_a_missed_tolerance_carries_the_best_attempt():
    with pytest.raises(riesz.ConvergenceError, match="2 steps") as caught:
        riesz.solve(riesz.example("multiscale-1d", a=100), "svpinn", 1e-8, steps=2)
    attempt = caught.value.solution
    assert not attempt.converged
    assert attempt.error == pytest.approx(attempt.true_error, rel=0.1)


def test_an_interrupt_carries_the_best_attempt():
    def interrupt(row):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        riesz.solve(ROD, "svpinn", progress=interrupt)
    assert caught.value.solution(x=0.5) == pytest.approx(0.125, rel=1e-4)
    assert caught.value.solution.missed


@pytest.mark.parametrize("method", ["svpinn", "pinn", "sobolev"])
@pytest.mark.parametrize(
    ("statements", "domain", "cause"),
    [
        (["-u_xx = 2", "u_n = 0 on boundary"], LINE, "flux"),
        (["u_xx + 4*pi^2*u = x", "u = 0 on boundary"], LINE, "resonance"),
        (["u_xx + 5*exp(u) = 0", "u = 0 on boundary"], LINE, "fold"),
        (["u_t = 1 + u^2", "u = 0 on t = 0"], {"t": (0, 2)}, "blows up"),
    ],
)
def test_networks_never_answer_a_problem_with_no_solution(statements, domain, cause, method):
    with pytest.raises(riesz.ConvergenceError, match=cause):
        riesz.solve(riesz.Problem(*statements, domain=domain), method)


def test_a_wrong_exact_solution_changes_nothing():
    x = np.linspace(0, 1, 9)
    assert (riesz.solve(ROD.replace(exact={"u": "7*x"}), "svpinn")(x=x) == riesz.solve(ROD, "svpinn")(x=x)).all()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"method": "svpin"}, "Did you mean 'svpinn'"),
        ({"tol": -1}, "tol must be"),
        ({"tol": float("nan")}, "tol must be"),
        ({"steps": 1.5}, "steps must be a whole"),
        ({"measure": ["v"]}, "unknown field"),
        ({"modes": 3}, "eigenproblem"),
        ({"toll": 1e-3}, "Did you mean 'tol'"),
    ],
)
def test_bad_settings_are_refused(keys, message):
    with pytest.raises(riesz.ProblemError, match=message):
        riesz.solve(ROD, **keys)


def test_classical_solves_and_fixed_layers_never_load_jax():
    script = "import riesz, sys; [riesz.solve(riesz.example('heat'), m) for m in ('auto', 'svpinn')]"
    script += "; print('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"
