"""The other learners, each by its quickest fair route."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks import data
from benchmarks.checks import Fit, held_out_fit, training_fit
from benchmarks.data import Given, Table, features, scratch
from benchmarks.sides import RSCRIPT, WEKA_JAR, Side, peer, run_program


def _categorical(rows: pl.DataFrame) -> pl.DataFrame:
    text = rows.select(pl.selectors.string()).columns
    return rows.cast({name: pl.Categorical(pl.Categories.random()) for name in text})


def _codes(rows: pl.DataFrame) -> pl.DataFrame:
    return features(rows).select(pl.all().to_physical())


def float32(rows: pl.DataFrame) -> Any:
    return features(rows).cast(pl.Float32).to_numpy()


def lightgbm(
    table: Table, *roles: str, from_file: bool = False, rounds: int = 1, **more: Any
) -> Side:
    """One tree, judged by its leaves; or several rounds, judged on held-out rows."""

    def work(source: Any) -> Any:
        import lightgbm

        rows = _categorical(data.read(source, *roles) if from_file else source)
        target = roles[0] if roles else "y"
        options = {
            "objective": {"y": "binary", "claims": "poisson", "amount": "regression"}[target],
            "force_col_wise": True,  # spares it a trial of both layouts
            "verbose": -1,
            **({"num_leaves": 256, "min_data_in_leaf": 1} if rounds == 1 else {}),
            **more,
        }
        matrix = lightgbm.Dataset(
            _codes(rows).to_arrow(),
            rows[target].to_numpy(),
            weight=rows["w"].to_numpy() if "w" in rows else None,
            init_score=rows["years"].log().to_numpy() if "years" in rows else None,
            categorical_feature=rows.select(pl.selectors.categorical()).columns,
        )
        return lightgbm.train(options, matrix, rounds), rows

    def answer(result: Any) -> Fit:
        model, rows = result
        if rounds > 1:
            new = table.held_out().select(rows.columns).cast(rows.schema)
            return held_out_fit(new["y"], model.predict(_codes(new).to_arrow()))
        leaves = model.predict(_codes(rows).to_arrow(), pred_leaf=True)
        return training_fit(rows, pl.Series(leaves.ravel()))

    return peer("LightGBM", work, table.file if from_file else table.frame(*roles), answer=answer)


def sklearn(table: Table, folds: int = 0, **options: Any) -> Side:
    """One tree. With `folds`, also one for each fold, on all cores, as cross-validation needs."""

    def work(rows: pl.DataFrame) -> Any:
        from concurrent.futures import ThreadPoolExecutor

        import numpy as np
        from sklearn.tree import DecisionTreeClassifier

        x, y = float32(rows), rows["y"].to_numpy()

        def fit(kept: Any) -> Any:
            model = DecisionTreeClassifier(criterion="entropy", random_state=0, **options)
            return model.fit(x[kept], y[kept])

        if not folds:
            return fit(slice(None)), rows
        parts = [slice(None), *(np.arange(len(y)) % folds != fold for fold in range(folds))]
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            models = list(pool.map(fit, parts))
        return models[0], rows

    def answer(result: Any) -> Fit:
        model, rows = result
        new = table.held_out()
        accuracy = (model.predict(float32(new)) == new["y"].to_numpy()).mean()
        return training_fit(rows, pl.Series(model.apply(float32(rows)))) | {"accuracy": accuracy}

    return peer("scikit-learn", work, table.frame(), answer=answer)


def figs(table: Table, splits: int) -> Side:
    def work(rows: pl.DataFrame) -> Any:
        from imodels import FIGSClassifier

        return FIGSClassifier(max_rules=splits).fit(float32(rows), rows["y"].to_numpy())

    def answer(model: Any) -> Fit:
        new = table.held_out()
        return held_out_fit(new["y"], model.predict_proba(float32(new))[:, 1])

    return peer("FIGS", work, table.frame(), answer=answer)


def optbinning(table: Table, max_bins: int, min_share: float) -> Side:
    def work(rows: pl.DataFrame) -> Any:
        from optbinning import BinningProcess

        names = features(rows).columns
        process = BinningProcess(
            names,
            max_n_bins=max_bins,
            min_bin_size=min_share,
            binning_fit_params={name: {"monotonic_trend": None} for name in names},
            n_jobs=-1,
        )
        return process.fit(features(rows).to_numpy(), rows["y"].to_numpy())

    return peer("optbinning", work, table.frame(), answer=lambda fit: fit.summary()["iv"].sum())


def _arff(table: Table, held_out: bool) -> Path:
    known, new = data.read(table.file.path).cast({"y": pl.String}), table.held_out()
    new = new.select(known.columns).cast(known.schema)
    path = scratch(f"{held_out}.arff")
    with path.open("wb", buffering=0) as file:
        file.write(b"@relation table\n")
        for name, dtype in known.schema.items():
            kind = "numeric"
            if dtype == pl.String:
                values = pl.concat([known[name], new[name]]).drop_nulls().unique().sort()
                kind = "{" + ",".join(f'"{value}"' for value in values) + "}"
            file.write(f"@attribute {name} {kind}\n".encode())
        file.write(b"@data\n")
        rows = new if held_out else known
        rows.write_csv(file, include_header=False, quote_style="non_numeric", null_value="?")
    return path


def j48(table: Table) -> Side:
    def work(train: Path, test: Path) -> str:
        java = ("java", "-XX:MaxRAMPercentage=50", "-cp", WEKA_JAR)
        return run_program(*java, "weka.classifiers.trees.J48", "-t", train, "-T", test)

    def answer(output: str) -> Fit:
        percent = re.findall(r"Correctly Classified Instances +\d+ +(\S+)", output)[-1]
        return {"accuracy": float(percent) / 100}

    def seconds(output: str) -> float:
        return float(re.findall(r"build model: (\S+) seconds", output)[0])

    files = Given(_arff, table, False), Given(_arff, table, True)
    return peer("J48", work, *files, answer=answer, seconds=seconds, program=True)


C50 = """library(C50); given <- commandArgs(TRUE)
rows <- read.csv(given[1], stringsAsFactors = TRUE, na.strings = "")
known <- seq_len(as.integer(given[2])); x <- rows[known, names(rows) != "y"]
taken <- system.time(model <- C5.0(x, factor(rows$y[known])))[["elapsed"]]
labels <- as.character(predict(model, rows[-known, names(x)]))
cat(taken, mean(labels == rows$y[-known]))"""


def c50(table: Table) -> Side:
    def write(path: Path) -> int:
        known = data.read(path)
        pl.concat([known, table.held_out().select(known.columns)]).write_csv(scratch("rows.csv"))
        return known.height

    return peer(
        "C5.0",
        lambda known: run_program(RSCRIPT, "-e", C50, scratch("rows.csv"), known).split(),
        Given(write, table.file),
        answer=lambda output: {"accuracy": float(output[1])},
        seconds=lambda output: float(output[0]),
        program=True,
    )


def database(path: Path, in_memory: bool = False) -> Any:
    """A DuckDB connection in which `t` is the Parquet file, or a table loaded from it."""
    import duckdb

    connection = duckdb.connect()
    rows = connection.read_parquet(str(path))
    rows.create("t") if in_memory else rows.create_view("t")
    return connection


def duckdb(table: Table, query: str, in_memory: bool = False, **more: Any) -> Side:
    connection = Given(database, table.file, in_memory)
    return peer("DuckDB", lambda database: database.sql(query).pl(), connection, **more)
