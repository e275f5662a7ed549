"""A tree as a query that scores a table. docs/sql.md describes both forms."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from plentropy._core.roles import Names, class_names, named_columns
from plentropy.errors import ColumnError, OptionError, listing
from plentropy.nodes.schema import NodeTable
from plentropy.nodes.shape import require_classes
from plentropy.sql.case import CaseWriter
from plentropy.sql.conditions import Predicates
from plentropy.sql.dialects import dialect_named
from plentropy.sql.dialects.base import Dialect
from plentropy.sql.dialects.duckdb import DUCKDB
from plentropy.sql.join import join_sql
from plentropy.sql.tables import relation

_BARE_NAMES = ("prediction", "probability", "node_id")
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
    not_null: Names | bool = False,
    doubles: Names | bool = True,
    exact_names: bool = False,
) -> str:
    """Select the input's columns, then prediction and, on request, probability and node_id.

    Unlike `Tree.to_sql`, this by default lets any number come as a double, as a batch's may.
    """
    database = dialect_named(dialect, exact_names=exact_names)
    source = _source(table, from_clause, database, tree.features)
    require_distinct_features(tree, database)
    if probabilities:
        _require_distinct_classes(class_names(require_classes(tree.header)), database)
    never_null, as_doubles = _named("not_null", not_null, tree), _named("doubles", doubles, tree)
    if nodes is None:
        predicates = Predicates(database, never_null, as_doubles)
        outputs = _outputs(tree, predicates, probabilities=probabilities, node_id=node_id)
        before, after = select_list(outputs, database, _column_names(tree)) + "\nFROM ", ""
    elif dialect != DUCKDB.name:
        raise OptionError(f"The join form is for DuckDB alone. For {dialect!r}, leave nodes out.")
    elif never_null:
        raise OptionError("not_null shortens the CASE form. With nodes, leave it out.")
    else:
        wanted = ["prediction", *["probability"] * probabilities, *["node_id"] * node_id]
        before, after = join_sql(tree, relation(nodes), wanted, as_doubles)
        source = source if from_clause is None else f"(FROM {source}\n)"
    if from_clause is not None and _JINJA.search(from_clause):
        # Strings hold no mark of Jinja's, but a column's name may.
        before, after = (_JINJA.sub("{{ '{' }}", text) for text in (before, after))
    database.require_fits(query := before + source + after)
    return query


def select_list(outputs: Mapping[str, str], dialect: Dialect, inputs: Iterable[str] = ()) -> str:
    """SELECT with the input's columns, of which `inputs` are known, and then each output."""
    if len(outputs) >= dialect.max_columns:
        raise dialect.too_large(f"it has {len(outputs):,} outputs")
    if too_long := [name for name in outputs if len(name.encode()) > dialect.max_name_bytes]:
        raise OptionError(
            f"{dialect.name} may cut {listing(too_long)} short, at {dialect.max_name_bytes} "
            "bytes. Shorten the classes, or leave the probabilities out."
        )
    kept, keys = dialect.input_columns(list(outputs)), set(map(dialect.name_key, outputs))
    if not kept and (taken := [name for name in inputs if dialect.name_key(name) in keys]):
        raise ColumnError(
            f"The query would repeat the column {listing(taken)}. Rename it and fit again."
        )
    columns = (
        f"{value} AS {name if name in _BARE_NAMES else dialect.identifier(name)}"
        for name, value in outputs.items()
    )
    return f"SELECT {kept or '*'},\n" + ",\n".join(map(dialect.indented, columns))


def _outputs(
    tree: NodeTable, predicates: Predicates, *, probabilities: bool, node_id: bool
) -> dict[str, str]:
    header, frame, dialect = tree.header, tree.frame, predicates.dialect
    writer, classes = CaseWriter(tree, predicates), header.classes
    if classes is None:
        mean, dtype = writer.mean(frame["prediction"].to_list()), header.prediction_dtype
        outputs = {"prediction": mean if dtype == pl.Float64 else dialect.typed(mean, dtype)}
    else:
        labels, shares = dialect.literals(classes), frame["probabilities"]
        own = frame["prediction"].replace_strict(classes, labels, return_dtype=pl.String).to_list()
        weights = header.class_weights or [1.0] * len(labels)
        weighted = shares * pl.Series([weights], dtype=shares.dtype)
        scores = weighted.to_list() if writer.blends else []
        label = writer.label(own, labels, scores, header.label_tolerance)
        is_integer = classes.dtype.is_integer()
        outputs = {"prediction": dialect.typed(label, classes.dtype) if is_integer else label}
        if probabilities:
            means = [writer.mean(shares.list.get(k).to_list()) for k in range(len(labels))]
            outputs |= dialect.probability_columns(class_names(classes), means)
    if node_id:
        found = writer.whole(frame["node_id"].cast(pl.String).to_list())
        outputs["node_id"] = dialect.typed(found, pl.Int64())
    return outputs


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


def _require_distinct_classes(names: Sequence[str], dialect: Dialect) -> None:
    alike = [name for group in _alike(names, dialect) for name in group]
    if unfit := [""] if "" in names else alike:
        raise OptionError(
            f"SQL cannot name a probability for {listing(unfit)}: names may not be empty, differ "
            "only by case or be cut short. Leave the probabilities out, or score in Polars."
        )
