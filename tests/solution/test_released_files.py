"""Files written by a release. Every later release must open them, so never write them again."""

from pathlib import Path

import numpy as np
import pytest

import riesz

FOLDER = Path(__file__).parent / "format-1"


@pytest.mark.parametrize("name", ["spectral", "tensor", "tnn", "svpinn", "deep", "fit"])
def test_each_kind_of_solution(name):
    solution = riesz.load(FOLDER / f"{name}.npz")
    assert solution.converged
    assert solution(x=0.4, y=0.7) == pytest.approx(np.exp(0.4) * np.sin(0.7), rel=1e-3)
    assert solution.evaluate("u_y", x=0.4, y=0.7) == pytest.approx(np.exp(0.4) * np.cos(0.7), rel=1e-2)


@pytest.mark.parametrize("name", ["spectral-load", "svpinn-load"])
def test_a_solution_with_a_singular_part(name):
    assert riesz.load(FOLDER / f"{name}.npz")(x=0.3, y=0.4) == pytest.approx(np.log(2) / (2 * np.pi), rel=1e-3)


def test_eigenfunctions():
    solution = riesz.load(FOLDER / "modes.npz")
    assert solution.eigenvalues == pytest.approx([1, 4])
    assert abs(solution.mode(1)(x=np.pi / 4)) == pytest.approx(np.sqrt(2 / np.pi), rel=1e-3)
