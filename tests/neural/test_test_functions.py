"""The theorem behind the SV-PINN: E <R, Phi>^2 is the squared H^-1 norm of R."""

import numpy as np
import pytest
from scipy.special import j0, j1, jn_zeros

import riesz
from riesz.neural.norms.dual import gaussian_noise, sparse_noise

PI = np.pi
ZERO = jn_zeros(0, 1)[0]
L_SHAPE = "polygon((0, 0), (1, 0), (1, 1), (-1, 1), (-1, -1), (0, -1))"
UNIT = (0, 1)

# An eigenfunction has the norm |f| / sqrt(1 + eigenvalue), with the longest side as the unit of length.
EIGENFUNCTIONS = {
    "line": ({"x": UNIT}, "sin(3*pi*x)", 1 / 2, 9 * PI**2, 400),
    "square": ({"x": UNIT, "y": UNIT}, "sin(pi*x)*sin(2*pi*y)", 1 / 4, 5 * PI**2, 1600),
    "cube": ({"x": UNIT, "y": UNIT, "z": UNIT}, "sin(pi*x)*sin(pi*y)*sin(pi*z)", 1 / 8, 3 * PI**2, 2744),
    "disc": (
        {"shape": "ball((0, 0), 1)"},
        lambda x, y: j0(ZERO * np.hypot(x, y)),
        PI * j1(ZERO) ** 2,
        4 * ZERO**2,
        900,
    ),
    "l-shape": ({"shape": L_SHAPE}, "sin(pi*x)*sin(pi*y)", 3 / 4, 8 * PI**2, 1875),
}


def functions_on(domain, points, condition="u = 0 on boundary"):
    return riesz.RandomTestFunctions(riesz.Problem("-lap(u) + u = 1", condition, domain=domain), points)


@pytest.mark.parametrize("name", EIGENFUNCTIONS)
def test_the_expectation_is_the_known_norm(name):
    domain, function, squared, eigenvalue, points = EIGENFUNCTIONS[name]
    assert functions_on(domain, points).norm(function) == pytest.approx(np.sqrt(squared / (1 + eigenvalue)), rel=3e-3)


@pytest.mark.parametrize("name", ["square", "disc", "l-shape"])
def test_the_mean_tends_to_it_at_the_monte_carlo_rate(name):
    domain, function, squared, eigenvalue, points = EIGENFUNCTIONS[name]
    functions = functions_on(domain, points)
    x, y = functions.points.T
    values = function(x, y) if callable(function) else np.sin(PI * x) * np.sin((2 if name == "square" else 1) * PI * y)
    ratios = (functions.draw(8192) @ (functions.space.volumes * values)) ** 2 * (1 + eigenvalue) / squared
    counts = np.array([4, 16, 64, 256])
    errors = [np.sqrt(np.mean((ratios.reshape(-1, n).mean(axis=1) - 1) ** 2)) for n in counts]
    assert np.polyfit(np.log(counts), np.log(errors), 1)[0] == pytest.approx(-0.5, abs=0.07)
    assert errors == pytest.approx(np.sqrt(2 / counts), rel=0.3)


def test_the_disc_has_its_angular_modes():
    zero = jn_zeros(1, 2)[1]
    functions = functions_on({"shape": "ball((1, 2), 0.5)"}, 1500)
    norm = functions.norm(lambda x, y: j1(2 * zero * np.hypot(x - 1, y - 2)) * np.sin(np.arctan2(y - 2, x - 1)))
    assert norm == pytest.approx(np.sqrt(PI / 8 * j0(zero) ** 2 / (1 + 4 * zero**2)), rel=1e-8)


def test_test_functions_are_free_where_the_flux_is_given():
    functions = functions_on({"x": UNIT, "y": UNIT}, 2500, "u_n = 0 on boundary")
    assert functions.norm("1") == pytest.approx(1)
    assert functions.norm("cos(2*pi*x)") == pytest.approx(np.sqrt(0.5 / (1 + 4 * PI**2)), rel=2e-3)


def test_fourth_order_tests_in_the_clamped_space():
    beam = riesz.Problem("u_xxxx = 1", "u = 0 on boundary", "u_x = 0 on boundary", domain={"x": UNIT})
    # The clamped beam's deflection integrates to 1/720; a simply supported one's to 1/120.
    assert riesz.RandomTestFunctions(beam, 400).norm("1") ** 2 == pytest.approx(1 / 720, rel=0.01)


def test_an_evolution_problem_is_white_in_time():
    heat = riesz.Problem("u_t = u_xx", "u = 0 on boundary", "u = 0 on t = 0", domain={"x": UNIT, "t": (0, 2)})
    norm = riesz.RandomTestFunctions(heat).norm("sin(pi*x)*cos(5*pi*t)")
    assert norm == pytest.approx(np.sqrt(0.5 / (1 + PI**2)), rel=1e-3)


@pytest.mark.parametrize(("noise", "count"), [(gaussian_noise, 20), (gaussian_noise, 90), (sparse_noise, 20)])
def test_every_noise_has_unit_covariance(noise, count):
    rng, vector = np.random.default_rng(0), np.linspace(-1, 2, 40)
    squares = np.array([np.sum((noise(count, 40, rng) @ vector) ** 2) for _ in range(1000)]) / (vector @ vector)
    assert squares.mean() == pytest.approx(1, abs=0.04)
    assert squares.var() == pytest.approx(2 / count, rel=0.25)


@pytest.mark.parametrize("name", ["line", "cube", "l-shape"])
def test_draws_can_be_plotted(name, tmp_path):
    figure = functions_on(EIGENFUNCTIONS[name][0], 500).plot(tmp_path / "draws.png", count=2)
    assert (tmp_path / "draws.png").read_bytes().startswith(b"\x89PNG")
    assert len(figure.axes) >= 2
