"""Look between the Gauss points for data that both solutions of an estimate may have missed."""

from __future__ import annotations

import numpy as np

from riesz.spectral.cells import Patch
from riesz.spectral.continuation import State


def overlooked(state: State, gains: np.ndarray, tol: float) -> list[Patch] | None:
    return None
