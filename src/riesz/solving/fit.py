"""A surrogate from values and derivatives."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from riesz.errors import ProblemError
from riesz.neural.parts import part
from riesz.neural.surrogate import Samples, Surrogate
from riesz.neural.trial import NetworkTrial
from riesz.numerics.contract import Result, Run
from riesz.solution import Solution
from riesz.solving.runs import Progress, Score, carry_out, number, run_from
from riesz.solving.samples import Names, from_columns, from_teacher

MIN_SAMPLES = 3
MAX_HELD_OUT = 20_000


def fit(
    data: Any,
    inputs: Names = None,
    outputs: Names = None,
    *,
    domain: Mapping[str, Any] | None = None,
    order: int | None = None,
    projected: bool = False,
    samples: int = 2000,
    holdout: float = 0.2,
    network: Any = None,
    optimizer: Any = None,
    batch: int | None = None,
    tol: float | None = None,
    steps: int | None = None,
    time_limit: float = 300.0,
    seed: int = 0,
    progress: Progress | None = None,
    score: Score | None = None,
) -> Solution:
    """Fit a network to `data`: a CSV file, columns such as {"x": x, "u": u, "u_x": slope}, or a JAX function.

    Derivatives up to `order` are used: all that the data have, or first derivatives of a function, which is read at
    `samples` points of `domain`. `error` is the relative L2 error on the share `holdout`, which training never sees.
    """
    inputs, outputs = ([names] if isinstance(names, str) else names for names in (inputs, outputs))
    order, holdout = number("order", order, 0, 4, whole=True), number("holdout", holdout, 0, 0.9)
    if callable(data):
        count = number("samples", samples, MIN_SAMPLES, 1e7, whole=True)
        problem, known = from_teacher(
            data, outputs, domain, 1 if order is None else order, count, number("seed", seed or 0, 0, 2**62, whole=True)
        )
    else:
        problem, known = from_columns(data, inputs, outputs, domain)
    run = run_from(problem, {"tol": tol, "steps": steps, "time_limit": time_limit, "seed": seed})
    held, kept = known.split(holdout or 0, MAX_HELD_OUT, np.random.default_rng(run.seed))
    if len(np.unique(kept.points, axis=0)) < MIN_SAMPLES:
        raise ProblemError(f"a fit needs at least {MIN_SAMPLES} different points besides those held out")
    kept = Samples(kept.points, {key: c for key, c in kept.known.items() if order is None or len(key.axes) <= order})
    size = number("batch", batch, 1, 1e9, whole=True)
    surrogate = Surrogate(problem, projected, part("network", network), part("optimizer", optimizer), size)

    def work(run: Run) -> Result:
        with np.errstate(all="ignore"):
            net = surrogate.fit(kept, run)
        errors = held.errors(net)
        details = {
            "inputs": ", ".join(problem.domain.names),
            "outputs": ", ".join(problem.fields),
            "rows": {"trained on": len(kept.points), "held out": len(held.points)},
            "held-out error": {f"order {k}" if k else "values": error for k, error in sorted(errors.items())},
            "network": net.model.summary,
        }
        return Result(NetworkTrial([net]), errors.get(0), details=details)

    return carry_out(problem, "fit", work, run, progress, score)
