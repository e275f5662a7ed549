"""How good the default tree and sums are: `python -m benchmarks.accuracy`. Nothing is timed."""

from __future__ import annotations

import argparse
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import polars as pl

import plentropy as pe
from benchmarks import accuracy_models as models
from benchmarks import accuracy_tables as tables
from benchmarks.accuracy_chart import draw
from benchmarks.accuracy_trials import Trials
from benchmarks.markdown import heading, line

FOLDS = 10
REFERENCE_PEERS = {
    "rpart_cv_min": "rpart, cross-validated",
    "j48": "J48",
    "c50": "C5.0",
    "sklearn": "scikit-learn",
}
SIZES = (4, 8, 16, 32)
NOISE_TARGETS: dict[str, Callable[[np.random.Generator, int], Any]] = {
    "2 classes": lambda random, rows: random.integers(2, size=rows),
    "5 classes": lambda random, rows: random.integers(5, size=rows),
    "Gaussian": lambda random, rows: random.normal(size=rows),
    "lognormal": lambda random, rows: random.lognormal(size=rows),
}


@dataclass
class Run:
    trials: Trials
    scale: float
    chart: Path | None

    def some(self, named: Iterable[tuple[str, pl.DataFrame]]) -> Iterator[tuple[str, pl.DataFrame]]:
        """In a trial run, the first tables only."""
        named = list(named)
        return iter(named[: max(1, round(len(named) * self.scale))])


def geometric_mean(ratios: Any) -> Any:
    return np.exp(np.log(ratios).mean(axis=0))


def _cells(ratios: Sequence[float]) -> list[str]:
    return [f"{ratio:.3f}" for ratio in ratios]


def _with_no_options(run: Run, named: Iterable[tuple[str, pl.DataFrame]]) -> Iterator[str]:
    sizes = ("splits: tree", "sum", "0.1.0", "LightGBM")
    yield heading(
        "table", "rows", *sizes, "loss: tree ÷ 0.1.0", "sum ÷ 0.1.0", "sum ÷ tree", "sum ÷ LightGBM"
    )
    ratios, counts = [], []
    for name, frame in run.some(named):
        result = partial(run.trials.result, name, tables.quarters(frame))
        tree, summed, first, boosted = all_four = [
            result(model) for model in ("fit", "fit_sum", "first", "lightgbm")
        ]
        counts.append([each.splits for each in all_four])
        ratios.append(
            [tree.loss / first.loss, *(summed.loss / each.loss for each in (first, tree, boosted))]
        )
        yield line(
            name, f"{frame.height:,}", *(f"{n:,.0f}" for n in counts[-1]), *_cells(ratios[-1])
        )
    for name, mean in (("geometric mean", geometric_mean), ("median", partial(np.median, axis=0))):
        yield line(f"**{name}**", "", *(f"{n:,.0f}" for n in mean(counts)), *_cells(mean(ratios)))
    leaves = np.array(counts) + 1
    yield f"\nLeaves, tree ÷ 0.1.0: {geometric_mean(leaves[:, 0] / leaves[:, 2]):.2f}"


def untuned(run: Run) -> Iterator[str]:
    """No options, on tables that no constant was tuned on"""
    return _with_no_options(run, tables.untuned())


def thirteen(run: Run) -> Iterator[str]:
    """No options, on the thirteen tables"""
    return _with_no_options(run, tables.named(tables.MEASURING))


def tuning(run: Run) -> Iterator[str]:
    """No options, on the tables for choosing constants"""
    return _with_no_options(run, tables.named(tables.TUNING))


def sizes(run: Run) -> Iterator[str]:
    """Loss by the most splits allowed, over that of early-stopped LightGBM"""
    rivals: dict[str, Callable[..., models.Result]] = {
        "plentropy, a sum": lambda result, most: result("fit_sum", max_splits=most),
        "plentropy, one tree": lambda result, most: result("fit", max_leaves=most + 1),
        "imodels, FIGS": lambda result, most: result("figs", splits=most),
        "scikit-learn, one tree": lambda result, most: result("sklearn", splits=most),
        "LightGBM, four splits a tree": lambda result, most: result("lightgbm", splits=most),
    }
    losses, against_first = [], []
    for name, frame in run.some(tables.named(tables.MEASURING)):
        every = partial(run.trials.result, name, quarters := tables.quarters(frame))
        first = every("first", max_leaves=SIZES[-1] + 1)
        against_first.append(every("fit_sum", max_splits=SIZES[-1]).loss / first.loss)
        result = partial(run.trials.result, name, quarters[:1])
        own = [[rival(result, most).loss for most in SIZES] for rival in rivals.values()]
        losses.append(np.array(own) / result("lightgbm").loss)
    curves = dict(zip(rivals, geometric_mean(losses), strict=True))
    yield heading("model", *(f"{most} splits" for most in SIZES))
    yield from (line(name, *_cells(curve)) for name, curve in curves.items())
    wins = sum(each[0, -1] < each[2, -1] for each in losses)
    yield f"\nAt {SIZES[-1]} splits, the sum beats FIGS on {wins} of {len(losses)} tables."
    yield f"Its loss ÷ 0.1.0's tree of that size: {geometric_mean(against_first):.3f}"
    if run.chart:
        draw(run.chart, SIZES, curves, "LightGBM, stopped early (thousands of splits)")


