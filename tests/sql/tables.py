"""Seeded random tables of every dtype, and random trees that no builder would grow."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache

import polars as pl

import plentropy as pe
from plentropy._core.columns import dtype_to_text
from plentropy.nodes.conditions import Condition, stored_threshold
from plentropy.nodes.schema import label_dtype, node_schema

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
FRAGILE_WORDS = ["${x}", "{{ x }}", "end\\\r\n", "größe", "🍈", "a|", "a", "\\'"]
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
PARITIES = pl.Series(["even", "odd"])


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


@dataclass
class Node:
    answer: list[float]
    """A probability for each class, or the one predicted number."""
    condition: Condition | None = None
    children: Sequence["Node"] = ()


def tree_of(root, labels, **options):
    """`labels` is a Series of classes, or a float dtype for regression."""
    return pe.load(nodes_of(root, labels, **options))


def nodes_of(root, labels, *, class_weights=None, **options):
    nodes, parents = [root], [None]
    for number, each in enumerate(nodes):
        nodes += each.children
        parents += [number] * len(each.children)
    tests = [Condition(None, None, None, missing_share=None), *(n.condition for n in nodes[1:])]
    answers = [each.answer for each in nodes]
    classes = labels.cast(label_dtype(labels.dtype)) if isinstance(labels, pl.Series) else None
    thresholds, numerals = zip(*(stored_threshold(test.threshold) for test in tests), strict=True)
    columns = {
        "node_id": range(len(nodes)),
        "parent_id": parents,
        "feature": [test.feature for test in tests],
        "feature_dtype": [test.dtype and dtype_to_text(test.dtype) for test in tests],
        "operator": [test.operator for test in tests],
        "threshold": thresholds,
        "threshold_exact": numerals,
        "categories": [test.categories for test in tests],
        "missing_share": [test.missing_share for test in tests],
    }
    alike = {"rows": 1.0, "weight": 1.0, "impurity": 0.0, "target": "y", "format_version": 1}
    on_root = {"class_weights": class_weights, "options": json.dumps(options), "summary": "{}"}
    if classes is None:
        schema = node_schema(pl.Float64())
        columns["prediction"] = [answer[0] for answer in answers]
        alike["target_dtype"] = dtype_to_text(labels)
    else:
        schema = node_schema(classes.dtype)
        columns["prediction"] = classes.gather([answer.index(max(answer)) for answer in answers])
        columns["probabilities"] = columns["class_totals"] = answers
        columns["classes"] = classes.implode().new_from_index(0, len(nodes))
        alike["target_dtype"] = dtype_to_text(labels.dtype)
    columns |= {name: [value] * len(nodes) for name, value in alike.items()}
    columns |= {name: [value] + [None] * (len(nodes) - 1) for name, value in on_root.items()}
    absent = [None] * len(nodes)
    return pl.DataFrame(pl.Series(n, columns.get(n, absent), dtype) for n, dtype in schema.items())


def stump(dtype=pl.Float64, threshold=5.0, name="x", labels=("a", "b"), **options):
    """Answers "a" up to the threshold and for missing values."""
    dtype = dtype() if isinstance(dtype, type) else dtype
    left = Node([1.0, 0.0], Condition(name, dtype, "<=", threshold, missing_share=1.0))
    right = Node([0.0, 1.0], Condition(name, dtype, ">", threshold))
    return tree_of(Node([0.5, 0.5], None, [left, right]), pl.Series(labels), **options)


def lookup(categories, dtype=pl.String, name="x"):
    """Answers with a category's place in the list, from 1. Other values get 0, and missing -1."""
    answers = [(Condition(name, dtype(), "=", None, [c]), n) for n, c in enumerate(categories, 1)]
    answers.append((Condition(name, dtype(), "is missing", missing_share=1.0), -1))
    leaves = [Node([float(answer)], test) for test, answer in answers]
    return tree_of(Node([0.0], None, leaves), pl.Float64())


def parity(number):
    return [1.0 - number % 2, float(number % 2)]


def _cut(threshold, share):
    return (
        Condition("x", pl.Int64(), "<=", threshold + 0.5, missing_share=share),
        Condition("x", pl.Int64(), ">", threshold + 0.5, missing_share=1 - share),
    )


