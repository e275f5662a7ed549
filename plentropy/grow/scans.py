"""What the binned search asks of one partition after counting: refine and route."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import polars as pl

from plentropy.grow.buds import Split
from plentropy.grow.counting import Layout
from plentropy.grow.entries import count_classes, descend, measures_of, replaced, select, spans
from plentropy.grow.stores.memory import Part
from plentropy.grow.tally import filled, indices, stacked
from plentropy.parallel import in_threads

Result = TypeVar("Result")


def _in_cells(
    part: Part,
    slots: list[int],
    cells: pl.DataFrame,
    layout: Layout,
    fine: bool,
    use: Callable[[int, pl.DataFrame], Result],
) -> list[Result]:
    """Call `use` with each feature and its entries in `cells` (cell, slot, feature, bin)."""
    entries = select(part.entries, slots)
    starts, ends = (bound.to_list() for bound in spans(entries, range(len(slots))))
    columns = indices(entries.height), entries["row"], entries["slot"]

    def of(wanted: pl.DataFrame) -> Result:
        feature = wanted["feature"][0]
        step = layout.steps[feature]
        unit = 1 if fine else step
        width = layout.sizes[feature] * step // unit
        lookup = filled(0, len(slots) * width, pl.UInt32)
        lookup.scatter(wanted["slot"] * width + wanted["bin"] // unit, wanted["cell"] + 1)
        nodes = list(dict.fromkeys(wanted["slot"].to_list()))
        at, row, slot = (
            whole
            if len(nodes) == len(slots)
            else stacked([whole.slice(starts[n], ends[n] - starts[n]) for n in nodes])
            for whole in columns
        )
        bins = part.columns.bins[feature][row]
        cell = lookup[slot * width + (bins // unit if unit > 1 else bins).cast(pl.UInt32)]
        hit = cell > 0
        inside = entries[at.filter(hit)]
        return use(feature, replaced(inside, cell=cell.filter(hit) - 1, bin=bins.filter(hit)))

    return in_threads(of, cells.partition_by("feature"))


def count_finer(
    part: Part, slots: list[int], centres: pl.Series | None, cells: pl.DataFrame, layout: Layout
) -> pl.DataFrame:
    """Count the entries of some coarse bins by fine bin and class."""
    stride = max(layout.steps.values())

    def of(feature: int, inside: pl.DataFrame) -> pl.DataFrame:
        within = (inside["bin"] % layout.steps[feature]).cast(pl.UInt64)
        place = inside["cell"].cast(pl.UInt64) * stride + within
        measures = measures_of(inside, centres, squares=True)
        return count_classes([place], inside, measures, layout.classes)

    return pl.concat(_in_cells(part, slots, cells, layout, False, of))


def fetch(
    part: Part, slots: list[int], cells: pl.DataFrame, layout: Layout, fine: bool
) -> list[pl.DataFrame]:
    """Per feature, the entries of some bins with their values."""

    def with_values(feature: int, inside: pl.DataFrame) -> pl.DataFrame:
        return replaced(inside, value=part.columns.values[feature][inside["row"]]).drop(
            "row", "bin"
        )

    return _in_cells(part, slots, cells, layout, fine, with_values)


def route(
    part: Part, slots: list[int], splits: Sequence[Split], multiway: bool
) -> list[tuple[Any, Any]]:
    """Send entries down. Return, per split, the largest value left and the smallest right."""
    entries = select(part.entries, slots)
    starts, ends = (bound.to_list() for bound in spans(entries, range(len(slots))))
    all_rows = entries["row"]

    def of(slot: int) -> tuple[pl.Series, tuple[Any, Any]]:
        split, rows = splits[slot], all_rows.slice(starts[slot], ends[slot] - starts[slot])
        values = part.columns.values[split.feature][rows]
        if split.codes:
            return values.is_in(pl.Series(split.codes[1], dtype=values.dtype).implode()), _NO_VALUES
        if split.bin is not None:
            above = part.columns.bins[split.feature][rows] > split.bin
        elif split.lower is not None:
            above = (values > pl.Series([split.lower], dtype=values.dtype)).fill_null(False)
        else:
            return values.cast(pl.UInt32), _NO_VALUES
        neighbours = values.filter(~above).max(), values.filter(above).min()
        if multiway:
            return values.is_not_null().cast(pl.UInt32) + above.cast(pl.UInt32), neighbours
        return above if split.missing_left else above | values.is_null(), neighbours

    routed = in_threads(of, range(len(slots)), worthwhile=entries.height > 20_000 * len(slots))
    part.entries = descend(entries, stacked([branch for branch, _ in routed]), len(slots))
    return [neighbours for _, neighbours in routed]


_NO_VALUES = (None, None)
