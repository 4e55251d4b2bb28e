"""Type a differential equation and a tolerance; get the solution with an error estimate."""

from importlib import import_module
from typing import Any

# Each name is imported on first use, so that `riesz --help` and a spectral solve never load JAX.
_HOMES = {
    "errors": ["ConvergenceError", "IllPosedError", "ProblemError"],
    "examples": ["example"],
    "problem": ["Problem"],
    "spectral": ["Spectral"],
    "solving": ["solve"],
    "solving.fit": ["fit"],
    "tensor": ["Smoothed", "Tensor", "TensorNetwork"],
    "neural": ["Neural"],
    "neural.gauss_newton": ["GaussNewton"],
    "neural.models.features": ["DomainAware", "Periodic", "RandomFourier", "Raw"],
    "neural.models.fourier": ["Fourier"],
    "neural.models.networks": ["MLP", "ModifiedMLP", "OwnNetwork", "Siren"],
    "neural.norms": ["Basis", "Dual", "L2", "Sobolev"],
    "solving.random_tests": ["RandomTestFunctions"],
    "neural.optimisers": ["Adam", "LBFGS"],
    "neural.samplers": ["Bandit", "Grid", "RAD", "Spread", "Stratified", "Uniform"],
    "solution": ["Solution", "load"],
    "studies.baselines": ["baseline"],
    "studies.references": ["allen_cahn_reference", "burgers_reference"],
    "studies.running": ["compare", "study"],
    "studies.sweeping": ["sweep"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'riesz' has no attribute '{name}'")
    return getattr(import_module(f"riesz.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
