"""What other rows say about a tree's nodes: the totals of the rows that pass through each."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from plentropy._core.columns import column, is_missing
from plentropy.errors import DataError, require_columns
from plentropy.grow.options import Options
from plentropy.grow.plan import Plan
from plentropy.grow.survey import usable
from plentropy.io.sources import Data, scan
from plentropy.nodes.model import Node
from plentropy.nodes.schema import NodeTable
from plentropy.predict.walk import ends


@dataclass(slots=True)
class Visit:
    """Sums over some rows. Regression keeps them about `centre`, so no digits are lost."""

    totals: list[float]
    """Weight per class, then that of labels the tree has never seen; or the one total weight."""
    rows: float = 0.0
    weight_squares: float = 0.0
    centre: float = 0.0
    spread: float = 0.0

    def add(self, other: Visit) -> None:
        mine, theirs = sum(self.totals), sum(other.totals)
        if theirs:
            step = other.centre - self.centre
            self.spread += other.spread + step * step * mine / (mine + theirs) * theirs
            self.centre = self.centre + step * theirs / (mine + theirs) if mine else other.centre
            self.totals = [a + b for a, b in zip(self.totals, other.totals, strict=True)]
            self.rows += other.rows
            self.weight_squares += other.weight_squares

    def risk(self, node: Node, *, regression: bool) -> float:
        """The errors, or the squared error, of giving these rows the node's answer."""
        if regression:
            return self.spread + self.totals[0] * (self.centre - node.answer[0]) ** 2
        return sum(self.totals) - self.totals[node.label]


def labelled_rows(
    table: NodeTable, data: Data, weight: str | None, count: str | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The usable rows' features, and their outcomes: target (a class's position), rows, weight."""
    header = table.header
    source = scan(data, dtypes={**table.features, header.target: header.target_dtype})
    schema = source.collect_schema()
    amounts = [name for name in (weight, count) if name is not None]
    require_columns([header.target, *table.features, *amounts], schema)
    frame = source.select(map(column, {header.target, *table.features, *amounts})).collect()
    plan = Plan(
        header.target,
        Options(weight=weight, count=count),
        schema,
        header.classes is None,
        [],
        [],
        {},
    )
    outcome = usable(frame.select(*plan.outcome(), row=pl.row_index()), plan).outcome
    if outcome.is_empty():
        raise DataError(f"There is no row with a known {header.target!r}. Check the data.")
    target, factor = outcome["target"], pl.lit(1.0)
    if (classes := header.classes) is not None:
        labels = pl.lit(target).cast(classes.dtype, strict=False)
        positions = labels.replace_strict(classes, range(len(classes)), default=len(classes))
        target = pl.select(positions).to_series()
        factor = pl.lit(pl.Series([*(header.class_weights or [1.0] * len(classes)), 1.0])[target])
    rows = pl.col("rows") if count else pl.lit(1.0)
    each = factor * pl.col("weight") if weight else factor
    return frame[outcome["row"]], outcome.select(target=target, rows=rows, weight=each * rows)


def visits(
    table: NodeTable, nodes: dict[int, Node], features: pl.DataFrame, outcome: pl.DataFrame
) -> tuple[dict[Node, Visit], dict[Node, Visit]]:
    """Per node, the rows that reach it, and those that stop there."""
    classes = table.header.classes
    width = 1 if classes is None else len(classes) + 1
    ended = ends(table, features)
    pieces = outcome[ended["row"]].with_columns(
        pl.col("rows", "weight") * ended["share"], ended["node_id"]
    )
    weight, target = pl.col("weight"), pl.col("target")
    mean = target.first() + (weight * (target - target.first())).sum() / weight.sum()
    sums = pieces.group_by("node_id", label=target if classes is not None else pl.lit(0)).agg(
        weight.sum(),
        pl.sum("rows"),
        squares=(weight**2 / pl.col("rows")).sum(),
        centre=mean if classes is None else 0.0,
        spread=(weight * (target - mean) ** 2).sum() if classes is None else 0.0,
    )
    stopping = {node: Visit([0.0] * width) for node in nodes.values()}
    for node_id, label, total, *rest in sums.sort("node_id", "label").iter_rows():
        totals = [0.0] * width
        totals[label] = total
        stopping[nodes[node_id]].add(Visit(totals, *rest))
    reaching: dict[Node, Visit] = {}
    for node in reversed(nodes.values()):
        reaching[node] = Visit([0.0] * width)
        for visit in (stopping[node], *(reaching[child] for child in node.children)):
            reaching[node].add(visit)
    return reaching, stopping


def missing_share(features: pl.DataFrame, rows: pl.Series, name: str) -> float:
    lacking = features.select(is_missing(column(name), features.schema[name])).to_series()
    return float(rows.filter(lacking).sum()) / float(rows.sum())
