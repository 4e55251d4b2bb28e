"""The shape of the project: the direction of imports, and the manual's snippets."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = [
    "errors",
    "geometry",
    "problem",
    "numerics",
    "neural spectral tensor examples",
    "solution",
    "solving",
    "studies",
    "cli",
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names.split()}
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_imports_run_one_way():
    wrong = []
    for path in (ROOT / "src" / "riesz").glob("*/**/*.py"):
        package = path.relative_to(ROOT / "src" / "riesz").parts[0]
        for item in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(item, ast.ImportFrom) and (item.module or "").startswith("riesz."):
                other = item.module.split(".")[1]
                if other != package and RANK[other] >= RANK[package]:
                    wrong.append(f"{path.name} in {package} imports {item.module}")
    assert not wrong


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_run_and_links_lead_somewhere(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for snippet in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(snippet, names)
