import numpy as np
import pytest

import riesz
from riesz.geometry.rules import gauss_rule


@pytest.mark.parametrize(
    ("domain", "integral"),
    [
        ({"x": (0, 2), "y": (1, 4)}, 8),
        ({"shape": "box((-1, -1), (1, 1)) - ball((0, 0), 0.5)"}, 4 / 3 - np.pi / 64),
        ({"shape": "polygon((0, 0), (1, 0), (0, 1))"}, 1 / 12),
        ({"shape": "ball((0, 0, 0), 1)"}, 4 * np.pi / 15),
    ],
)
def test_the_second_moment(domain, integral):
    points, weights = gauss_rule(riesz.Problem.of_fields(["u"], domain).domain, 4000)
    assert weights @ points[:, 0] ** 2 == pytest.approx(integral, rel=1e-9)
