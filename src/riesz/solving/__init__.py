"""Pick a method, run it, and check the answer."""

from riesz.solving.solve import solve

__all__ = ["solve"]
