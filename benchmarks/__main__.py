"""Time plentropy beside its peers, and check that the answers are as good."""

import argparse
import sys

from benchmarks.cases import ROWS
from benchmarks.runner import run

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument(
    "--only", nargs="+", default=[""], metavar="PATTERN", help="rows whose name holds any of these"
)
parser.add_argument("--scale", type=float, default=1.0, help="multiply every row count by this")
parser.add_argument("--no-peers", action="store_true", help="measure plentropy alone")
parser.add_argument("--list", action="store_true", help="name the rows and their targets, and stop")
arguments = parser.parse_args()

rows = [row for row in ROWS if any(text.lower() in row.name.lower() for text in arguments.only)]
if not rows:
    parser.error("no row's name holds that text; --list names the rows")
if not arguments.scale > 0:
    parser.error("--scale must be above 0")
if arguments.list:
    for row in rows:
        print(row.name, *(f"[{target.text}]" for target in row.targets))
else:
    sys.exit(0 if run(rows, scale=arguments.scale, peers=not arguments.no_peers) else 1)
