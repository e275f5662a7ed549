"""How good the default tree is: `python -m benchmarks.accuracy`. Nothing here is timed."""

from __future__ import annotations

import argparse
import json
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import polars as pl
from sklearn import datasets, metrics
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import plentropy as pe
from benchmarks.markdown import heading, line, verdict

FOLDS = 10
REFERENCE_PEERS = {
    "rpart_cv_min": "rpart, cross-validated",
    "j48": "J48",
    "c50": "C5.0",
    "sklearn": "scikit-learn",
}
LEAF_SIZES = (1, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000)

Split = tuple[pl.DataFrame, pl.DataFrame]


def folds(frame: pl.DataFrame) -> list[Split]:
    fold = pl.int_range(pl.len()) % FOLDS
    return [(frame.filter(fold != k), frame.filter(fold == k)) for k in range(FOLDS)]


def reference_sets(scale: float) -> Iterator[str]:
    """10-fold accuracy on the reference sets of 150 rows or more"""
    if not os.environ.get("PLENTROPY_REFERENCE"):
        yield "Skipped: PLENTROPY_REFERENCE is not set."
        return
    yield heading("data", "rows", "leaves", "plentropy", *REFERENCE_PEERS.values())
    table = []
    for path in sorted(Path(os.environ["PLENTROPY_REFERENCE"]).glob("*/accuracy.json")):
        frame = pl.read_parquet(path.with_name("data.parquet"))
        if frame.height < 150:
            continue
        target, right, sizes = frame.columns[-1], 0, []
        for train, test in folds(frame):
            tree = pe.fit(train, target)
            right += test.select((tree.predict() == pl.col(target)).sum()).item()
            sizes.append(leaves(tree))
        known = json.loads(path.read_text())
        table.append([right / frame.height, *(known[peer] for peer in REFERENCE_PEERS)])
        shares = (f"{share:.2%}" for share in table[-1])
        yield line(path.parent.name, frame.height, f"{fmean(sizes):.1f}", *shares)
    means = [fmean(column) for column in zip(*table, strict=True)]
    yield line("mean", "", "", *(f"{mean:.2%}" for mean in means))
    yield f"\nAt least cross-validated rpart's mean: {verdict(means[0] >= means[1])}"


def held_out(scale: float) -> Iterator[str]:
    """Held-out loss beside the best scikit-learn tree, which is chosen on the held-out rows"""
    yield heading("data", "loss", "constant", "plentropy", "leaves", "scikit-learn", "at", "met")
    for name, target, splits in held_out_tables(scale):
        regression = splits[0][0][target].dtype.is_float()
        loss = metrics.root_mean_squared_error if regression else metrics.log_loss
        truth = pl.concat([test[target] for _, test in splits]).to_numpy()
        constant, ours, sizes = [], [], []
        for train, test in splits:
            tree = pe.fit(train, target, task="regression" if regression else None)
            answer = tree.predict() if regression else tree.predict_proba(True)
            ours += test.with_columns(answer.alias("answer"))["answer"].to_list()
            constant += [train[target].mean()] * test.height
            sizes.append(leaves(tree))
        grid = sklearn_grid(splits, target, regression)
        best, setting = min((loss(truth, answers), key) for key, answers in grid.items())
        yield line(
            name,
            "RMSE" if regression else "log loss",
            f"{loss(truth, constant):.4f}",
            f"{loss(truth, ours):.4f}",
            f"{fmean(sizes):.0f}",
            f"{best:.4f}",
            setting,
            verdict(loss(truth, ours) < best),
        )


