"""Films of a solution along time or a parameter."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from matplotlib.animation import FuncAnimation

from riesz.errors import ProblemError, unknown
from riesz.solution import panels
from riesz.solution.files import FILMS, atomically, writable
from riesz.solution.grids import Grid, free_names, quantities, sample
from riesz.solution.grids import along as positions
from riesz.solution.plots import MAX_PANELS, sheet

if TYPE_CHECKING:
    from riesz.solution.solution import Solution, Texts

MAX_FRAMES = 1000
_POINTS = {1: 601, 2: 121}


def animate(
    solution: Solution, path: str | Path | None, of: Texts, along: str, frames: int, at: Mapping[str, Any]
) -> FuncAnimation:
    domain = solution.problem.domain
    if path is not None:
        path = writable(path, FILMS)
    if along not in domain.names:
        raise unknown("coordinate to animate along", along, domain.names)
    if not isinstance(frames, int) or not 2 <= frames <= MAX_FRAMES:
        raise ProblemError(f"frames must be a whole number from 2 to {MAX_FRAMES:,}")
    names = [name for name in free_names(domain, at) if name != along][:2]
    if not names:
        raise ProblemError(f"a film needs a free coordinate besides {along}")
    at = {along: positions(domain, along, [i / (frames - 1) for i in range(frames)]), **at}
    whole = sample(solution, quantities(solution, of), [*names, along], _POINTS[len(names)], at)
    labels = list(whole.values)[:MAX_PANELS]

    def frame(i: int) -> Grid:
        axes, values = {name: whole.axes[name] for name in names}, {key: whole.values[key][..., i] for key in labels}
        return Grid(axes, {along: whole.axes[along][i], **whole.fixed}, values, whole.exprs)

    figure, places = sheet(solution, len(labels))
    artists = []
    for axes, label in zip(places, labels):
        span = panels.limits(whole.values[label])
        if len(names) == 1:
            artists.append(panels.curve(axes, frame(0), label))
            axes.update_datalim([(whole.axes[names[0]][0], value) for value in span])
            axes.autoscale_view()
        else:
            artists.append(panels.colours(axes, domain, frame(0), label, span))
    figure.draw_without_rendering()
    figure.set_layout_engine("none")  # or the panels would shift with the titles

    def show(i: int) -> list[Any]:
        grid = frame(i)
        for axes, artist, label in zip(places, artists, labels):
            (artist.set_ydata if len(names) == 1 else artist.set_array)(grid.values[label].T)
            panels.title(axes, label, grid.fixed)
        return artists

    film = _Film(figure, show, frames=len(whole.axes[along]), interval=80)
    if path is not None:
        with atomically(path) as draft:
            if draft.suffix.lower() == ".html":
                draft.write_text(film.to_jshtml(), encoding="utf-8")
            else:
                film.save(draft, writer="pillow", dpi=80)
    return film


class _Film(FuncAnimation):
    """An animation that plays in a notebook with no change to Matplotlib's settings."""

    def _repr_html_(self) -> str:
        return self.to_jshtml()
