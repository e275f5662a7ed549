"""The expressions against SciPy, scikit-learn, DuckDB and plain Python."""

import math
from collections import Counter

import duckdb
import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from scipy import stats
from scipy.spatial.distance import jensenshannon
from sklearn.metrics import mutual_info_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix, expected_mutual_information

import plentropy as pe


def close(value):
    return pytest.approx(value, abs=1e-12)


def table(rows=60):
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "at": range(rows),
            "g": random.integers(0, 3, rows),
            "y": random.choice([0.0, 1.0, 2.0, np.nan], rows),
            "x": random.choice(np.array(["a", "b", "c", None]), rows).tolist(),
            "z": random.random(rows) < 0.5,
            "w": random.integers(0, 4, rows),
        }
    )


def totals(rows, *keys):
    counts = Counter()
    for row in rows:
        counts[tuple(str(row[key]) for key in keys)] += row["w"]
    return np.array([count for count in counts.values() if count])


def bits(rows, *keys):
    return stats.entropy(totals(rows, *keys), base=2)


def impurity(rows):
    return 1 - ((totals(rows, "y") / totals(rows, "y").sum()) ** 2).sum()


def gain(rows):
    return bits(rows, "y") + bits(rows, "x", "z") - bits(rows, "x", "z", "y")


def gini_gain(rows):
    groups = {}
    for row in rows:
        groups.setdefault((row["x"], row["z"]), []).append(row)
    left = sum(totals(each, "y").sum() * impurity(each) for each in groups.values())
    return impurity(rows) - left / totals(rows, "y").sum()


BY = {"by": ["x", "z"]}
ORACLES = {
    "entropy": ({}, lambda rows: bits(rows, "y")),
    "gini": ({}, impurity),
    "conditional_entropy": (BY, lambda rows: bits(rows, "y") - gain(rows)),
    "information_gain": (BY, gain),
    "gain_ratio": (BY, lambda rows: gain(rows) / (bits(rows, "x", "z") or 1)),
    "gini_gain": (BY, gini_gain),
}


@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("name", ORACLES)
def test_a_measure_is_right_in_every_context(name, weight, engine):
    data = table() if weight else table().with_columns(w=1)
    options, oracle = ORACLES[name]
    measure = getattr(pl.col("y").info, name)(weight=weight, **options)

    def expected(part):
        rows = part.filter(pl.col("y").is_not_nan(), pl.col("w") > 0).to_dicts()
        return oracle(rows) if rows else None

    def values(query):
        return query.collect(engine=engine)["y"].to_list()

    lazy, groups = data.lazy(), [expected(data.filter(g=g)) for g in range(3)]
    assert values(lazy.select(measure)) == close([expected(data)])
    assert values(lazy.group_by("g").agg(measure).sort("g")) == close(groups)
    assert values(lazy.select(measure.over("g"))) == close([groups[g] for g in data["g"]])
    windows = [expected(data[max(0, at - 6) : at + 1]) for at in data["at"]]
    assert values(lazy.rolling("at", period="7i").agg(measure)) == close(windows)


@pytest.mark.parametrize("name", ["entropy", "self_information"])
def test_a_literal_weight_changes_nothing(name):
    data, measure = table(), getattr(pe, name)
    plain, weighted = (
        data.select(measure("y", weight=w))["y"].drop_nulls().to_list() for w in (None, pl.lit(3))
    )
    assert weighted == close(plain)


@pytest.mark.parametrize("weight", [None, "w"])
def test_the_correction_counts_each_groups_own_rows(weight):
    data = table()
    measure = pe.information_gain("y", by="x", weight=weight, miller_madow=True)
    alone = [data.filter(g=g).select(measure).item() for g in range(3)]
    assert data.group_by("g").agg(measure).sort("g")["y"].to_list() == close(alone)
    assert data.select(measure.over("g"))["y"].to_list() == close([alone[g] for g in data["g"]])


def test_self_information_is_per_row_and_per_group():
    data = pl.DataFrame(
        {"g": [1, 1, 1, 1, 2], "y": ["a", "b", None, "a", "a"], "w": [1, 6, 9, 1, 1]}
    )
    found = data.select(pe.self_information("y", weight="w").over("g"))["y"].to_list()
    assert found == close([2, math.log2(8 / 6), None, 2, 0])


def test_the_watermelon_gains(watermelon):
    gains = watermelon.select(pe.information_gain(cs.exclude("好瓜"), by="好瓜")).row(0)
    published = [0.108125, 0.142675, 0.140781, 0.380592, 0.289159, 0.006046]
    assert gains == pytest.approx(published, abs=1e-6)


