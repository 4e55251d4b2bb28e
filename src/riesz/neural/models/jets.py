"""Derivatives carried forward through a network: only those that the equations use.

A jet holds the entries of a `Stencil`, the value first, as one array (entries, points, features) for each run of
them. They stay apart because XLA differentiates slices of one joined array ten times more slowly.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import combinations
from operator import add
from typing import Any

import jax
import jax.numpy as jnp

Axes = tuple[int, ...]
Function = Callable[[jax.Array], jax.Array]
Jet = list[jax.Array]
_MANY = 12  # entries, from which they are grouped into runs
_Terms = list[tuple[int, tuple[int, ...]]]  # a sum of count * the product of these entries


def _subsets(axes: Axes) -> Iterator[tuple[Axes, Axes]]:
    for size in range(len(axes) + 1):
        for chosen in combinations(range(len(axes)), size):
            yield tuple(axes[i] for i in chosen), tuple(axis for i, axis in enumerate(axes) if i not in chosen)


def _partitions(axes: Axes) -> Iterator[tuple[Axes, ...]]:
    if not axes:
        yield ()
    for joined, rest in _subsets(axes[1:]) if axes else ():
        for others in _partitions(rest):
            yield tuple(sorted([(axes[0], *joined), *others]))


@dataclass(frozen=True)
class Stencil:
    entries: tuple[Axes, ...]

    @classmethod
    def covering(cls, wanted: Iterable[Axes]) -> "Stencil":
        needed = {part for axes in [(), *wanted] for part, _ in _subsets(axes)}
        return cls(tuple(sorted(needed, key=lambda axes: (len(axes), axes))))

    @cached_property
    def position(self) -> dict[Axes, int]:
        return {axes: index for index, axes in enumerate(self.entries)}

    def _terms(self, axes: Axes, expansions: Callable[[Axes], Iterable[tuple[Axes, ...]]]) -> _Terms:
        counted = Counter(tuple(self.position[part] for part in parts) for parts in expansions(axes))
        return [(count, parts) for parts, count in counted.items()]

    @cached_property
    def runs(self) -> list[range]:
        """Neighbouring entries whose formulas differ only by a shift, so that 100 coordinates cost one operation."""
        starts = [0]
        for index, axes in enumerate(self.entries[1:], 1):
            shift = index - starts[-1]
            first = self._terms(self.entries[starts[-1]], _subsets)
            shifted = [(count, tuple(i and i + shift for i in parts)) for count, parts in first]
            crosses = any(i + shift in starts for _, parts in first for i in parts if i)
            if len(self.entries) < _MANY or crosses or shifted != self._terms(axes, _subsets):
                starts.append(index)
        return [range(start, end) for start, end in zip(starts, [*starts[1:], len(self.entries)])]

    def split(self, value: jax.Array, slopes: jax.Array) -> Jet:
        return [value, *(slopes[run.start - 1 : run.stop - 1] for run in self.runs[1:])]

    def _take(self, jet: Jet, start: int, count: int) -> jax.Array:
        part, run = next(pair for pair in zip(jet, self.runs) if start in pair[1])
        return part[start - run.start :][:count]

    def activate(self, function: Function, jet: Jet) -> Jet:
        """An elementwise function of a jet, by Faà di Bruno's formula."""
        slopes, derivative = [function(jet[0])], function
        for _ in self.entries[-1]:
            derivative = partial(_slope, derivative)
            slopes.append(derivative(jet[0]))
        return [
            _total(
                math.prod([count * slopes[len(parts)], *(self._take(jet, i, len(run)) for i in parts)])
                for count, parts in self._terms(self.entries[run.start], _partitions)
            )
            for run in self.runs
        ]

    def multiply(self, left: Jet, right: Jet) -> Jet:
        """The product of two jets, by Leibniz's rule."""
        return [
            _total(
                count * self._take(left, i, len(run)) * self._take(right, j, len(run))
                for count, (i, j) in self._terms(self.entries[run.start], _subsets)
            )
            for run in self.runs
        ]

    def through(self, function: Function, jet: Jet) -> Jet:
        """Any function of one vector, applied to a jet by nested forward mode."""

        def one_point(jet: jax.Array) -> jax.Array:
            def along(parts: tuple[Axes, ...]) -> jax.Array:
                return _along(function, [jet[self.position[part]] for part in parts])(jet[0])

            return jnp.stack([_total(map(along, _partitions(axes))) for axes in self.entries])

        whole = jnp.concatenate([jnp.broadcast_to(part, (len(part), *jet[0].shape[1:])) for part in jet])
        return self.split(*jnp.split(jax.vmap(one_point, 1, 1)(whole), [1]))


def _total(terms: Iterable[Any]) -> jax.Array:
    return reduce(add, terms)


def _slope(function: Function, at: jax.Array) -> jax.Array:
    return jax.jvp(function, (at,), (jnp.ones_like(at),))[1]


def _along(function: Function, directions: list[jax.Array]) -> Function:
    if not directions:
        return function
    inner = _along(function, directions[1:])
    return lambda at: jax.jvp(inner, (at,), (directions[0],))[1]
