"""How well the spectral solver's estimate tracks the true error, over random manufactured problems.

    python benchmarks/estimates.py [COUNT [FIRST_SEED]]

Each seed fixes an operator, a domain, units, a solution of some smoothness, the conditions and a tolerance.
"""

import sys
from collections import defaultdict
from typing import NamedTuple

import numpy as np

import riesz
from riesz.numerics.contract import Run
from riesz.numerics.measures import relative_error
from riesz.problem.expr import Derivative
from riesz.problem.formula import evaluate

KINDS = ["line", "beam", "box", "shape", "corner", "interface", "system", "ode", "evolution", "cube"]
SHARES = np.array([20, 6, 18, 12, 5, 7, 5, 10, 14, 3]) / 100
SHAPES = [
    "ball((L/2, L/2), L/2)",
    "polygon((0, 0), (L, 0.2*L), (0.4*L, L))",
    "polygon((0, 0), (L, 0), (L, L/2), (L/2, L/2), (L/2, L), (0, L))",
    "box((0, 0), (L, L)) - ball((0.4*L, 0.55*L), 0.2*L)",
    "ball((L/2, L/2), L/2) & box((0, 0), (0.8*L, L))",
]


class Case(NamedTuple):
    kind: str
    problem: riesz.Problem
    tol: float