def test_values_agree_with_peers():
    data = table(500)
    a, b = data["g"], data["w"]

    def of(measure):
        return data.select(measure).item()

    assert of(pe.entropy("x")) == close(duckdb.sql("SELECT entropy(x) FROM data").pl().item())
    assert of(pe.mutual_information("g", "w", base=math.e)) == close(mutual_info_score(a, b))
    assert of(pe.normalized_mutual_information("g", "w")) == close(
        normalized_mutual_info_score(a, b)
    )
    within = sum(
        mutual_info_score(each["g"], each["w"]) * len(each) for each in data.partition_by("z")
    )
    assert of(pe.conditional_mutual_information("g", "w", "z", base=math.e)) == close(within / 500)
    assert of(pe.joint_entropy("y", "x")) == close(
        bits(data.with_columns(w=1).to_dicts(), "y", "x")
    )
    assert of(pe.mutual_information("y", "x")) == close(of(pe.mutual_information("x", "y")))
    assert of(pe.information_gain("y", cs.by_name("x", "z"))) == of(pe.information_gain("y", **BY))


def test_miller_madow_adds_half_a_nat_for_each_free_label():
    data = pl.DataFrame({"y": list("aaabbc"), "x": list("pqpqpq"), "w": 7.0})
    nats = {"base": math.e, "miller_madow": True}
    expected = stats.entropy([3, 2, 1]) + 2 / 12
    assert data.select(pe.entropy("y", **nats)).item() == close(expected)
    assert data.select(pe.entropy("y", weight="w", **nats)).item() == close(expected)
    counts = pl.DataFrame({"n": [3, 2, 0, 1]})
    assert counts.select(pe.entropy_of_counts("n", **nats)).item() == close(expected)
    shared = mutual_info_score(data["y"], data["x"]) + (2 + 1 - 4) / 12
    assert data.select(pe.mutual_information("y", "x", **nats)).item() == close(shared)


def test_divergences_agree_with_scipy():
    p, q = np.array([5, 1, 9, 2]), np.array([1, 3, 3, 8])
    measures = [pe.kl_divergence, pe.js_divergence, pe.cross_entropy, pe.psi]
    found = [pl.DataFrame({"p": p, "q": q}).select(each("p", "q")).item() for each in measures]
    kl = stats.entropy(p, q, base=2)
    psi = ((p / 17 - q / 15) * np.log(p / 17 / (q / 15))).sum()
    assert found == close([kl, jensenshannon(p, q, 2) ** 2, kl + stats.entropy(p, base=2), psi])


def test_divergences_at_the_edges():
    def of(measure, p, q):
        return pl.DataFrame({"p": p, "q": q}).select(measure("p", "q")).item()

    assert of(pe.js_divergence, [0.1, 0.2, 0.7], [3 * 0.1, 3 * 0.2, 3 * 0.7]) == 0
    assert of(pe.js_divergence, [2, 2, 0], [0, 2, 2]) == 0.5
    assert of(pe.kl_divergence, [1, 1, 0], [1, None, 0]) == math.inf
    assert of(pe.psi, [0, 0], [1, 1]) is None


@pytest.mark.parametrize(
    ("labels", "expected"),
    [([7] * 4, 0), ([10, 10, 30, 30], 1), ([-1, 1, 1, 1], 0.811278), ([None], None), ([], None)],
)
def test_integers_are_labels(labels, expected):
    found = pl.DataFrame({"y": labels}, {"y": pl.Int64}).select(pe.entropy("y")).item()
    assert found == pytest.approx(expected, abs=1e-6)


def test_zero_is_exact_and_positive():
    assert repr(pl.DataFrame({"y": list("kkkk")}).select(pe.entropy("y")).item()) == "0.0"
    data = pl.DataFrame({"x": [5.0] * 12, "y": list("ab") * 6})
    for measure in pe.information_gain, pe.gain_ratio, pe.gini_gain:
        assert repr(data.select(measure("y", by="x")).item()) == "0.0"


def test_null_and_nan_are_one_group():
    data = pl.DataFrame({"x": [None, math.nan, 0.0, -0.0], "y": list("abab")})
    assert data.select(pe.information_gain("y", by="x")).item() == 0


def test_counts_never_wrap():
    counts = pl.DataFrame({"n": [2**32 - 1] * 4}, {"n": pl.UInt32})
    assert counts.select(pe.entropy_of_counts("n")).item() == close(2)
    assert pl.DataFrame({"y": [0, 1] * 70_000}).select(pe.gini("y")).item() == close(0.5)


@pytest.mark.parametrize("name", ["*", "^a$", "len", "count", "0", 'a"b'])
def test_any_name_works(name):
    data = pl.DataFrame({name: list("aabb"), "a": list("abab")})
    assert data.select(pe.information_gain(name, by=name)).to_dicts() == [{name: 1.0}]


def test_bad_weights_and_bases_are_refused():
    with pytest.raises(pl.exceptions.InvalidOperationError, match="negative or infinite weights"):
        table().select(pe.entropy("x", weight=pl.col("w") - 1))
    with pytest.raises(pe.OptionError, match="base"):
        pe.entropy("x", base=1)


@pytest.mark.parametrize("weight", [None, "w"])
def test_measures_in_one_query_do_not_disturb_each_other(weight):
    data = table()
    measures = [
        measure("y", by=by, weight=weight).alias(f"{measure.__name__} {by}")
        for measure in (pe.information_gain, pe.gini_gain)
        for by in ("x", "z", ["x", "z"], ["z", "g"])
    ]
    alone = [data.select(each).item() for each in measures]
    assert data.lazy().select(measures).collect().row(0) == close(alone)
    grouped = data.lazy().group_by(pl.col("at") >= 0).agg(measures)
    assert grouped.collect().row(0)[1:] == close(alone)


