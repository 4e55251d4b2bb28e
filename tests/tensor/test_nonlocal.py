"""The nonlocal models against a dense quadrature solve, a series, and known orders."""

from itertools import product

import numpy as np
import pytest

import riesz

DIRICHLET = ("-lap(u) = -lap(g)", "u = g on boundary")
NEUMANN = ("-lap(u) + u = -lap(g) + g", "u_n = dot(normal, grad(g)) on boundary")
SQUARE = [(0, 0), (0, 0.5), (0.5, 0), (0.5, 0.5)]  # the lower corners of its quarters


def cube(statements, g, dimension, delta):
    domain = {"x": (0, 1), "dimension": dimension}
    return riesz.Problem(*statements, domain=domain, let={"g": g}, nonlocal_={"delta": delta})


def at(solution, points, text="u"):
    return solution.evaluate(text, **dict(zip(solution.problem.domain.names, points.T)))


def gauss(breaks, count):
    nodes, weights = np.polynomial.legendre.leggauss(count)
    low, half = np.array(breaks)[:-1, None], np.diff(breaks)[:, None] / 2
    return (low + half * (nodes + 1)).ravel(), (half * weights).ravel()


def kernel(x, y, delta):
    squares = sum((a[:, None] - b) ** 2 for a, b in zip(x.T, y.T))
    return np.exp(-squares / (4 * delta**2)) / (2 * delta * np.sqrt(np.pi)) ** x.shape[1]


def dense_solve(corners, delta, is_dirichlet, a, c):
    """Nystrom's method on squares of side 1/2, for the data of the local solution exp(x y + x)."""
    nodes, weights = gauss([0, 0.5], 18)
    square = np.array(list(product(nodes, nodes)))
    x = np.vstack([corner + square for corner in corners])
    w = np.tile(np.outer(weights, weights).ravel(), len(corners))

    def exact(p):
        return np.exp(p[:, 0] * p[:, 1] + p[:, 0])

    blur = kernel(x, x, delta) * w
    matrix = a * (np.diag(blur.sum(axis=1)) - blur) / delta**2 + c * blur
    load = blur @ ((c - a * ((x[:, 1] + 1) ** 2 + x[:, 0] ** 2)) * exact(x))
    for corner, axis, sign in product(corners, (0, 1), (-1, 1)):
        if tuple(corner + 0.5 * sign * np.eye(2)[axis]) in corners:
            continue
        y = corner + np.insert(nodes[:, None], axis, 0.25 + 0.25 * sign, axis=1)
        along = kernel(x, y, delta) * weights
        if is_dirichlet(axis, sign):
            matrix += np.diag(2 * a / delta * along.sum(axis=1))
            load += 2 * a / delta * along @ exact(y)
        else:
            load += 2 * a * along @ (sign * (y[:, 1] + 1, y[:, 0])[axis] * exact(y))
    return x, w, np.linalg.solve(matrix, load)


FLUX = "u_n = dot(normal, grad(g)) on "
KINDS = {
    "dirichlet": (1, 0, ["u = g on boundary"], lambda axis, sign: True),
    "neumann": (1, 1, [FLUX + "boundary"], lambda axis, sign: False),
    "mixed": (3, 2, ["2*u = 2*g on x = 0", FLUX + "rest"], lambda axis, sign: (axis, sign) == (0, -1)),
}


@pytest.mark.parametrize(("method", "tol"), [("tensor", 1e-8), ("tnn", 1e-4)])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("corners", [SQUARE, SQUARE[:3]], ids=["square", "L"])
def test_against_a_dense_solve(method, tol, kind, corners):
    a, c, conditions, is_dirichlet = KINDS[kind]
    problem = riesz.Problem(
        "-a*lap(u) + c*u = -a*lap(g) + c*g",
        *conditions,
        domain={"shape": "box((0, 0), (1, 1))" + " - box((0.5, 0.5), (1, 1))" * (len(corners) == 3)},
        let={"a": a, "c": c, "g": "exp(x*y + x)"},
        nonlocal_={"delta": 0.1},
    )
    solution = riesz.solve(problem, method=method, tol=tol)
    x, w, truth = dense_solve(corners, 0.1, is_dirichlet, a, c)
    error = np.sqrt(w @ (at(solution, x) - truth) ** 2 / (w @ truth**2))
    assert error <= min(tol, 2 * solution.error)
    assert solution.integrate("u") == pytest.approx(w @ truth, rel=tol)


@pytest.mark.parametrize(("method", "tol"), [("tensor", 1e-9), ("tnn", 1e-4)])
def test_twenty_dimensions_against_the_series(method, tol):
    """For a separable load b, u = delta^2 sum over n of (1 - delta^2)^n (K/m)^n (b/m), and each term is a product."""
    delta, dimension = 0.2, 20
    problem = cube(("-lap(u) + u = g", "u_n = 0 on boundary"), "prod(cos(x[i]) for i)", dimension, delta)
    solution = riesz.solve(problem, method=method, tol=tol)
    nodes, weights = gauss([0, 1], 40)
    blur = kernel(nodes[:, None], nodes[:, None], delta) * weights
    blur /= blur.sum(axis=1, keepdims=True)
    index = np.random.default_rng(0).choice(40, (500, dimension), p=weights)
    factor, truth = np.cos(nodes), np.zeros(len(index))
    for n in range(900):
        factor = blur @ factor
        truth += delta**2 * (1 - delta**2) ** n * factor[index].prod(axis=1)
    assert np.linalg.norm(at(solution, nodes[index]) - truth) <= 2 * solution.error * np.linalg.norm(truth)


