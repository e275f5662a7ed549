"""DuckDB as a source: a database file opened read-only, or a relation. Both are streamed."""

from __future__ import annotations

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl

from plentropy._core.limits import MAX_ROWS
from plentropy.errors import DataError, OptionError, first_line, listing
from plentropy.io.deferred import on_demand
from plentropy.io.paths import find
from plentropy.io.relay import Batches

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

BATCH_CELLS = 250_000
LEAST_BATCH_ROWS = 2_048
ROW_BY_ROW = {"SEQ_SCAN", "PROJECTION", "FILTER", "STREAMING_LIMIT", "UNION"}
"""The steps of a plan that hold no rows."""
SCAN_THREADS = 2
SCAN_MEGABYTES = 16
MOST_SCAN_MEGABYTES = 4_000


@dataclass(frozen=True)
class DuckDB:
    """A table or query in a DuckDB database file. It is valid `data`.

    The file is opened read-only, only while rows are being read. The rows are streamed.

    Parameters
    ----------
    path
        The database file.
    table
        A table or view, as in "orders" or "sales.orders". Not needed if the file has only one.
    sql
        One SELECT statement, in place of `table`.

    Examples
    --------
    >>> import duckdb
    >>> with duckdb.connect("farm.duckdb") as con:
    ...     con.from_arrow(melons).create("harvest")
    >>> soft = pe.DuckDB("farm.duckdb", sql="FROM harvest WHERE touch = 'soft'")
    >>> pe.fit(soft, "ripe").nodes["rows"][0]
    5.0
    """

    path: str | os.PathLike[str]
    _: KW_ONLY
    table: str | None = None
    sql: str | None = None

    def __post_init__(self) -> None:
        if self.table is not None and self.sql is not None:
            raise OptionError("Give either table (--table) or sql (--sql), not both.")

    def __fspath__(self) -> str:
        return os.fspath(self.path)


def is_relation(data: object) -> bool:
    duckdb = sys.modules.get("duckdb")
    return duckdb is not None and isinstance(data, duckdb.DuckDBPyRelation)


