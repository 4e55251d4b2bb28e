"""Problems without a single solution, problems outside the method, and its limits."""

import math
import subprocess
import sys

import pytest

import riesz
from riesz.errors import IllPosedError, UnsuitedError
from riesz.numerics.contract import Run
from riesz.spectral import Spectral

UNIT = (0, 1)
LINE, SQUARE, STRIP = {"x": UNIT}, {"x": UNIT, "y": UNIT}, {"x": UNIT, "t": UNIT}


@pytest.mark.parametrize(
    ("statements", "domain", "cause"),
    [
        ("-lap(u) = 1; u_n = 0 on boundary", SQUARE, "any constant can be added to u"),
        ("-lap(u) = x; u_n = 0 on boundary", {"shape": "ball((0, 0), 1)"}, "any constant"),
        ("-lap(u) = x - 1/2; u_n = 0 on boundary", SQUARE | {"z": UNIT}, "any constant"),
        ("-lap(u) = 1; u_n = 0 on boundary; integral(u) = 0", SQUARE, "compatible"),
        ("u_xx + pi^2*u = 1; u = 0 on boundary", LINE, "resonance"),
        ("u_xx + pi^2*u = sin(2*pi*x); u = 0 on boundary", LINE, "resonance"),
        ("lap(u) + 50*pi^2*u = 0; u = 0 on boundary", SQUARE, "resonance"),
        ("u_xx + 4*exp(u) = 0; u = 0 on boundary", LINE, "fold"),
        ("u_t = u^2; u = 1 on t = 0", {"t": (0, 2)}, "blows up.* t = 1,"),
        ("u_t = 1 + u^2; u = 0 on t = 0", {"t": (0, 2)}, "blows up.* t = 1.5708"),
        ("u_t = -u_xx; u = x*(1 - x) on t = 0; u = 0 on boundary", STRIP, "backward"),
    ],
)
def test_no_single_solution_is_named_for_its_cause(statements, domain, cause):
    with pytest.raises(IllPosedError, match=cause):
        Spectral().solve(riesz.Problem(*statements.split("; "), domain=domain), Run(1e-5))


def test_near_resonance_and_near_a_fold_there_is_a_solution():
    for text, middle in (
        ("u_xx + 9.869*u = 1", (1 - 1 / math.cos(9.869**0.5 / 2)) / 9.869),
        ("u_xx + 3.51*exp(u) = 0", 1.13262),
    ):
        u = riesz.solve(riesz.Problem(text, "u = 0 on boundary", domain=LINE), method="spectral")
        assert u(x=0.5) == pytest.approx(middle, rel=1e-4)


@pytest.mark.parametrize(
    ("statements", "domain", "reason"),
    [
        ("u_t = lap(u); u = 0 on boundary; u = 1 on t = 0", SQUARE | {"z": UNIT, "t": UNIT}, "three coordinates"),
        ("u_t = u_xx; u = 0 on boundary; u = delta(x - 0.5) on t = 0", STRIP, "equations only"),
        ("-u_xx = delta(x - 1); u = 0 on x = 0; u_x = 0 on x = 1", LINE, "edge"),
        ("div(where(u > 1/2, 2, 1)*grad(u)) = 0; u = x on boundary", LINE, "free boundary"),
        ("-div((1 + u^2)*grad(u)) = delta(x - 0.5)*delta(y - 0.5); u = 0 on boundary", SQUARE, "linear"),
    ],
)
def test_what_it_cannot_treat_is_refused(statements, domain, reason):
    with pytest.raises(UnsuitedError, match=reason):
        Spectral().solve(riesz.Problem(*statements.split("; "), domain=domain), Run(1e-5))


def test_it_stops_before_memory_runs_out_and_keeps_the_best_attempt():
    problem = riesz.Problem("-lap(u) = sin(200*x*y)", "u = 0 on boundary", domain=SQUARE)
    result = Spectral(memory=0.005).solve(problem, Run(1e-10))
    assert "memory" in result.failure and result.details["cells"] >= 1


def test_running_out_of_time_is_not_called_ill_posed():
    with pytest.raises(riesz.ConvergenceError, match="time limit") as caught:
        Spectral().solve(riesz.Problem("-u_xx = 1", "u = 0 on boundary", domain=LINE), Run(1e-6, time_limit=-1))
    assert not isinstance(caught.value, IllPosedError)


def test_a_tolerance_below_rounding_is_a_failure():
    problem = riesz.Problem("-u_xx = exp(x)", "u = 0 on boundary", domain=LINE)
    result = Spectral().solve(problem, Run(1e-17))
    assert "rounding" in result.failure and result.error < 1e-13


@pytest.mark.parametrize("keys", [{"degree": 2}, {"degree": 8.5}, {"memory": 0}])
def test_bad_settings_are_refused(keys):
    with pytest.raises(riesz.ProblemError, match=next(iter(keys))):
        Spectral(**keys)


def test_a_solve_does_not_load_jax():
    script = (
        "import sys, riesz; p = riesz.Problem('-u_xx = 1', 'u = 0 on boundary', domain={'x': (0, 1)});"
        "riesz.solve(p, method='spectral')(x=0.5); sys.exit('jax' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
