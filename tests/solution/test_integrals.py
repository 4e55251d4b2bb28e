import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy import pi
from numpy.testing import assert_allclose

import riesz
from riesz import Problem, ProblemError
from riesz.geometry.quadrature import integrate, integrate_boundary

pytestmark = pytest.mark.filterwarnings("error")
LENS = 2 * pi / 3 - np.sqrt(3) / 2
SHAPES = [  # with volume and surface
    ("box(0, 1) | box(2, 4)", 3, 4),
    ("ball((1, 2), 3)", 9 * pi, 6 * pi),
    ("box((0, 0), (1, 1)) - ball((0.3, 0.3), 0.001)", 1 - 1e-6 * pi, 4 + 0.002 * pi),
    ("ball((0, 0), 1) & ball((0.6, 0.8), 1)", LENS, 4 * pi / 3),
    ("polygon((0, 0), (4, 0), (0, 3))", 6, 12),
    ("box((0, 0), (2, 1)) | box((0, 0), (1, 2))", 3, 8),
    ("ball((0, 0, 0), 2)", 32 * pi / 3, 16 * pi),
    ("box((0, 0, 0), (2, 1, 1)) | box((0, 0, 0), (1, 2, 1))", 3, 14),
    ("box((0, 0, 0), (2, 2, 2)) - ball((0, 0, 0), 1)", 8 - pi / 6, 24 - 3 * pi / 4 + pi / 2),
]


@pytest.mark.parametrize(("shape", "volume", "surface"), SHAPES)
def test_volume_surface_and_the_divergence_theorem(known, shape, volume, surface):
    u = known({"shape": shape}, {"error": 1e-8}, u="exp(x)")
    assert u.integrate("1") == pytest.approx(volume, rel=1e-8)
    assert u.integrate("1", on="boundary") == pytest.approx(surface, rel=1e-6)
    assert u.flux("grad(u)") == pytest.approx(u.integrate("lap(u)"), rel=1e-6)


@pytest.mark.parametrize(
    ("text", "value", "error"),
    [
        ("1/cosh(500*(x - 0.3 - y/5))^2", 2 * 2 / 500, 1e-10),
        ("sin(40*pi*x)^2*cos(30*pi*y)^2", 1, 1e-10),
        ("where(x^2 + y^2 < 0.25, 1, 0)", pi / 4, 1e-6),
        ("1/sqrt(x^2 + y^2)", 8 * np.arcsinh(1), 1e-8),
    ],
)
def test_hard_integrands(known, text, value, error):
    assert known({"x": (-1, 1), "y": (-1, 1)}, {"error": 1e-9}, u=text).integrate("u") == pytest.approx(
        value, rel=error
    )


def test_given_coordinates_stay_fixed(known):
    u, t = known(riesz.example("heat"), u="exp(-t)*sin(x)"), np.array([0, 1, 2.5])
    assert_allclose(u.integrate("u", t=t), 2 * np.exp(-t))
    assert_allclose(u.integrate("u"), 2 * (1 - np.exp(-10)))
    assert_allclose(u.integrate("u", on="t = 1"), 2 / np.e)
    assert_allclose(u.evaluate("integral(u^2)", t=t), pi / 2 * np.exp(-2 * t))
    assert_allclose(u.evaluate("u/integral(u)", x=1, t=t), np.sin(1) / 2)
    assert_allclose(u.flux("-grad(u)", t=t), 2 * np.exp(-t))
    assert_allclose(u.flux("-u_n", on="x = 0", t=t), np.exp(-t))
    with pytest.raises(ProblemError, match="t runs from 0 to 10"):
        u.integrate("u", t=11)


def test_regions(known):
    u = known(riesz.example("cylinder-flow"), phi="far")
    assert u.integrate("1", on="cylinder") == pytest.approx(2 * pi)
    assert u.integrate("1", on="rest") == pytest.approx(28)
    assert u.integrate("1", on="cylinder and x > 0.5 or y = 3") == pytest.approx(2 * pi / 3 + 8)
    assert u.flux("grad(phi)", on="x = 0") == pytest.approx(2 * (3 - 1 / 3))  # twice the stream function
    with pytest.raises(ProblemError, match="vector of 2"):
        u.flux("phi_x")
    assert u.integrate("1", x=0.6) == pytest.approx(6 - 1.6)


def test_high_dimensions(known):
    u = known({"x": (0, 1), "dimension": 8}, u="exp(sum(x[i] for i))")
    with pytest.warns(UserWarning, match="own relative error"):
        assert u.integrate("u") == pytest.approx((np.e - 1) ** 8, rel=1e-3)
    u.result.trial.integral = lambda derivative: (np.e - 1) ** 8
    assert u.integrate("2*u_x1 + 1") == pytest.approx(2 * (np.e - 1) ** 8 + 1)


def test_a_divergent_integral_warns(known):
    with pytest.warns(UserWarning, match="own relative error"):
        known({"x": (0, 1)}, u="1/x").integrate("u")


point = st.tuples(*[st.integers(-8, 8).map(lambda n: n / 4)] * 2)
simple = st.builds("ball({}, {})".format, point, st.integers(1, 8).map(lambda n: n / 4)) | st.builds(
    lambda a, w, h: f"box({a}, ({a[0] + w / 4}, {a[1] + h / 4}))", point, st.integers(1, 9), st.integers(1, 9)
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(simple, st.sampled_from("|-"), simple)
def test_area_by_lines_by_outline_and_by_counting_agree(first, sign, second):
    domain = Problem.of_fields(
        ["u"], {"shape": f"(box((-1, -1), (1.125, 1.125)) | {first}) {sign} {second} | box((5, 5), (6, 6))"}
    ).domain
    anchor = np.zeros((1, 2))
    area = integrate(lambda points: np.ones(len(points)), domain, anchor, [0, 1], 1e-10)[0]
    outline = integrate_boundary(lambda points, normals: (points * normals).sum(1) / 2, domain, anchor, [0, 1], 1e-10)[
        0
    ]
    assert area == pytest.approx(outline, rel=1e-8)
    assert area == pytest.approx(domain.volume, rel=0.03)
