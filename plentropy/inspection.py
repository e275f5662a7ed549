"""`connect` and `inspection_sql`: a tree in DuckDB, with the views of `sql.views`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from plentropy.io.sources import Data
from plentropy.sql.views import views_sql
from plentropy.tree import Tree, table_of

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def inspection_sql(nodes: str | Sequence[str] = "nodes") -> str:
    """DuckDB statements that create the views leaves, paths, rules and importances over `nodes`.

    Parameters
    ----------
    nodes
        The name of a node table, or the path of a saved tree.

    Examples
    --------
    >>> import duckdb
    >>> stump.save("tree.parquet")
    >>> con = duckdb.connect().execute(pe.inspection_sql(["tree.parquet"]))
    >>> con.sql("SELECT feature, importance FROM importances LIMIT 1").fetchall()
    [('texture', 1.0)]
    """
    return views_sql(nodes)


def connect(tree: Tree | Data) -> DuckDBPyConnection:
    """An in-memory DuckDB with a copy of the tree as `nodes`, and the views of `inspection_sql`.

    Parameters
    ----------
    tree
        A tree, or whatever `load` takes.

    Examples
    --------
    >>> pe.connect(stump).sql("SELECT rule, rows FROM rules WHERE prediction = 'yes'").fetchall()
    [("texture = 'clear'", 9.0)]
    """
    import duckdb

    nodes = table_of(tree).frame.to_arrow()
    connection = duckdb.connect()
    connection.from_arrow(nodes).create("nodes")
    connection.execute(inspection_sql())
    return connection
