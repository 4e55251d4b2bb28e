"""Rows of named values as CSV, Markdown and HTML. Text stays text in each."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

Rows = Sequence[Mapping[str, Any]]


def shown(value: Any) -> str:
    if isinstance(value, float):
        if value == float("inf"):
            return "∞"
        plain = value == 0 or 0.01 <= abs(value) < 1e6
        return (f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}") if plain else _short(f"{value:.2e}")
    return "" if value is None else str(value)


def _short(text: str) -> str:
    return re.sub(r"e\+?(-?)0*(?=\d)", r"e\1", text)


def _cells(rows: Rows) -> list[list[Any]]:
    """The header, then the rows. Columns with nothing in them are left out."""
    names = dict.fromkeys(name for row in rows for name in row)
    used = [name for name in names if any(row.get(name) is not None for row in rows)]
    return [used, *([row.get(name) for name in used] for row in rows)]


def as_csv(rows: Rows) -> str:
    """With all digits. An apostrophe keeps a spreadsheet from reading text as a formula."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]", cell) else cell for cell in row]
        for row in _cells(rows)
    )
    return text.getvalue()


def plain_markdown(text: str) -> str:
    return re.sub(r"([\\|<*`\[])", r"\\\1", " ".join(text.split()))


def as_markdown(rows: Rows) -> str:
    """Padded, so that it reads as well in a terminal."""
    cells = [[plain_markdown(shown(cell)) for cell in row] for row in _cells(rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)


def as_html(rows: Rows) -> str:
    header, *body = _cells(rows)
    lines = [
        "<tr>" + "".join(f"<{tag}>{escape(shown(cell))}</{tag}>" for cell in row) + "</tr>"
        for tag, row in [("th", header), *(("td", row) for row in body)]
    ]
    return '<div class="table"><table>' + "\n".join(lines) + "</table></div>"
