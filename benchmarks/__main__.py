"""Time plentropy beside its peers, and check the answers."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
import time
import traceback

from benchmarks import data, report
from benchmarks.cases import ROWS
from benchmarks.sides import Result, in_own_process, installed


def measure_row(name: str, results: dict[object, Result]) -> report.Record:
    row = ROWS[name]
    if row.beside and not installed(row.beside):
        return {"passed": None, "seen": f"skipped: {row.beside.name} is not installed"}
    record: report.Record = {}
    answers = {}
    try:
        for place, side in (("ours", row.ours), ("beside", row.beside)):
            if side:
                if side.key not in results:
                    results[side.key] = in_own_process(side, name, place)
                result = results[side.key]
                record[place], answers[place] = (result.seconds, result.peak_bytes), result.answer
        passed, seen = row.check(answers["ours"], answers.get("beside"))
    except Exception as error:  # One broken row must not cost the others their run.
        traceback.print_exc()
        return {"passed": False, "seen": (str(error) or repr(error)).splitlines()[-1][:200]}
    return record | {"passed": bool(passed), "seen": seen}


def prepare(names: list[str]) -> None:
    sides = [side for name in names for side in (ROWS[name].ours, ROWS[name].beside) if side]
    files = {file.name: file for side in sides for each in side.inputs for file in data.files(each)}
    for file in files.values():
        if file.home is data.tables:
            print(file.path, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add(
        "--only", nargs="+", default=[""], metavar="TEXT", help="rows whose name holds any of these"
    )
    add("--targets", action="store_true", help="only the rows that have a target")
    add("--resume", action="store_true", help="leave out the rows whose kept result passed")
    add("--scale", type=float, default=1.0, help="multiply every row count by this")
    add("--list", action="store_true", help="name the rows and their targets, and stop")
    add("--prepare", action="store_true", help="write the rows' tables, and stop")
    options = parser.parse_args()
    if not options.scale > 0:
        parser.error("--scale must be above 0")
    os.environ["BENCHMARK_SCALE"] = str(options.scale)
    names = [name for name in ROWS if any(text.lower() in name.lower() for text in options.only)]
    if not names:
        parser.error("no row's name holds that text; --list names the rows")
    if options.targets:
        names = [name for name in names if ROWS[name].targets]
    if options.resume:
        names = [name for name in names if not (report.kept(name) or {}).get("passed")]
    if options.list:
        for name in names:
            print(name, *(f"[{target.text}]" for target in ROWS[name].targets))
        return 0
    if options.prepare:
        prepare(names)
        return 0

    shutil.rmtree(data.models(), ignore_errors=True)
    results: dict[object, Result] = {}
    failures, started = 0, time.monotonic()
    print(report.HEADING, flush=True)
    for name in names:
        row_started = time.monotonic()
        record = measure_row(name, results)
        report.keep(name, record | {"run_seconds": time.monotonic() - row_started})
        failures += record["passed"] is False
        print(report.row_line(ROWS[name], record, name), flush=True)
    spent = time.monotonic() - started
    print(f"\n{len(names)} rows in {spent:.0f} s; {failures} failed. See {report.write()}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
