"""Seeded random tables of every dtype, and random trees that no builder would grow."""

import math
from decimal import Decimal

import polars as pl

from plentropy.nodes.conditions import Condition
from plentropy.nodes.model import Node, first_largest, to_table
from plentropy.nodes.schema import Header, label_dtype
from plentropy.tree import Tree

NAMES = [
    *["mass, kg", 'a"b', "R&D <1>", "größe", "select", "^a$", "*", "len", "count", "o'clock"],
    *["a.b", "two\nlines", "{0}", "%s", "back\\slash", "--", "input", "model", "numbers", "texts"],
    *["here", "stop", "place", "scores", "row", "色泽", "x", "score_0", "a`b", "[c]", "?"],
]
WORDS = [
    "o'clock",
    "x,y",
    '6" nail',
    "back\\slash",
    "",
    "NULL",
    "a",
    "A",
    "a ",
    "清晰",
    "1\n2",
    "%",
]
INF, NAN = math.inf, math.nan
STEPS = [-1001, -1000, -1, 0, 1, 2, 999, 1000, 1001]
MOMENTS = [*STEPS, *(1_700_000_000_000 + step for step in STEPS)]


def _moments(dtype):
    per_ms = {"ms": 1, "us": 10**3, "ns": 10**6}[dtype.time_unit]
    late = [1_700_000_000_000 * per_ms + step for step in STEPS]
    last_day = [] if dtype.time_unit == "ns" else [253_402_214_400_000 * per_ms + n for n in (0, 1)]
    return pl.Series([*STEPS, *late, *last_day]).cast(dtype)


def _decimals(precision, scale, units):
    return pl.Series([Decimal(f"{n}e-{scale}") for n in units], dtype=pl.Decimal(precision, scale))


POOLS = {
    "Float64": pl.Series(
        [-INF, -1.7e308, -0.0, 0.0, 5e-324, 1e-9, 2e-9, 0.1, math.nextafter(0.1, 1), 7.0, INF, NAN]
    ),
    "Float32": pl.Series([-INF, -3.3, 0.1, 0.10000001, 0.2, 16777216.0, INF, NAN]).cast(pl.Float32),
    "Int8": pl.Series([-128, -3, -2, 0, 1, 127], dtype=pl.Int8),
    "Int32": pl.Series([-5, 0, 20270103, 20270104, 2**31 - 1], dtype=pl.Int32),
    "Int64": pl.Series([-(2**63), -(2**53) - 1, -(2**53), 3, 4, 2**53, 2**53 + 1, 2**63 - 1]),
    "UInt8": pl.Series([0, 1, 2, 255], dtype=pl.UInt8),
    "UInt64": pl.Series([0, 5, 2**63, 2**64 - 2, 2**64 - 1], dtype=pl.UInt64),
    "Decimal": _decimals(10, 2, [-116, -115, 0, 10, 20, 30, 115, 116, 10**10 - 1]),
    "wide Decimal": _decimals(38, 10, [-(10**37) - 1, -(10**37), -1, 0, 1, 10**37, 10**37 + 1]),
    "fine Decimal": _decimals(38, 38, [-(10**37) - 1, -(10**37), -1, 0, 1, 10**37, 10**37 + 1]),
    "Date": pl.Series([-700_000, -1, 0, 1, 19_000, 19_001, 2_932_895, 2_932_896]).cast(pl.Date),
    "Time": pl.Series([0, 1, 999, 1000, 1001, 86_399_999_999_998, 86_399_999_999_999]).cast(
        pl.Time
    ),
    **{
        f"Datetime {unit} {zone}": _moments(pl.Datetime(unit, zone))
        for unit in ("ms", "us", "ns")
        for zone in (None, "America/New_York")
    },
    **{f"Duration {unit}": pl.Series(MOMENTS).cast(pl.Duration(unit)) for unit in ("ms", "us")},
    # DuckDB keeps only the microseconds of an Arrow duration.
    "Duration ns": (pl.Series(MOMENTS) * 1000).cast(pl.Duration("ns")),
    "Boolean": pl.Series([True, False]),
    "String": pl.Series(WORDS),
    "many Strings": pl.Series([f"{word}{number}" for word in WORDS for number in range(9)]),
    "Categorical": pl.Series(WORDS, dtype=pl.Categorical),
    "Enum": pl.Series(WORDS, dtype=pl.Enum(WORDS)),
}
PARQUET_ONLY = {
    "Int128": pl.Series([-(2**126), -(2**100), -1, 0, 2**100, 2**100 + 1], dtype=pl.Int128),
    "Float16": pl.Series([-INF, 0.1, 0.2, 65504.0, NAN]).cast(pl.Float16),
    "odd Duration ns": pl.Series(STEPS).cast(pl.Duration("ns")),
}
LABELS = [
    pl.Series(["no", "yes"]),
    pl.Series(["it's", 'say "b"', "c\\", "清"]),
    pl.Series(["low", "high", "mid"], dtype=pl.Enum(["low", "high", "mid"])),
    pl.Series([False, True]),
    pl.Series([-1, 7, 2**60]),
    pl.Series([1, 2], dtype=pl.UInt8),
]


