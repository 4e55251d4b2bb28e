"""The quick examples, solved under default settings. benchmarks/examples.py runs them all."""

import runpy
from pathlib import Path

import pytest

import riesz
from riesz.examples import files

checks = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "example_checks.py"))
QUICK = """heat burgers-viscous cooling-fin composite-wall boundary-layer string cantilever torsion hanging-weight
ignition catalyst reaction-chain double-layer logistic bond portfolio blasius duct kovasznay cylinder-flow pipe-wall
thick-cylinder soap-film round-plate pendulum brusselator sir hares-and-lynxes invasion age-structure porous-medium
fin-family heat-2d find-diffusivity oscillator hydrogen buckling poisson-10d nonlocal multiscale-1d multiscale-2d
helmholtz l-shape"""


def test_every_example_has_a_check():
    assert len(files()) >= 45
    assert not [name for name in files() if name not in checks["CHECKS"] and not riesz.example(name).exact]


@pytest.mark.parametrize("name", QUICK.split())
def test_the_solution_passes_its_check(name):
    solution = riesz.solve(riesz.example(name))
    assert checks["error"](name, solution) <= 3 * solution.tol
