"""Each row's latest result, kept in a file of its own, and the Markdown made from them."""

from __future__ import annotations

import hashlib
import json
import os
import platform
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import psutil

from benchmarks import data
from benchmarks.cases import ROWS, SECTIONS
from benchmarks.markdown import heading, line
from benchmarks.rows import Row
from benchmarks.sides import Result

PAGE = data.ROOT / "docs" / "benchmarks.md"
MARK = "<!-- `python -m benchmarks` writes everything below this line. -->"
HEADING = heading("Work", "plentropy", "Beside", "Speed", "Must reach", "Answer")
PACKAGES = ("polars", "duckdb", "numpy", "scikit-learn", "lightgbm", "optbinning", "imodels")

Record = dict[str, Any]
"""Has "passed" and "seen", and [seconds, peak bytes] as "ours" and "beside" where they ran."""


def _path(name: str) -> Path:
    return data.folder() / "results" / f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.json"


def keep(name: str, record: Record) -> None:
    _path(name).parent.mkdir(parents=True, exist_ok=True)
    _path(name).write_text(json.dumps({"row": name, **record}), encoding="utf-8")


def kept(name: str) -> Record | None:
    return json.loads(_path(name).read_text(encoding="utf-8")) if _path(name).exists() else None


def _cost(result: Result) -> str:
    seconds = result.seconds
    taken = f"{seconds * 1e3:.1f} ms" if seconds < 0.1 else f"{seconds:.2f} s"
    return f"{taken}, {result.peak_bytes / 1e6:,.0f} MB"


def _verdicts(row: Row, record: Record) -> list[tuple[bool, str]]:
    if "ours" not in record:
        return [(False, target.text) for target in row.targets]
    ours, beside = (Result(*record.get(place, record["ours"])) for place in ("ours", "beside"))
    found = []
    for target in row.targets:
        figure = target.figure(ours, beside)
        text = target.text + (f" ({target.shown.format(figure)})" if target.shown else "")
        met = target.met(figure) or data.scale() != 1
        found.append((met, text if met else f"{text} **missed**"))
    return found


def row_line(row: Row, record: Record, name: str) -> str:
    ours, beside = (record.get(place) and Result(*record[place]) for place in ("ours", "beside"))
    return line(
        name,
        _cost(ours) if ours else "",
        f"{row.beside.name} {_cost(beside)}" if row.beside and beside else "",
        f"{beside.seconds / ours.seconds:.2f}×" if ours and beside else "",
        "; ".join(text for _, text in _verdicts(row, record)),
        ("**FAILED**: " if record["passed"] is False else "") + record["seen"],
    )


def _machine() -> str:
    versions = {each.name: each.version for each in distributions()}
    packages = ", ".join(f"{name} {versions[name]}" for name in PACKAGES if name in versions)
    return (
        f"Measured on {os.cpu_count()} cores ({platform.machine()}) with "
        f"{psutil.virtual_memory().total / 1e9:.0f} GB, under {platform.system()} and Python "
        f"{platform.python_version()}: {packages}."
    )


def markdown() -> str:
    records = {name: record for name in ROWS if (record := kept(name))}
    verdicts = {name: _verdicts(ROWS[name], record) for name, record in records.items()}
    met = [ok for each in verdicts.values() for ok, _ in each]
    passed = [record["passed"] for record in records.values()]
    judged = f"{sum(met)} of {len(met)} targets are met"
    if data.scale() != 1:
        judged = f"Row counts are scaled by {data.scale():g}, so no target is judged"
    lines = [
        _machine(),
        "Speed is the other side's time over plentropy's, so 2× is twice as fast. Memory is the",
        "process's peak. [The method](../benchmarks/README.md) has the rest.",
        f"{judged}, and {passed.count(True)} of {len(passed)} answers pass their check.",
    ]
    if missed := [name for name, each in verdicts.items() if not all(ok for ok, _ in each)]:
        lines += ["", "## Targets not met", "", HEADING]
        lines += [row_line(ROWS[name], records[name], name) for name in missed]
    for title, rows in SECTIONS.items():
        if done := [
            (row, records[name]) for row in rows if (name := f"{title}: {row.name}") in records
        ]:
            lines += ["", f"## {title}", "", HEADING]
            lines += [row_line(row, record, row.name) for row, record in done]
    return "\n".join(lines) + "\n"


def write() -> Path:
    """Write the report, and the manual's page too once every row has a result at full size."""
    text, path = markdown(), data.folder() / "report.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    if data.scale() != 1 or not all(map(kept, ROWS)):
        return path
    opening, mark, _ = PAGE.read_text(encoding="utf-8").partition(MARK)
    opening = opening if mark else "# Benchmarks\n\n"
    PAGE.write_text(f"{opening}{MARK}\n\n{text}", encoding="utf-8")
    return PAGE
