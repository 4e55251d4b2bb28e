"""Values on a grid, in the formats that other tools read."""

from __future__ import annotations

import re
from collections.abc import Mapping
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

import numpy as np

from riesz.errors import ProblemError
from riesz.geometry.placing import nearest_boundary, place
from riesz.solution.files import atomically, writable
from riesz.solution.grids import Grid, export_grid
from riesz.solution.report import status

if TYPE_CHECKING:
    from riesz.solution.solution import Solution, Texts

_CELLS = {1: ("line", [0, 1]), 2: ("quad", [0, 2, 3, 1]), 3: ("hexahedron", [0, 4, 6, 2, 1, 5, 7, 3])}  # VTK's order


def export(solution: Solution, path: str | Path, of: Texts, points: int | None, at: Mapping[str, Any]) -> None:
    path = writable(path, list(WRITERS))
    WRITERS[path.suffix.lower()](solution, export_grid(solution, of, points, at), path)


def dataset(solution: Solution, grid: Grid) -> Any:
    xarray, names = _optional("xarray"), _plain_names(grid)
    facts = {"title": solution.problem.title, "method": solution.method, "status": status(solution)}
    return xarray.Dataset(
        {names[text]: (list(grid.axes), values, {"long_name": text}) for text, values in grid.values.items()},
        coords=grid.axes | grid.fixed,
        attrs=facts | ({} if solution.error is None else {"estimated_error": solution.error}),
    )


def csv_text(columns: Mapping[str, np.ndarray], path: Path | None = None) -> str | None:
    """Write columns with all their digits. Brackets keep a spreadsheet from reading a header as a formula."""
    import pandas as pd

    safe = {f"({name})" if name.lstrip()[0] in "=+-@" else name: np.ravel(column) for name, column in columns.items()}
    return pd.DataFrame(safe).to_csv(path, index=False, lineterminator="\n")


def _optional(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise ProblemError(f"this export needs {name}: pip install 'riesz[export]'") from None


def _plain_names(grid: Grid) -> dict[str, str]:
    """Distinct names of letters, digits and underscores, for the formats that allow no more."""
    names: dict[str, str] = {}
    for text in grid.values:
        name = re.sub(r"\W+", "_", text).strip("_")
        name = "".join(letter if letter.isascii() else f"u{ord(letter):x}" for letter in name) or "value"
        while name in (*names.values(), *grid.axes, *grid.fixed):
            name += "_"
        names[text] = name
    return names


def _nodes(solution: Solution, grid: Grid) -> np.ndarray:
    columns = grid.fixed | dict(zip(grid.axes, np.meshgrid(*grid.axes.values(), indexing="ij")))
    ordered = np.broadcast_arrays(*(columns[name] for name in solution.problem.domain.names))
    return np.column_stack([column.ravel() for column in ordered])


def _csv(solution: Solution, grid: Grid, path: Path) -> None:
    nodes = _nodes(solution, grid)
    inside = place(solution.problem.domain, nodes)[1]
    columns = dict(zip(solution.problem.domain.names, nodes.T)) | grid.values
    with atomically(path) as draft:
        csv_text({name: column.ravel()[inside] for name, column in columns.items()}, draft)


def _npz(solution: Solution, grid: Grid, path: Path) -> None:
    names = _plain_names(grid)
    arrays: dict[str, Any] = grid.axes | grid.fixed | {names[text]: values for text, values in grid.values.items()}
    with atomically(path) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)


def _netcdf(solution: Solution, grid: Grid, path: Path) -> None:
    with atomically(path) as draft:
        dataset(solution, grid).to_netcdf(draft, engine="scipy")


def _vtu(solution: Solution, grid: Grid, path: Path) -> None:
    """Cells that a shape cuts have their outer corners moved onto its boundary."""
    meshio, domain = _optional("meshio"), solution.problem.domain
    sizes = [len(values) for values in grid.axes.values()]
    if len(sizes) not in _CELLS or min(sizes) < 2:
        raise ProblemError("a .vtu file takes one to three coordinates. Hold the others fixed, or write a .pvd in time")
    kind, order = _CELLS[len(sizes)]
    numbers = np.arange(np.prod(sizes)).reshape(sizes)
    corners = [numbers[part].ravel() for part in product([slice(-1), slice(1, None)], repeat=len(sizes))]
    cells, nodes = np.column_stack(corners)[:, order], _nodes(solution, grid)
    inside = place(domain, nodes)[1]
    values = np.array([column.ravel() for column in grid.values.values()])
    if domain.shape and set(domain.names[: domain.shaped]) <= set(grid.axes):
        cells = cells[(domain.shape.level(nodes[:, : domain.shaped]) < -1e-9 * domain.shape.size)[cells].any(axis=1)]
        moved = np.setdiff1d(cells, np.flatnonzero(inside))
        nodes[moved] = nearest_boundary(domain, nodes[moved], domain.shape.pieces)[0]
        values[:, moved] = solution.evaluator.at(grid.exprs, nodes[moved])
    else:
        cells = cells[inside[cells].all(axis=1)]
    used, renumbered = np.unique(cells, return_inverse=True)
    places = np.zeros((len(used), 3))
    places[:, : len(sizes)] = nodes[used][:, [domain.names.index(name) for name in grid.axes]]
    data = dict(zip(_plain_names(grid).values(), values[:, used]))
    with atomically(path) as draft:
        meshio.Mesh(places, [(kind, renumbered.reshape(cells.shape))], point_data=data).write(draft, "vtu")


def _pvd(solution: Solution, grid: Grid, path: Path) -> None:
    """A .vtu file for each time, and the list of them that ParaView plays."""
    if "t" not in grid.axes:
        raise ProblemError("a .pvd file is a series in time, and t does not vary here. Write a .vtu")
    root = ElementTree.Element("VTKFile", type="Collection", version="0.1")
    collection = ElementTree.SubElement(root, "Collection")
    axes = {name: values for name, values in grid.axes.items() if name != "t"}
    for i, time in enumerate(grid.axes["t"].tolist()):
        name, values = f"{path.stem}-{i:04}.vtu", {text: array[..., i] for text, array in grid.values.items()}
        _vtu(solution, Grid(axes, grid.fixed | {"t": time}, values, grid.exprs), path.with_name(name))
        ElementTree.SubElement(collection, "DataSet", timestep=repr(time), file=name)
    with atomically(path) as draft:
        ElementTree.ElementTree(root).write(draft, "utf-8", xml_declaration=True)


WRITERS = {".csv": _csv, ".npz": _npz, ".nc": _netcdf, ".vtu": _vtu, ".pvd": _pvd}
