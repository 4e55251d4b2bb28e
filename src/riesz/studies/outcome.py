"""What a study found: each reading of its runs, with statistics."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from riesz.errors import unknown
from riesz.studies.design import Design
from riesz.studies.engine import Record, finite
from riesz.studies.statistics import holm, paired, quartiles
from riesz.studies.tables import as_markdown, shown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COSTS = ("steps", "evaluations", "seconds")
END = "error at the end"
READINGS = (END, *(f"error at equal {cost}" for cost in COSTS), "steps to the target", "seconds to the target")
Row = dict[str, Any]


def column(record: Record, name: str) -> np.ndarray:
    """One quantity at each checkpoint of a run; infinite where it has no value."""
    return np.array([np.inf if value is None else value for value in record.get("curve", {}).get(name, [])], float)


def error_at(record: Record, cost: str, budget: Any) -> np.ndarray:
    """The error at the last checkpoint within the budget."""
    return np.append(np.inf, column(record, "error"))[np.searchsorted(column(record, cost), budget, "right")]


def cost_of(record: Record, cost: str, target: float) -> float:
    """The cost at the first checkpoint that meets the target."""
    return column(record, cost)[column(record, "error") <= target].min(initial=np.inf)


@dataclass
class Outcome:
    """`records` holds each finished run by problem, variant and seed. `rows` holds the statistics."""

    design: Design
    records: dict[tuple[str, str, int], Record]

    @cached_property
    def balanced(self) -> dict[str, dict[str, dict[int, Record]]]:
        """Runs by problem, variant and seed, for the seeds that every variant of the problem has finished."""
        found, variants = {}, self.design.against
        for name in self.design.cases:
            seeds = [s for s in range(self.design.seeds) if all((name, v, s) in self.records for v in variants)]
            if seeds:
                found[name] = {variant: {s: self.records[name, variant, s] for s in seeds} for variant in variants}
        return found

    def budget(self, problem: str, cost: str) -> float | None:
        """What the cheapest variant spent, as a median over its seeds. None unless all count this cost."""
        ran = [[run for run in runs.values() if "curve" in run] for runs in self.balanced[problem].values()]
        if not any(ran) or not all(cost in run["curve"] for runs in ran for run in runs):
            return None
        whole = [[run for run in runs if not run["failure"]] for runs in ran]  # an early failure sets no budget
        totals = [[run["curve"][cost][-1] for run in runs] for runs in (whole if any(whole) else ran) if runs]
        return float(min(map(np.median, totals)))

    def values(self, problem: str, reading: str) -> tuple[float | None, dict[str, list[float]]]:
        """The budget or target of a reading, and each variant's values by seed; no values if it does not apply."""
        cost = next((cost for cost in COSTS if cost in reading), "steps")
        read: Any = cost_of if reading.endswith("target") else error_at
        level = self.design.cases[problem].target if read is cost_of else self.budget(problem, cost)
        level = np.inf if reading == END else level
        variants = {} if level is None else self.balanced[problem]
        found = {name: [float(read(run, cost, level)) for run in runs.values()] for name, runs in variants.items()}
        return None if reading == END else level, found

    @cached_property
    def rows(self) -> list[Row]:
        """One for each reading, problem, variant and test. Holm's family is all the tests of one reading."""
        rows = []
        for reading in READINGS:
            family = [row for problem in self.balanced for row in self._rows(problem, reading)]
            tests = [row for row in family if "p" in row]
            for row, p in zip(tests, holm([row["p"] for row in tests])):
                row["holm_p"] = float(p)
            rows += family
        return rows

    def _rows(self, problem: str, reading: str) -> Iterator[Row]:
        level, values = self.values(problem, reading)
        for variant, own in values.items():
            runs = self.balanced[problem][variant].values()
            row = {"reading": reading, "problem": problem, "level": level, "variant": variant, "seeds": len(own)}
            row |= {"failed": sum(bool(run["failure"]) for run in runs), "finite": int(np.isfinite(own).sum())}
            row |= dict(zip(("q1", "median", "q3"), quartiles(own).tolist()))
            row["published"] = self.design.cases[problem].published.get(variant) if reading == END else None
            for other in self.design.against[variant]:
                yield row | {"against": other} | dict(zip(("ratio", "wins", "p"), paired(own, values[other])))
            if not self.design.against[variant]:
                yield row

    @property
    def readings(self) -> list[str]:
        return list(dict.fromkeys(row["reading"] for row in self.rows))

    @property
    def runs(self) -> list[Row]:
        """Where each run ended."""
        return [
            {"problem": problem, "variant": variant, "seed": seed, "method": record.get("method")}
            | {name: record.get("curve", {}).get(name, [None])[-1] for name in ("error", *COSTS)}
            | {"failure": record["failure"]}
            for (problem, variant, seed), record in self.records.items()
        ]

    @property
    def failures(self) -> list[Row]:
        return [
            {key: run[key] for key in ("problem", "variant", "seed", "failure")} for run in self.runs if run["failure"]
        ]

    @property
    def status(self) -> str:
        done, planned = len(self.records), len(self.design.runs)
        partial = " The tables use only the seeds that all variants have finished." if done < planned else ""
        return f"{done:,} of {planned:,} runs finished, and {len(self.failures):,} of them failed.{partial}"

    def summary(self) -> dict[str, Any]:
        """The statistics and the runs as JSON values, with null for an infinite one."""
        rows = [{key: finite(v) if isinstance(v, float) else v for key, v in row.items()} for row in self.rows]
        return {"title": self.design.title, "status": self.status, "summary": rows, "runs": self.runs}

    def table(self, reading: str = END) -> list[Row]:
        """One reading, laid out for people."""
        if reading not in READINGS:
            raise unknown("reading", reading, READINGS)
        last: Row = {}
        table, target = [], reading.endswith("target")
        for row in [row for row in self.rows if row["reading"] == reading]:
            line = {"problem": row["problem"], "target" if target else "budget": row["level"]}
            if row["problem"] == last.get("problem"):
                line = dict.fromkeys(line)
            if "variant" not in last or any(row[key] != last[key] for key in ("problem", "variant")):
                line |= {
                    "variant": row["variant"],
                    "median": row["median"],
                    "quartiles": " to ".join(dict.fromkeys([shown(row["q1"]), shown(row["q3"])])),
                    "published": row["published"],
                    "reached": f"{row['finite']}/{row['seeds']}" if target else None,
                    "failed": f"{row['failed']}/{row['seeds']}",
                }
            if "p" in row:
                line |= {"against": row["against"], "ratio": row["ratio"], "wins": f"{row['wins']}/{row['seeds']}"}
                line |= {"p": f"{row['p']:.2g}", "Holm p": f"{row['holm_p']:.2g}"}
            table.append(line)
            last = row
        return table

    def markdown(self, *readings: str) -> str:
        """The tables of these readings, or of all."""
        tables = [(name.capitalize(), self.table(name)) for name in readings or self.readings]
        parts = [
            f"{title}:\n\n{as_markdown(rows)}" for title, rows in [*tables, ("Failed runs", self.failures)] if rows
        ]
        return "\n\n".join([*parts, self.status])

    def __str__(self) -> str:
        return self.markdown(END, *READINGS[-2:])

    def plot(self, path: str | Path | None = None, against: str = "steps") -> Figure:
        """The error against steps, evaluations or seconds: the geometric mean over seeds, and its standard error."""
        from riesz.studies import figures

        if against not in COSTS:
            raise unknown("cost", against, COSTS)
        return figures.saved(figures.curves(self, against), path)

    def write(self, folder: str | Path) -> None:
        """Write report.html, tables.md, the CSV files, study.json and the figures."""
        from riesz.studies import report

        report.write(self, folder)
