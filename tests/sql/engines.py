"""The databases that need no server of their own, and the list of all."""

import sqlite3
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import polars as pl
import pytest

from tests.sql.agreement import connection
from tests.sql.engine import COMMON, NAIVE, TABLE, TEXTS, WIDE, ZONE, ZONED, Engine, in_years
from tests.sql.servers import MYSQLD, MariaDB, MySQL, Postgres


class DuckDB(Engine):
    dialect, error = "duckdb", duckdb.Error
    caseless_text = "VARCHAR COLLATE NOCASE"
    types = (
        *COMMON,
        *WIDE,
        (pl.Float32, "FLOAT"),
        *((dtype, "TIMESTAMP") for dtype in NAIVE),
        *((dtype, "TIMESTAMPTZ") for dtype in ZONED),
    )

    @classmethod
    @contextmanager
    def started(cls):
        with connection() as client:
            yield cls(client)

    def run(self, sql):
        result = self.client.sql(sql)
        if result is None:
            return [], []
        found = result.pl()
        if "probability" in found:
            found = found.unnest("probability", separator="_")
        return found.columns, found.rows()

    def insert(self, frame):
        self.client.from_arrow(frame.to_arrow()).insert_into(self.name(TABLE))


class SQLite(Engine):
    dialect, error, mark = "sqlite", sqlite3.Error, "?"
    caseless_text = "TEXT COLLATE NOCASE"
    holds_nan = False
    types = (
        *COMMON,
        (pl.Float32, "REAL"),
        *((dtype, "TEXT") for dtype in (*NAIVE, pl.Datetime("ns"), pl.Time)),
    )

    @classmethod
    @contextmanager
    def started(cls):
        with closing(sqlite3.connect(":memory:")) as client:
            yield cls(client)

    def insert(self, frame):
        as_stored = (
            pl.selectors.decimal().cast(pl.String),
            pl.selectors.date().cast(pl.String),
            pl.selectors.datetime().dt.to_string("%Y-%m-%dT%H:%M:%S%.f"),
            pl.selectors.time().dt.to_string("%H:%M:%S%.f"),
        )
        super().insert(frame.with_columns(as_stored))


class ClickHouse(Engine):
    dialect = "clickhouse"
    caseless_text = "LowCardinality(Nullable(String))"
    """It has no collations but in ORDER BY."""
    types = (
        *((dtype, str(dtype())) for dtype in (pl.Float64, pl.Float32, pl.Int8, pl.Int32, pl.Int64)),
        *((dtype, str(dtype())) for dtype in (pl.UInt8, pl.UInt64)),
        *((dtype, "String") for dtype in TEXTS),
        *((pl.Decimal(*each), f"Decimal{each}") for each in ((10, 2), (38, 10), (38, 38))),
        (pl.Boolean, "Bool"),
        (pl.Date, "Date32"),
        *(
            (pl.Datetime(unit, zone), f"DateTime64({digits}, 'Asia/Tokyo')")
            for unit, digits in (("ms", 3), ("us", 6), ("ns", 9))
            for zone in (None, "America/New_York")
        ),
    )

    @classmethod
    def column_type(cls, dtype):
        return (name := super().column_type(dtype)) and f"Nullable({name})"

    @classmethod
    def storable(cls, values):
        is_dated = values.dtype in (pl.Date, pl.Datetime)
        return super().storable(in_years(values, 1900, 2299) if is_dated else values)

    @classmethod
    @contextmanager
    def started(cls):
        from chdb import ChdbError, session

        cls.error = ChdbError
        with tempfile.TemporaryDirectory() as folder, session.Session(folder) as client:
            engine = cls(client)
            engine.file = Path(folder, "rows.parquet")
            engine.run(f"SET session_timezone = '{ZONE}', max_threads = 1")
            engine.run("SET use_structure_from_insertion_table_in_table_functions = 0")
            yield engine

    def name(self, name):
        return super().name(name.replace("\\", "\\\\"))

    def run(self, sql):
        found = self.client.query(sql, "ArrowStream").bytes()
        frame = pl.read_ipc_stream(found) if found else pl.DataFrame()
        return frame.columns, frame.rows()

    def create(self, columns):
        self.run(f"CREATE TABLE {self.name(TABLE)} ({columns}) ENGINE = Memory")

    def insert(self, frame):
        local = pl.selectors.datetime(time_zone=None).dt.replace_time_zone("Asia/Tokyo")
        frame.with_columns(local).write_parquet(self.file)
        self.run(f"INSERT INTO {self.name(TABLE)} SELECT * FROM file('{self.file}')")


class Spark(Engine):
    dialect, quote = "spark", "`"
    caseless_text = "STRING COLLATE UTF8_LCASE"
    types = (
        (pl.Float64, "DOUBLE"),
        *((dtype, "STRING") for dtype in TEXTS),
        *COMMON,
        *WIDE,
        (pl.Float32, "FLOAT"),
        (pl.Decimal(38, 38), "DECIMAL(38, 38)"),
        *((dtype, "TIMESTAMP_NTZ") for dtype in NAIVE),
        *((dtype, "TIMESTAMP") for dtype in ZONED),
    )

    @classmethod
    @contextmanager
    def started(cls):
        from pyspark.errors import PySparkException
        from pyspark.sql import SparkSession

        cls.error = PySparkException
        with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
            patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
            patch.setenv("SPARK_LOCAL_HOSTNAME", "localhost")
            settings = {
                "spark.driver.host": "127.0.0.1",
                "spark.driver.bindAddress": "127.0.0.1",
                "spark.ui.enabled": "false",
                "spark.sql.warehouse.dir": folder,
                "spark.sql.session.timeZone": ZONE,
            }
            with (
                SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as spark
            ):
                engine = cls(spark)
                engine.folder, engine.loads = Path(folder), 0
                yield engine

    def run(self, sql):
        found = self.client.sql(sql)
        plain = found.toDF(*(f"c{n}" for n in range(len(found.columns))))
        return found.columns, pl.from_arrow(plain.toArrow()).rows()

    def load(self, frame, **types):
        self.loads += 1
        path = self.folder / f"{self.loads}.parquet"
        frame.rename({name: f"c{n}" for n, name in enumerate(frame.columns)}).write_parquet(path)
        casts = (
            f"CAST(c{n} AS {types.get(name) or self.column_type(dtype)})"
            for n, (name, dtype) in enumerate(frame.schema.items())
        )
        rows = self.client.read.parquet(str(path)).selectExpr(*casts).toDF(*frame.columns)
        rows.createOrReplaceTempView(self.name(TABLE))


ENGINES = {
    engine.dialect: engine
    for engine in (DuckDB, SQLite, Postgres, MariaDB, ClickHouse, *[MySQL, Spark] * bool(MYSQLD))
}


def on(*dialects):
    """Run a test on these engines; by default, on all that this run has."""
    absent = pytest.mark.skip(reason="`make test-engines` runs this")
    names = [name for name in dialects or ENGINES if name in ENGINES]
    cases = names or [pytest.param(dialects[0], marks=absent)]
    return pytest.mark.parametrize("engine", cases, indirect=True)