def random_table(random, pools, rows, *, missing=0.15):
    """One column from each pool, under an awkward name, after an `id`."""
    columns = {"id": range(rows)}
    for name, pool in zip(random.sample(NAMES, len(pools)), pools, strict=True):
        gaps = random.choice([0, missing, missing])
        picks = [
            None if random.random() < gaps else random.randrange(len(pool)) for _ in range(rows)
        ]
        columns[name] = pool.gather(pl.Series(picks, dtype=pl.UInt32))
    return pl.DataFrame(columns)


def tree_of(root, labels, *, class_weights=None, **options):
    """`labels` is a Series of classes, or a float dtype for regression."""
    if isinstance(labels, pl.Series):
        classes = labels.cast(label_dtype(labels.dtype))
        return Tree(to_table(root, Header("y", labels.dtype, classes, class_weights, options)))
    return Tree(to_table(root, Header("y", labels, None, options=options)))


def node(answer, condition=None, children=()):
    label = first_largest(answer) if len(answer) > 1 else 0
    totals = answer if len(answer) > 1 else [1.0]
    return Node(1.0, totals, 0.0, answer, label, condition, children)


def random_tree(random, frame, labels, *, depth, blends):
    """Any consistent tree: with gaps between thresholds, absent children and lost shares."""
    width = len(labels) if isinstance(labels, pl.Series) else 1

    def grown(condition, levels):
        totals = [random.choice([0, 1, 1, 2, 3]) for _ in range(width)]
        totals[random.randrange(width)] += 1
        answer = (
            [t / sum(totals) for t in totals]
            if isinstance(labels, pl.Series)
            else [random.uniform(-9, 9)]
        )
        if not levels or (condition and random.random() < 0.15):
            return node(answer, condition)
        tests = _random_tests(random, frame[random.choice(frame.columns[1:])], blends)
        return node(answer, condition, [grown(test, levels - 1) for test in tests])

    weights = [random.choice([0.5, 1.0, 3.0]) for _ in range(width)]
    return tree_of(
        grown(None, depth),
        labels,
        class_weights=weights if width > 1 and random.random() < 0.5 else None,
        algorithm=random.choice(["id3", "c45"]) if blends else "cart",
    )


def _random_tests(random, values, blends):
    name, values = values.name, values.alias("values")
    dtype = label_dtype(values.dtype)
    known = (values.drop_nans() if dtype.is_float() else values).drop_nulls().unique().sort()
    if known.is_empty() or random.random() < 0.1:
        return [
            Condition(name, dtype, "is not missing"),
            Condition(name, dtype, "is missing", missing_share=1.0),
        ]
    grouped = dtype in (pl.Int8, pl.Int32, pl.Date) and random.random() < 0.3
    if grouped or dtype in (pl.String, pl.Boolean):
        texts = random.sample(
            known.cast(pl.String).to_list(), max(1, len(known) - random.randrange(3))
        )
        ways = random.choice([2, 2, 3])
        parts = [part for start in range(ways) if (part := texts[start::ways])]
        tests = [("in" if part[1:] else "=", None, part) for part in parts]
    else:
        low, high = sorted(_random_threshold(random, known) for _ in range(2))
        tests = [("<=", low, None), (">", high if random.random() < 0.15 else low, None)]
    if blends:
        weights = [random.randint(1, 4) for _ in tests]
        shares = [weight / sum(weights) for weight in weights]
    else:
        heir = random.randrange(len(tests))
        shares = [float(number == heir) for number in range(len(tests))]
    conditions = [
        Condition(name, dtype, *test, share) for test, share in zip(tests, shares, strict=True)
    ]
    if conditions[1:] and random.random() < 0.15:
        del conditions[random.randrange(len(conditions))]
    return conditions


def _random_threshold(random, known):
    dtype = known.dtype
    if random.random() < 0.05:
        return random.choice([-INF, INF])
    value = random.choice((known.to_physical() if dtype.is_temporal() else known).to_list())
    if dtype.is_decimal() and random.random() < 0.5:
        units = known.to_physical()[random.randrange(len(known))]
        return Decimal(f"{10 * units + 5}e-{dtype.scale + 1}")
    if dtype.is_integer() and abs(value) < 2**50 and random.random() < 0.5:
        return value + 0.5
    return value