class Draw:
    """Random pieces of text. X, Y, Z and T are the coordinates in units of L, and run from 0 to 1."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def __call__(self, low: float, high: float) -> str:
        return f"({self.rng.uniform(low, high):.3f})"

    def choice(self, *options):
        return options[self.rng.integers(len(options))]

    def smooth(self, names: str, sharpness: float) -> str:
        def line(size: float) -> str:
            return " + ".join(f"{self(-size, size)}*{name}" for name in names)

        square = " + ".join(f"({name} - {self(0.1, 0.9)})^2" for name in names)
        return self.choice(
            f"sin({line(4 * sharpness)} + {self(0, 3)})",
            f"exp({line(2)})",
            f"exp(-{self(1, 4 * sharpness**2)}*({square}))",
            f"1/(1 + {self(1, sharpness**2 + 1)}*({square}))",
            f"tanh({self(1, 2 * sharpness)}*({' + '.join(names)} - {self(0.3, 0.8)}))",
        )

    def rough(self, names: str, order: int) -> str:
        """Of limited smoothness: a power at the origin, or of the distance from a point or line."""
        power = self(order + 0.3, order + 2)
        return self.choice(
            f"({' + '.join(f'{name}^2' for name in names)})^({power}/2)", f"abs({names[0]} - {self(0.2, 0.8)})^{power}"
        )


def manufactured(seed: int) -> Case:
    draw = Draw(seed)
    kind = str(draw.rng.choice(KINDS, p=SHARES))
    names = {"line": "X", "beam": "X", "ode": "T", "evolution": "XT", "cube": "XYZ"}.get(kind, "XY")
    sharpness, digits = {1: (8, 10), 2: (2.5, 8), 3: (1, 6)}[len(names)]
    let = {"L": 10.0 ** draw.choice(0, 0, -6, -2, 3), "U": 10.0 ** draw.choice(0, 0, -9, 5, 11)}
    let |= {name: f"{name.lower()}/L" for name in names}
    domain: dict = {name.lower(): (0, "L") for name in names}
    solution = f"{draw.smooth(names, sharpness)} + {draw(-1, 1)}*{draw.smooth(names, sharpness)}"
    if kind in ("line", "beam", "box", "ode") and draw.rng.random() < 0.3:
        solution, digits = f"{solution} + {draw.rough(names, {'beam': 4, 'ode': 1}.get(kind, 2))}", digits - 2
    let["k"] = draw.choice("1", f"1 + {draw(0, 0.7)}*sin({draw(1, 5)}*{names[0]})", f"exp({draw(-2, 2)}*{names[-1]})")
    lower = draw.choice("0", f"{draw(0, 30)}*@", f"{draw(-8, 8)}*L*diff(@, {names[0].lower()})", "@^3/U^2")
    operators = [f"-L^2*div(k*grad(@)) + {lower}"]
    conditions = draw.choice(["@"], ["@"], [f"L*dot(grad(@), normal) + {draw(1, 5)}*@"])
    places = ["boundary"]
    if kind in ("line", "box") and draw.rng.random() < 0.3:
        conditions, places = ["@", "L*dot(grad(@), normal)"], ["x = 0", "rest"]
        operators = [f"-L^2*div(k*grad(@)) + {draw(0, 30)}*@"]
    elif kind in ("line", "box") and draw.rng.random() < 0.2:
        operators = [f"-L^2*lap(@) - {draw(20, 200)}*@"]
    elif kind == "beam":
        operators, conditions, places = ["L^4*lap(k*lap(@))"], ["@", "L*diff(@, x)"], ["boundary"] * 2
    elif kind == "shape":
        domain = {"shape": draw.choice(*SHAPES)}
    elif kind == "corner":
        domain, conditions, digits = {"shape": "box((-L, -L), (L, L)) - box((0, -L), (L, 0))"}, ["@"], 6
        operators = ["-L^2*lap(@)"]
        solution = f"{draw(0.1, 1)}*{draw.smooth(names, 1)} + (X^2 + Y^2)^(1/3)*cos(2*atan2(X + Y, Y - X)/3)"
    elif kind == "interface":  # the value and the flux are continuous across level = 0
        let["level"] = draw.choice(
            f"X - {draw(0.2, 0.8)}", f"X + {draw(0.2, 1)}*Y - 0.7", "(X - 0.45)^2 + (Y - 0.5)^2 - 0.09"
        )
        let["k"] = f"where(level < 0, {10 ** draw.rng.uniform(-3, 3):.3g}, 1)"
        operators, conditions, digits = ["-L^2*div(k*grad(@))"], ["@"], 6
        solution = f"level*({draw.smooth(names, 1)})/k"
    elif kind == "system":
        divergence = f"{draw(0, 5)}*diff(diff(@, x) + diff(#, y), $)"
        operators = [
            f"-L^2*(lap(@) + {divergence.replace('$', 'x')})",
            f"-L^2*(lap(#) + {divergence.replace('$', 'y')})",
        ]
        conditions, places, digits = ["@", "#"], ["boundary"] * 2, 6
    elif kind == "ode":
        operators, conditions, places = draw.choice(
            ([f"L*diff(@, t) + {10 ** draw.rng.uniform(0, 4):.3g}*k*@"], ["@"], ["t = 0"]),
            (["L*diff(@, t) + @^3/U^2"], ["@"], ["t = 0"]),
            ([f"L^2*diff(@, t, 2) + {draw(1, 400)}*U*sin(@/U/4)"], ["@", "diff(@, t)"], ["t = 0"] * 2),
        )
    elif kind == "evolution":
        diffusion = f"{10 ** draw.rng.uniform(-2, 0):.3g}*L^2*div(k*grad(@))"
        operators, conditions, places = draw.choice(
            ([f"L*diff(@, t) - {diffusion}"], [*conditions, "@"], ["boundary", "t = 0"]),
            ([f"L*diff(@, t) + 0.3*L*@*diff(@, x)/U - {diffusion}"], ["@", "@"], ["boundary", "t = 0"]),
            ([f"L^2*diff(@, t, 2) - {diffusion}"], ["@", "@", "diff(@, t)"], ["boundary", "t = 0", "t = 0"]),
            ([f"L*diff(@, t) + {draw(0.3, 3)}*L*diff(@, x)"], ["@", "@"], ["x = 0", "t = 0"]),
        )
    let["u0"], let["v0"] = f"U*({solution})", f"U*({draw.smooth(names, sharpness)})"

    def equal(text: str) -> str:
        return f"{text.replace('@', 'u').replace('#', 'v')} = {text.replace('@', 'u0').replace('#', 'v0')}"

    statements = [*map(equal, operators), *(f"{equal(text)} on {place}" for text, place in zip(conditions, places))]
    exact = dict(zip("uv", ["u0", "v0"][: len(operators)]))
    problem = riesz.Problem(*statements, fields=list(exact), domain=domain, let=let, exact=exact)
    return Case(kind, problem, 10 ** -draw.rng.uniform(3, digits))


def errors(case: Case) -> tuple[float, float]:
    """The true error and the estimate. Raises `ConvergenceError` if the tolerance is missed."""
    problem = case.problem
    result = riesz.Spectral().solve(problem, Run(case.tol, time_limit=120))
    if result.failure:
        raise riesz.ConvergenceError(result.failure)
    points = problem.domain.sample(20_000, np.random.default_rng(0))
    found = result.trial.derivatives(points, [Derivative(name) for name in problem.fields])
    return relative_error(found, np.array([evaluate(item, points) for item in problem.exact.values()])), result.error


def main(count: int = 320, first: int = 0) -> None:
    ratios, failures = defaultdict(list), 0
    for seed in range(first, first + count):
        case = manufactured(seed)
        try:
            true, estimate = errors(case)
        except riesz.ConvergenceError as error:
            failures += 1
            print(f"seed {seed} ({case.kind}) failed: {error}", flush=True)
            continue
        ratio = max(true, 1e-14) / max(estimate, 1e-14)  # below this the reference is rounding too
        if ratio > 2:
            print(f"seed {seed} ({case.kind}): error {true:.1e}, estimate {estimate:.1e}", flush=True)
        for kind in (case.kind, "all"):
            ratios[kind].append(ratio)
    print("| kind | solved | largest error / estimate | median estimate / error |\n|---|---|---|---|")
    for kind in filter(ratios.get, [*KINDS, "all"]):
        print(f"| {kind} | {len(ratios[kind])} | {max(ratios[kind]):.2f} | {1 / np.median(ratios[kind]):.2f} |")
    print(f"{failures} of {count} missed their tolerance")
    sys.exit(bool(failures > count / 100 or max(ratios["all"]) > 3 or np.median(ratios["all"]) < 1 / 5))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
