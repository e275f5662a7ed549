"""The splits that lost: every feature's best test at nodes of a fitted tree."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import polars as pl

from plentropy._core.columns import column
from plentropy._core.series import replaced
from plentropy.errors import DataError, OptionError, require_columns
from plentropy.grow.blocks import search
from plentropy.grow.buds import describe
from plentropy.grow.encode import encode
from plentropy.grow.level import Level
from plentropy.grow.options import Options
from plentropy.grow.plan import make_plan
from plentropy.grow.problem import make_problem
from plentropy.grow.ranking import RANKING, ranked_splits
from plentropy.grow.sorted_search import SortedSearch
from plentropy.grow.stores.memory import MemoryStore, Part
from plentropy.grow.survey import survey, usable
from plentropy.io.sources import Data, scan
from plentropy.nodes.schema import NodeTable
from plentropy.predict.walk import ends


def alternatives(table: NodeTable, data: Data, node: int) -> pl.DataFrame:
    found = all_alternatives(table, data, [node])
    if found.is_empty():
        raise DataError(f"No row of the data reaches node {node}, or there is no feature to try.")
    return found.drop("node_id")


def all_alternatives(table: NodeTable, data: Data, node_ids: Sequence[int]) -> pl.DataFrame:
    """The nodes compete as they did in the fit, under its options. Unreached ones are left out."""
    header = table.header
    source = scan(data, dtypes={**table.features, header.target: header.target_dtype})
    schema = source.collect_schema()
    require_columns([header.target, *table.features], schema)
    plan = make_plan(schema, header.target, _options_for(table, schema))
    frame = source.select(column(name) for name in {*plan.input_names, *table.features}).collect()
    batch = usable(plan.read(frame.lazy()).with_columns(row=pl.row_index()).collect(), plan)
    problem = make_problem(plan, survey(batch, plan))
    columns, entries = encode(batch, problem, None)

    pieces = ends(table, frame[batch.outcome["row"]]).join(_ancestors(table, node_ids), "node_id")
    pieces = pieces.group_by("slot", "row").agg(pl.sum("share")).sort("slot", "row")
    if pieces.is_empty():
        return pl.DataFrame(schema={"node_id": pl.Int64, **RANKING})
    entries = replaced(entries[pieces["row"]], slot=pieces["slot"])
    if (pieces["share"] < 1).any():
        scaled = {
            n: entries[n] * pieces["share"] for n in ("rows", "weight") if n in entries.columns
        }
        entries = replaced(entries, **({"rows": pieces["share"]} | scaled))
        problem = dataclasses.replace(problem, fractional=True)
    finder = SortedSearch(MemoryStore(Part(columns, entries)), problem)
    buds = describe(finder.store, problem)
    reached = pl.Series("node_id", [node_ids[bud.slot] for bud in buds], pl.Int64)
    level = Level(problem, buds)
    ranking = ranked_splits(level, search(level, finder.focus(buds), finder.ranks), finder.ranks)
    return ranking.select(reached[ranking["slot"]], *RANKING)


def _options_for(table: NodeTable, schema: pl.Schema) -> Options:
    known = {field.name for field in dataclasses.fields(Options)}
    options = {name: value for name, value in table.header.options.items() if name in known}
    features = [name for name in options.get("features") or table.features if name in schema]
    options |= {
        "features": features,
        "over": None,
        "task": "regression" if table.header.classes is None else "classification",
        "monotone": {n: d for n, d in (options.get("monotone") or {}).items() if n in features},
        **{name: None for name in ("weight", "count") if options.get(name) not in schema},
    }
    return Options(**options)


def _ancestors(table: NodeTable, node_ids: Sequence[int]) -> pl.DataFrame:
    """Pair every node with the place in `node_ids` of each that lies on its path."""
    slots = {node_id: slot for slot, node_id in enumerate(node_ids)}
    above: dict[int | None, list[int]] = {None: []}
    for node_id, parent_id in table.frame.select("node_id", "parent_id").iter_rows():
        above[node_id] = (
            [*above[parent_id], slots[node_id]] if node_id in slots else above[parent_id]
        )
    if absent := [node_id for node_id in node_ids if node_id not in above]:
        raise OptionError(f"The tree has no node {absent[0]!r}. See tree.nodes['node_id'].")
    pairs = [(node_id, slot) for node_id, path in above.items() for slot in path]
    return pl.DataFrame(pairs, schema={"node_id": pl.Int64, "slot": pl.UInt32}, orient="row")
