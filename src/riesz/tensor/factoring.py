"""The part of an expression that factors exactly: sums and products of functions of one coordinate."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from riesz.errors import UnsuitedError
from riesz.problem.expr import ONE, Expr, add, apply, mul, node, rewrite, walk
from riesz.tensor import trains
from riesz.tensor.grids import Grid, axes_below, broadcast
from riesz.tensor.trains import Train

_MAX_POWER = 6
_MAX_PRODUCT_RANK = 512


def split_scale(expr: Expr) -> tuple[float, Expr]:
    """The leading number of a product, and the rest."""
    if expr.op == "number":
        return expr.value, ONE
    if expr.op == "mul" and expr.args[0].op == "number":
        return expr.args[0].value, mul(*expr.args[1:])
    return 1.0, expr


def terms_of(expr: Expr, depth: int = 6) -> list[Expr]:
    """The terms of a sum, with numbers multiplied into nested sums."""
    scale, rest = split_scale(expr)
    if rest.op != "add" or not depth:
        return [expr]
    return [scale * term for arg in rest.args for term in terms_of(arg, depth - 1)]


class Factoring:
    """Sorts the terms of a sum into `separable` ones, which `train` builds exactly, and the `coupled` rest."""

    def __init__(self, terms: Sequence[Expr]) -> None:
        root = rewrite(node("terms", *terms), _split_exponential)
        self._axes = axes_below(root)
        factors: set[Expr] = set()
        for item in walk(*root.args):
            if len(self._axes[item]) <= 1 or (_is_polynomial(item) and factors.issuperset(item.args)):
                factors.add(item)
        self.separable = [term for term in root.args if term in factors]
        self.coupled = add(*(old for old, new in zip(terms, root.args) if new not in factors))
        # The operands of each sum and product: one function for each axis, then those of several coordinates.
        steps = walk(*self.separable, into=lambda item: len(self._axes[item]) > 1)
        self._operands = {
            item: self._by_axis(item.op, item.args)
            for item in steps
            if len(self._axes[item]) > 1 and item.op in ("add", "mul")
        }
        self._steps = [item for item in steps if len(self._axes[item]) > 1]
        self._top = self._by_axis("add", self.separable)
        self.atoms: dict[Expr, int] = {
            atom: axis for single, _ in (self._top, *self._operands.values()) for axis, atom in single
        }

    def _by_axis(self, op: str, operands: Iterable[Expr]) -> tuple[list[tuple[int, Expr]], list[Expr]]:
        single: dict[int, list[Expr]] = defaultdict(list)
        several: list[Expr] = []
        for operand in operands:
            axes = self._axes[operand]
            (several if len(axes) > 1 else single[min(axes, default=0)]).append(operand)
        return [(axis, apply(op, *group)) for axis, group in single.items()], several

    def train(self, grid: Grid, faces: np.ndarray | None) -> Train:
        """The sum of the separable terms, times `grid.mask(faces)`."""
        mask = grid.mask(faces)
        # Where no entry of the mask reads a value it may be undefined or huge, so it is left out.
        used = [np.abs(core).sum(axis=(0, 2)) > 0 for core in mask]
        if faces is not None and faces.any(axis=1).sum() == 1:
            used[int(faces.any(axis=1).argmax())][:-2] = False
        values = dict(zip(self.atoms, broadcast(list(self.atoms), grid.points, grid.normals)))
        ones = [1.0 * entries for entries in used]
        built: dict[Expr, Train] = {}

        def parts(op: str, single: list[tuple[int, Expr]], several: list[Expr]) -> list[Train]:
            vectors = [one if op == "mul" else 0 * one for one in ones]
            for axis, atom in single:
                vectors[axis] = np.where(used[axis] & np.isfinite(values[atom]), values[atom], 0)
            own = trains.outer(vectors) if op == "mul" else trains.one_marked(trains.outer(ones), trains.outer(vectors))
            return [own] * bool(single or not several) + [built[item] for item in several]

        for item in self._steps:
            if item.op == "pow":
                built[item] = _product(grid, [built[item.args[0]]] * int(item.args[1].value))
            elif item.op == "mul":
                built[item] = _product(grid, parts("mul", *self._operands[item]))
            else:
                built[item] = grid.total(parts("add", *self._operands[item]))
        # Masking comes before rounding, or a term that is large inside would leave its roundoff on the boundary.
        return grid.total([trains.hadamard(part, mask) for part in parts("add", *self._top)])


def _is_polynomial(item: Expr) -> bool:
    return item.op in ("add", "mul") or (
        item.op == "pow" and item.args[1].value in range(2, _MAX_POWER + 1) and item.args[1].op == "number"
    )


def _split_exponential(item: Expr) -> Expr:
    if item.op != "exp":
        return item
    by_reach = defaultdict(list)
    for term in terms_of(item.args[0]):
        by_reach[term.reach].append(term)
    if len(by_reach.keys() - {0}) < 2 or any(reach < 0 or reach.bit_count() > 1 for reach in by_reach):
        return item
    return mul(*(apply("exp", add(*group)) for group in by_reach.values()))


def _product(grid: Grid, factors: list[Train]) -> Train:
    product = factors[0]
    for factor in factors[1:]:
        if trains.rank(product) * trains.rank(factor) > _MAX_PRODUCT_RANK:
            raise UnsuitedError("a product in the data has too high a rank for the tensor methods")
        product = trains.hadamard(product, factor)
        if trains.rank(product) > 8:
            product = grid.rounded(product)
    return product
