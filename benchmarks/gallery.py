"""Write docs/gallery.md and its pictures, from the solutions that examples.py keeps.

python benchmarks/examples.py --keep build/examples && python benchmarks/gallery.py build/examples
"""

import sys
from pathlib import Path

import numpy as np
from example_checks import CHECKS
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

import riesz
from riesz.examples import files
from riesz.solution import panels
from riesz.solution.grids import along, free_names, quantities
from riesz.solution.plots import view

DOCS = Path(__file__).parents[1] / "docs"
SHEETS = [
    ["benchmarks"],
    ["diffusion", "waves"],
    ["fluids", "solids"],
    ["chemistry", "finance", "quantum", "populations"],
]
COLUMNS = 6
HEAD = """# Gallery

Each of the {count} examples runs by name: `riesz solve NAME --plot out.png`, or `riesz.solve(riesz.example(NAME))`.
`riesz examples NAME` prints its file, to start your own from. `--set` changes the values in the last column.

Every example is checked against something that no solver of riesz made: its closed form, or the check named in the
table. `python benchmarks/examples.py` solves and checks them all, and `benchmarks/gallery.py` writes this page.
"""


def thumbnail(axes, solution):
    problem, domain = solution.problem, solution.problem.domain
    names, exprs = free_names(domain, {}), quantities(solution, None)
    modes = [solution.mode(k) for k in range(len(solution.eigenvalues))] or [solution]
    if len(names) == 1:
        for grid in (view(mode, exprs, {}) for mode in modes):
            for values in grid.values.values():
                axes.plot(*grid.axes.values(), values, linewidth=1)
    else:
        grid = view(modes[-1], exprs, {name: along(domain, name, 0.4) for name in names[2:]})
        if {"u", "v", "p"} <= set(problem.fields):
            panels.flow(axes, domain, grid._replace(values={name: grid.values[name] for name in "uv"}), "streamlines")
        else:
            panels.colours(axes, domain, grid, problem.fields[0])
        axes.child_axes[0].set_visible(False)
    axes.set(xticks=[], yticks=[], xlabel="", ylabel="")


def sheet(names, folder, path):
    rows = -(-len(names) // COLUMNS)
    figure = Figure((1.9 * COLUMNS, 1.9 * rows), dpi=90, layout="constrained")
    for i, name in enumerate(names):
        axes = figure.add_subplot(rows, COLUMNS, i + 1)
        thumbnail(axes, riesz.load(folder / f"{name}.npz"))
        axes.set_title(name, fontsize=10)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB").save(path, quality=88)


def row(name):
    problem = riesz.example(name)
    settable = [key for key, value in problem.spec.get("let", {}).items() if is_plain(value)]
    settable += ["dimension"] * ("dimension" in problem.spec["domain"]) + ["delta"] * bool(problem.delta)
    check = CHECKS[name][0] if name in CHECKS else "closed form"
    return f"| `{name}` | {problem.title} | {check} | {', '.join(f'`{key}`' for key in settable)} |"


def is_plain(value):
    return not isinstance(value, str) or value[0].isdigit() and not any(sign in value for sign in "(+-*")


def main(folder):
    (DOCS / "images").mkdir(exist_ok=True)
    lines = [HEAD.format(count=len(files()))]
    for subjects in SHEETS:
        names = [name for subject in subjects for name, path in files().items() if path.parent.name == subject]
        image = f"images/gallery-{subjects[0]}.jpg"
        sheet(names, folder, DOCS / image)
        heading = ", ".join(subjects).capitalize()
        lines += [
            f"## {heading}\n",
            f"![{heading}]({image})\n",
            "| name | problem | check | settable |\n|---|---|---|---|",
        ]
        lines += [*map(row, names), ""]
    (DOCS / "gallery.md").write_text("\n".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
