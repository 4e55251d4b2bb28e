import json

import jax.numpy as jnp
import numpy as np
import pytest

import riesz
from riesz.cli import main


def columns(count, noise=0.0):
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 2, (2, count))
    u = np.sin(2 * x) * np.exp(y / 2)
    return {
        "x": x,
        "y": y,
        "u": u + noise * rng.standard_normal(count),
        "u_x": 2 * np.cos(2 * x) * np.exp(y / 2),
        "u_y": u / 2,
    }


def true_error(surrogate):
    x, y = np.meshgrid(*[np.linspace(0.3, 1.7, 15)] * 2)
    return np.abs(surrogate(x=x, y=y) - np.sin(2 * x) * np.exp(y / 2)).max()


def test_a_fit_reports_its_held_out_error_and_saves(tmp_path):
    surrogate = riesz.fit(columns(400), tol=1e-6)
    assert surrogate.method == "fit"
    assert true_error(surrogate) < 1e-5
    assert set(surrogate.details["held-out error"]) == {"values", "order 1"}
    assert surrogate.evaluate("u_xx", x=1, y=1) == pytest.approx(-4 * np.sin(2) * np.exp(0.5), rel=1e-3)
    surrogate.save(tmp_path / "fit.npz")
    assert riesz.load(tmp_path / "fit.npz")(x=1, y=1) == surrogate(x=1, y=1)


def test_derivatives_help_when_points_are_few():
    keys = {"steps": 1, "holdout": 0, "network": riesz.Fourier(44), "domain": {"x": (0, 2), "y": (0, 2)}}
    values, projected, full = (
        true_error(riesz.fit(columns(30), **keys, **more)) for more in ({"order": 0}, {"projected": True}, {})
    )
    assert max(full, projected) < values / 10


def test_noise_is_not_learnt_and_cannot_meet_a_tolerance():
    with pytest.raises(riesz.ConvergenceError) as caught:
        riesz.fit(columns(600, noise=0.1), order=0, tol=1e-3)
    assert 0.06 < caught.value.solution.error < 0.11
    assert true_error(caught.value.solution) < 0.1


@pytest.mark.parametrize("projected", [False, True])
def test_distillation_of_several_outputs_to_second_order(projected):
    def teacher(point):
        return jnp.array([point[0] * jnp.sin(point[1]), 1e6 * point[1] ** 2])

    student = riesz.fit(teacher, domain={"t": (0, 1), "x": (1, 2)}, order=2, samples=300, projected=projected, tol=1e-5)
    assert student(t=0.5, x=1.5) == pytest.approx([0.5 * np.sin(1.5), 2.25e6], rel=1e-4)
    assert student.evaluate("u1_xt", t=0.5, x=1.5) == pytest.approx(np.cos(1.5), rel=1e-2)


def test_a_table_as_a_spreadsheet_saves_it(tmp_path, capsys):
    data = columns(200)
    data["u_x"][::3] = np.nan
    rows = [[f"{value:.17g}" if value == value else "" for value in row] for row in zip(*data.values())]
    (tmp_path / "clean.csv").write_text("\n".join(map(",".join, [data, *rows])))
    saved = ["Run 7", "", "X;Y;U;U_X;U_Y;note", *(";".join([*row, "ok"]).replace(".", ",") for row in rows), ";;;;;"]
    (tmp_path / "saved.csv").write_text("\r\n".join(saved), encoding="utf-8-sig")
    errors = []
    for name in ("clean.csv", "saved.csv"):
        with pytest.raises(SystemExit) as stop:
            main(["fit", str(tmp_path / name), "--tol", "1e-4", "--json"])
        assert stop.value.code == 0
        errors.append(json.loads(capsys.readouterr().out)["error"])
    assert errors[0] == pytest.approx(errors[1], rel=1e-3)


@pytest.mark.parametrize(
    ("data", "keys", "message"),
    [
        ({"a": range(9), "b": range(9), "c": range(9)}, {}, "which of the columns"),
        (columns(9), {"outputs": "uu"}, "unknown column 'uu'"),
        (columns(3), {}, "at least 3 different points"),
        (columns(9) | {"x": np.r_[np.nan, np.arange(8)]}, {}, "row 0: the input 'x' is empty"),
        (columns(9), {"domain": {"x": (0, 1), "y": (0, 1)}}, "outside the domain"),
        (jnp.sin, {}, "needs the domain"),
        (columns(9), {"inputs": ["x", "y"], "domain": {"x": (0, 2)}}, "the domain has x, and the inputs are x, y"),
        (columns(9) | {"u": 1j * np.ones(9)}, {}, "real numbers"),
        (columns(9), {"optimizer": riesz.Adam}, "an object such as"),
        (lambda point: point[1], {"domain": {"x": (0, 1)}}, "one vector of 1"),
        (lambda x, y: x * y, {"domain": {"x": (0, 1), "y": (0, 1)}}, "one vector of 2"),
        (np.sin, {"domain": {"x": (0, 1)}}, "jax.numpy"),
    ],
)
def test_bad_data_name_the_cause(data, keys, message):
    with pytest.raises(riesz.ProblemError, match=message):
        riesz.fit(data, **keys)


def test_repeated_points_do_not_leak_into_the_held_out_error():
    x = np.repeat(np.linspace(0, 1, 9), 20)
    assert riesz.fit({"x": x, "u": np.sin(14 * x)}).error > 0.01


def test_the_error_between_the_lines_of_a_grid_shows():
    x, y = np.meshgrid(np.linspace(0, 1, 60), np.linspace(0, 1, 6))
    surrogate = riesz.fit({"x": x, "y": y, "u": np.sin(2 * x) + np.cos(3 * y)})
    x, y = np.random.default_rng(0).random((2, 500))
    truth = np.sin(2 * x) + np.cos(3 * y)
    assert np.linalg.norm(surrogate(x=x, y=y) - truth) / np.linalg.norm(truth) < 5 * surrogate.error


def test_the_shortest_time_limit_still_gives_a_surrogate():
    assert riesz.fit(columns(50), time_limit=1e-6).error < 1
