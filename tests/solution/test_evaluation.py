import json

import numpy as np
import pytest
from numpy import pi
from numpy.testing import assert_allclose

import riesz
from riesz import Problem, ProblemError

STRIP = {"x": (0, 2), "t": (0, 1)}
DISC = {"shape": "ball((0, 0), 1)"}


def test_arguments_broadcast(known):
    u = known(STRIP, u="x^3*exp(-t)")
    x, t = np.array([[0.5], [1], [2]]), np.array([0, 1])
    assert_allclose(u(x=x, t=t), x**3 * np.exp(-t))
    assert_allclose(u.evaluate("u_xx*u_t + t", x=x, t=t), -6 * x**4 * np.exp(-2 * t) + t)
    assert type(u(x=1, t=0)) is np.float64
    assert u(x=[], t=0).shape == (0,)


def test_many_points_are_taken_in_chunks(known):
    x = np.linspace(0, 2, 1_000_003)
    assert_allclose(known(STRIP, u="sin(x)").evaluate("u_x", x=x, t=0), np.cos(x))


def test_fields_and_vectors_unpack(known):
    flow = known(DISC, u="x*y", v="x - y")
    assert_allclose(flow(x=[0.5], y=0.2), [[0.1], [0.3]])
    assert_allclose(flow.evaluate("grad(u)", x=0.5, y=0.2), [0.2, 0.5])


def test_points_outside_are_refused_or_nan(known):
    u = known(DISC, u="x")
    with pytest.raises(ProblemError, match="1 of 2 points.*off the shape"):
        u(x=[0, 0.9], y=0.9)
    with pytest.raises(ProblemError, match="x runs from -1 to 1"):
        u(x=3, y=0)
    assert_allclose(u(x=[0.1, 0.9, np.nan], y=0.9, outside="nan"), [0.1, np.nan, np.nan])
    assert u(x=0.707107, y=0.707107) == 0.707107
    assert known({"x": (0, "pi")}, u="x")(x=3.1416) == pi


def test_the_rim_of_a_part_cut_away_is_outside(known):
    u = known(riesz.example("l-shape"), u="x")
    assert_allclose(u(x=[1, 0, 0.5, 1], y=[-0.5, -0.5, -1, 0], outside="nan"), [np.nan, 0, np.nan, 1])


def test_periodic_coordinates_wrap(known):
    u = known(riesz.example("advection"), u="sin(x)")
    assert_allclose(u(x=[-1, 20], t=0), np.sin([-1, 20]))


@pytest.mark.parametrize(
    ("shape", "point", "slope"),
    [
        ("ball((0, 0), 2) - ball((0, 0), 1)", (0.6, 0.8), -2),
        ("ball((0, 0), 2) - ball((0, 0), 1)", (0, -2), 4),
        ("box((-2, -2, -2), (2, 2, 2)) - ball((0, 0, 0), 1)", (0, 0.6, 0.8), -2),
        ("box((1, 1), (2, 3))", (1, 2), -2),
    ],
)
def test_normals_on_the_boundary(known, shape, point, slope):
    u = known({"shape": shape}, u=" + ".join(f"{name}^2" for name in "xyz"[: len(point)]))
    assert u.evaluate("u_n", **dict(zip("xyz", point))) == pytest.approx(slope)
    with pytest.raises(ProblemError, match="only on the boundary"):
        u.evaluate("u_n", **dict(zip("xyz", [1.2] * len(point))))


def test_high_dimensions_take_one_array(known):
    u = known({"x": (0, 1), "dimension": 12}, u="sum(i*x[i] for i)")
    x = np.random.default_rng(0).random((5, 12))
    assert_allclose(u(x=x), x @ np.arange(1, 13))
    assert_allclose(u(**{f"x{i + 1}": x[:, i] for i in range(12)}), u(x=x))
    assert u(x=0, x3=1) == 3


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"x": 1}, "give a value for t"),
        ({"x": 1, "T": 0}, "Did you mean 't'"),
        ({"x": [1, 2], "t": [0, 1, 1]}, "do not broadcast"),
        ({"x": "one", "t": 0}, "real number"),
        ({"x": 1j, "t": 0}, "real number"),
        ({"x": np.zeros((10**5, 1)), "t": np.zeros(10**5)}, "too many points"),
    ],
)
def test_bad_points(known, keys, message):
    with pytest.raises(ProblemError, match=message):
        known(STRIP, u="x")(**keys)


def test_constants_and_modes(known):
    u = known(riesz.example("find-diffusivity"), {"constants": {"alpha": 0.25}}, u="x^2")
    assert u.evaluate("alpha*u_xx", x=0.3, t=0) == 0.5
    assert u.evaluate("2*alpha") == 0.5
    problem = Problem("-u_xx = k*u", "u = 0 on boundary", eigenvalue="k", domain={"x": (0, "pi")})
    string = known(problem, {"eigenvalues": [1.0, 4.0]}, modes=["sin(x)", "sin(2*x)"], u="sin(x)")
    assert string.mode(1).evaluate("k*u", x=pi / 4) == pytest.approx(4)
    with pytest.raises(ProblemError, match="from 0 to 1"):
        string.mode(2)


def test_true_errors_in_three_norms(known):
    problem = Problem("u_xx = -u", "u = 0 on boundary", domain={"x": (0, "pi")}, exact={"u": "sin(x)"})
    u = known(problem, u="sin(x) + 1e-3*sin(5*x)")
    assert_allclose(list(u.true_errors.values()), 1e-3 * np.sqrt([1, 26 / 2, 651 / 3]), rtol=2e-3)
    assert "1.0e-03 (L2), 3.6e-03 (H1), 1.5e-02 (H2)" in u.report()
    assert known(STRIP, u="x").true_error is None


def test_a_nonlocal_report_does_not_call_the_distance_an_error(known):
    report = known(riesz.example("nonlocal"), u="1.01*target").report()
    assert "distance to the local solution  1.0e-02 (L2)" in report
    assert "true error" not in report


def test_a_miss_is_marked_everywhere(known):
    u = known(STRIP, {"error": np.inf, "failure": "<b>out of time</b>"}, u="x")
    assert not u.converged
    assert all("NOT CONVERGED" in text for text in (repr(u), str(u), u._repr_html_()))
    assert "<b>" not in u._repr_html_()
    assert json.loads(json.dumps(u.summary(), allow_nan=False))["converged"] is False
    assert not known(STRIP, {"error": 1e-3}, u="x").converged
    assert known(STRIP, u="x").converged


def test_only_a_network_is_a_jax_function(known):
    with pytest.raises(ProblemError, match="not a JAX function"):
        known(STRIP, u="x").as_jax()
