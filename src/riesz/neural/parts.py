"""Parts by name, for problem files and the command line: "adam", or {name = "adam", rate = 0.01}."""

from collections.abc import Mapping
from dataclasses import fields
from importlib import import_module
from typing import Any

from riesz.errors import ProblemError, unknown
from riesz.neural.optimisers import Optax

# Module and class, so that naming a part loads JAX only if the part needs it.
PARTS = {
    "network": {
        "fourier": "models.fourier.Fourier",
        "mlp": "models.networks.MLP",
        "modified-mlp": "models.networks.ModifiedMLP",
        "siren": "models.networks.Siren",
    },
    "features": {
        "raw": "models.features.Raw",
        "periodic": "models.features.Periodic",
        "random-fourier": "models.features.RandomFourier",
        "domain-aware": "models.features.DomainAware",
    },
    "norm": {"l2": "norms.L2", "dual": "norms.Dual", "sobolev": "norms.Sobolev", "basis": "norms.Basis"},
    "sampler": {
        "grid": "samplers.Grid",
        "uniform": "samplers.Uniform",
        "stratified": "samplers.Stratified",
        "spread": "samplers.Spread",
        "rad": "samplers.RAD",
        "bandit": "samplers.Bandit",
    },
    "optimizer": {"adam": "optimisers.Adam", "lbfgs": "optimisers.LBFGS", "gauss-newton": "gauss_newton.GaussNewton"},
}


def part(kind: str, value: Any) -> Any:
    """The part that a name or a table describes. Anything else is taken to be a part already."""
    if not isinstance(value, str | Mapping):
        if isinstance(value, int | float | list | type):
            raise ProblemError(
                f"{kind} must be one of {', '.join(PARTS[kind])}, a table, or an object such as riesz.Adam()"
            )
        return _adopted(kind, value)
    settings = {"name": value} if isinstance(value, str) else dict(value)
    name = str(settings.pop("name", "")).lower().replace("l-bfgs", "lbfgs").replace("_", "-")
    if name not in PARTS[kind]:
        raise unknown(kind, name, PARTS[kind])
    module, _, title = PARTS[kind][name].rpartition(".")
    made = getattr(import_module(f"riesz.neural.{module}"), title)
    defaults = {item.name: item for item in fields(made)}
    for key, item in settings.items():
        if key not in defaults:
            raise unknown(f"setting of {name}", key, defaults)
        _check(f"{key} of {name}", item, str(defaults[key].type))
        settings[key] = part(key, item) if key in PARTS else tuple(item) if isinstance(item, list) else item
    try:
        return made(**settings)
    except TypeError as error:
        raise ProblemError(f"the {kind} {name} lacks a setting: {error}") from None


def _adopted(kind: str, value: Any) -> Any:
    """A user's Optax transformation or Equinox module, as a part."""
    if kind == "optimizer" and hasattr(value, "update"):
        return Optax(value)
    if kind == "network" and callable(value):
        from riesz.neural.models.networks import OwnNetwork

        return OwnNetwork(value)
    return value


def _check(what: str, value: Any, annotation: str) -> None:
    whole = "int" in annotation and "tuple" not in annotation
    if (whole or "float" in annotation) and not (isinstance(value, int if whole else int | float) and 0 <= value < 1e9):
        raise ProblemError(f"{what} must be a {'whole ' * whole}number from 0 to 1e9, not {value!r}")
