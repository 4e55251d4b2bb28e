"""Rerun the experiments of ND-TNN (Cai and Shi, arXiv 2606.08685) and draw their figures in docs/images.

python benchmarks/nonlocal_paper.py             everything, in under ten minutes
python benchmarks/nonlocal_paper.py seconds     only the seconds against the dimension, in under two
"""

import argparse
import json
import time
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import riesz

DIMENSIONS = (3, 5, 10, 20)
DELTAS = (0.2, 0.1, 0.05, 0.025)
STEPS = 80
SOLUTIONS = {"separable": "prod(cos(x[i]) for i)", "coupled": "exp(sum(x[i]*x[i + 1] for i)/d)"}
MODELS = {
    "Dirichlet": ("-lap(u) = -lap(g)", "u = g on boundary"),
    "Neumann": ("-lap(u) + u = -lap(g) + g", "u_n = dot(normal, grad(g)) on boundary"),
}
L_SHAPES = {
    2: ("box((0, 0), (1, 1)) - box((0.5, 0.5), (1, 1))", "exp(x*y)"),
    3: ("box((0, 0, 0), (1, 1, 1)) - box((0.5, 0.5, 0), (1, 1, 1))", "exp((x*y + y*z + z*x)/3)"),
}


def cube(model, solution, dimension, delta):
    return riesz.Problem(
        *MODELS[model],
        domain={"x": (0, 1), "dimension": dimension},
        let={"g": SOLUTIONS[solution]},
        nonlocal_=delta and {"delta": delta},
    )


def l_shape(dimension, delta):
    shape, g = L_SHAPES[dimension]
    return riesz.Problem(*MODELS["Neumann"], domain={"shape": shape}, let={"g": g}, nonlocal_={"delta": delta})


# Each family is a column of the figures: its title, then its problem for each dimension, as a function of delta.
CUBES = {f"{m}, {s}": {d: partial(cube, m, s, d) for d in DIMENSIONS} for m, s in product(MODELS, SOLUTIONS)}
FAMILIES = CUBES | {"Neumann, L-shapes": {d: partial(l_shape, d) for d in L_SHAPES}}


def model_errors(solution, smooth):
    """Relative L2 and H1 distances to the local solution. With `smooth`, H1 is by Su and the recovered gradient."""
    domain = solution.problem.domain
    points = domain.sample(3000, np.random.default_rng(0))
    at = dict(zip(domain.names, points.T))
    exact = np.array([solution.evaluate(text, **at) for text in ("g", *(f"g_{name}" for name in domain.names))])
    values = solution(**at)
    if smooth:
        smoothed = riesz.Smoothed(solution)
        found = np.vstack([smoothed(points), smoothed.gradient(points).T])
    else:
        wanted = [("u", (axis,)) for axis in range(domain.dimension)]
        found = np.vstack([values, solution.result.trial.derivatives(points, wanted)])
    return [np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in ((values, exact[0]), (found, exact))]


def measure_residuals():
    for title, family in FAMILIES.items():
        for dimension, problem in family.items():
            history = riesz.solve(problem(0.05), "tnn", steps=STEPS).history
            yield {"family": title, "d": dimension, "residuals": [row["residual"] for row in history]}


def measure_errors():
    for title, family in FAMILIES.items():
        for dimension, problem in family.items():
            errors = {"tensor": [], "tnn": []}
            for posed in map(problem, DELTAS):
                errors["tensor"].append(model_errors(riesz.solve(posed, "tensor", 1e-5), "Neumann" in title))
                # The network's own error should be small beside the model's, as far as the time allows.
                tol = float(np.clip(errors["tensor"][-1][0] / 10, 1.5e-5 * dimension, 2e-3))
                errors["tnn"].append(model_errors(riesz.solve(posed, "tnn", tol), "Neumann" in title))
            for method, found in errors.items():
                l2, h1 = np.transpose(found).tolist()
                yield {"family": title, "d": dimension, "method": method, "L2": l2, "H1": h1}


def measure_seconds():
    """Processor time of one solve, on one thread, without reading the problem."""
    wide, narrow = (3, 5, 10, 20, 50, 100), DIMENSIONS
    runs = {
        "tensor, 1e-9: Poisson, separable": ("tensor", 1e-9, wide, partial(cube, "Dirichlet", "separable", delta=None)),
        "tensor, 1e-6: Poisson, coupled": ("tensor", 1e-6, wide, partial(cube, "Dirichlet", "coupled", delta=None)),
        "tensor, 1e-7: nonlocal Neumann, separable": (
            "tensor",
            1e-7,
            wide,
            partial(cube, "Neumann", "separable", delta=0.05),
        ),
        "tensor, 1e-6: nonlocal Neumann, coupled": (
            "tensor",
            1e-6,
            wide,
            partial(cube, "Neumann", "coupled", delta=0.05),
        ),
        "tnn, 1e-3: nonlocal Neumann, separable": (
            "tnn",
            1e-3,
            narrow,
            partial(cube, "Neumann", "separable", delta=0.05),
        ),
    }
    riesz.solve(cube("Neumann", "coupled", 2, 0.1), "tnn", 1e-2)  # so that no time below includes an import
    for title, (method, tol, dimensions, build) in runs.items():
        seconds = []
        for problem in map(build, dimensions):
            started = time.process_time()
            riesz.solve(problem, method, tol)
            seconds.append(time.process_time() - started)
        yield {"family": title, "d": dimensions, "seconds": seconds}


