"""Methods by name, their settings, and what `auto` tries."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from importlib import import_module
from typing import Any

from riesz.errors import ProblemError, unknown
from riesz.numerics.contract import Method
from riesz.problem import Problem

PACKAGES = {
    "svpinn": "neural",
    "svpinn-paper": "neural",
    "pinn": "neural",
    "sobolev": "neural",
    "tnn": "tensor",
    "tensor": "tensor",
    "spectral": "spectral",
}
RUN_KEYS = ("method", "tol", "steps", "time_limit", "seed", "modes", "measure")


def default_tolerance(method: Method) -> float:
    return 1e-6 if method.name in ("spectral", "tensor") else 1e-4


def configured(method: Any, settings: Mapping[str, Any] | None = None) -> Method:
    """A method, by name or as an object, with its own settings changed."""
    if isinstance(method, str):
        if method.lower() not in PACKAGES:
            raise unknown("method", method, ["auto", *PACKAGES])
        method = import_module(f"riesz.{PACKAGES[method.lower()]}").PRESETS[method.lower()]
    if not is_dataclass(method) or isinstance(method, type) or not hasattr(method, "solve"):
        raise ProblemError(f"method must be one of auto, {', '.join(PACKAGES)}, or an object such as riesz.Neural()")
    own = [item.name for item in fields(method)]
    for key in (settings or {}).keys() - set(own):
        raise unknown(f"setting for {method.name}", key, [*own, *RUN_KEYS])  # type: ignore[attr-defined]
    return replace(method, **settings or {})  # type: ignore[return-value]


def classical(problem: Problem) -> Iterator[tuple[str, float]]:
    """The methods without a network that may suit a problem, the soonest first, each with its share of the time."""
    domain = problem.domain
    low = domain.dimension <= 3 or problem.eigenvalue
    if problem.delta:
        yield "tensor", 1.0
        return
    if domain.dimension == len(domain.space) > 1 and not domain.shape and problem.linear:
        from riesz.tensor import is_soonest

        if not low or is_soonest(problem):
            yield "tensor", 0.05 if low else 0.5
    if low:
        yield "spectral", 1.0


def automatic(problem: Problem, settings: Collection[str] = ()) -> list[tuple[str, float]]:
    """What `auto` tries, in order. Settings of one method's own pick that method."""
    methods = list(classical(problem))
    if settings:
        names = [*reversed([name for name, _ in methods]), "pinn"]
        takers = [name for name in names if set(settings) <= {item.name for item in fields(configured(name))}]  # type: ignore[arg-type]
        return [((takers or names)[0], 1.0)]
    return methods if methods and methods[-1][1] == 1 else [*methods, ("pinn", 1.0)]
