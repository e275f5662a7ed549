"""Store the bins of the first quarter's flights, then check each later month against them.

Run it with `python -m pipelines.drift_monitor [OUTPUT_FOLDER]`.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import polars as pl

import plentropy as pe
from pipelines.flights_data import load_flights
from plentropy.show.terminal import print_frame

LAST_REFERENCE_MONTH = 3
LARGE_SHIFT = 0.25


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    flights, stored = load_flights(), folder / "flights_bins.parquet"
    is_reference = pl.col("month") <= LAST_REFERENCE_MONTH
    pe.quantile_bins(flights.filter(is_reference), exclude="month").save(stored)

    # From here on the reference rows are not needed.
    drift = pe.drift(pe.Bins(stored), flights.filter(~is_reference), over="month").collect()
    drift.write_parquet(folder / "flights_drift.parquet")
    pe.plot_drift(drift).save(folder / "flights_drift.html")

    print(f"Columns whose PSI against the first quarter is above {LARGE_SHIFT}:")
    alarms = drift.filter(pl.col("psi") > LARGE_SHIFT).group_by("month", maintain_order=True)
    print_frame(alarms.agg(largest_psi=pl.max("psi"), columns=pl.col("column").str.join(", ")))
    print(f"The bins, every figure and a heat map are in {folder}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("out"))
    main(parser.parse_args().folder)
