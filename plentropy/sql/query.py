"""A tree as a query that scores a table. docs/sql.md describes both forms."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from plentropy._core.roles import Names, class_names, named_columns
from plentropy.errors import ColumnError, OptionError, listing, require_whole
from plentropy.nodes.explanations import base_name, explanation
from plentropy.nodes.schema import NodeTable
from plentropy.nodes.scorecard import Scorecard
from plentropy.nodes.shape import require_classes
from plentropy.sql.answers import add_answers, node_id_columns
from plentropy.sql.case import CaseWriter
from plentropy.sql.conditions import Predicates
from plentropy.sql.dialects import dialect_named
from plentropy.sql.dialects.base import Dialect
from plentropy.sql.dialects.duckdb import DUCKDB, DuckDBDialect
from plentropy.sql.explaining import add_reasons, contribution_columns
from plentropy.sql.join import join_sql
from plentropy.sql.points import points_sql
from plentropy.sql.select import Select
from plentropy.sql.tables import relation

_JINJA = re.compile(r"\{(?=[{%#])")


def to_sql(
    tree: NodeTable,
    table: str | Sequence[str] | None = None,
    *,
    from_clause: str | None = None,
    nodes: str | Sequence[str] | None = None,
    dialect: str = DUCKDB.name,
    probabilities: bool = False,
    node_id: bool = False,
    contributions: bool = False,
    reasons: int = 0,
    positive: Any = None,
    not_null: Names | bool = False,
    doubles: Names | bool = True,
    exact_names: bool = False,
) -> str:
    """Select the input's columns, then prediction, then the other outputs asked for.

    Unlike `Tree.to_sql`, this by default lets any number come as a double, as a batch's may.
    """
    database = dialect_named(dialect, exact_names=exact_names)
    source = _source(table, from_clause, database, tree.features)
    require_distinct_features(tree, database)
    if probabilities:
        names = class_names(require_classes(tree.header))
        _require_distinct_fields(names, "probability", "probabilities", database)
    if contributions:
        names = [base_name(tree), *tree.features]
        _require_distinct_fields(names, "contribution", "contributions", database)
    require_whole("reasons", reasons, 0)
    if positive is not None and not (contributions or reasons):
        raise OptionError(
            "positive names the class that contributions and reasons explain. Ask for one of "
            "them, or change the labels with relabel."
        )
    never_null, as_doubles = _named("not_null", not_null, tree), _named("doubles", doubles, tree)
    if nodes is None:
        writer = CaseWriter(tree, Predicates(database, never_null, as_doubles))
        select = Select(database, _column_names(tree))
        add_answers(select, tree, writer, probabilities=probabilities)
        if node_id:
            select.outputs |= node_id_columns(tree, writer)
        if contributions or reasons:
            explained = explanation(tree, positive, "positive")
            if contributions:
                select.outputs |= contribution_columns(tree, writer, explained)
            if reasons:
                add_reasons(select, tree, writer, explained, reasons)
        before, after = select.written()
    elif dialect != DUCKDB.name:
        raise OptionError(f"The join form is for DuckDB alone. For {dialect!r}, leave nodes out.")
    elif never_null:
        raise OptionError("not_null shortens the CASE form. With nodes, leave it out.")
    elif contributions or reasons:
        raise OptionError(
            "Contributions and reasons come in the CASE form. Leave nodes out, or use pe.score."
        )
    else:
        wanted = ["prediction", *["probability"] * probabilities, *["node_id"] * node_id]
        before, after = join_sql(tree, relation(nodes), wanted, as_doubles)
        source = source if from_clause is None else f"(FROM {source}\n)"
    return _around(source, before, after, database, is_given=from_clause is not None)


class _WithoutNaN(DuckDBDialect):
    def may_be_float(self, dtype: pl.DataType) -> bool:
        return False


def stops_sql(tree: NodeTable, table: str) -> str:
    """For a DuckDB table with no NaN, the node where each row stops: a column for each tree."""
    writer = CaseWriter(tree, Predicates(_WithoutNaN(DUCKDB.name), doubles=tree.features))
    stops = writer.whole(tree.frame["node_id"].cast(pl.String).to_list())
    columns = (f"{stop} AS stop_{number}" for number, stop in enumerate(stops))
    return f"SELECT {', '.join(columns)} FROM {relation(table)}"


def scorecard_sql(
    card: Scorecard,
    table: str | Sequence[str] | None,
    *,
    from_clause: str | None,
    dialect: str,
    not_null: Names | bool,
    doubles: Names | bool,
    exact_names: bool,
) -> str:
    """Select the input's columns, then points."""
    tree, database = card.table, dialect_named(dialect, exact_names=exact_names)
    source = _source(table, from_clause, database, tree.features)
    require_distinct_features(tree, database)
    named = _named("not_null", not_null, tree), _named("doubles", doubles, tree)
    select = Select(database, _column_names(tree))
    select.outputs["points"] = points_sql(card, Predicates(database, *named))
    return _around(source, *select.written(), database, is_given=from_clause is not None)


