"""The reference solver: least squares on adaptive patches of polynomials."""

from riesz.spectral.method import Spectral
from riesz.spectral.piecewise import restore

PRESETS = {"spectral": Spectral()}

__all__ = ["PRESETS", "Spectral", "restore"]
