"""Eigenvalues against closed forms and published values."""

import numpy as np
import pytest
from scipy.special import jn_zeros

import riesz
from riesz.errors import UnsuitedError
from riesz.numerics.contract import Run
from riesz.problem.expr import Derivative
from riesz.spectral import Spectral

LINE, DISC = {"x": (0, 1)}, {"shape": "ball((0, 0), 1)"}
HELD = "u = 0 on boundary"


def modes(statements, domain, count, tol=1e-7):
    problem = riesz.Problem(*statements.split("; "), domain=domain, eigenvalue="E")
    return Spectral().solve(problem, Run(tol, modes=count))


@pytest.mark.parametrize(
    ("statements", "domain", "expected", "tol"),
    [
        (f"-u_xx = E*u; {HELD}", LINE, (np.pi * np.arange(1, 21)) ** 2, 1e-8),
        (f"u_xx = E*u; {HELD}", LINE, -((np.pi * np.array([3, 2, 1])) ** 2), 1e-8),
        (f"-u_xx + x^2*u = E*u; {HELD}", {"x": (-10, 10)}, [1, 3, 5, 7, 9], 1e-8),
        (f"-u_xx/2 - u/x = E*u; {HELD}", {"x": (0, 100)}, [-1 / 2, -1 / 8, -1 / 18], 1e-8),
        (f"-u_xx - 2e4*sech(100*(x - 0.37))^2*u = E*u; {HELD}", LINE, [-1e4], 1e-7),
        (f"-u_xx - 60*delta(x)*u = E*u; {HELD}", {"x": (-1, 1)}, [-900, np.pi**2], 1e-7),
        ("-u_xx = E*u; u_n = 30*u on x = 0; u = 0 on x = 1", LINE, [-900], 1e-7),
        ("-u_xx = E*u; periodic in x", {"x": (0, "2*pi")}, [0, 1, 1, 4, 4], 1e-8),
        (f"-6.1e-39*u_xx = E*u; {HELD}", {"x": (0, 1e-9)}, 6.1e-21 * (np.pi * np.arange(1, 4)) ** 2, 1e-8),
        (f"u_xxxx = -E*u_xx; {HELD}; u_xx = 0 on boundary", LINE, [np.pi**2, 4 * np.pi**2], 1e-8),
        (f"-lap(u) = E*u; {HELD}", DISC, np.array([jn_zeros(n, 1)[0] for n in (0, 1, 1, 2, 2)]) ** 2, 1e-6),
        ("lap(u) = 0; u_n = E*u on boundary", DISC, [0, 1, 1, 2, 2], 1e-6),
        (f"-lap(u) = E*u; {HELD}", dict.fromkeys("xyz", (0, "pi")), [3, 6, 6, 6], 1e-4),
        (f"-lap(u) = E*u; {HELD}", {"shape": "box((-1, -1), (1, 1)) - box((0, -1), (1, 0))"}, [9.6397238440], 1e-4),
    ],
)
def test_the_lowest_eigenvalues(statements, domain, expected, tol):
    result = modes(statements, domain, len(expected), tol)
    sizes = np.where(np.equal(expected, 0), np.abs(expected).max(), np.abs(expected))
    assert result.failure is None and result.error <= tol
    assert (np.abs(np.subtract(result.eigenvalues, expected)) / sizes).max() <= max(3 * result.error, 1e-11)


def test_modes_are_orthonormal_even_where_they_share_an_eigenvalue():
    result = modes(f"-lap(u) = E*u; {HELD}", {"x": (0, 2), "y": (0, 2)}, 3)
    nodes, weights = np.polynomial.legendre.leggauss(30)
    points = np.stack(np.meshgrid(nodes + 1, nodes + 1), axis=-1).reshape(-1, 2)
    values = np.array([mode.derivatives(points, [Derivative("u")])[0] for mode in result.modes])
    assert values * np.outer(weights, weights).ravel() @ values.T == pytest.approx(np.eye(3), abs=1e-6)
    assert values[0] == pytest.approx(np.sin(np.pi * points / 2).prod(axis=1), abs=1e-5)


@pytest.mark.parametrize(
    ("statements", "reason"),
    [
        (f"-u_xx = E^2*u; {HELD}", "linear in E"),
        (f"-u_xx + u^3 = E*u; {HELD}", "linear in its fields"),
        ("-u_xx + 3*u_x = E*u; periodic in x", "complex"),
    ],
)
def test_other_eigenproblems_are_refused(statements, reason):
    with pytest.raises(UnsuitedError, match=reason):
        modes(statements, LINE, 3)
