"""How each database writes names, values and comparisons."""

from __future__ import annotations

from plentropy.errors import OptionError
from plentropy.sql.dialects.base import Dialect
from plentropy.sql.dialects.duckdb import DuckDBDialect
from plentropy.sql.dialects.engines import ClickHouse, MySQL, Postgres, Spark, SQLite
from plentropy.sql.dialects.warehouses import (
    Athena,
    BigQuery,
    Presto,
    Redshift,
    Snowflake,
    TransactSQL,
    Trino,
)

DIALECTS: dict[str, type[Dialect]] = {
    "duckdb": DuckDBDialect,
    "athena": Athena,
    "bigquery": BigQuery,
    "clickhouse": ClickHouse,
    "databricks": Spark,
    "mariadb": MySQL,
    "mysql": MySQL,
    "postgres": Postgres,
    "presto": Presto,
    "redshift": Redshift,
    "snowflake": Snowflake,
    "spark": Spark,
    "sqlite": SQLite,
    "trino": Trino,
    "tsql": TransactSQL,
}


def dialect_named(name: str, *, exact_names: bool = False) -> Dialect:
    if not isinstance(name, str) or name not in DIALECTS:
        raise OptionError(f"dialect must be one of {', '.join(DIALECTS)}, not {name!r}.")
    return DIALECTS[name](name, exact_names=exact_names)
