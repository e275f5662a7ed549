"""Which flights arrive late? Fit a tree and a sum on nine months, and score the other three.

Run it with `make demo`, or `python -m pipelines.flights [OUTPUT_FOLDER]`.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

import duckdb
import polars as pl
from polars.testing import assert_frame_equal

import plentropy as pe
from pipelines.flights_data import load_flights
from plentropy.show.terminal import print_frame

LAST_TRAINING_MONTH = 9
TOP_RULES = """
SELECT round(probabilities[list_position(classes, true)], 3) AS late, nodes.rows AS flights, rule
FROM rules JOIN nodes USING (node_id)
WHERE flights >= 500
ORDER BY late DESC
LIMIT 5
"""


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    earlier, later = folder / "flights_earlier.parquet", folder / "flights_later.parquet"

    flights = load_flights()
    is_earlier = pl.col("month") <= LAST_TRAINING_MONTH
    # The months to come are not among those seen, so the month itself can teach nothing.
    flights.filter(is_earlier).drop("month").write_parquet(earlier)
    flights.filter(~is_earlier).write_parquet(later)

    print("What tells most about a late arrival, January to September\n")
    ranking = pe.rank_features(earlier, "late")
    print_frame(ranking.select("feature", "gain", "adjusted_gain").head(5).collect())

    models = {"tree": pe.fit(earlier, "late"), "sum": pe.fit_sum(earlier, "late")}
    for name, model in models.items():
        model.save(folder / f"flights_{name}.parquet")
        print(f"\n{model}")
    for name, model in models.items():
        print(f"\nThe {name}, October to December\n")
        score_twice(model, later, folder / f"flights_{name}_scored.parquet")

    print("\nThe tree's rules with the most late flights, by SQL\n")
    with pe.connect(models["tree"]) as database:
        print_frame(database.sql(TOP_RULES).pl())
    saved, page = folder / "flights_tree.parquet", folder / "flights.html"
    print(f"\nBoth models are in {folder}. Try: plentropy show {saved} --html {page}")


def score_twice(model: pe.Tree, flights: Path, scored: Path) -> None:
    print(pe.score(model, flights, scored, probabilities=True))
    quality = model.evaluate(flights).row(0, named=True)
    loss, constant = quality["log_loss"], quality["constant_log_loss"]
    print(f"Log loss {loss:.4f}, against {constant:.4f} for a constant. AUC {quality['auc']:.3f}.")
    if not loss < constant:
        sys.exit("The model does not beat a constant.")

    with duckdb.connect() as database:
        database.read_parquet(str(flights)).create_view("flights")
        in_sql = database.sql(model.to_sql("flights", probabilities=True)).pl()
    assert_frame_equal(pl.read_parquet(scored), in_sql, check_dtypes=False, rel_tol=1e-9)
    print(f"DuckDB agrees with Polars on all {in_sql.height:,} flights.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("out"), help="for the outputs")
    main(parser.parse_args().folder)
