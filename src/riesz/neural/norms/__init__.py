"""How a residual is measured. A norm turns each equation and each condition into a term of the loss."""

from riesz.neural.norms.basis import Basis
from riesz.neural.norms.dual import Dual
from riesz.neural.norms.l2 import L2, Draw
from riesz.neural.norms.sobolev import Sobolev

__all__ = ["L2", "Basis", "Draw", "Dual", "Sobolev"]
