"""Rows that measure, rank, select, bin and code."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import combinations, cycle
from pathlib import Path
from typing import Any

import polars as pl

import plentropy as pe
from benchmarks import checks, data, peers
from benchmarks.cases.fits import MEDIUM
from benchmarks.data import Given, Table
from benchmarks.rows import Row, faster
from benchmarks.sides import ours, peer

# DuckDB's entropy skips nulls, so its tables have none.
NARROW = Table(columns=3, kind="strings", missing=False)
WORDS = Table(500_000, kind="strings", missing=False)
LATER = replace(WORDS, draw=1)
NAMES = [f"x{at}" for at in range(WORDS.columns)]
# Past 50 categories, drift pools the rare ones, which SciPy would not.
UNPOOLED = [name for name, levels in zip(NAMES, cycle(data.LEVELS)) if levels <= 50]

JOINT = "entropy(hash(x2, y))"
GAIN = f"(entropy(x2) + entropy(y) - {JOINT})"
GIVEN = "entropy(hash(x2, x1)) + entropy(hash(y, x1)) - entropy(hash(x2, y, x1)) - entropy(x1)"
GINI = "SELECT 1 - sum(n * n) / sum(n) ** 2 FROM (SELECT count(*) n FROM t GROUP BY y)"
GINI_WITHIN = """SELECT sum(n - squares / n) / sum(n) FROM (SELECT sum(n) n, sum(n * n) squares
    FROM (SELECT x2, count(*) n FROM t GROUP BY x2, y) GROUP BY x2)"""
MEASURES: dict[str, tuple[Callable[[], pl.Expr], str]] = {
    "entropy": (lambda: pe.entropy("x2"), "entropy(x2)"),
    "information_gain": (lambda: pe.information_gain("y", by="x2"), GAIN),
    "gain_ratio": (lambda: pe.gain_ratio("y", by="x2"), f"{GAIN} / entropy(x2)"),
    "conditional_entropy": (lambda: pe.conditional_entropy("y", by="x2"), f"{JOINT} - entropy(x2)"),
    "conditional_mutual_information": (
        lambda: pe.conditional_mutual_information("x2", "y", given="x1"),
        GIVEN,
    ),
    "gini_gain": (lambda: pe.gini_gain("y", by="x2"), f"({GINI}) - ({GINI_WITHIN})"),
}


def in_order(*columns: str) -> Callable[[pl.DataFrame], pl.DataFrame]:
    """These columns or else all, sorted by all but the last."""

    def answer(frame: pl.DataFrame) -> pl.DataFrame:
        frame = frame.select(columns or frame.columns)
        return frame.sort(frame.columns[:-1] or frame.columns)

    return answer


def expression(name: str, *, groups: bool = False, in_memory: bool = False) -> Row:
    measure, sql = MEASURES[name]
    query = f"SELECT {sql}" + ("" if name == "gini_gain" else " FROM t")
    if groups:
        query = f"SELECT g, {sql} FROM t GROUP BY g"

    def work(source: Any) -> pl.DataFrame:
        rows = source if in_memory else pl.scan_parquet(source)
        result = rows.group_by("g").agg(measure()) if groups else rows.select(measure())
        return result if in_memory else result.collect()

    return Row(
        f"{name}{' in 100 groups' * groups}, 2M rows {'in memory' if in_memory else 'of Parquet'}",
        ours(work, NARROW.frame("y", "g") if in_memory else NARROW.file, answer=in_order()),
        peers.duckdb(NARROW, query, in_memory, answer=in_order()),
        checks.same_values,
        faster(0.8),
    )


def _adjusted_gain(rows: pl.DataFrame) -> pl.DataFrame:
    from sklearn.metrics.cluster import expected_mutual_information, mutual_info_score

    cells = rows.group_by("x2", "y").len().pivot("y", index="x2").drop("x2").fill_null(0)
    counts = cells.cast(pl.Int64).to_numpy()
    gain = mutual_info_score(None, None, contingency=counts)
    return pl.select((gain - expected_mutual_information(counts, rows.height)) / math.log(2))


EXPRESSIONS = [
    *map(expression, MEASURES),
    *(expression(name, groups=True) for name in ("entropy", "information_gain", "gain_ratio")),
    *(expression("information_gain", groups=groups, in_memory=True) for groups in (False, True)),
    Row(
        "adjusted_gain, 2M rows in memory",
        ours(lambda rows: rows.select(pe.adjusted_gain("y", by="x2")), NARROW.frame()),
        peer("scikit-learn", _adjusted_gain, NARROW.frame()),
        checks.within(1e-6),
    ),
]


def _unpivoted(measures: dict[str, str]) -> str:
    columns = ", ".join(f'{sql} AS "{name}"' for name, sql in measures.items())
    return f"UNPIVOT (SELECT {columns} FROM t) ON COLUMNS(*)"


def _shared(a: str, b: str) -> str:
    return f"entropy({a}) + entropy({b}) - entropy(hash({a}, {b}))"


def _pairs(matrix: pl.DataFrame) -> pl.DataFrame:
    pairs = matrix.unpivot(index="column").filter(pl.col("column") < pl.col("variable"))
    return pairs.select(pl.format("{} {}", "column", "variable"), "value").sort("column")


def _scipy_drift(old: Path, new: Path) -> pl.DataFrame:
    from scipy.spatial.distance import jensenshannon

    def counted(name: str) -> pl.LazyFrame:
        first, second = (pl.scan_parquet(each).group_by(name).len() for each in (old, new))
        return first.join(second, on=name, how="full").select("len", "len_right").fill_null(0)

    counts = pl.collect_all(map(counted, UNPOOLED))
    bits = [jensenshannon(*each.to_numpy().T, base=2) ** 2 for each in counts]
    return pl.DataFrame({"column": UNPOOLED, "bits": bits}).sort("column")


def _information_value(mine: float, theirs: float) -> tuple[bool, str]:
    return mine >= 0.98 * theirs, f"information value {mine:.3f} against {theirs:.3f}"


def _code_holds(code: pe.Code) -> bool:
    bits = data.read(NARROW.file.path)["x2"].unique_counts().entropy(2)
    return bits <= code.mean_length < bits + 1


GAINS = " UNION ALL ".join(
    f"SELECT '{x}', (SELECT h FROM whole) - sum(n * h) / sum(n) "
    f"FROM (SELECT count(*) n, entropy(y) h FROM t GROUP BY {x})"
    for x in NAMES
)
MILLION = Table(1_000_000)
BINS = Given(lambda rows: pe.discretize(rows, "y", max_bins=6), MEDIUM.frame())
WOE = ours(lambda bins, rows: rows.select(bins.apply_all(to="woe")), BINS, MEDIUM.frame())
RANK = ours(
    lambda path: pe.rank_features(path, "y", features=NAMES).collect(),
    WORDS.file,
    answer=in_order("feature", "gain"),
)
PROFILE = ours(
    lambda path: pe.profile(path, over="g", columns=NAMES[:3]).collect(),
    NARROW.file,
    answer=in_order("g", "column", "entropy"),
)
DRIFT = ours(
    lambda old, new: pe.drift(old, new, columns=UNPOOLED).collect(),
    WORDS.file,
    LATER.file,
    answer=in_order("column", "js_divergence"),
)
DISCRETIZE = ours(
    lambda rows: pe.discretize(rows, "y", max_bins=6, min_share=0.05),
    MILLION.frame(),
    answer=lambda bins: bins.table["iv"].sum(),
)


def _transformer() -> Any:
    from plentropy.sklearn import Discretizer

    return Discretizer(max_bins=6, to="woe").set_output(transform="polars")


TABLES = [
    Row(
        "discretize into 6 bins, 1M × 20",
        DISCRETIZE,
        peers.optbinning(MILLION, max_bins=6, min_share=0.05),
        _information_value,
        faster(2),
    ),
    Row(
        "weights of evidence in SQL, 200k × 20",
        ours(
            lambda bins, t: t.sql(bins.to_sql("t", to="woe")).select("COLUMNS('_woe$')").pl(),
            BINS,
            Given(peers.database, MEDIUM.file, True),
        ),
        replace(WOE, name="as expressions"),
        checks.same_values,
    ),
    Row(
        "Discretizer, fit and transform, 200k × 20",
        ours(
            lambda step, rows: step.fit_transform(rows.drop("y"), rows["y"]),
            Given(_transformer),
            MEDIUM.frame(),
        ),
        replace(WOE, name="the expressions alone"),
        checks.same_values,
    ),
    Row(
        "rank_features, 500k × 20 strings",
        RANK,
        peers.duckdb(
            WORDS, f"WITH whole AS (SELECT entropy(y) h FROM t) {GAINS}", answer=in_order()
        ),
        checks.same_values,
    ),
    Row(
        "select_features, 5 of 200k × 20 mixed",
        ours(lambda rows: pe.select_features(rows, "y", 5).collect()["feature"], MEDIUM.frame()),
        None,
        checks.holds("x0, which bears most, is chosen", lambda names: "x0" in names),
    ),
    Row(
        "profile over 100 groups, 2M × 3",
        PROFILE,
        peers.duckdb(
            NARROW,
            "UNPIVOT (SELECT g, entropy(COLUMNS('^x')) FROM t GROUP BY g) ON * EXCLUDE g",
            answer=in_order(),
        ),
        checks.same_values,
    ),
    Row(
        "drift, 500k against 500k × 15 strings",
        DRIFT,
        peer("SciPy", _scipy_drift, WORDS.file, LATER.file),
        checks.same_values,
    ),
    Row(
        "mutual_information_matrix, 500k × 10 strings",
        ours(
            lambda path: pe.mutual_information_matrix(path, columns=NAMES[:10]).collect(),
            WORDS.file,
            answer=_pairs,
        ),
        peers.duckdb(
            WORDS,
            _unpivoted({f"{a} {b}": _shared(a, b) for a, b in combinations(NAMES[:10], 2)}),
            answer=in_order(),
        ),
        checks.same_values,
    ),
    Row(
        "huffman, 2M rows",
        ours(lambda path: pe.huffman(path, "x2"), NARROW.file, answer=_code_holds),
        None,
        checks.holds("H ≤ mean length < H + 1"),
    ),
]
