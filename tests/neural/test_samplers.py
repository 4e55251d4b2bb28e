from itertools import islice

import numpy as np
import pytest

import riesz

DOMAINS = [{"x": (0, 1)}, {"shape": "ball((0, 0), 1) - ball((0, 0), 0.5)", "t": (0, 1)}, {"x": (0, 1), "dimension": 9}]
SQUARE = riesz.Problem.of_fields(["u"], {"x": (0, 1), "t": (0, 1)}).domain


class Gauge:
    """A residual that lives in x < 1/4, and a curvature that lives in x > 3/4."""

    asked = 0

    def residual(self, points):
        self.asked += len(points)
        return 1.0 * (points[:, 0] < 0.25)

    def curvature(self, points):
        return 1.0 * (points[:, 0] > 0.75)


@pytest.mark.parametrize("keys", DOMAINS)
@pytest.mark.parametrize("sampler", [riesz.Uniform, riesz.Stratified, riesz.Spread, riesz.RAD, riesz.Bandit])
def test_every_sampler_gives_fresh_points_inside_any_domain(sampler, keys):
    domain = riesz.Problem.of_fields(["u"], keys).domain
    first, second = islice(sampler().draws(domain, 101, Gauge(), np.random.default_rng(0)), 2)
    assert first.shape == (101, domain.dimension)
    assert domain.contains(first).all()
    assert not np.array_equal(first, second)


def test_a_latin_hypercube_has_one_point_in_each_stratum():
    points = next(riesz.Stratified().draws(SQUARE, 50, Gauge(), np.random.default_rng(0)))
    assert (np.arange(50) == np.sort(np.floor(50 * points), axis=0).T).all()


def test_rad_follows_its_density_and_counts_its_pool():
    gauge = Gauge()
    points = next(riesz.RAD().draws(SQUARE, 4000, gauge, np.random.default_rng(0)))
    assert (points[:, 0] < 0.25).mean() == pytest.approx(5 / 8, abs=0.03)
    assert gauge.asked == 80_000
    points = next(riesz.RAD(steep=0.5).draws(SQUARE, 4000, gauge, np.random.default_rng(0)))
    assert (points[:, 0] > 0.75).mean() == pytest.approx(3 / 8, abs=0.03)


def test_the_bandit_learns_where_the_residual_is():
    gauge = Gauge()
    draws = list(islice(riesz.Bandit().draws(SQUARE, 1000, gauge, np.random.default_rng(0)), 60))
    assert (draws[0][:, 0] < 0.25).mean() == pytest.approx(0.25, abs=0.05)
    assert 0.45 < (draws[-1][:, 0] < 0.25).mean() < 0.67
    assert gauge.asked == 60 * 256