def order(errors):
    return np.polyfit(np.log(DELTAS), np.log(errors), 1)[0]


def colour(row):
    return f"C{[*DIMENSIONS, 2].index(row['d'])}"


def draw_residuals(rows):
    figure = Figure(figsize=(15, 3.4), layout="constrained")
    for title, axes in zip(FAMILIES, figure.subplots(1, len(FAMILIES), sharey=True)):
        for row in (row for row in rows if row["family"] == title):
            axes.semilogy(np.arange(1, STEPS + 1), row["residuals"], color=colour(row), label=f"d = {row['d']}")
        axes.set(title=title, xlabel="sweep")
        axes.legend()
    figure.axes[0].set_ylabel("mean pointwise residual, δ = 0.05")
    return figure


def draw_errors(rows):
    figure = Figure(figsize=(15, 6.6), layout="constrained")
    for norm, line in zip(("L2", "H1"), figure.subplots(2, len(FAMILIES), sharex=True)):
        for title, axes in zip(FAMILIES, line):
            for row in (row for row in rows if row["family"] == title):
                if row["method"] == "tnn":
                    label = f"d = {row['d']}: order {order(row[norm]):.2f}"
                    axes.loglog(DELTAS, row[norm], "o", color=colour(row), label=label)
                else:
                    axes.loglog(DELTAS, row[norm], color=colour(row), linewidth=1)
            axes.set_xticks(DELTAS, [f"{delta:g}" for delta in DELTAS])
            axes.set_xticks([], minor=True)
            axes.set(title=title if norm == "L2" else "", xlabel="δ" if norm == "H1" else "")
            axes.set_ylim(top=axes.get_ylim()[1] * (axes.get_ylim()[1] / axes.get_ylim()[0]) ** 0.2)  # for the legend
            axes.legend(fontsize="small", loc="upper left")
        line[0].set_ylabel(f"relative {norm} distance")
    figure.suptitle(
        "Distance to the local solution. Dots and orders: tnn. Lines: tensor. Neumann H1 is after smoothing."
    )
    print("\n| problem | d | L2 at δ = 0.025 | L2 order, tnn / tensor | H1 at δ = 0.025 | H1 order, tnn / tensor |")
    print("|---|---|---|---|---|---|")
    trains = {(row["family"], row["d"]): row for row in rows if row["method"] == "tensor"}
    for row in (row for row in rows if row["method"] == "tnn"):
        train = trains[row["family"], row["d"]]
        cells = [f"{row[n][-1]:.1e} | {order(row[n]):.2f} / {order(train[n]):.2f}" for n in ("L2", "H1")]
        print(f"| {row['family']} | {row['d']} | {' | '.join(cells)} |")
    return figure


def draw_seconds(rows):
    figure = Figure(figsize=(7, 4.6), layout="constrained")
    axes = figure.subplots()
    for row in rows:
        axes.loglog(row["d"], row["seconds"], "o-", label=row["family"])
        print(f"{row['family']}: " + ", ".join(f"d = {d}: {s:.2f} s" for d, s in zip(row["d"], row["seconds"])))
    ends = np.array([3, 100])
    axes.loglog(ends, ends / 3 * min(row["seconds"][0] for row in rows) / 2, "k:", label="in proportion to d")
    axes.set_xticks(rows[0]["d"], map(str, rows[0]["d"]))
    axes.set_xticks([], minor=True)
    axes.set(xlabel="dimension d", ylabel="processor seconds")
    axes.legend(fontsize="small", loc="lower right")
    return figure


PARTS = {
    "residuals": (measure_residuals, draw_residuals),
    "errors": (measure_errors, draw_errors),
    "seconds": (measure_seconds, draw_seconds),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", nargs="?", choices=PARTS, help="all three by default")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent.parent / "docs" / "images")
    parser.add_argument("--keep", type=Path, help="a folder for the measurements; those found there are only redrawn")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in [arguments.part] if arguments.part else PARTS:
        measure, draw = PARTS[name]
        kept = arguments.keep and arguments.keep / f"{name}.json"
        if kept and kept.exists():
            rows = json.loads(kept.read_text())
        else:
            rows, started = [], time.process_time()
            for row in measure():
                rows.append(row)
                print(f"{name}: {row['family']}, d = {row['d']} ({time.process_time() - started:.0f} s)", flush=True)
            if kept:
                kept.parent.mkdir(parents=True, exist_ok=True)
                kept.write_text(json.dumps(rows))
        draw(rows).savefig(arguments.out / f"nonlocal-{name}.png", dpi=90)


if __name__ == "__main__":
    main()
