"""From linearised terms to the fronts that `Factor` joins.

Two cells are never joined directly. Since |a - b|^2 is the least of 2|a - m|^2 + 2|b - m|^2, each is tied to a
link m on their common face. A cell's own unknowns are then eliminated at once, and only the faces are left.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from riesz.spectral.basis import indices
from riesz.spectral.cells import Site
from riesz.spectral.fronts import Front
from riesz.spectral.gram import add_gram
from riesz.spectral.space import Space
from riesz.spectral.terms import Integral, Term


class Strip(NamedTuple):
    """One term's rows at one site: `slopes` (expressions, wanted, points) on the cell, less a link if there is one."""

    site: Site | None
    wanted: tuple
    slopes: np.ndarray
    shared: np.ndarray | None  # the rows' part on the shared unknowns
    link: int | None = None
    moments: np.ndarray | None = None  # sums the rows of an integral

    @property
    def height(self) -> int:
        return self.slopes[:, :1].size if self.moments is None else self.moments.shape[1]

    def write(self, out: np.ndarray, fields: int) -> None:
        """Put the part on the cell's unknowns into `out`, which holds zeros."""
        assert self.site
        points, width = self.slopes.shape[2], out.shape[1] // fields
        rows = out if self.moments is None else np.zeros((points, out.shape[1]))
        matrices: dict[tuple, np.ndarray] = {}
        for e, k in np.argwhere(self.slopes.any(axis=2)).tolist():
            field, orders = self.wanted[k]
            if orders not in matrices:
                matrices[orders] = self.site.matrix(orders)
            block = rows[e * points : (e + 1) * points, field * width : (field + 1) * width]
            block += self.slopes[e, k, :, None] * matrices[orders]
        if self.moments is not None:
            out[:] = self.moments.T @ rows


