import numpy as np
import pytest
from numpy.testing import assert_allclose

from riesz import Problem, ProblemError
from riesz.problem.tables import read_table

CLEAN = "x,u,u_x\n0.25,-1.5,2e-3\n0.5,1234.5,\n1,0.125,4\n"
VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'x,u,u_x\n"0,25","-1,5","0,002"\n"0,5","1234,5",\n1,"0,125",4\n',
    "grouped": CLEAN.replace("1234.5", '"1,234.5"'),
    "grouped by points": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": "#  x   u  u_x\n 0.25 -1.5 2e-3\n0.5\t1234.5  nan\n\n1 0.125 4 \n",
    "padded": CLEAN.replace(",", " , "),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title": "Run 7, 2024\nOperator: A. N. Other,,\n\n" + CLEAN,
    "empty rows and comments": CLEAN.replace("\n", "\n,,\n\n# 3 more\n"),
    "units": CLEAN.replace("x,u,u_x\n", "X [m],U (K),U_X\nm,K,K/m\n"),
    "extra columns": ',note,x,u,u_x,\n0,"a, b",0.25,−1.5,2e-3,\n1,,0.5,1234.5,,\n2,7,1,0.125,4,\n',
}


def read(tmp_path, text):
    (path := tmp_path / "a.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(path, ["x", "u"], lambda header: header == "u_x")


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_reads_as_the_clean_file(tmp_path, name):
    table = read(tmp_path, VARIANTS[name])
    assert list(table) == ["x", "u", "u_x"]
    assert_allclose(list(table.values()), [[0.25, 0.5, 1], [-1.5, 1234.5, 0.125], [0.002, np.nan, 4]], rtol=1e-15)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title\n\nx,u\n1,2\n\n3,n.a.\n", "line 6: cannot read 'n.a.' in column 'u'"),
        ("x,u\n#DIV/0!,2\n3,4\n", "line 2: cannot read '#DIV/0!'"),
        ("x;u\n1;2,500\n2;3,750\n", "line 2: .*decimals or thousands"),
        ("x;u\n0,5;1.250\n0,7;2.500\n", "line 2: .*one decimal mark"),
        ("x,u\n1,2\n0,5,1\n", "line 3: there are more cells"),
        ("x,u\n0,5,1,5\n0,6,1,7\n", "more cells"),
        ("title\nx,u\n1,2\n1,2\n1,2\n0,5,1,5\n", "line 6"),
        ("x u u_x\n1 2 3\n4 6\n", "line 3: a cell is missing"),
        ("x,u\n1,inf\n2,3\n", "line 2: 'u' is infinite"),
        ("x,u,U\n1,2,3\n", "two columns named 'u'"),
        ("1,2\n3,4\n", "needs a header"),
        ("", "needs a header"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, text, message):
    with pytest.raises(ProblemError, match=message):
        read(tmp_path, text)


def test_names_that_differ_only_by_case_stay_apart(tmp_path):
    (path := tmp_path / "a.csv").write_text("t,T,T_T,label\n1,2,3,a\n")
    assert read_table(path, ["t", "T"]) == {"t": [1], "T": [2], "T_T": [3]}


def test_a_million_rows(tmp_path):
    table = read(tmp_path, "x,u\n" + "0.5,1\n0.25,3\n" * 500_000)
    assert (table["u"].sum(), table.lines[-1]) == (2_000_000, 1_000_001)


def observe(**data):
    return Problem("u_xx = k", domain={"x": (0, 1)}, unknown={"k": 1}, data=data).observations


def test_observations_from_a_file_and_from_arrays(tmp_path):
    (path := tmp_path / "a.csv").write_text(VARIANTS["extra columns"], encoding="utf-8")
    for values, slopes in (observe(file=path), observe(x=[0.25, 0.5, 1], u=[-1.5, 1234.5, 0.125], u_x=[2e-3, None, 4])):
        assert (values.text, values.values.tolist()) == ("u", [-1.5, 1234.5, 0.125])
        assert (slopes.text, slopes.points.tolist()) == ("u_x", [[0.25], [1]])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"x": [0.5, 1.5], "u": [1, 2]}, "1 of 2 observations lie outside.*x = 1.5"),
        ({"x": [0.5, None], "u": [1, 2]}, "has no x"),
        ({"u": [1, 2]}, "no column for the coordinate x"),
        ({"x": [0.5]}, "no observation"),
        ({"x": [0.5, 0.6], "u": [1, 2, 3]}, "one length"),
        ({"flie": "a.csv"}, "Did you mean 'file'"),
        ({"file": "no-such.csv"}, "cannot read"),
    ],
)
def test_bad_observations(data, message):
    with pytest.raises(ProblemError, match=message):
        observe(**data)
