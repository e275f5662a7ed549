"""One interface to real databases, each of which is thrown away and runs far from UTC."""

from contextlib import closing

import polars as pl

ZONE = "Pacific/Chatham"
TABLE = "my rows"


def in_years(values, first, last):
    return values.filter(values.dt.year().is_between(first, last))


class Engine:
    """`run` gives a query's column names and rows. `load` fills the table `TABLE`."""

    quote, mark = '"', "%s"
    holds_nan = True
    types = ()
    """Pairs of a dtype and the column type that holds it; the first match counts."""

    @classmethod
    def column_type(cls, dtype):
        return next((name for each, name in cls.types if dtype == each), None)

    @classmethod
    def storable(cls, values):
        """Those of the values that a column can hold, or None if it has no such type."""
        if cls.column_type(values.dtype) is None:
            return None
        return values.drop_nans() if values.dtype.is_float() and not cls.holds_nan else values

    def __init__(self, client):
        self.client = client

    def name(self, name):
        return self.quote + name.replace(self.quote, self.quote * 2) + self.quote

    def run(self, sql):
        with closing(self.client.cursor()) as cursor:
            cursor.execute(sql)
            if not cursor.description:
                return [], []
            return [column[0] for column in cursor.description], list(cursor.fetchall())

    def load(self, frame, **types):
        """A keyword gives that column another type than its dtype's."""
        columns = (
            f"{self.name(name)} {types.get(name) or self.column_type(dtype)}"
            for name, dtype in frame.schema.items()
        )
        self.run(f"DROP TABLE IF EXISTS {self.name(TABLE)}")
        self.create(", ".join(columns))
        self.insert(frame.rename({name: f"c{n}" for n, name in enumerate(frame.columns)}))

    def create(self, columns):
        self.run(f"CREATE TABLE {self.name(TABLE)} ({columns})")

    def insert(self, frame):
        marks = ", ".join([self.mark] * frame.width)
        with closing(self.client.cursor()) as cursor:
            cursor.executemany(f"INSERT INTO {self.name(TABLE)} VALUES ({marks})", frame.rows())


TEXTS = (pl.String, pl.Categorical, pl.Enum)
NAIVE = (pl.Datetime("ms"), pl.Datetime("us"))
ZONED = (pl.Datetime("ms", "America/New_York"), pl.Datetime("us", "America/New_York"))
COMMON = (
    (pl.Float64, "DOUBLE PRECISION"),
    *((dtype, "SMALLINT") for dtype in (pl.Int8, pl.UInt8)),
    (pl.Int32, "INTEGER"),
    (pl.Int64, "BIGINT"),
    (pl.Boolean, "BOOLEAN"),
    (pl.Date, "DATE"),
    (pl.Decimal(10, 2), "DECIMAL(10, 2)"),
    *((dtype, "TEXT") for dtype in TEXTS),
)
WIDE = ((pl.UInt64, "DECIMAL(20, 0)"), (pl.Decimal(38, 10), "DECIMAL(38, 10)"))


def in_microseconds(values):
    return values.filter(values.to_physical() % 1000 == 0) if values.dtype == pl.Time else values