def held_out_tables(scale: float) -> Iterator[tuple[str, str, list[Split]]]:
    from pipelines.flights_data import load_flights

    diabetes = datasets.load_diabetes(return_X_y=True)
    yield "diabetes, 10 folds", "y", folds(_frame(*diabetes))
    rows = max(1_000, int(40_000 * scale))
    friedman = _frame(*datasets.make_friedman1(rows, noise=1.0, random_state=0))
    yield "Friedman 1, halves", "y", [(friedman[: rows // 2], friedman[rows // 2 :])]
    for target in ("late", "arr_delay"):
        flights = load_flights(target=target).drop_nulls(target)
        flights = flights.gather_every(max(1, round(1 / scale)))
        # The month is no feature, as the last three never occur in training.
        early, flights = flights["month"] <= 9, flights.drop("month")
        yield f"flights, {target}", target, [(flights.filter(early), flights.filter(~early))]


def sklearn_grid(splits: list[Split], target: str, regression: bool) -> dict[str, list[float]]:
    """The held-out answers of each leaf size, with categories as codes and as indicators."""
    features = splits[0][0].drop(target)
    text = features.select(~pl.selectors.numeric()).columns
    encoders = {"": OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)}
    if text:
        encoders[", one-hot"] = OneHotEncoder(
            handle_unknown="infrequent_if_exist", max_categories=20, sparse_output=False
        )

    def answers(size: int, x: Any, y: Any, unseen: Any) -> Any:
        if regression:
            model = DecisionTreeRegressor(min_samples_leaf=size, random_state=0)
            return model.fit(x, y).predict(unseen)
        model = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=size, random_state=0)
        return model.fit(x, y).predict_proba(unseen)[:, 1]

    grid: dict[str, list[float]] = {}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for name, encoder in encoders.items():
            coder = make_column_transformer((encoder, text), remainder="passthrough")
            for split in splits:
                train, test = (
                    part.select(features.columns).with_columns(
                        pl.col(text).cast(pl.String).fill_null("")
                    )
                    for part in split
                )
                arrays = coder.fit_transform(train), split[0][target], coder.transform(test)
                jobs = {size: pool.submit(answers, size, *arrays) for size in LEAF_SIZES}
                for size, job in jobs.items():
                    grid.setdefault(f"min_samples_leaf={size}{name}", []).extend(job.result())
    return grid


NOISE_TARGETS: dict[str, Callable[[np.random.Generator, int], Any]] = {
    "2 classes": lambda random, rows: random.integers(2, size=rows),
    "5 classes": lambda random, rows: random.integers(5, size=rows),
    "Gaussian": lambda random, rows: random.normal(size=rows),
    "lognormal": lambda random, rows: random.lognormal(size=rows),
}


def noise(scale: float) -> Iterator[str]:
    """Share of seeds that give a single leaf on pure noise (8 float and 2 string columns)"""
    yield heading("target", "rows", "seeds", "unweighted", "weighted", "both at least 90%")
    for name, draw in NOISE_TARGETS.items():
        for rows, seeds in ((1_000, 100), (10_000, 40)):
            single: dict[str | None, list[bool]] = {None: [], "w": []}
            for seed in range(max(2, int(seeds * scale))):
                random = np.random.default_rng([seed, rows])
                frame = _frame(random.normal(size=(rows, 8)), draw(random, rows)).with_columns(
                    few=pl.Series(random.integers(4, size=rows)).cast(pl.String),
                    many=pl.Series(random.integers(50, size=rows)).cast(pl.String),
                )
                single[None].append(leaves(pe.fit(frame, "y")) == 1)
                frame = frame.with_columns(w=random.lognormal(size=rows))
                single["w"].append(leaves(pe.fit(frame, "y", weight="w")) == 1)
            shares = [fmean(each) for each in single.values()]
            cells = (f"{share:.0%}" for share in shares)
            yield line(name, rows, len(single["w"]), *cells, verdict(min(shares) >= 0.9))


def leaves(tree: pe.Tree) -> int:
    return int(tree.nodes["is_leaf"].sum())


def _frame(x: Any, y: Any) -> pl.DataFrame:
    return pl.DataFrame({f"x{j}": column for j, column in enumerate(x.T)} | {"y": y})


def main() -> None:
    parts = {"reference": reference_sets, "held-out": held_out, "noise": noise}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--scale", type=float, default=1.0, help="fewer rows and seeds, for a try")
    arguments = parser.parse_args()
    for name in arguments.only:
        print(f"\n## {parts[name].__doc__}\n")
        for text in parts[name](arguments.scale):
            print(text, flush=True)


if __name__ == "__main__":
    main()
