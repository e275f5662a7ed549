"""Measuring the chosen rows, and printing and saving each as it finishes."""

from __future__ import annotations

import json
import os
import platform
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from importlib.metadata import distributions
from typing import Any

import psutil

from benchmarks.data import OUT, Model, Table
from benchmarks.jobs import Failed, Job, Result, in_own_process, measure
from benchmarks.markdown import heading, line, verdict
from benchmarks.peers import PRESENT
from benchmarks.rows import BASELINE, Outcome, Row

COLUMNS = ("work", "plentropy", "beside", "× fastest peer", "target (measured)", "met", "check")
PACKAGES = ("plentropy", "polars", "duckdb", "scikit-learn", "ydf", "lightgbm", "distributed")


@dataclass
class Run:
    scale: float
    peers: bool
    absent: set[str]
    results: dict[str, Result] = field(default_factory=dict)
    written: set[Table | Model] = field(default_factory=set)

    def result(self, job: Job) -> Result:
        job = job.scaled(self.scale)
        key = repr((job.setup, job.table, sorted(job.options.items())))
        if key not in self.results:
            for each in job.inputs:
                self.prepare(each)
            self.results[key] = in_own_process(measure, job)
        return self.results[key]

    def prepare(self, source: Table | Model) -> None:
        cached = isinstance(source, Table) and all(file.exists() for file in source.files)
        if not cached and source not in self.written:
            in_own_process(source.write)
            self.written.add(source)
        # Into the system's file cache, or whoever goes first would pay for the disk.
        for file in source.files:
            with file.open("rb") as stream:
                while stream.read(1 << 20):
                    pass

    def record(self, row: Row) -> dict[str, Any]:
        ours = self.result(row.job)
        checks = [(held, claim) for claim, held in ours.evidence.get("holds", {}).items()]
        quickest: dict[str, Result] = {}
        labels = {}
        for rival in row.rivals:
            if rival.name in self.absent or not (self.peers or rival.name == BASELINE):
                continue
            labels[rival.name] = label = rival.label or rival.name
            try:
                theirs = self.result(rival.job)
            except Failed as error:
                if rival.name == BASELINE:
                    raise
                checks.append((False, f"{label} failed: {_reported(error)}"))
                continue
            if rival.check:
                passed, text = rival.check(ours.evidence, theirs.evidence)
                checks.append((passed, f"{label}: {text}"))
            best = quickest.get(rival.name, theirs)
            quickest[rival.name] = min(best, theirs, key=lambda result: result.seconds)

        table = row.job.scaled(self.scale).table
        outcome = Outcome(ours, quickest, lambda: in_own_process(Table.arrow_bytes, table))
        targets = []
        for target in row.targets:
            value = target.value(outcome)
            met = None if value is None or self.scale != 1 else target.least <= value <= target.most
            targets.append({"target": target.text, "value": value, "met": met})
        return {
            "plentropy": _figures(ours),
            "beside": {labels[name]: _figures(result) for name, result in quickest.items()},
            "speed_up": outcome.speed_up(list(PRESENT)),
            "targets": targets,
            "checks": [{"check": text, "passed": bool(ok)} for ok, text in dict.fromkeys(checks)],
        }


def run(rows: Sequence[Row], *, scale: float, peers: bool) -> bool:
    """Return whether every row ran and passed its checks. A missed target is only reported."""
    wanted = {name for row in rows for name in row.needs}
    wanted |= {rival.name for row in rows for rival in row.rivals if peers} - {BASELINE}
    absent = {name for name in wanted if not PRESENT[name]()}
    state, machine, started = Run(scale, peers, absent), _machine(), time.monotonic()
    records: list[dict[str, Any]] = []
    report = {"scale": scale, "machine": machine, "absent": sorted(absent), "rows": records}
    OUT.mkdir(parents=True, exist_ok=True)
    path = OUT / time.strftime("results-%Y%m%d-%H%M%S.json")

    print(", ".join(f"{name} {value}" for name, value in machine.items()))
    if absent:
        print(f"Not installed, so skipped: {', '.join(sorted(absent))}.")
    if scale != 1:
        print(f"Row counts are scaled by {scale}, so targets are not judged.")
    print("\n" + heading(*COLUMNS), flush=True)
    for row in rows:
        record: dict[str, Any]
        if lacking := absent.intersection(row.needs):
            record = {"skipped": f"needs {', '.join(sorted(lacking))}"}
        else:
            try:
                record = state.record(row)
            except Failed as error:
                record = {"checks": [{"check": _reported(error), "passed": False}]}
        records.append({"work": row.name, **record})
        print(_line(records[-1]), flush=True)
        path.write_text(json.dumps(report, indent=1, ensure_ascii=False), encoding="utf-8")

    met = [target["met"] for record in records for target in record.get("targets", ())]
    failures = sum(not each["passed"] for record in records for each in record.get("checks", ()))
    print(
        f"\nTargets met: {met.count(True)}, missed: {met.count(False)}. Checks failed: {failures}. "
        f"Saved in {path} after {time.monotonic() - started:.0f} s."
    )
    return not failures


def _reported(error: Failed) -> str:
    """The last line of a failure. The whole of it goes to standard error."""
    print(error, file=sys.stderr)
    return str(error).splitlines()[-1][:200]


def _machine() -> dict[str, object]:
    versions = {each.name: each.version for each in distributions()}
    return {
        platform.system(): platform.machine(),
        "cores": os.cpu_count(),
        "memory": f"{psutil.virtual_memory().total / 1e9:.0f} GB",
        "Python": platform.python_version(),
        **{name: versions[name] for name in PACKAGES if name in versions},
    }


def _figures(result: Result) -> dict[str, Any]:
    return {name: value for name, value in asdict(result).items() if name != "evidence"}


def _cost(figures: dict[str, Any]) -> str:
    seconds = figures["seconds"]
    taken = f"{seconds * 1e3:.1f} ms" if seconds < 0.1 else f"{seconds:.2f} s"
    return f"{taken}, {figures['peak_bytes'] / 1e6:,.0f} MB"


def _line(record: dict[str, Any]) -> str:
    targets = record.get("targets", ())
    checks = record.get("checks", ())
    return line(
        record["work"],
        _cost(record["plentropy"]) if "plentropy" in record else record.get("skipped", "failed"),
        "; ".join(f"{name} {_cost(each)}" for name, each in record.get("beside", {}).items()),
        f"{record['speed_up']:.2f}" if record.get("speed_up") else "",
        "; ".join(
            each["target"] + ("" if each["value"] is None else f" ({each['value']:.2f})")
            for each in targets
        ),
        "; ".join(verdict(each["met"]) for each in targets),
        "; ".join(("" if each["passed"] else "**FAILED** ") + each["check"] for each in checks),
    )
