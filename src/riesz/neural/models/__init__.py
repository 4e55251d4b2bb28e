"""Functions with weights: the fixed Fourier layer, and deep networks on features."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np

Output = tuple[int, tuple[int, ...]]  # which output, and the axes that it is differentiated along


class ModelAt(Protocol):
    """Some derivatives of a model's outputs at fixed points. `slopes` (wanted, n) combines them at each point."""

    def values(self, weights: np.ndarray) -> np.ndarray:
        """Shape (wanted, n)."""

    def jacobian(self, weights: np.ndarray, slopes: np.ndarray) -> Iterator[np.ndarray]:
        """Each point's gradient of the combination, in consecutive blocks of columns (n, some weights)."""

    def gradient(self, weights: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """The sum of those gradients over the points."""


class Model(Protocol):
    @property
    def size(self) -> int: ...

    @property
    def periodic(self) -> bool:
        """Whether the outputs are periodic wherever the domain is."""

    @property
    def summary(self) -> str: ...

    def at(self, points: np.ndarray, wanted: Sequence[Output]) -> ModelAt: ...

    def state(self) -> dict[str, Any]: ...
