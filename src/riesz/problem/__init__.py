"""Text to a checked, immutable `Problem`. Nothing here knows a solver."""

from riesz.problem.problem import Problem

__all__ = ["Problem"]
