"""A tree as a query that scores a table. docs/sql.md describes both forms."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from plentropy._core.roles import class_names
from plentropy.errors import ColumnError, OptionError, listing
from plentropy.nodes.schema import NodeTable
from plentropy.nodes.shape import require_classes
from plentropy.sql.case import case_sql
from plentropy.sql.conditions import Dialect


def to_sql(
    tree: NodeTable,
    table: str | Sequence[str],
    *,
    nodes: str | Sequence[str] | None = None,
    dialect: str = Dialect.name,
    probabilities: bool = False,
    node_id: bool = False,
) -> str:
    """Select the columns of `table`, then prediction and, on request, probability and node_id."""
    outputs = ["prediction", *["probability"] * probabilities, *["node_id"] * node_id]
    require_distinct_features(tree)
    if probabilities:
        _require_distinct_classes(class_names(require_classes(tree.header)))
    if nodes is not None:
        if dialect != Dialect.name:
            raise OptionError(
                f"The join form is for DuckDB alone. For {dialect!r}, leave nodes out."
            )
        from plentropy.sql.join import join_sql

        return join_sql(tree, table, nodes, outputs)
    if dialect == Dialect.name:
        return case_sql(tree, table, outputs, Dialect())
    from plentropy.sql.dialects import Warehouse

    return case_sql(tree, table, outputs, Warehouse(dialect, _column_names(tree)))


def _column_names(tree: NodeTable) -> list[str]:
    """Every column that the training table is known to have had."""
    header = tree.header
    names = [*tree.features, header.target, *(header.summary.get("columns_left_out") or ())]
    for option in ("features", "exclude", "over", "weight", "count"):
        value = header.options.get(option)
        names += value if isinstance(value, list) else [value]
    return [name for name in dict.fromkeys(names) if isinstance(name, str)]


def _alike(names: Iterable[str]) -> list[list[str]]:
    """The groups of names that SQL takes for one: it ignores the case of ASCII letters."""
    groups: dict[bytes, list[str]] = {}
    for name in names:
        groups.setdefault(name.encode().lower(), []).append(name)
    return [group for group in groups.values() if len(group) > 1]


def require_distinct_features(tree: NodeTable) -> None:
    if "" in tree.features:
        raise ColumnError("SQL cannot read a column with an empty name. Rename it and fit again.")
    for group in _alike(_column_names(tree)):
        if any(name in tree.features for name in group):
            raise ColumnError(
                f"The columns {listing(group)} differ only by case, so SQL would read one for "
                "the other. Rename one and fit again, or score in Polars."
            )


def _require_distinct_classes(names: Sequence[str]) -> None:
    if unfit := [""] if "" in names else [name for group in _alike(names) for name in group]:
        raise OptionError(
            f"SQL cannot name a probability for {listing(unfit)}: names may not be empty or "
            "differ only by case. Leave the probabilities out, or score in Polars."
        )