@cache
def balanced(leaves):
    """A leaf for each integer from 0, which says whether it is even."""

    def between(low, high, condition=None):
        if low == high:
            return Node(parity(low), condition)
        middle = (low + high) // 2
        left, right = _cut(middle, 1.0)
        halves = [between(low, middle, left), between(middle + 1, high, right)]
        return Node([0.5, 0.5], condition, halves)

    return tree_of(between(0, leaves - 1), PARITIES)


@cache
def chain(depth, share):
    """A leaf for each integer from 0 to depth, each one level below the last."""
    below = Node(parity(depth))
    for number in reversed(range(depth)):
        left, below.condition = _cut(number, share)
        below = Node([0.5, 0.5], None, [Node(parity(number), left), below])
    return tree_of(below, PARITIES)


def random_tree(random, frame, labels, *, depth, blends):
    """Any consistent tree: with gaps between thresholds, absent children and lost shares."""
    return pe.load(_random_nodes(random, frame, labels, depth, blends))


def _random_nodes(random, frame, labels, depth, blends):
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
            return Node(answer, condition)
        tests = _random_tests(random, frame[random.choice(frame.columns[1:])], blends)
        return Node(answer, condition, [grown(test, levels - 1) for test in tests])

    weights = [random.choice([0.5, 1.0, 3.0]) for _ in range(width)]
    return nodes_of(
        grown(None, depth),
        labels,
        class_weights=weights if width > 1 and random.random() < 0.5 else None,
        algorithm=random.choice(["id3", "c45"]) if blends else "cart",
    )


def random_sum(random, frame, labels, *, depth, poisson=False):
    """A base, and a tree on each column alone, so that none goes untested; then two on any."""
    width = len(labels) if isinstance(labels, pl.Series) and len(labels) != 2 else 1
    columns = [frame[["id", name]] for name in frame.columns[1:]]
    depths = [0, *[min(depth, 2)] * len(columns), depth, depth]
    trees = [
        _random_nodes(random, rows, labels, levels, False).with_columns(
            pl.col("node_id", "parent_id") + 1000 * number, tree=pl.lit(2 * number, pl.Int64)
        )
        for number, (rows, levels) in enumerate(
            zip([frame, *columns, frame, frame], depths, strict=True)
        )
    ]
    nodes = pl.concat(trees)
    # Round scores make ties between classes and between reasons.
    values = [0.0, 0.5, -0.5, 1.0, -1.0, 0.1, 0.2, -0.3, random.uniform(-2, 2)]
    scores = [random.choices(values, k=width) for _ in range(nodes.height)]
    nodes = nodes.with_columns(score=pl.Series(scores), format_version=pl.lit(2, pl.Int64))
    if poisson:
        options = pl.lit(json.dumps({"criterion": "poisson"}))
        nodes = nodes.with_columns(pl.col("prediction").abs(), options=options)
    return pe.load(nodes)


def random_model(random, frame, labels, kind, depth):
    """`kind` is "whole", "blended" or "sum". Classes get a cut-off, costs, or neither."""
    is_number = not isinstance(labels, pl.Series)
    if kind == "sum":
        poisson = is_number and random.random() < 0.5
        model = random_sum(random, frame, labels, depth=depth - 1, poisson=poisson)
    else:
        model = random_tree(random, frame, labels, depth=depth, blends=kind == "blended")
    return model if is_number else with_rule(random, model, random.choice(RULES))


RULES = ["most probable", "cutoff", "costs"]


def with_rule(random, model, rule):
    classes = model.classes
    if rule == "cutoff":
        cutoff = random.choice([0.2, 0.25, 1 / 3, 0.5, 0.6])
        return model.relabel(cutoff=cutoff, positive=random.choice(classes))
    if rule == "costs":
        errors = [(actual, said) for actual in classes for said in classes if actual != said]
        costs = {pair: random.choice([0.5, 1, 2]) for pair in errors} | {errors[-1]: 8}
        return model.relabel(costs=costs | {(classes[0], classes[0]): random.choice([0, -1])})
    return model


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
        gap = random.random() < 0.15 and float(low) < float(high)
        tests = [("<=", low, None), (">", high if gap else low, None)]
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
