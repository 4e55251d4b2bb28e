"""Networks trained on a norm of the residual. JAX is loaded only when a deep network is needed."""

from riesz.neural.method import PRESETS, Neural
from riesz.neural.trial import restore

__all__ = ["PRESETS", "Neural", "restore"]
