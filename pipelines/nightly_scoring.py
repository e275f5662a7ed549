"""A nightly job: score each partition that has arrived, and hold back one whose feed is broken.

Run it with `python -m pipelines.nightly_scoring [OUTPUT_FOLDER]`. `score_arrivals` is the job;
the rest plays three nights of it on the New York flights.
"""

from __future__ import annotations

import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import polars as pl

import plentropy as pe
from pipelines.flights_data import load_flights
from plentropy.errors import BrokenFeedError

LAST_TRAINING_MONTH = 9


def score_arrivals(model: Path, inbox: Path, scores: Path, log: Path) -> list[str]:
    """Score the partitions of `inbox` that `scores` lacks. Return those that were held back."""
    tree, held = pe.load(model), []
    scores.mkdir(exist_ok=True)
    for partition in sorted(inbox.glob("month=*")):
        output = scores / partition.name
        # A run publishes a whole partition or nothing, so one that exists is done.
        if output.exists():
            continue
        try:
            summary = pe.score(
                tree, partition, output, partitioned=True, probabilities=True, tree_id=True
            )
        except BrokenFeedError as error:
            print(f"{partition.name}: {error}")
            held.append(partition.name)
            continue
        print(summary)
        with log.open("a", encoding="utf-8") as lines:
            lines.write(json.dumps(asdict(summary)) + "\n")
    return held


def deliver(flights: pl.DataFrame, month: int, inbox: Path) -> None:
    """Write a month as an upstream system would: a file per airport, with no outcome yet."""
    for (origin,), rows in flights.filter(month=month).group_by("origin"):
        path = inbox / f"month={month}" / f"origin={origin}" / "flights.parquet"
        rows.drop("month", "origin", "late").write_parquet(path, mkdir=True)


def main(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    home = Path(tempfile.mkdtemp(prefix="nightly-", dir=folder))
    model, inbox, scores = home / "tree.parquet", home / "inbox", home / "scores"

    flights = load_flights()
    earlier = flights.filter(pl.col("month") <= LAST_TRAINING_MONTH)
    tree = pe.fit(earlier, "late", exclude="month", max_depth=4)
    tree.save(model)

    lost = tree.importances()["feature"][0]
    damaged = flights.with_columns(pl.lit(None, flights.schema[lost]).alias(lost))
    nights = {
        "October arrives": [(flights, 10)],
        f"November arrives without {lost}": [(damaged, 11)],
        "November is sent again, with December": [(flights, 11), (flights, 12)],
    }
    for news, deliveries in nights.items():
        print(f"\n{news}\n")
        for rows, month in deliveries:
            deliver(rows, month, inbox)
        held = score_arrivals(model, inbox, scores, home / "runs.jsonl")
    if held:
        sys.exit(f"Still held back: {', '.join(held)}.")
    print(f"\nThe scores are in {scores}.")
    return home


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "out"))
