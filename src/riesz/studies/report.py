"""A study's files: CSV, JSON, Markdown, figures, and one HTML page that needs no other file."""

from __future__ import annotations

import json
from base64 import b64encode
from collections.abc import Iterator
from html import escape
from importlib.metadata import version
from pathlib import Path

from riesz.studies import figures
from riesz.studies.engine import make_folder, write_text
from riesz.studies.outcome import COSTS, END, Outcome, Row
from riesz.studies.tables import as_csv, as_html

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2128; background: white; max-width: 70rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin-top: 2.2rem; font-size: 1.2rem } img { max-width: 100% } p { max-width: 50rem }
.table { overflow-x: auto; margin: 1rem 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal }
th, td { padding: .25rem .7rem; text-align: left; border-bottom: 1px solid #e1e4e8; vertical-align: top }
th { border-bottom: 2px solid #8c959f; white-space: nowrap } summary { cursor: pointer; margin-top: 1rem }
"""
_GUIDE = (
    "Errors are relative L2 errors, and lower is better throughout. Runs of one seed are paired: ratio is the median "
    "of variant over baseline, wins counts the seeds where the variant is lower, and p is the two-sided Wilcoxon "
    "signed-rank test of the log ratios. Holm p is corrected for all the tests in its table. A run with no result "
    "counts as ∞. Lines are geometric means over the seeds, with bands of one standard error."
)


def write(outcome: Outcome, folder: str | Path) -> None:
    folder = make_folder(folder)
    runs: list[Row] = [
        dict(zip(("problem", "variant", "seed"), key)) | record for key, record in outcome.records.items()
    ]
    points = [
        {key: run[key] for key in ("problem", "variant", "seed")} | dict(zip(run["curve"], point))
        for run in runs
        for point in zip(*run.get("curve", {}).values())
    ]
    for name, rows in {"summary": outcome.rows, "runs": outcome.runs, "curves": points}.items():
        write_text(folder / f"{name}.csv", as_csv(rows))
    settings = {name: case.settings for name, case in outcome.design.cases.items()}
    facts = outcome.summary() | {"riesz": version("riesz"), "settings": settings, "runs": runs}
    write_text(folder / "study.json", json.dumps(facts, default=repr))
    write_text(folder / "tables.md", outcome.markdown() + "\n")
    write_text(folder / "report.html", "\n".join(_page(outcome, folder)))


def _page(outcome: Outcome, folder: Path) -> Iterator[str]:
    title = escape(outcome.design.title)
    yield '<!doctype html><html lang="en"><meta charset="utf-8">'
    yield f'<meta name="viewport" content="width=device-width, initial-scale=1"><title>{title}</title>'
    yield f"<style>{_STYLE}</style><h1>{title}</h1><p><b>{outcome.status}</b></p><p>{_GUIDE}</p>"
    if outcome.failures:
        yield f"<h2>Failed runs</h2>{as_html(outcome.failures)}"
    for reading in outcome.readings:
        yield f"<h2>{reading.capitalize()}</h2>{as_html(outcome.table(reading))}"
        cost = reading.split()[-1]
        if reading == END or cost in COSTS:
            path = folder / ("seeds.png" if reading == END else f"error-against-{cost}.png")
            figures.saved(figures.seeds(outcome) if reading == END else figures.curves(outcome, cost), path)
            yield f'<img alt="{path.stem}" src="data:image/png;base64,{b64encode(path.read_bytes()).decode()}">'
    sources = {key[:2]: record["scored against"] for key, record in outcome.records.items() if "curve" in record}
    settings = [
        {"problem": name, "variant": variant, "scored against": sources.get((name, variant))}
        | {"settings": json.dumps(keys, default=repr, ensure_ascii=False)}
        for name, case in outcome.design.cases.items()
        for variant, keys in case.settings.items()
    ]
    for name, rows in (("Settings", settings), ("Every run", outcome.runs)):
        yield f"<details><summary>{name}</summary>{as_html(rows)}</details>"
    yield f"<p>riesz {version('riesz')}</p></html>"
