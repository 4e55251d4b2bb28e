import numpy as np
import pytest
from numpy import pi
from numpy.testing import assert_allclose

from riesz import Problem, ProblemError
from riesz.geometry import spread


def domain_of(shape, **others):
    return Problem.of_fields(["u"], {"shape": shape, **others}).domain


SHAPES = [  # with volume and surface
    ("ball((1, 2), 3)", 9 * pi, 6 * pi),
    ("polygon((0, 0), (0, 3), (4, 0))", 6, 12),
    ("box((-1, -1), (1, 1)) - box((0, -1), (1, 0))", 3, 8),
    ("box((0, 0), (1, 1)) | box((1, 0), (2, 1))", 2, 6),
    ("box((0, 0), (2, 1)) | box((0, 0), (1, 2))", 3, 8),
    ("ball((0, 0), 1) & box((0, 0), (2, 2))", pi / 4, 2 + pi / 2),
    ("box((-1, -1), (1, 1)) - ball((0, 0), 1)", 4 - pi, 8 + 2 * pi),
    ("ball((0, 0), 1e-6)", 1e-12 * pi, 2e-6 * pi),
    ("ball((0, 0, 0), 1) & box((0, -1, -1), (1, 1, 1))", 2 * pi / 3, 3 * pi),
    ("box((0, 0, 0), (2, 1, 1)) | box((0, 0, 0), (1, 2, 1))", 3, 14),
    ("box((0, 0, 0), (2, 2, 2)) - box((1, 1, 1), (2, 2, 2))", 7, 24),
]


@pytest.mark.parametrize(("shape", "volume", "surface"), SHAPES)
def test_samples_weights_and_normals(shape, volume, surface):
    domain, rng = domain_of(shape), np.random.default_rng(0)
    assert domain.volume == pytest.approx(volume, rel=3e-3)
    inside = domain.sample(1001, rng)
    assert len(inside) == 1001 and domain.contains(inside).all()
    points, normals, weights = domain.boundary(20_000, rng)
    assert weights.sum() == pytest.approx(surface, rel=5e-3)
    assert weights @ (points * normals).sum(axis=1) / domain.dimension == pytest.approx(volume, rel=1e-2)
    assert domain.contains(points).all()


def test_a_tiny_hole_gets_its_share_of_points():
    points = domain_of("box((0, 0), (1, 1)) - ball((0.3, 0.3), 1e-4)").boundary(200, np.random.default_rng(0)).points
    assert (np.linalg.norm(points - 0.3, axis=1) < 2e-4).sum() >= 20


def test_corners():
    corners = domain_of("box((-1, -1), (1, 1)) - box((0, -1), (1, 0))").shape.corners
    assert_allclose(sorted(corner.angle for corner in corners), [pi / 2] * 5 + [3 * pi / 2])
    assert_allclose(max(corners, key=lambda corner: corner.angle).point, 0, atol=1e-15)
    assert not domain_of("ball((0, 0), 1)").shape.corners


def test_time_has_no_boundary_and_a_further_coordinate_has():
    surface = domain_of("ball((0, 0), 1)", z=(0, 2), t=(0, 3)).boundary(20_000, np.random.default_rng(0))
    assert surface.weights.sum() == pytest.approx(3 * (4 * pi + 2 * pi), rel=5e-3)
    assert not surface.normals[:, 3].any()


@pytest.mark.parametrize("dimension", [1, 2, 3, 6, 20])
def test_spread_points_beat_random_ones(dimension):
    error = np.abs(spread(4096, dimension, np.random.default_rng(0)).mean(axis=0) - 0.5).max()
    assert error < 0.25 / np.sqrt(12 * 4096)


@pytest.mark.parametrize("dimension", [2, 3, 4, 5, 6])
def test_every_pair_of_coordinates_fills_its_square(dimension):
    points = spread(2000, dimension, np.random.default_rng(0))
    for i, j in zip(*np.triu_indices(dimension, 1)):
        assert np.histogram2d(points[:, i], points[:, j], 16, [(0, 1)] * 2)[0].all()


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ("polygon((0, 0), (1, 1), (1, 0), (0, 1))", "crosses itself"),
        ("polygon((0, 0), (1, 1), (2, 2))", "not on one line"),
        ("ball((0, 0), -1)", "positive radius"),
        ("box((0, 0), (1, 0))", "must differ"),
        ("ball((0, 0), 1) | ball((0, 0, 0), 1)", "cannot be joined"),
        ("circle((0, 0), 1)", "box, ball, polygon"),
    ],
)
def test_bad_shapes(shape, message):
    with pytest.raises(ProblemError, match=message):
        domain_of(shape)