def scorecards(run: Run) -> Iterator[str]:
    """AUC of a scorecard"""
    yield heading("table", "plentropy", "cuts", "optbinning", "cuts")
    wanted = ("modeldata/credit_data", "modeldata/lending_club")
    for name, frame in run.some(tables.named([s for s in tables.MEASURING if s.name in wanted])):
        cells = []
        for scorecard in (models.our_scorecard, models.optbinning_scorecard):
            auc, cuts = np.mean([scorecard(*part) for part in tables.quarters(frame)], axis=0)
            cells += [f"{auc:.4f}", f"{cuts:.0f}"]
        yield line(name, *cells)


def later_flights(run: Run) -> Iterator[str]:
    """Late flights: learnt from January to September, and tried on the later months"""
    from pipelines.flights_data import load_flights

    flights = load_flights().drop_nulls("late").gather_every(max(1, round(1 / run.scale)))
    # The month is no feature, as the last three never occur in training.
    early, flights = flights["month"] <= 9, flights.drop("month")
    parts = [(flights.filter(early), flights.filter(~early))]
    yield heading("model", "splits", "log loss")
    for name, model, options in (
        ("a constant", "fit", {"max_depth": 0}),
        ("the default tree", "fit", {}),
        ("the default sum", "fit_sum", {}),
        ("0.1.0's default tree", "first", {}),
    ):
        result = run.trials.result(f"flights {flights.height}", parts, model, **options)
        yield line(name, f"{result.splits:,.0f}", f"{result.loss:.4f}")


def reference_sets(run: Run) -> Iterator[str]:
    """10-fold accuracy on the reference sets of 150 rows or more"""
    if not os.environ.get("PLENTROPY_REFERENCE"):
        yield "Skipped: PLENTROPY_REFERENCE is not set."
        return
    yield heading("table", "rows", "tree", "sum", *REFERENCE_PEERS.values())
    table, fold = [], pl.int_range(pl.len()) % FOLDS
    paths = sorted(Path(os.environ["PLENTROPY_REFERENCE"]).glob("*/accuracy.json"))
    frames = {path: pl.read_parquet(path.with_name("data.parquet")) for path in paths}
    for path, frame in run.some(each for each in frames.items() if each[1].height >= 150):
        target, right = frame.columns[-1], np.zeros(2)
        for k in range(FOLDS):
            for at, fit in enumerate((pe.fit, pe.fit_sum)):
                is_right = fit(frame.filter(fold != k), target).predict() == pl.col(target)
                right[at] += frame.filter(fold == k).select(is_right.sum()).item()
        known = json.loads(path.read_text())
        table.append([*right / frame.height, *(known[peer] for peer in REFERENCE_PEERS)])
        yield line(path.parent.name, f"{frame.height:,}", *(f"{each:.1%}" for each in table[-1]))
    yield line("**mean**", "", *(f"{mean:.2%}" for mean in np.mean(table, axis=0)))


def noise(run: Run) -> Iterator[str]:
    """Share of seeds that give no split on pure noise (8 float and 2 string columns)"""
    yield heading("target", "rows", "seeds", "tree", "weighted", "sum", "weighted")
    for name, drawn in NOISE_TARGETS.items():
        for rows, seeds in ((1_000, 50), (10_000, 20)):
            constant = []
            for seed in range(max(2, int(seeds * run.scale))):
                random = np.random.default_rng([seed, rows])
                frame = pl.DataFrame(random.normal(size=(rows, 8))).with_columns(
                    y=drawn(random, rows),
                    few=pl.Series(random.integers(4, size=rows)).cast(pl.String),
                    many=pl.Series(random.integers(50, size=rows)).cast(pl.String),
                )
                weighted = frame.with_columns(w=random.lognormal(size=rows))
                constant.append(
                    [
                        fit(data, "y", weight=weight).nodes.height == 1
                        for fit in (pe.fit, pe.fit_sum)
                        for data, weight in ((frame, None), (weighted, "w"))
                    ]
                )
            shares = (f"{fmean(each):.0%}" for each in zip(*constant, strict=True))
            yield line(name, f"{rows:,}", len(constant), *shares)


def main() -> None:
    parts = {
        "untuned": untuned,
        "thirteen": thirteen,
        "sizes": sizes,
        "scorecards": scorecards,
        "flights": later_flights,
        "reference": reference_sets,
        "noise": noise,
    }
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*parts, "tuning"], default=list(parts))
    parser.add_argument("--scale", type=float, default=1.0, help="fewer tables and seeds, to try")
    parser.add_argument("--first-release", type=Path, help="a checkout of 0.1.0, to compare with")
    parser.add_argument("--cache", type=Path, help="a JSON file that keeps the peers' results")
    parser.add_argument("--chart", type=Path, help="where to draw loss against splits")
    given = parser.parse_args()
    run = Run(Trials(given.first_release, given.cache), given.scale, given.chart)
    for name in given.only:
        part = parts.get(name, tuning)
        print(f"\n## {part.__doc__}\n")
        for text in part(run):
            print(text, flush=True)


if __name__ == "__main__":
    main()
