"""Which flights arrive late? Fit on January to September, then score the rest of the year twice.

Run it with `make demo`, or `python -m pipelines.flights [OUTPUT_FOLDER]`.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

import plentropy as pe
from pipelines.flights_data import load_flights
from plentropy.show.terminal import print_frame

LAST_TRAINING_MONTH = 9
TOP_RULES = """
SELECT probabilities[list_position(classes, true)] AS late, nodes.rows AS flights, rule
FROM rules JOIN nodes USING (node_id)
WHERE flights >= 500
ORDER BY late DESC
LIMIT 5
"""


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    earlier, later = folder / "flights_earlier.parquet", folder / "flights_later.parquet"
    model, scored = folder / "flights_tree.parquet", folder / "flights_scored.parquet"

    flights = load_flights()
    is_earlier = pl.col("month") <= LAST_TRAINING_MONTH
    flights.filter(is_earlier).write_parquet(earlier)
    flights.filter(~is_earlier).write_parquet(later)

    print("What tells most about a late arrival, January to September\n")
    ranking = pe.rank_features(earlier, "late", exclude="month")
    print_frame(ranking.select("feature", "gain", "adjusted_gain").head(5).collect())

    # The months to come are not among those seen, so the month itself can teach nothing.
    # Flights of one hour share their weather, so a large tree would learn single storms by heart.
    pe.fit(earlier, "late", exclude="month", max_leaves=24).save(model)
    tree = pe.load(model)
    print(f"\n{tree.to_text(max_depth=2)}")

    print("\nOctober to December\n")
    print(pe.score(tree, later, scored, probabilities=True, node_id=True))
    quality = tree.evaluate(later).row(0, named=True)
    loss, constant = quality["log_loss"], quality["constant_log_loss"]
    print(f"Log loss {loss:.4f}, against {constant:.4f} for a constant. AUC {quality['auc']:.3f}.")
    if not loss < constant:
        sys.exit("The tree does not beat a constant.")

    with pe.connect(tree) as database:
        database.read_parquet(str(later)).create_view("flights")
        in_sql = database.sql(tree.to_sql("flights", probabilities=True, node_id=True)).pl()
        assert_frame_equal(pl.read_parquet(scored), in_sql, check_dtypes=False, rel_tol=1e-9)
        print(f"DuckDB agrees with Polars on all {in_sql.height:,} flights.")

        print("\nThe rules with the most late flights, by SQL\n")
        print_frame(database.sql(TOP_RULES).pl())
    print(f"\nThe tree is {model}. Try: plentropy show {model} --html {folder / 'flights.html'}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("out"), help="for the outputs")
    main(parser.parse_args().folder)
