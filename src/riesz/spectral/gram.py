"""The Gram matrix of rows on Gauss grids, summed one axis at a time: the rows themselves are never formed."""

from __future__ import annotations

from collections import defaultdict
from itertools import product

import numpy as np

from riesz.spectral.basis import indices
from riesz.spectral.strips import Strip


def add_gram(gram: np.ndarray, strips: list[Strip]) -> None:
    """Add the upper triangle for strips of one three-dimensional cell."""
    assert strips[0].site
    chosen = indices(strips[0].site.cell.degrees)
    counts = np.bincount(chosen[:, 0])
    starts = np.append(0, counts.cumsum())
    plane = chosen[: counts[0], 1:]  # every first index takes a beginning of these
    # The matrix is a sum of Kronecker products, of a factor on the first axis and one on the other two.
    pairs: dict[tuple[int, int], tuple[list, list]] = defaultdict(lambda: ([], []))
    for strip in strips:
        site, wanted, slopes = strip.site, strip.wanted, strip.slopes
        assert site
        slopes = slopes.reshape(*slopes.shape[:2], site.spans[0][2], -1)
        # Where the slopes vary along the first axis by one common factor, a single product holds all its nodes.
        sizes = np.sqrt((slopes**2).sum(axis=(0, 1, 3)))
        typical = slopes[:, :, [sizes.argmax()]] / (sizes.max() or 1)
        filters = strip.damping.transforms if strip.damping else [np.eye(span[2]) for span in site.spans]
        separable = bool(strip.damping and strip.damping.orders[0][0])
        separable = separable or np.allclose(slopes, typical * sizes[:, None], rtol=1e-13, atol=0)
        slopes = typical if separable else slopes
        lines: dict[tuple[int, int], np.ndarray] = {}
        planes: dict[tuple[int, int], np.ndarray] = defaultdict(lambda: np.zeros(1))
        for k, (field, orders) in enumerate(wanted):
            first, second, third = site.factors(orders)
            values = (second[:, None, plane[:, 0]] * third[:, plane[:, 1]]).reshape(-1, len(plane))
            lines[field, orders[0]] = (filters[0] @ (first * sizes[:, None]))[None] if separable else first[:, None]
            part = slopes[:, k].swapaxes(0, 1)[..., None] * values
            planes[field, orders[0]] = planes[field, orders[0]] + part.reshape(len(part), -1, len(plane))
        for key, part in planes.items() if strip.damping else ():
            grid = filters[2] @ part.reshape(-1, len(filters[2]), len(plane))
            planes[key] = (filters[1] @ grid.reshape(-1, len(filters[1]), grid[0].size)).reshape(part.shape)
        for left, right in product(lines, repeat=2):
            if left[0] <= right[0]:
                pairs[left[0], right[0]][0].append(lines[left].swapaxes(1, 2) @ lines[right])
                pairs[left[0], right[0]][1].append(planes[left].swapaxes(1, 2) @ planes[right])
    for (left_field, right_field), (on_lines, on_planes) in pairs.items():
        along, across = np.concatenate(on_lines), np.concatenate(on_planes)
        block = gram[left_field * len(chosen) :, right_field * len(chosen) :]
        for j, width in enumerate(counts):
            top = j + 1 if left_field == right_field else len(counts)
            sums = along[:, :top, j].T @ across[:, :, :width].reshape(len(across), -1)
            for i, part in enumerate(sums.reshape(top, -1, width)):
                block[starts[i] : starts[i + 1], starts[j] : starts[j + 1]] += part[: counts[i]]
