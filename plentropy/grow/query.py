"""One node's aggregation query, and the builder that issues it once per node."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Sequence

import polars as pl

from plentropy._core.series import filled, indices, replaced
from plentropy._core.threads import in_threads
from plentropy.grow.blocks import search
from plentropy.grow.buds import Bud, Split, describe
from plentropy.grow.cuts import Found
from plentropy.grow.encode import Columns, entries_of, feature_values
from plentropy.grow.entries import spans
from plentropy.grow.level import Level
from plentropy.grow.plan import Plan
from plentropy.grow.policies import choose, policy_for
from plentropy.grow.problem import Problem, make_problem
from plentropy.grow.ranking import RANKING, ranked_splits
from plentropy.grow.ranks import Ranks
from plentropy.grow.sorted_search import SortedSearch
from plentropy.grow.stores.memory import MemoryStore, Part
from plentropy.grow.survey import distinct_values, survey, usable

OUTCOME = "outcome"
_CHOICE = pl.Schema(
    {
        "feature": pl.Int64(),
        **dict.fromkeys(("gain", "missing", "price"), pl.Float64()),
        "missing_left": pl.Boolean(),
        **dict.fromkeys(("lower", "upper"), pl.Int64()),
        "codes": pl.List(pl.List(pl.Int64)),
    }
)


def node_query(
    rows: pl.LazyFrame,
    features: Iterable[int],
    decide: Callable[[dict[str, pl.DataFrame]], pl.DataFrame],
    schema: pl.Schema,
) -> pl.LazyFrame:
    """Count the rows by value and outcome, once per feature, and let `decide` score the counts."""
    outcome = [name for name in rows.collect_schema() if not name.isdigit()]
    keys = {OUTCOME: outcome} | {str(at): [str(at), *outcome] for at in features}
    tables = [
        rows.group_by(by).len().select(pl.struct(pl.all()).implode().alias(name))
        for name, by in keys.items()
    ]

    def scored(counts: pl.DataFrame) -> pl.DataFrame:
        return in_threads(decide, [{name: counts[name][0].struct.unnest() for name in keys}])[0]

    return pl.concat(tables, how="horizontal").map_batches(scored, schema=schema)


def _repeated(counts: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """Fold the column "len" into the named amounts."""
    times = counts["len"].cast(pl.Float64)
    scaled = {name: counts[name] * times for name in names if name in counts.columns}
    return replaced(counts, **({"rows": times} | scaled)).drop("len")


def _search_counts(
    level: Level, tables: dict[int, tuple[pl.Series, pl.DataFrame]]
) -> tuple[list[Found], Ranks]:
    found, ranks = [], Ranks.of({}, level.problem)
    for feature, (values, entries) in tables.items():
        own = Ranks.of({feature: values}, level.problem)
        found += search(level, entries, own)
        ranks.distinct |= own.distinct
    return found, ranks


def split_query(frame: pl.LazyFrame, plan: Plan) -> pl.LazyFrame:
    """Each feature's best test, with all the rows of `frame` in one node."""

    def decide(counts: dict[str, pl.DataFrame]) -> pl.DataFrame:
        batches = {name: usable(_repeated(table, ["rows"]), plan) for name, table in counts.items()}
        whole = batches.pop(OUTCOME)
        values = [batch.values[0] for batch in batches.values()]
        found = dataclasses.replace(
            survey(whole, plan),
            distinct=distinct_values(values, plan),
            missing=[each.null_count() for each in values],
        )
        problem = make_problem(plan, found)
        store = MemoryStore(Part(Columns([], []), entries_of(whole.outcome, problem)))
        level = Level(problem, describe(store, problem))
        tables = {
            at: (
                feature_values(values[at], problem, at),
                entries_of(batches[str(at)].outcome, problem),
            )
            for at in problem.candidates
        }
        return ranked_splits(level, *_search_counts(level, tables)).drop("slot")

    return node_query(plan.read(frame), plan.positions, decide, RANKING)


class QuerySearch(SortedSearch):
    """`fuse=False`: nothing is shared between nodes but the encoding of values as ranks."""

    def find(self, buds: Sequence[Bud]) -> list[tuple[Bud, Split]]:
        entries = self.focus(buds)
        chosen = []
        for bud, start, end in zip(buds, *spans(entries, range(len(buds))), strict=True):
            own = entries.slice(start, end - start)
            codes = {str(at): self.ranks.of_rows([at], own["row"]) for at in self.ranks.starts}
            rows = replaced(own.drop("slot", "row"), **codes).lazy()
            for choice in _choice_query(rows, bud, self.problem).collect().iter_rows(named=True):
                split = Split(**choice)
                split.codes = split.codes and (split.codes[0], split.codes[1])
                if split.lower is not None:
                    self.ranks.locate(split, split.lower, split.upper)
                chosen.append((bud, split))
        return chosen


def _choice_query(rows: pl.LazyFrame, bud: Bud, problem: Problem) -> pl.LazyFrame:
    def decide(counts: dict[str, pl.DataFrame]) -> pl.DataFrame:
        level, tables = Level(problem, [bud]), {}
        for at in problem.candidates:
            table = _repeated(counts[str(at)], ["rows", "weight"])
            codes, height = table[str(at)], table.height
            entries = replaced(
                table.drop(str(at)), slot=filled(0, height, pl.UInt32), row=indices(height)
            )
            tables[at] = codes.replace(0, None) if problem.ordered[at] else codes, entries
        found, ranks = _search_counts(level, tables)
        splits = [
            ranks.place(split, position) for _, position, split in choose(policy_for(level), found)
        ]
        return pl.DataFrame({name: [getattr(s, name) for s in splits] for name in _CHOICE}, _CHOICE)

    return node_query(rows, problem.candidates, decide, _CHOICE)
