"""The inputs: seeded tables and fitted trees, kept as files under out/.

Every table's target is "y" and its weight, if it has one, is "w". NumPy and the learners load only
while a file is written, so that they add nothing to a contender's memory.
"""

from __future__ import annotations

import hashlib
import pickle
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

import polars as pl

from plentropy.io.outputs import replacing

OUT = Path("out", "benchmarks")
PART_ROWS = 2_000_000
FEWEST_ROWS = 1_000
HELD_OUT_CELLS = 1_000_000
LEVELS = (3, 5, 8, 12, 20, 50)
# Editing this file retires whatever an earlier version of it generated.
CACHE = OUT / f"data-{hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]}"


@dataclass(frozen=True)
class Table:
    """Features x0, x1, ..., of which the even ones bear on the target, alone and in pairs."""

    rows: int = 2_000_000
    columns: int = 20
    kind: Literal["floats", "mixed", "strings", "flights"] = "floats"
    classes: int = 2
    """0 means regression."""
    weighted: bool = False
    missing: float = 0.0
    ties: bool = False
    ordered: bool = False
    """Sorted by x0."""
    positives: float = 0.5
    categories: int = 0
    """Makes x0 a string column of this many values."""
    groups: int = 0
    """Adds an integer column "g" of this many values."""
    noise: bool = False
    """No column bears on the target."""
    seed: int = 0

    @property
    def path(self) -> Path:
        """A Parquet file, or a folder of them above PART_ROWS."""
        changed = (f for f in fields(self)[3:] if getattr(self, f.name) != f.default)
        name = "-".join(
            [f"{self.kind}-{self.rows}x{self.columns}"]
            + [f"{f.name}_{getattr(self, f.name)}" for f in changed]
        )
        return CACHE / (name if self.rows > PART_ROWS else f"{name}.parquet")

    @property
    def files(self) -> list[Path]:
        if self.rows <= PART_ROWS:
            return [self.path]
        return [self.path / f"{part:03}.parquet" for part in range(-(-self.rows // PART_ROWS))]

    @property
    def features(self) -> list[str]:
        return [name for name in self.scan().collect_schema() if name not in ("y", "w", "g")]

    def scan(self) -> pl.LazyFrame:
        return pl.scan_parquet(self.path)

    def arrow_bytes(self) -> int:
        import pyarrow.parquet

        return sum(pyarrow.parquet.read_table(file).nbytes for file in self.files)

    def scaled(self, scale: float) -> Table:
        rows = max(min(self.rows, FEWEST_ROWS), round(self.rows * scale))
        return replace(self, rows=rows)

    def held_out(self) -> pl.DataFrame:
        """Other rows from the same distribution."""
        return _synthetic(replace(self, seed=self.seed + 1), HELD_OUT_CELLS // self.columns, 0)

    def write(self) -> None:
        for part, file in enumerate(self.files):
            rows = min(PART_ROWS, self.rows - part * PART_ROWS)
            frame = _flights(rows) if self.kind == "flights" else _synthetic(self, rows, part)
            file.parent.mkdir(parents=True, exist_ok=True)
            with replacing(file) as draft:
                frame.write_parquet(draft)


@dataclass(frozen=True)
class Model:
    """An unpruned tree for the scoring rows. It is refitted in every run, as the code changes.

    With algorithm "scikit-learn" that library fits it, so both sides score the very same tree.
    """

    table: Table
    depth: int | None
    algorithm: Literal["scikit-learn", "cart", "c45"] = "scikit-learn"

    @property
    def path(self) -> Path:
        return CACHE / f"tree-{self.algorithm}-{self.depth}-{self.table.path.name}"

    @property
    def files(self) -> list[Path]:
        return [self.path]

    def scaled(self, scale: float) -> Model:
        return replace(self, table=self.table.scaled(scale))

    def estimator(self) -> Any:
        return pickle.loads(self.path.with_suffix(".pickle").read_bytes())

    def write(self) -> None:
        import plentropy as pe

        frame = _synthetic(self.table, self.table.rows, part=0)
        CACHE.mkdir(parents=True, exist_ok=True)
        if self.algorithm == "scikit-learn":
            from sklearn.tree import DecisionTreeClassifier

            model = DecisionTreeClassifier(max_depth=self.depth, random_state=0)
            model.fit(frame.drop("y"), frame["y"])
            self.path.with_suffix(".pickle").write_bytes(pickle.dumps(model))
            tree = pe.from_sklearn(model)
        else:
            tree = pe.fit(frame, "y", algorithm=self.algorithm, max_depth=self.depth, prune="none")
        tree.save(self.path)


def _synthetic(table: Table, rows: int, part: int) -> pl.DataFrame:
    import numpy as np

    random = np.random.default_rng([table.seed, part])
    hidden = random.standard_normal((table.columns, rows), dtype=np.float32)
    signal = hidden[:0] if table.noise else hidden[::2]
    score: Any = random.standard_normal(rows)
    for rank, values in enumerate(signal):
        alone = (values, np.sin(2 * values), np.abs(values))[rank % 3]
        score += (1.5 * alone + 0.7 * values * signal[rank - 1]) / (1 + rank / 3)

    columns = {f"x{j}": _feature(table, j, values) for j, values in enumerate(hidden)}
    if table.missing:
        columns = {
            name: column.set(pl.Series(random.random(rows) < table.missing), None)
            for name, column in columns.items()
        }
    if table.groups:
        columns["g"] = pl.Series(1 + random.integers(table.groups, size=rows))
    if table.weighted:
        columns["w"] = pl.Series(random.lognormal(sigma=0.5, size=rows))
    if table.classes:
        shares = np.arange(1, table.classes) / table.classes
        edges = np.quantile(score, [1 - table.positives] if table.classes == 2 else shares)
        score = np.searchsorted(edges, score)
    frame = pl.DataFrame(columns | {"y": pl.Series(score)})
    return frame.sort("x0") if table.ordered else frame


def _feature(table: Table, position: int, hidden: Any) -> pl.Series:
    import numpy as np
    from scipy.special import ndtr

    many = table.categories if position == 0 else 0
    if many or table.kind == "strings" or (table.kind == "mixed" and position % 4 >= 2):
        levels = many or LEVELS[position // 2 % len(LEVELS)]
        bucket = np.minimum(ndtr(hidden.astype(float)) * levels, levels - 1).astype(int)
        # Shuffled, so that the order of the names tells nothing.
        names = np.random.default_rng(position).permutation(levels)
        return "value " + pl.Series(names[bucket]).cast(pl.String)
    if table.ties:
        return pl.Series(np.round(hidden.astype(float) * 1.5))
    # scikit-learn and YDF round to Float32. These doubles use all their bits, as measured ones do,
    # yet stay distinct when rounded, so that every exact learner sees the same cuts.
    return pl.Series((hidden * 100).astype(float) * (1 + 1e-8))


def _flights(rows: int) -> pl.DataFrame:
    from pipelines.flights_data import load_flights

    flights = load_flights().drop_nulls("late")
    flights = flights.sample(min(rows, flights.height), seed=0)
    return flights.rename({"late": "y"}).cast({"y": pl.Int64})