def _around(source: str, before: str, after: str, dialect: Dialect, *, is_given: bool) -> str:
    if is_given and _JINJA.search(source):
        # Strings hold no mark of Jinja's, but a column's name may.
        before, after = (_JINJA.sub("{{ '{' }}", text) for text in (before, after))
    dialect.require_fits(query := before + source + after)
    return query


def _source(
    table: str | Sequence[str] | None,
    from_clause: str | None,
    dialect: Dialect,
    features: Mapping[str, pl.DataType],
) -> str:
    if from_clause is None:
        if table is None:
            raise OptionError("None is not a table name. Name the table, or give from_clause.")
        if isinstance(table, str) and _JINJA.search(table):
            raise OptionError(
                f"{table!r} would be quoted as a name. Give it as from_clause (--from)."
            )
        return relation(table, dialect, features)
    if table is not None:
        raise OptionError("Give a table or from_clause, not both.")
    if not isinstance(from_clause, str) or not from_clause.strip():
        raise OptionError(f"from_clause must be the SQL that follows FROM, not {from_clause!r}.")
    return from_clause.strip()


def _named(option: str, given: Names | bool, tree: NodeTable) -> dict[str, pl.DataType]:
    """The tree's features among those named. Other columns of the training table may be too."""
    if isinstance(given, bool):
        return tree.features if given else {}
    schema = pl.Schema({name: tree.features.get(name, pl.Null()) for name in _column_names(tree)})
    named = set(named_columns(option, given, schema))
    return {name: dtype for name, dtype in tree.features.items() if name in named}


def _column_names(tree: NodeTable) -> list[str]:
    """Every column that the training table is known to have had."""
    header = tree.header
    names = [*tree.features, header.target, *(header.summary.get("columns_left_out") or ())]
    for option in ("features", "exclude", "over", "weight", "count"):
        value = header.options.get(option)
        names += value if isinstance(value, list) else [value]
    return [name for name in dict.fromkeys(names) if isinstance(name, str)]


def _alike(names: Iterable[str], dialect: Dialect) -> list[list[str]]:
    """The groups of names that the database takes for one."""
    groups: dict[object, list[str]] = {}
    for name in names:
        groups.setdefault(dialect.name_key(name), []).append(name)
    return [group for group in groups.values() if len(group) > 1]


def require_distinct_features(tree: NodeTable, dialect: Dialect = DUCKDB) -> None:
    if "" in tree.features:
        raise ColumnError("SQL cannot read a column with an empty name. Rename it and fit again.")
    for group in _alike(_column_names(tree), dialect):
        if any(name in tree.features for name in group):
            by_case = len({name.lower() for name in group}) == 1
            how = "by case" if by_case else f"past the length at which {dialect.name} cuts a name"
            raise ColumnError(
                f"The columns {listing(group)} differ only {how}, so SQL would read one for "
                "the other. Rename one and fit again, or score in Polars."
            )


def _require_distinct_fields(names: Sequence[str], one: str, output: str, dialect: Dialect) -> None:
    alike = [name for group in _alike(names, dialect) for name in group]
    if unfit := [""] if "" in names else alike:
        raise OptionError(
            f"SQL cannot name a {one} for {listing(unfit)}: names may not be empty, differ "
            f"only by case or be cut short. Leave the {output} out, or score in Polars."
        )
