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


@pytest.mark.parametrize("method", ["auto", "svpinn", "pinn"])
@pytest.mark.parametrize("k", ["1 + x", "where(x < 0.5, 1, 3)"])
def test_the_flux_is_conserved_across_a_periodic_seam(k, method):
    ring = riesz.Problem("-div(k*grad(u)) + u = sin(2*pi*x)", "periodic in x", domain=LINE, let={"k": k})
    solution = riesz.solve(ring, method, 1e-7)
    assert solution.integrate("u") == pytest.approx(0, abs=1e-8)


def test_an_interface_in_one_equation_reaches_the_other_field():
    pair = riesz.Problem(
        "-u_xx = where(x < 0.5, 1, 0)",
        "-v_xx = u",
        "u = 0 on boundary",
        "v = 0 on boundary",
        fields=["u", "v"],
        domain=LINE,
    )
    # By symmetry, half of what a uniform load gives at the middle.
    assert riesz.solve(pair, "svpinn", 1e-7)(x=0.5) == pytest.approx([1 / 16, 5 / 768], rel=1e-6)


def test_the_judge_sees_a_feature_narrower_than_its_even_points():
    spike = riesz.Problem(
        "-lap(u) = -lap(g)",
        "u = 0 on boundary",
        domain={"x": (0, 1), "y": (0, 1)},
        let={"g": "sin(pi*x)*sin(pi*y) + exp(-((x - 0.37)^2 + (y - 0.61)^2)/0.001^2)"},
    )
    # A network that misses the spike is off by 0.001 sqrt(pi / 2), against a norm of 1/2.
    assert riesz.solve(spike, "svpinn", steps=2).error > 0.6 * 2.5e-3


FOUR = {"x": (0, 1), "y": (0, 1), "z": (0, 1), "t": (0, 1)}


def test_with_no_judge_an_unseen_narrow_source_is_not_certified():
    source = "1e7*exp(-((x - 0.4)^2 + (y - 0.5)^2 + (z - 0.6)^2)/0.003^2)"
    heated = riesz.Problem(f"u_t = lap(u) + {source}", "u = exp(x) on t = 0", "u = exp(t + x) on boundary", domain=FOUR)
    with pytest.raises(riesz.ConvergenceError):
        riesz.solve(heated, tol=1e-2, steps=4)


def test_with_no_judge_an_exact_answer_is_certified():
    still = riesz.Problem("u_t = lap(u)", "u = 1 on t = 0", "u = 1 on boundary", domain=FOUR)
    assert riesz.solve(still, tol=1e-3, steps=3)(x=0.3, y=0.4, z=0.5, t=1) == pytest.approx(1)


def test_a_family_with_a_python_function():
    ranges = {"t": (0, 1), "a": (0, 1), "b": (0, 1), "c": (1, 2)}
    family = riesz.Problem("u_t = f + b", "u = c on t = 0", domain=ranges, let={"f": lambda t, a: t * a})
    assert riesz.solve(family, tol=1e-3)(t=1, a=0.5, b=0.5, c=1.5) == pytest.approx(2.25, rel=3e-3)


def test_a_methods_own_setting_steers_auto():
    assert riesz.solve(ROD, network="fourier").method == "pinn"


@pytest.mark.parametrize("equation", ["-diff(where(u > 0.1, 1, 5)*u_x, x) = 3", "-u_xx = delta(x)"])
def test_networks_refuse_what_their_residual_would_lose(equation):
    with pytest.raises(riesz.ProblemError):
        riesz.solve(riesz.Problem(equation, "u = 0 on x = 1", "u_x = 0 on x = 0", domain=LINE), "svpinn")
