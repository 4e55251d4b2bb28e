"""Derivatives carried forward through a network: only those that the equations use.

A jet is an array whose first axis runs over the entries of a `Stencil`: the value, then each derivative.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import combinations
from operator import add, mul

import jax
import jax.numpy as jnp

Axes = tuple[int, ...]
Function = Callable[[jax.Array], jax.Array]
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

    def _runs(self, expansions: Callable[[Axes], Iterable[tuple[Axes, ...]]]) -> list[tuple[int, _Terms]]:
        """Each derivative's terms. Neighbours with like terms share a run, so 100 coordinates cost one operation."""
        runs: list[tuple[int, _Terms]] = []
        for axes in self.entries[1:]:
            counted = Counter(tuple(self.position[part] for part in parts) for parts in expansions(axes))
            terms = [(count, parts) for parts, count in counted.items()]
            length, first = runs[-1] if runs else (0, [])
            if terms == [(count, tuple(i and i + length for i in parts)) for count, parts in first]:
                runs[-1] = (length + 1, first)
            else:
                runs.append((1, terms))
        return runs

    def activate(self, function: Function, jet: jax.Array) -> jax.Array:
        """An elementwise function of a jet, by Faà di Bruno's formula."""
        slopes, derivative = [function(jet[:1])], function
        for _ in self.entries[-1]:
            derivative = partial(_slope, derivative)
            slopes.append(derivative(jet[:1]))
        rows = [
            reduce(
                add,
                (reduce(mul, (jet[i : i + n] for i in parts), count * slopes[len(parts)]) for count, parts in terms),
            )
            for n, terms in self._runs(_partitions)
        ]
        return jnp.concatenate([slopes[0], *rows])

    def multiply(self, left: jax.Array, right: jax.Array) -> jax.Array:
        """The product of two jets, by Leibniz's rule."""
        rows = [
            reduce(
                add, (count * left[i : i + (n if i else 1)] * right[j : j + (n if j else 1)] for count, (i, j) in terms)
            )
            for n, terms in self._runs(_subsets)
        ]
        return jnp.concatenate([left[:1] * right[:1], *rows])

    def through(self, function: Function, jet: jax.Array) -> jax.Array:
        """Any function of one vector, applied to a jet (entries, points, features) by nested forward mode."""

        def one_point(jet: jax.Array) -> jax.Array:
            rows = []
            for axes in self.entries:
                rows.append(
                    reduce(
                        add,
                        (
                            _along(function, [jet[self.position[p]] for p in parts])(jet[0])
                            for parts in _partitions(axes)
                        ),
                    )
                )
            return jnp.stack(rows)

        return jax.vmap(one_point, 1, 1)(jet)


def _slope(function: Function, at: jax.Array) -> jax.Array:
    return jax.jvp(function, (at,), (jnp.ones_like(at),))[1]


def _along(function: Function, directions: list[jax.Array]) -> Function:
    if not directions:
        return function
    inner = _along(function, directions[1:])
    return lambda at: jax.jvp(inner, (at,), (directions[0],))[1]