# Absolute errors against exp(x) in one dimension: Dirichlet in L2 and H1; Neumann in L2, then the gradient of the
# smoothed solution without and with its correction; Dirichlet in L2 with the graded penalty.
TABLE = {
    0.1: (5.14e-2, 6.23e-1, 2.29e-1, 6.12e-1, 6.53e-2, 1.69e-3),
    0.05: (3.25e-2, 4.63e-1, 1.10e-1, 4.38e-1, 3.50e-2, 2.72e-4),
    0.025: (1.83e-2, 3.34e-1, 5.37e-2, 3.11e-1, 1.81e-2, 5.36e-5),
}


@pytest.mark.parametrize(("method", "tol"), [("tensor", 1e-9), ("tnn", 2e-6)])
@pytest.mark.parametrize("delta", TABLE)
def test_model_errors_in_one_dimension(method, tol, delta):
    half = [0, *(delta**2 * 2.0 ** np.arange(int(np.log2(0.4 / delta**2)) + 1)), 0.5]
    x, w = gauss([*half, *(1 - np.array(half[-2::-1]))], 16)
    points = x[:, None]
    dirichlet, neumann = (riesz.solve(cube(s, "exp(x1)", 1, delta), method, tol) for s in (DIRICHLET, NEUMANN))
    graded = riesz.solve(dirichlet.problem, method, tol, penalty="graded")
    smooth = riesz.Smoothed(neumann)
    values = [at(dirichlet, points), at(dirichlet, points, "u_x1"), at(neumann, points)]
    values += [smooth.gradient(points, corrected=False)[:, 0], smooth.gradient(points)[:, 0], at(graded, points)]
    assert np.sqrt((values - np.exp(x)) ** 2 @ w) == pytest.approx(TABLE[delta], rel=5e-3)


@pytest.mark.parametrize("dimension", [2, 5, 20])
def test_the_graded_penalty_is_second_order(dimension):
    points = np.random.default_rng(0).random((4000, dimension))
    errors = []
    for delta in (0.02, 0.01):
        problem = cube(DIRICHLET, "sum(exp(x[i]) for i)", dimension, delta)
        solution = riesz.solve(problem, riesz.Tensor(penalty="graded"), tol=1e-5)
        errors.append(np.linalg.norm(at(solution, points) - np.exp(points).sum(axis=1)))
    assert np.log2(errors[0] / errors[1]) == pytest.approx(2, abs=0.25)


@pytest.mark.parametrize(
    "domain", [{"x": (0, 1), "y": (-1, 0), "z": (0, 2)}, {"shape": "box((0,0),(1,1)) - box((0.5,0.5),(1,1))"}]
)
def test_the_recovered_gradient_converges_at_first_order(domain):
    errors = []
    for delta in (0.02, 0.01):
        problem = riesz.Problem(*NEUMANN, domain=domain, let={"g": "exp(x*y)"}, nonlocal_={"delta": delta})
        smooth = riesz.Smoothed(solution := riesz.solve(problem, "tensor", 1e-5))
        points = problem.domain.sample(3000, np.random.default_rng(0))
        truth = np.array([at(solution, points, f"g_{name}") for name in problem.domain.names]).T
        gaps = smooth(points) - at(solution, points, "g"), smooth.gradient(points) - truth
        errors.append([np.linalg.norm(gap) for gap in gaps])
    assert np.log2(np.divide(*errors)) == pytest.approx([1, 1], abs=0.3)


def test_a_network_with_spare_terms_stays_converged():
    shape = "box((0, 0), (1, 1)) - box((0.5, 0.5), (1, 1))"
    problem = riesz.Problem(*NEUMANN, domain={"shape": shape}, let={"g": "exp(x*y)"}, nonlocal_={"delta": 0.05})
    assert riesz.solve(problem, "tnn", steps=90).history[-1]["residual"] < 1e-3


def test_the_history_holds_the_pointwise_residual():
    """Recomputed from the network's values, by quadrature in one dimension."""
    delta = 0.05
    problem = cube(("-lap(u) + u = g", "u_n = 0 on boundary"), "exp(x1)", 1, delta)
    solution = riesz.solve(problem, riesz.TensorNetwork(width=3), steps=2)
    x, w = gauss(np.linspace(0, 1, 21), 10)
    blur, u = kernel(x[:, None], x[:, None], delta) * w, solution(x1=x)
    residual = (blur.sum(axis=1) * u - blur @ u) / delta**2 + blur @ (u - np.exp(x))
    assert solution.history[-1]["residual"] == pytest.approx(w @ np.abs(residual), rel=0.05)


@pytest.mark.parametrize("method", ["tensor", "tnn"])
@pytest.mark.parametrize(
    "statements",
    [
        ("-lap(u) + u^3 = 1", "u = 0 on boundary"),
        ("-div((1 + x1)*grad(u)) = 1", "u = 0 on boundary"),
        ("-lap(u) + u_x1 = 1", "u = 0 on boundary"),
        ("-lap(u) - u = 1", "u = 0 on boundary"),
        ("-lap(u) = 1", "u_n + u = 0 on boundary"),
        ("-lap(u) + u = 1", "periodic in x"),
    ],
)
def test_an_equation_outside_the_models_is_refused(method, statements):
    with pytest.raises(riesz.ProblemError, match=r"\[nonlocal\]"):
        riesz.solve(cube(statements, 0, 2, 0.1), method)