MEASURES = {
    **{name: options for name, (options, _) in ORACLES.items()},
    "adjusted_gain": BY,
    "joint_entropy": {},
    "mutual_information": {"second": "x"},
    "normalized_mutual_information": {"second": "x"},
    "conditional_mutual_information": {"second": "x", "given": "z"},
}


@pytest.mark.parametrize("weight", [None, "v"])
@pytest.mark.parametrize("name", MEASURES)
def test_counts_equal_the_expanded_rows(name, weight):
    data = table().with_columns(v=pl.col("at") % 5 / 2)
    expanded = data[np.repeat(range(60), data["w"])]
    function, options = getattr(pe, name), {"weight": weight, **MEASURES[name]}
    if "miller_madow" in function.__kwdefaults__:
        options["miller_madow"] = True

    def of(rows, **count):
        return rows.group_by("g").agg(function("y", **options, **count)).sort("g")["y"].to_list()

    assert of(data, count="w") == close(of(expanded))


def test_self_information_of_counted_rows():
    data = pl.DataFrame({"y": list("abc"), "n": [2, 1, 1]})
    assert data.select(pe.self_information("y", count="n"))["y"].to_list() == [1, 2, 2]


def test_adjusted_gain_is_right_in_every_context():
    data = table(150).with_columns(pl.col("y").fill_nan(None))

    def expected(part):
        x, y = part.drop_nulls("y").select(pl.col("x").fill_null(""), "y")
        if len(y) < 2:
            return 0 if len(y) else None
        chance = expected_mutual_information(contingency_matrix(x, y, sparse=True), len(y))
        return (mutual_info_score(x, y) - chance) / math.log(2)

    measure = pl.col("y").info.adjusted_gain(by="x")
    groups = [expected(data.filter(g=g)) for g in range(3)]
    windows = [expected(data[max(0, at - 6) : at + 1]) for at in range(40)]
    found = [
        data.lazy().select(measure).collect(),
        data.group_by("g").agg(measure).sort("g"),
        data.select(measure.over("g")).head(9),
        data.head(40).rolling("at", period="7i").agg(measure),
        data.clear().select(measure),
    ]
    wanted = [expected(data), *groups, *(groups[g] for g in data["g"][:9]), *windows, None]
    assert [value for each in found for value in each["y"]] == pytest.approx(wanted, abs=1e-9)


def test_a_many_valued_column_does_not_win_by_chance():
    random = np.random.default_rng(0)
    weak, g = random.integers(0, 2, (2, 4_000))
    data = pl.DataFrame({"g": g, "id": range(4_000), "weak": weak, "w": random.random(4_000)})
    data = data.with_columns(many=pl.col("id") % 97, y=random.random(4_000) < 0.3 + 0.2 * weak)
    names = ["id", "many", "weak"]
    gains = data.group_by("g").agg(**{n: pe.adjusted_gain("y", by=n) for n in names})
    assert gains["id"].to_list() == [0, 0]
    assert (gains["many"].abs() < 0.012).all() and (gains["weak"] > 0.018).all()
    ranked = pe.rank_features(data, "y", weight="w", features=names, categorical=names).collect()
    weighted = data.select(
        pe.adjusted_gain("y", by=n, weight="w").alias(n) for n in ranked["feature"]
    )
    assert weighted.row(0) == pytest.approx(ranked["adjusted_gain"].to_list(), abs=1e-9)


@pytest.mark.parametrize("name", MEASURES)
def test_measures_work_on_the_elements_of_lists_and_in_pivot(name):
    data, same = table().select("g", "z", "y"), pl.element() > 0
    named = {key: pl.col("y") > 0 for key in MEASURES[name]}
    alone = data.group_by("g").agg(getattr(pe, name)("y", **named)).sort("g")["y"].to_list()
    measure = getattr(pe, name)(pl.element(), **dict.fromkeys(named, same))
    lists = data.group_by("g").agg("y").sort("g")["y"]
    assert lists.list.agg(measure).to_list() == close(alone)
    assert lists.list.eval(measure).explode().to_list() == close(alone)
    pivoted = data.with_columns(z=pl.lit("all")).pivot("z", index="g", aggregate_function=measure)
    assert pivoted.sort("g")["all"].to_list() == close(alone)


@pytest.mark.parametrize(
    "dtype", [pl.Int8, pl.Int64, pl.Int128, pl.Float32, pl.Date, pl.String, pl.Decimal(9, 2)]
)
def test_packed_labels_stay_apart(dtype):
    data = pl.DataFrame({"y": [-128, -1, 0, 127, None] * 2, "x": [-1, -1, 0, 0, 5] * 2}).cast(dtype)
    found = data.select(h=pe.entropy("y"), left=pe.conditional_entropy("y", by="x"))
    assert found.row(0) == close((2, 1))
