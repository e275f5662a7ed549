"""How the model does on the page's data: its measures, segments, cut-offs and calibration."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from plentropy._core.roles import class_names
from plentropy.io.sources import Data, scan
from plentropy.measures.formulas import TIE
from plentropy.nodes.labels import labels_of
from plentropy.predict.curves import calibration, gains
from plentropy.predict.evaluation import evaluate
from plentropy.revise.segments import segments
from plentropy.show.outline import Outline
from plentropy.show.words import amount, counted, fixed, number, percent, printable

MOST_CUTOFFS, MOST_DOTS = 200, 200
MEASURES = {
    "auc": "AUC",
    "ks": "KS",
    "log_loss": "Log loss",
    "accuracy": "Accuracy",
    "cost": "Mean cost",
    "deviance": "Deviance",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
}


class Evidence:
    """Without data there are only the training figures of the segments."""

    def __init__(self, outline: Outline, data: Data | None) -> None:
        self.table, self.reading, self.data = outline.table, outline.reading, data
        header, shown = self.table.header, self.reading.shown
        self.positive = None
        if header.classes is not None and shown is not None:
            self.positive = class_names(header.classes)[shown]
        # The fit's answers are of weighted rows, so they are judged on weighted rows.
        weight = header.options.get("weight")
        is_given = weight is not None and data is not None and weight in scan(data).collect_schema()
        self.weight: str | None = weight if is_given else None

    @cached_property
    def _measured(self) -> dict[str, Any]:
        assert self.data is not None
        found = evaluate(self.table, self.data, positive=self.positive, weight=self.weight)
        return found.row(0, named=True)

    def hint(self) -> str:
        if self.data is None:
            return ""
        weighted = f", weighted by {printable(self.weight)}" if self.weight else ""
        words = f"On the {counted(self._measured['rows'], 'row')} given to the page{weighted}."
        words += " Rows that the model was trained on make it look better than it is."
        if self.reading.names and self.positive is None:
            words += " For gains and cut-offs, name a class: relabel(positive=) or --positive."
        return words

    def measures(self) -> list[tuple[str, str, str]]:
        """Each one's name and value, and the best constant's."""
        found = {} if self.data is None else self._measured

        def written(key: str, whose: str = "") -> str:
            value = found.get(whose + key)
            if value is None or not math.isfinite(value):
                return ""
            if key in ("auc", "ks", "r2"):
                return fixed(value, 3)
            return percent(value, 1) if key == "accuracy" else number(value, 3)

        rows = [(name, written(key), written(key, "constant_")) for key, name in MEASURES.items()]
        return [row for row in rows if row[1]]

    @cached_property
    def _segments(self) -> pl.DataFrame:
        found = segments(self.table, self.data, self.positive, None, self.weight, None)
        figures = pl.col(pl.Float64)
        return found.with_columns(pl.when(figures.is_finite()).then(figures))

    def segments(self) -> dict[str, Any] | None:
        if self.table.is_sum:
            return None
        text, has_data = self.reading.text, self.data is not None
        written: dict[str, Callable[[float], str]] = {
            "rows": amount,
            "share": percent,
            **({"share_shift": lambda shift: fixed(100 * shift, 1, "+")} if has_data else {}),
            "expected": text,
            "observed": text,
            "lower": text,
            "upper": text,
            "lift": lambda lift: fixed(lift, 2),
        }
        rows = [
            {
                "id": row["node_id"],
                "heldUp": row["held_up"],
                **{
                    key: (row[key], "" if row[key] is None else write(row[key]))
                    for key, write in written.items()
                },
            }
            for row in self._segments.iter_rows(named=True)
        ]
        source = "the page's data" if has_data else "the training rows"
        hint = f"Each leaf with {self.reading.meaning}, and the one observed in {source}."
        hint += " On the interval, the tick is the prediction."
        hint += " Shares are of the exposure." * self.table.header.is_poisson
        if has_data:
            hint += " Shift is the change in share since training, in points."
            hint += " A leaf held up unless it is further off than chance would allow."
        return {"rows": rows, "hasData": has_data, "hint": hint}

    def cutoffs(self) -> dict[str, Any] | None:
        if self.data is None or self.reading.shown is None:
            return None
        found = gains(self.table, self.data, positive=self.positive, weight=self.weight)
        if found["captured"].has_nulls():
            return None
        marks = {
            "The model's labels": self._own_cutoff(found["cutoff"]),
            "Largest KS": found["ks"].arg_max(),
            "Least cost" if self.table.header.costs else "Fewest errors": self._cheapest(found),
        }
        marked = {name: row for name, row in marks.items() if row is not None}
        reached = (pl.col("share") * MOST_CUTOFFS).floor()
        kept = found.with_row_index("row").with_columns(next=pl.col("cutoff").shift(-1))
        if found.height > MOST_CUTOFFS:
            kept = kept.filter(
                reached.is_first_distinct() | pl.col("row").is_in([*marked.values()])
            )
        name = self.reading.names[self.reading.shown]
        return {
            "name": name,
            "points": [self._cutoff(row) for row in kept.iter_rows(named=True)],
            "marks": [(words, kept["row"].index_of(row)) for words, row in marked.items()],
        }

    def _own_cutoff(self, cutoffs: pl.Series) -> int | None:
        """The last row of the gains that the model's labels take, where a cut-off decides them."""
        header, shown, chances = self.table.header, self.reading.shown, cutoffs.to_numpy()
        if len(self.reading.names) == 2:
            both = np.column_stack([1 - chances, chances] if shown else [chances, 1 - chances])
            is_taken = labels_of(both, header) == shown
        else:
            is_taken = chances >= (math.inf if header.cutoff is None else header.cutoff * (1 - TIE))
        return int(is_taken.sum()) - 1 if is_taken[0] else None

    def _cheapest(self, found: pl.DataFrame) -> int | None:
        """None where it may be cheaper still to take no row, for which the gains have no figure."""
        shown, rate = self.reading.shown, found["precision"][-1]
        if shown is None or len(self.reading.names) != 2:
            return None
        costs = np.array(self.table.header.costs or 1 - np.eye(2))[:, 1 - shown]
        of_none = rate * costs[shown] + (1 - rate) * costs[1 - shown]
        return found["cost"].arg_min() if (found["cost"] <= of_none).any() else None

    def _cutoff(self, row: dict[str, Any]) -> dict[str, Any]:
        header, below = self.table.header, row["next"]
        familiar = [each for each in (header.cutoff, 0.5) if each is not None]
        cutoff = _plainest(below, row["cutoff"], familiar)
        assert header.classes is not None and self.reading.shown is not None
        label = header.classes[self.reading.shown]
        label = label if isinstance(label, int | float) else self.positive
        return {
            "cutoff": cutoff,
            "x": row["share"],
            "y": row["captured"],
            "words": f"{100 * cutoff:.12g}%",
            "figures": [
                ("Rows taken", amount(row["rows"])),
                ("Share taken", percent(row["share"], 1)),
                ("Captured", percent(row["captured"], 1)),
                ("Precision", percent(row["precision"], 1)),
                ("Lift", fixed(row["lift"], 2)),
                ("Mean cost", number(row["cost"], 3))
                if header.costs
                else ("Errors", percent(row["cost"], 1)),
            ],
            "call": printable(f"tree.relabel(cutoff={cutoff!r}, positive={label!r})"),
        }

    def calibration(self) -> dict[str, Any] | None:
        """By bins of one class's probability, or else by leaf."""
        if self.data is None or (self.positive is None and self.table.is_sum):
            return None
        if self.positive is None:
            found = self._segments.rename({"expected": "predicted"}).drop_nulls("observed")
            found, each = found.top_k(MOST_DOTS, by=["share", "node_id"]), "a leaf"
        else:
            found = calibration(self.table, self.data, positive=self.positive, weight=self.weight)
            each = "a bin of rows"
        is_share = bool(self.reading.names)
        text = (lambda share: percent(share, 1)) if is_share else self.reading.text
        dots = [
            {
                "x": predicted,
                "y": observed,
                "share": share,
                "words": f"{counted(rows, 'row')}: predicted {text(predicted)}, "
                f"observed {text(observed)}",
            }
            for predicted, observed, share, rows in found.select(
                "predicted", "observed", "share", "rows"
            ).iter_rows()
        ]
        hint = f"Each dot is {each}. On the dashed line, the prediction is right on average."
        return {"dots": dots, "isShare": is_share, "hint": hint}


def _plainest(below: float | None, cutoff: float, familiar: list[float]) -> float:
    """A familiar or short number that takes the same rows: above `below`, and up to `cutoff`."""
    short = (math.floor(cutoff * 10**decimals) / 10**decimals for decimals in range(16))
    floor = -1.0 if below is None else below
    fitting = (each for each in (*familiar, *short) if floor < each * (1 - TIE) <= cutoff)
    return next(fitting, cutoff)
