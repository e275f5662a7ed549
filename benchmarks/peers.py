"""The other tools, each by its quickest fair route. Polars reads the file for the learners."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Callable
from importlib.util import find_spec
from itertools import combinations
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.checks import digest, keyed_values, training_loss
from benchmarks.data import Model, Table
from benchmarks.jobs import Evidence, Trial, child_peak_bytes, run_program, scratch

WEKA_JAR = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))
WEKA = ("java", "-XX:MaxRAMPercentage=50", "-cp", WEKA_JAR)
RSCRIPT = os.environ.get("RSCRIPT", "Rscript")
HAS_C50 = "cat(nzchar(system.file(package = 'C50')))"

PRESENT: dict[str, Callable[[], object]] = {
    "scikit-learn": lambda: find_spec("sklearn"),
    "YDF": lambda: find_spec("ydf"),
    "LightGBM": lambda: find_spec("lightgbm"),
    "SciPy": lambda: find_spec("scipy"),
    "DuckDB": lambda: find_spec("duckdb"),
    "Dask": lambda: find_spec("distributed"),
    "Weka": lambda: shutil.which("java") and WEKA_JAR.exists(),
    "C5.0": lambda: shutil.which(RSCRIPT) and run_program(RSCRIPT, "-e", HAS_C50) == "TRUE",
}


def _coded(table: Table) -> tuple[pl.DataFrame, list[str]]:
    """The table with integer codes for its strings, and the names of those columns."""
    text = table.scan().select(pl.selectors.string()).collect_schema().names()
    codes = (pl.col(name).cast(pl.Categorical(pl.Categories.random())) for name in text)
    return table.scan().with_columns(code.to_physical() for code in codes).collect(), text


def _float32(frame: pl.DataFrame) -> Any:
    return frame.cast(pl.Float32).to_numpy()


def _accuracy(table: Table, predict: Callable[[Any], Any]) -> Evidence:
    """On held-out rows, where they need no codes."""
    if not table.classes or table.kind != "floats" or table.categories:
        return {}
    test = table.held_out()
    labels = predict(_float32(test.select(table.features)))
    return {"accuracy": float((labels == test["y"].to_numpy()).mean())}


def sklearn_fit(table: Table, **options: Any) -> Trial:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    model = DecisionTreeRegressor(random_state=0)
    if table.classes:
        model = DecisionTreeClassifier(criterion="entropy", random_state=0)
    model.set_params(**options)

    def work() -> Any:
        frame, _ = _coded(table)
        x, weight = _float32(frame.select(table.features)), frame.get_column("w", default=None)
        model.fit(x, frame["y"].to_numpy(), sample_weight=weight)
        return x

    def evidence(x: Any) -> Evidence:
        return training_loss(table, pl.Series(model.apply(x))) | _accuracy(table, model.predict)

    return Trial(work, evidence)


def ydf_fit(table: Table, max_depth: int | None = None) -> Trial:
    import numpy as np
    import ydf  # type: ignore[import-untyped]

    def work() -> Any:
        frame, text = _coded(table)
        arrays = {name: frame[name].to_numpy() for name in frame.columns if name not in text}
        for name in text:
            # YDF takes categories as bytes, with the empty value for a missing one.
            count = frame.select(pl.max(name)).item() + 1
            words = np.array([*map(str, range(count)), ""], dtype="S")
            arrays[name] = words[frame[name].fill_null(count).to_numpy()]
        learner = ydf.CartLearner(
            label="y",
            task=ydf.Task.CLASSIFICATION if table.classes else ydf.Task.REGRESSION,
            weights="w" if table.weighted else None,
            max_depth=-1 if max_depth is None else max_depth + 1,  # YDF counts the root
            min_examples=1,
            min_vocab_frequency=1,
            max_vocab_count=-1,
            validation_ratio=0.0,
        )
        return learner.train(arrays, verbose=0), arrays

    return Trial(
        work, lambda fit: training_loss(table, pl.Series(fit[0].predict_leaves(fit[1]).ravel()))
    )


def lightgbm_fit(table: Table, max_depth: int, **more: Any) -> Trial:
    import lightgbm

    options = {
        "objective": "binary" if table.classes else "regression",
        "max_depth": max_depth,
        "num_leaves": 2**max_depth,
        "min_data_in_leaf": 1,
        "force_col_wise": True,  # spares it a trial of both layouts
        "verbose": -1,
        **more,
    }

    def work() -> Any:
        frame, text = _coded(table)
        x = frame.select(table.features).to_arrow()
        weight = frame["w"].to_numpy() if table.weighted else None
        rows = lightgbm.Dataset(x, frame["y"].to_numpy(), weight=weight, categorical_feature=text)
        return lightgbm.train(options, rows, num_boost_round=1), x

    def evidence(fit: Any) -> Evidence:
        model, x = fit
        leaves = pl.Series(model.predict(x, pred_leaf=True).ravel())
        return training_loss(table, leaves) | _accuracy(table, lambda x: model.predict(x) > 0.5)

    return Trial(work, evidence)


def _arff(rows: pl.LazyFrame, table: Table, name: str) -> Path:
    known = table.scan().cast({"y": pl.String})
    with scratch(name).open("wb", buffering=0) as file:
        file.write(b"@relation table\n")
        for column, dtype in known.collect_schema().items():
            kind = "numeric"
            if dtype == pl.String:
                values = known.select(column).unique().collect().to_series().sort()
                kind = "{" + ",".join(f'"{value}"' for value in values) + "}"
            file.write(f"@attribute {column} {kind}\n".encode())
        file.write(b"@data\n")
        rows.sink_csv(file, include_header=False, quote_style="non_numeric")
    return scratch(name)


def _weka(table: Table, learner: str, *options: object, evidence: Any) -> Trial:
    train = _arff(table.scan(), table, "train.arff")
    command = (*WEKA, f"weka.classifiers.{learner}", "-t", train, "-no-cv", *options)
    return Trial(
        lambda: run_program(*command),
        evidence,
        memory=child_peak_bytes,
        seconds=lambda output: float(re.findall(r"build model: (\S+) seconds", output)[0]),
    )


def j48(table: Table) -> Trial:
    def evidence(_: str) -> Evidence:
        test = _arff(table.held_out().lazy(), table, "test.arff")
        output = run_program(*WEKA, "weka.classifiers.trees.J48", "-l", scratch("j48"), "-T", test)
        percent = re.findall(r"Correctly Classified Instances +\d+ +(\S+)", output)[-1]
        return {"accuracy": float(percent) / 100}

    return _weka(table, "trees.J48", "-d", scratch("j48"), evidence=evidence)


def weka_discretize(table: Table) -> Trial:
    def evidence(output: str) -> Evidence:
        cuts: dict[str, float] = {}
        for name, bins in re.findall(r"@attribute (x\d+) (.*)", output):
            uppers = re.findall(r"(?:inf|\d)-(-?[\d.]+)\]", bins)
            cuts |= {str((name, k)): float(upper) for k, upper in enumerate(uppers)}
        return {"values": cuts}

    # Only a classifier reports its time, so the filter goes before one that does nothing.
    options = ["-F", "weka.filters.supervised.attribute.Discretize"]
    options += ["-W", "weka.classifiers.rules.ZeroR"]
    return _weka(table, "meta.FilteredClassifier", *options, evidence=evidence)


R_READ = """library(C50); paths <- commandArgs(TRUE)
rows <- read.csv(paths[1], stringsAsFactors = TRUE); x <- rows[names(rows) != "y"]"""
R_FIT = """cat(system.time(model <- C5.0(x, factor(rows$y)))[["elapsed"]])
saveRDS(model, paths[2], compress = FALSE)"""
R_TEST = "cat(mean(as.character(predict(readRDS(paths[2]), x)) == rows$y))"


def c50(table: Table) -> Trial:
    def run(step: str) -> float:
        files = scratch("rows.csv"), scratch("model.rds")
        return float(run_program(RSCRIPT, "-e", f"{R_READ}\n{step}", *files))

    def evidence(_: float) -> Evidence:
        table.held_out().write_csv(scratch("rows.csv"))
        return {"accuracy": run(R_TEST)}

    table.scan().sink_csv(scratch("rows.csv"))
    return Trial(lambda: run(R_FIT), evidence, memory=child_peak_bytes, seconds=float)


def sklearn_predict(table: Table, model: Model, from_file: bool = True) -> Trial:
    estimator = model.estimator()
    source = table.scan() if from_file else table.scan().collect().lazy()

    def work() -> pl.Series:
        x = source.drop("y").cast(pl.Float32).collect().to_numpy()
        labels = pl.Series("prediction", estimator.predict(x, check_input=False))
        if from_file:
            labels.to_frame().write_parquet(scratch("scores.parquet"))
        return labels

    return Trial(work, lambda labels: {"predictions": digest(labels)})


def sklearn_gains(table: Table) -> Trial:
    from math import log

    from sklearn.feature_selection import mutual_info_classif

    def work() -> Any:
        frame, _ = _coded(table)
        x, y = frame.select(table.features).to_numpy(), frame["y"].to_numpy()
        return mutual_info_classif(x, y, discrete_features=True) / log(2)

    return Trial(work, lambda bits: keyed_values(pl.DataFrame({"x": table.features, "gain": bits})))


def duckdb_query(table: Table, query: str | Callable[[Table], str]) -> Trial:
    """`query` reads the view `t` and gives one or more columns of keys, then a value."""
    import duckdb

    text = query if isinstance(query, str) else query(table)
    connection = duckdb.connect()
    connection.read_parquet(str(table.path)).create_view("t")
    return Trial(lambda: connection.sql(text).pl(), keyed_values)


def gains_by_feature(table: Table) -> str:
    each = (
        f"SELECT '{x}', (SELECT h FROM whole) - sum(n * h) / sum(n) "
        f"FROM (SELECT count(*) n, entropy(y) h FROM t GROUP BY {x})"
        for x in table.features
    )
    return "WITH whole AS (SELECT entropy(y) h FROM t) " + " UNION ALL ".join(each)


def gains_in_one_pass(table: Table) -> str:
    each = (f"entropy(y) + entropy({x}) - entropy(hash({x}, y)) AS {x}" for x in table.features)
    return f"UNPIVOT (SELECT {', '.join(each)} FROM t) ON COLUMNS(*)"


def entropy_per_group(table: Table) -> str:
    return "UNPIVOT (SELECT g, entropy(COLUMNS(* EXCLUDE g)) FROM t GROUP BY g) ON * EXCLUDE g"


def information_per_pair(table: Table) -> str:
    each = (
        f'entropy({a}) + entropy({b}) - entropy(hash({a}, {b})) AS "{" ".join(sorted((a, b)))}"'
        for a, b in combinations([*table.features, "y"], 2)
    )
    return f"UNPIVOT (SELECT {', '.join(each)} FROM t) ON COLUMNS(*)"


def scipy_drift(table: Table, current: Table) -> Trial:
    from scipy.spatial.distance import jensenshannon

    def divergence(name: str) -> float:
        old, new = (each.scan().group_by(name).len() for each in (table, current))
        counts = old.join(new, on=name, how="full").select("len", "len_right").fill_null(0)
        return float(jensenshannon(*counts.collect().to_numpy().T, base=2) ** 2)

    return Trial(
        lambda: [(name, divergence(name)) for name in table.features],
        lambda rows: keyed_values(pl.DataFrame(rows, orient="row")),
    )


NAMES: dict[Callable[..., Trial], str] = {
    **dict.fromkeys((sklearn_fit, sklearn_predict, sklearn_gains), "scikit-learn"),
    **dict.fromkeys((j48, weka_discretize), "Weka"),
    ydf_fit: "YDF",
    lightgbm_fit: "LightGBM",
    c50: "C5.0",
    duckdb_query: "DuckDB",
    scipy_drift: "SciPy",
}
