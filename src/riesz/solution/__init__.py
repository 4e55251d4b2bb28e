"""What a solve returns: evaluation, plots, storage and export."""

from riesz.solution.solution import Solution, load

__all__ = ["Solution", "load"]