class Assembly:
    """Blocks are numbered: the cells, the shared unknowns, then the links."""

    def __init__(self, space: Space, terms: list[Term], ridge: np.ndarray, squared: bool) -> None:
        self.space, self.ridge, self.size, self.common = space, ridge, space.size, len(space.cells)
        self.blocks = [*space.columns, space.starts[-1] + space.free]
        strips: list[list[Strip]] = [[] for _ in range(self.common + 1)]
        self.leaves: list[Front] = []
        for term in terms:
            for number, strip in self._strips(term):
                strips[number].append(strip)
        self.leaves += [self._leaf(number, strips[number], squared) for number in range(self.common)]
        if len(space.free):
            rows = np.vstack([np.zeros(len(space.free)), *(np.asarray(strip.shared) for strip in strips[-1])])
            self.leaves.append(Front(hash(rows.tobytes()), [self.common], rows.copy))

    def _link(self, size: int) -> int:
        self.blocks.append(np.arange(self.size, self.size + size))
        self.size += size
        return len(self.blocks) - 1

    def _strips(self, term: Term) -> Iterator[tuple[int, Strip]]:
        space, first = self.space, term.sides[0]
        links: list[int | None] = [None] * len(first.slices)
        weights = term.weights
        if len(term.sides) == 2:
            links = [self._link(len(weights) * (part.stop - part.start)) for part in first.slices]
            weights = weights * np.sqrt(2)
        elif isinstance(term, Integral):  # each cell's part of the sum is a link
            parts = [self._link(space.modes) for _ in first.slices]
            links, weights = list(parts), weights * np.sqrt(len(parts) + 1)
            total = np.eye(space.modes, len(space.shared) * space.modes, term.index * space.modes)[:, space.free]
            rows = np.hstack([np.tile(np.eye(space.modes), len(parts)), -weights * total])
            self.leaves.append(Front(hash(rows.tobytes()), [*parts, self.common], rows.copy))
        for side in term.sides:
            slopes = side.slopes * weights[:, None]
            on_fields = slopes[:, : side.count] * side.stretch
            on_shared = np.zeros((len(slopes), len(space.shared), len(side.owner)))
            on_shared[:, side.shared] = slopes[:, side.count :]
            which, mode = np.divmod(space.free, space.modes)
            shared = (
                (on_shared[:, which] * side.ambient.T[mode]).swapaxes(1, 2) if set(side.shared) & set(which) else None
            )
            if not side.sites and shared is not None:
                yield self.common, Strip(None, (), on_fields, np.vstack(shared))
            for number, site, part, link in zip(side.numbers, side.sites, side.slices, links):
                moments = term.moments[part] if isinstance(term, Integral) else None
                rows_shared = None if shared is None else np.vstack(shared[:, part])
                if moments is not None and rows_shared is not None:
                    rows_shared = moments.T @ rows_shared
                yield number, Strip(site, side.wanted, on_fields[:, :, part], rows_shared, link, moments)

    def _leaf(self, number: int, strips: list[Strip], squared: bool) -> Front:
        space, cell = self.space, self.space.cells[number]
        strips = sorted(strips, key=lambda strip: (strip.link is not None, strip.site and strip.site.key))
        linked = [strip.link for strip in strips if strip.link is not None]
        blocks = [number, *sorted(dict.fromkeys(linked), key=lambda link: -linked.count(link))]
        blocks += [self.common] * any(strip.shared is not None for strip in strips)
        ridge = self.ridge[space.columns[number]] if cell.cutter else np.empty(0)
        key = tuple(
            (
                strip.site and strip.site.key,
                strip.wanted,
                strip.link and blocks.index(strip.link),
                *(part.tobytes() for part in (strip.slopes, strip.shared, strip.moments) if part is not None),
            )
            for strip in strips
        )
        starts = np.cumsum([0, *(len(self.blocks[block]) for block in blocks)]).tolist()
        spans = dict(zip(blocks, map(slice, starts, starts[1:])))
        if squared and not cell.cutter:
            return Front(hash(key), blocks, partial(self._gram, strips, spans, starts), True)
        height = sum(strip.height for strip in strips) + len(ridge)
        build = partial(self._rows, strips, spans, starts, ridge)
        return Front(hash((key, ridge.tobytes())), blocks, build, False, height)

    def _rows(self, strips: list[Strip], spans: dict[int, slice], starts: list[int], ridge: np.ndarray) -> np.ndarray:
        matrix, top = np.zeros((sum(strip.height for strip in strips) + len(ridge), starts[-1]), order="F"), 0
        for strip in strips:
            rows = matrix[top : top + strip.height]
            strip.write(rows[:, : starts[1]], self.space.fields)
            if strip.shared is not None:
                rows[:, spans[self.common]] = strip.shared
            if strip.link is not None:
                np.fill_diagonal(rows[:, spans[strip.link]], -1)
            top += strip.height
        np.fill_diagonal(matrix[top:], ridge)
        return matrix

    def _gram(self, strips: list[Strip], spans: dict[int, slice], starts: list[int]) -> np.ndarray:
        """Only the upper triangle of the cell's own block is filled."""
        own, fields = starts[1], self.space.fields
        gram = np.zeros((starts[-1], starts[-1]), order="F")
        gridded = [strip for strip in strips if strip.site and strip.site.rule.spans and strip.moments is None]
        add_gram(gram[:own, :own], [strip[:3] for strip in gridded])
        for strip in strips:
            scattered = not any(strip is other for other in gridded)
            if not scattered and strip.link is None and strip.shared is None:
                continue
            rows = np.zeros((strip.height, own), order="F")
            strip.write(rows, fields)
            if scattered:
                gram[:own, :own] += (rows.T @ rows).T
            if strip.link is not None:
                link = spans[strip.link]
                gram[:own, link] -= rows.T
                gram[link, link] += np.eye(strip.height)
            if strip.shared is not None:
                common = spans[self.common]
                gram[:own, common] += rows.T @ strip.shared
                gram[common, common] += strip.shared.T @ strip.shared
                if strip.link is not None:
                    gram[link, common] -= strip.shared
                    gram[common, link] -= strip.shared.T
        return gram


def roughness(degrees: tuple[int, ...], order: int) -> np.ndarray:
    """About how large each polynomial's rows are."""
    return (1 + (indices(degrees) ** 2).sum(axis=1) / 4) ** order