def scan_database(data: Any, condition: str | None) -> pl.LazyFrame:
    """`data` is a `DuckDB` or a relation, and `condition` is in DuckDB's SQL."""
    import duckdb

    from plentropy.io import arrow
    from plentropy.io.running import RunningQuery, interruptible, when_free

    def chosen(connection: DuckDBPyConnection | None) -> DuckDBPyRelation:
        relation = data if connection is None else _relation(connection, data)
        return relation.filter(f"({condition}\n)") if condition else relation

    with _opened(data) as own:
        schema = when_free(lambda: chosen(own).limit(0).to_arrow_table().schema)
    dtypes = arrow.dtypes_of(schema)
    places = {column: place for place, column in enumerate(schema.names, 1)}

    def start(
        connection: DuckDBPyConnection | None, names: list[str], skipped: int
    ) -> RunningQuery:
        relation = chosen(connection).project(", ".join(f"#{places[name]}" for name in names))
        rows = max(LEAST_BATCH_ROWS, BATCH_CELLS // len(names))
        rest = relation.limit(MAX_ROWS, offset=skipped) if skipped else relation
        return RunningQuery(rest, rows, is_shared=connection is None)

    def batches(connection: DuckDBPyConnection | None, names: list[str]) -> Batches:
        done, megabytes = 0, SCAN_MEGABYTES + len(names)
        while True:
            is_limited = connection and _limited(connection, chosen(connection), megabytes)
            try:
                with closing(when_free(partial(start, connection, names, done))) as query:
                    for table in iter(query.next_table, None):
                        done += table.num_rows
                        yield arrow.to_polars(table.rename_columns(names))
                return
            except (OSError, duckdb.OutOfMemoryException) as error:
                if not (is_limited and "Out of Memory" in str(error)):
                    raise
            megabytes *= 4  # Long strings or lists need more room.

    def read(names: list[str]) -> Batches:
        no_rows = pl.DataFrame(schema={n: d for n in names if not isinstance(d := dtypes[n], str)})
        with _opened(data) as connection:
            # A relation does not give away its connection.
            interrupt = connection.interrupt if connection else lambda: None
            yield from interruptible(batches(connection, names), no_rows, interrupt)

    return on_demand(dtypes, read)


def stored_height(source: DuckDB) -> int | None:
    """The rows of a stored table, which DuckDB counts without reading it."""
    if source.sql is not None:
        return None
    with _explained(repr(os.fspath(source))), _connected(source) as connection:
        relation = _relation(connection, source)
        plan = _plan(connection, relation)
        is_stored = _steps(plan) == {"SEQ_SCAN"} and '"Filters"' not in plan
        return len(relation) if is_stored else None


def reads_other_files(source: DuckDB) -> bool:
    """Whether the query or view needs anything outside the database, such as `read_parquet`."""
    import duckdb

    with _explained(repr(os.fspath(source))), _connected(source) as connection:
        connection.execute("SET enable_external_access = false")
        try:
            _relation(connection, source).limit(0).fetchall()
        except duckdb.PermissionException:
            return True
    return False


@contextmanager
def _explained(name: str) -> Iterator[None]:
    import duckdb

    try:
        yield
    except duckdb.InterruptException:
        raise
    except duckdb.ResourceInUseException as error:
        raise DataError(
            f"Cannot read {name}: {first_line(error)}. Close that first. For a database that "
            "this program has open, pass a relation instead, as in con.table('orders')."
        ) from error
    except (duckdb.Error, OSError) as error:  # Arrow reports an error in mid-stream.
        lines = str(error).partition("\n\n")[0].splitlines()
        raise DataError(f"Cannot read {name}: {' '.join(map(str.strip, lines))}") from error


@contextmanager
def _opened(data: Any) -> Iterator[DuckDBPyConnection | None]:
    """Yield a connection of our own for a file, and None for a relation, which has the user's."""
    is_file = isinstance(data, DuckDB)
    name = repr(os.fspath(data)) if is_file else "this relation"
    with _explained(name), _connected(data) if is_file else nullcontext() as connection:
        yield connection


@contextmanager
def _connected(source: DuckDB) -> Iterator[DuckDBPyConnection]:
    import duckdb

    found = find(source)
    if len(found) > 1:
        raise DataError(f"{os.fspath(source)!r} names several files. Give one database.")
    path = str(found[0].path).replace("'", "''")
    alias = " AS memory_db" * (found[0].path.name.lower().partition(".")[0] == "memory")
    # Attached to a database of our own, the file shares no settings with another connection.
    with (
        tempfile.TemporaryDirectory(prefix="plentropy-") as spill,
        duckdb.connect(
            config={"autoinstall_known_extensions": False, "temp_directory": spill}
        ) as con,
    ):
        con.execute(
            f"SET enable_progress_bar = false; ATTACH '{path}'{alias} (TYPE duckdb, READ_ONLY)"
        )
        [(name,)] = con.sql(
            "SELECT database_name FROM duckdb_databases() WHERE path NOTNULL"
        ).fetchall()
        con.execute('USE "{}"'.format(name.replace('"', '""')))
        yield con


def _relation(connection: DuckDBPyConnection, source: DuckDB) -> DuckDBPyRelation:
    import duckdb

    if source.sql is not None:
        kinds = [statement.type for statement in connection.extract_statements(source.sql)]
        if kinds != [duckdb.StatementType.SELECT]:
            raise OptionError(f"sql (--sql) must be one SELECT statement, not {source.sql!r}.")
        # DuckDB nests the text in other queries, where a semicolon and a comment cannot follow.
        text = source.sql.encode()
        ends = [
            start for start, _ in duckdb.tokenize(source.sql) if text[start : start + 1] == b";"
        ]
        return connection.sql(text[: min(ends, default=None)].decode())
    tables = {
        name if schema == "main" else f"{schema}.{name}": (schema, name)
        for schema, name in connection.sql(
            "SELECT table_schema, table_name FROM information_schema.tables "
            "WHERE table_catalog = current_database() ORDER BY ALL"
        ).fetchall()
    }
    if source.table is None and len(tables) != 1:
        raise DataError(
            f"{os.fspath(source)!r} holds {listing(tables) or 'no tables'}. Choose with "
            "pe.DuckDB(path, table=...) or --table NAME, or give a query with sql= or --sql."
        )
    name = next(iter(tables)) if source.table is None else source.table
    if name in tables:
        name = ".".join('"{}"'.format(part.replace('"', '""')) for part in tables[name])
    try:
        return connection.table(name)
    except duckdb.CatalogException as error:
        if source.table in tables:
            raise
        raise DataError(
            f"{os.fspath(source)!r} has no table {source.table!r}. It has: {listing(tables)}."
        ) from error


def _limited(connection: DuckDBPyConnection, relation: DuckDBPyRelation, megabytes: int) -> bool:
    """DuckDB keeps all that it has read, up to its memory limit. A plain scan needs none of it."""
    connection.execute("RESET memory_limit")
    if megabytes > MOST_SCAN_MEGABYTES or _steps(_plan(connection, relation)) - ROW_BY_ROW:
        return False
    connection.execute(f"SET threads = {SCAN_THREADS}; SET memory_limit = '{megabytes}MB'")
    return True


def _plan(connection: DuckDBPyConnection, relation: DuckDBPyRelation) -> str:
    return str(connection.sql(f"EXPLAIN (FORMAT JSON) {relation.sql_query()}").fetchall()[0][1])


def _steps(plan: str) -> set[str]:
    return set(re.findall(r'"name": "(\w+)', plan))
