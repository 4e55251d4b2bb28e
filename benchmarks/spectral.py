"""The spectral solver's time to a given error, in a warm process: python benchmarks/spectral.py"""

import time

import numpy as np

import riesz

SQUARE = {"x": (0, 1), "y": (0, 1)}


def poisson(solution: str, domain: dict) -> riesz.Problem:
    return riesz.Problem("lap(u) = lap(g)", "u = g on boundary", domain=domain, let={"g": solution})


CASES = {
    "Poisson, frequency 75 in a square": (
        poisson("sin(pi*x)*sin(pi*y)*(sin(75*(x + y)) + sin(2*pi*x) + cos(3*pi*y))", SQUARE),
        1e-8,
    ),
    "Poisson, a narrow peak": (poisson("exp(-1000*((x - 1/2)^2 + (y - 1/2)^2))", SQUARE), 3e-8),
    "Laplace, a re-entrant corner": (
        riesz.Problem(
            "lap(u) = 0",
            "u = (x^2 + y^2)^(1/3)*cos(2*atan2(x + y, y - x)/3) on boundary",
            domain={"shape": "box((-1, -1), (1, 1)) - box((0, -1), (1, 0))"},
        ),
        1e-7,
    ),
    "Burgers, viscosity 0.01/π": (
        riesz.Problem(
            "u_t + u*u_x = 0.01/pi*u_xx",
            "u = -sin(pi*x) on t = 0",
            "u = 0 on boundary",
            domain={"x": (-1, 1), "t": (0, 1)},
        ),
        1e-9,
    ),
}

if __name__ == "__main__":
    riesz.solve(poisson("x*y", SQUARE), method="spectral")
    solutions = []
    for name, (problem, tol) in CASES.items():
        began = time.perf_counter()
        solutions.append(riesz.solve(problem, method="spectral", tol=tol))
        print(f"| {name} | {tol:g} | {time.perf_counter() - began:.2f} |")
    x, y = np.random.default_rng(0).random((2, 10**6))
    began = time.perf_counter()
    solutions[0](x=x, y=y)
    print(f"| A million values of the first solution | | {time.perf_counter() - began:.2f} |")
