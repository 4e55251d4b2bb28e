"""The terms of the Sobolev norm, on errors whose norms are known."""

import numpy as np
import pytest

import riesz
from riesz.neural.ansatz import Ansatz
from riesz.neural.loss import Loss, Probe
from riesz.neural.models.fourier import FourierLayer
from riesz.neural.norms import Draw
from riesz.neural.task import Task
from riesz.problem.expr import field

RNG = np.random.default_rng(0)


def loss_at_zero(problem, norm, condition=None):
    task, statement = Task(problem, problem.domain), problem.equations[0]
    draw = Draw(problem.domain.sample(4000, RNG), 4000, np.empty(0), 0, RNG)
    if condition is None:
        term = norm.equation(task, statement, "", draw)
    else:
        item = problem.conditions[condition]
        probe = Probe(item.residual, *item.region.sample(problem.domain, 2000, RNG)[:2])
        term = norm.condition(task, probe, item.region, "", draw)
    layer = FourierLayer.on(problem.domain, 4)
    return np.sum(Loss([term], Ansatz().with_output(field("u"), 1), layer, {"": 1}).rows(np.zeros(layer.size)) ** 2)


HEAT = riesz.Problem(
    "u_t = u_xx + sin(2*x)*cos(3*t)",
    "u = sin(4*x) on t = 0",
    "u = 0 on boundary",
    domain={"x": (0, "pi"), "t": (0, "pi")},
)


@pytest.mark.parametrize(
    ("norm", "residual", "initial"),
    [
        (riesz.Sobolev(1), 1, 1 + 16),
        (riesz.Sobolev(2), 1 + 9, 1 + 16 + 256),
        (riesz.Sobolev(time=2, space=1, initial=0), 1 + 4 + 9 + 81, 1),
    ],
)
def test_orders_in_time_and_space(norm, residual, initial):
    assert loss_at_zero(HEAT, norm) == pytest.approx(residual / 4, rel=0.01)
    assert loss_at_zero(HEAT, norm, 0) == pytest.approx(initial / 2, rel=0.01)


def test_a_random_projection_has_the_whole_gradient_as_its_mean():
    problem = riesz.Problem(
        "lap(u) = sum(cos(x[i]) for i)", "u = 0 on boundary", domain={"x": (0, "pi"), "dimension": 12}
    )
    assert loss_at_zero(problem, riesz.Sobolev(1)) == pytest.approx(6 + 6, rel=0.08)


def test_boundary_data_are_differentiated_only_along_the_boundary():
    disc = riesz.Problem("lap(u) = 0", "u = 1e3*(1 - x^2 - y^2) + 1 on boundary", domain={"shape": "ball((0, 0), 1)"})
    assert loss_at_zero(disc, riesz.Sobolev(2), 0) == pytest.approx(1, rel=1e-6)
