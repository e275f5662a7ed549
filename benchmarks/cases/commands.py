"""Rows that go through the command line, start-up included, most beside the same call in Python."""

from __future__ import annotations

import io
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

import plentropy as pe
from benchmarks import checks
from benchmarks.cases import decisions, fits, measures, scale, scoring
from benchmarks.cases.decisions import CONVERTED
from benchmarks.cases.fits import MEDIUM
from benchmarks.cases.measures import LATER, MILLION, NARROW, UNPOOLED, WORDS
from benchmarks.cases.scoring import FEWER, LARGE, NEW, STUMPS, SUM, TREE
from benchmarks.data import ROLES, Given, scratch, stored_as
from benchmarks.rows import Row
from benchmarks.sides import Side, ours, run_program

OUTPUT = Given(scratch, "output.parquet")
DEPTH_8 = ("-t", "y", "--max-depth", 8, "--prune", "none", "-o", OUTPUT)
NO_ROLES = ("--exclude", ",".join(ROLES[1:]))


def command(*words: Any, answer: Callable[[str], Any], piped: Any = None) -> Side:
    def work(source: Any, *words: Any) -> str:
        text = source.read_text(encoding="utf-8") if source else None
        return run_program(sys.executable, "-m", "plentropy", *words, input=text)

    return ours(work, piped, *words, answer=answer, program=True)


def _printed(output: str) -> pl.DataFrame:
    return pl.read_json(io.StringIO(output), infer_schema_length=None)


def _saved(_: str) -> pe.Tree:
    return pe.load(scratch("output.parquet"))


def like(
    name: str,
    python: Side,
    *words: Any,
    read: Callable[[str], Any] = _printed,
    check: checks.Check = checks.same_values,
    piped: Any = None,
) -> Row:
    """`read` turns what the command leaves into what the call in Python returns."""
    words += ("--json",) * (read is _printed)
    side = command(*words, answer=lambda output: python.answer(read(output)), piped=piped)
    return Row(name, side, replace(python, name="in Python"), check)


def fitting(name: str, python: Side, *words: Any, **more: Any) -> Row:
    return like(name, python, *words, read=_saved, check=checks.same_tree, **more)


def _bins(_: str) -> pe.Bins:
    return pe.Bins(scratch("output.parquet"))


def _regrown(tree: pe.Tree, rows: pl.DataFrame) -> pe.Tree:
    return tree.regrow(rows, 1, split={"x2": 0})


def naming_the_root(name: str, *words: Any, read: Callable[[str], str] = str) -> Row:
    def answer(output: str) -> bool:
        return decisions.root_column(pe.load(TREE.path)) in read(output)

    return Row(name, command(*words, answer=answer), None, checks.holds("names the root's column"))


def _importing(module: str) -> Side:
    code = f"import sys, {module}; print(*{{'numpy', 'pyarrow', 'duckdb'}} & {{*sys.modules}})"
    return ours(lambda: run_program(sys.executable, "-c", code).split(), program=True)


PLAIN = stored_as(MEDIUM, "parquet")
ROWS = [
    Row(
        "import plentropy",
        _importing("plentropy"),
        replace(_importing("polars"), name="import polars"),
        checks.holds("loads no NumPy, pyarrow or DuckDB", lambda heavy: not heavy),
    ),
    fitting(
        "fit, depth 8, 2M × 20", fits.FROM_FILE.ours, "fit", fits.FLOATS.file, *DEPTH_8, *NO_ROLES
    ),
    fitting(
        "fit from standard input, 200k × 20",
        scale.IN_MEMORY,
        "fit",
        "-",
        *DEPTH_8,
        piped=stored_as(MEDIUM, "csv"),
    ),
    fitting(
        "fit --table --where, 200k × 20",
        scale.SOME,
        *("fit", stored_as(MEDIUM, "duckdb"), "--table", "t", "--where", "x2 > 0", *DEPTH_8),
    ),
    fitting(
        "fit --sum, 200k × 20",
        ours(lambda path: pe.fit_sum(path, "y"), PLAIN, answer=fits.tests),
        *("fit", PLAIN, "-t", "y", "--sum", "-o", OUTPUT),
    ),
    fitting(
        "fit --criterion poisson, 200k × 20",
        fits.POISSON,
        *("fit", MEDIUM.file, "-t", "claims", "--criterion", "poisson", "--exposure", "years"),
        *("--exclude", "y,amount,w,copies,g", "--max-leaves", 32, "--prune", "none", "-o", OUTPUT),
    ),
    fitting(
        "regrow, 200k × 20",
        ours(_regrown, scoring.loaded(TREE), MEDIUM.frame(), answer=fits.tests),
        *("regrow", TREE, PLAIN, "--node", 1, "--split", "x2=0", "-o", OUTPUT),
    ),
    like(
        "score, depth 8, 2M × 20",
        scoring.FILE_TO_FILE,
        *("score", CONVERTED, LARGE.file, "--keep", "y", "-o", Given(scratch, "scores.parquet")),
        read=str,
    ),
    like(
        "score --reasons --contributions, 200k × 20",
        scoring.to_file(TREE, NEW, "^(reason|contribution).*$", reasons=3, contributions=True),
        *("score", TREE, NEW.file, "--keep", "y", "--reasons", 3, "--contributions"),
        *("-o", Given(scratch, "scores.parquet")),
        read=str,
    ),
    like("evaluate, 200k × 20", decisions.EVALUATE, "evaluate", CONVERTED, FEWER.file),
    like("gains, 200k × 20", decisions.GAINS, "gains", CONVERTED, FEWER.file),
    like("segments, 200k × 20", decisions.SEGMENTS, "segments", CONVERTED, FEWER.file),
    like("compare, 200k × 20", decisions.COMPARE, "compare", TREE, SUM, NEW.file),
    like("rank, 500k × 20", measures.RANK, "rank", WORDS.file, "-t", "y", *NO_ROLES),
    like(
        "profile, 2M × 3",
        measures.PROFILE,
        "profile",
        NARROW.file,
        "--over",
        "g",
        "--columns",
        "x0,x1,x2",
    ),
    like(
        "drift, 500k against 500k × 15",
        measures.DRIFT,
        *("drift", WORDS.file, LATER.file, "--columns", ",".join(UNPOOLED)),
    ),
    like(
        "bins, 1M × 20",
        measures.DISCRETIZE,
        *("bins", MILLION.file, "-t", "y", "--max-bins", 6, "--min-share", 0.05, *NO_ROLES),
        *("-o", OUTPUT),
        read=_bins,
        check=lambda mine, other: (abs(mine - other) < 1e-9, "same information value"),
    ),
    like(
        "scorecard",
        ours(
            lambda model: model.scorecard(),
            scoring.loaded(STUMPS),
            answer=lambda card: card.select("points"),
        ),
        *("scorecard", STUMPS),
    ),
    naming_the_root("steps, 200k × 20", "steps", TREE, PLAIN, "--node", 0),
    naming_the_root("sql", "sql", TREE, "--table", "t"),
    naming_the_root(
        "show --html --data, 200k × 20",
        *("show", TREE, "--html", Given(scratch, "page.html"), "--data", NEW.file),
        read=lambda _: scratch("page.html").read_text(encoding="utf-8"),
    ),
]
