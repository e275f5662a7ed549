"""The answers of Weka, rpart and the watermelon textbook."""

import json

import polars as pl
import pytest

import plentropy as pe

J48_SETS = [
    *("breast-cancer", "contact-lenses", "diabetes", "hypothyroid", "iris", "labor", "mushroom"),
    *("segment-challenge", "synthetic-largest-branch-tie", "synthetic-many-values", "unbalanced"),
    *("watermelon-2.0", "watermelon-2.0alpha", "watermelon-3.0", "weather.nominal"),
    "weather.numeric",
]
LARGER_SETS = [
    *("breast-cancer", "diabetes", "glass", "hypothyroid", "iris", "mushroom"),
    *("segment-challenge", "unbalanced"),
]


def read(reference, name, answers):
    table = pl.read_parquet(reference / name / "data.parquet")
    return table, table.columns[-1], json.loads((reference / name / answers).read_text("utf-8"))


def children_of(tree):
    children = {node_id: [] for node_id in tree.nodes["node_id"]}
    for node in tree.nodes.slice(1).to_dicts():
        children[node["parent_id"]].append(node)
    return children


def assert_is_j48(tree, expected):
    children = children_of(tree)
    pairs = [(tree.nodes.row(0, named=True), expected)]
    for node, theirs in pairs:
        assert node["class_totals"] == pytest.approx(theirs["class_weights"], abs=1e-9)
        assert node["split_feature"] == theirs.get("feature")
        below = [child for child in theirs.get("children", []) if not child.get("empty")]
        for child in children[node["node_id"]]:
            assert child["threshold"] == theirs["threshold"]
        pairs += zip(children[node["node_id"]], below, strict=True)


@pytest.mark.parametrize(("kind", "prune"), [("pruned", "auto"), ("unpruned", "none")])
@pytest.mark.parametrize("name", J48_SETS)
def test_c45_is_j48(reference, name, kind, prune):
    table, target, j48 = read(reference, name, "j48.json")
    tree = pe.fit(table, target, algorithm="c45", prune=prune)
    assert_is_j48(tree, j48[kind]["tree"])
    scored = table.select(tree.predict(), tree.predict_proba())
    assert scored["prediction"].to_list() == j48[kind]["pred"]
    expected = pl.DataFrame(j48[kind]["proba"], schema=j48["classes"], orient="row")
    gaps = scored["probability"].struct.unnest() - expected
    assert gaps.select(pl.max_horizontal(pl.all().abs().max())).item() < 1e-9


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("iris", "default"),
        ("iris", "full"),
        *((n, "default") for n in ("glass", "cpu", "cpu.with.vendor")),
    ],
)
def test_cart_is_rpart(reference, name, kind):
    table, target, answers = read(reference, name, "rpart.json")
    rpart, regression = answers[kind], answers["method"] != "class"
    control = rpart["control"]
    tree = pe.fit(
        table,
        target,
        criterion=None if regression else "gini",
        task="regression" if regression else "classification",
        min_samples_leaf=control["minbucket"],
        min_samples_split=control["minsplit"],
        prune="none",
    ).prune(complexity=control["cp"])
    leaves = table.select(mine=tree.node_id(), theirs=pl.Series(rpart["row_leaf_id"])).unique()
    assert leaves.height == leaves["mine"].n_unique() == leaves["theirs"].n_unique()
    cuts = sorted(
        (n["feature"], round(n["threshold"], 9)) for n in rpart["nodes"] if n.get("threshold")
    )
    mine = tree.nodes.filter(operator="<=").select("feature", pl.col("threshold").round(9))
    assert sorted(mine.rows()) == cuts
    path = tree.pruning_path().select(
        pl.col("complexity").clip(control["cp"]), "splits", "relative_risk"
    )
    for row, theirs in zip(path.rows(), rpart["cptable"], strict=True):
        assert row == pytest.approx((theirs["CP"], theirs["nsplit"], theirs["rel error"]), abs=1e-9)


def test_default_tree_is_as_accurate_as_cross_validated_rpart(reference):
    mine, theirs = [], []
    for name in LARGER_SETS:
        table, target, peers = read(reference, name, "accuracy.json")
        right = 0
        for fold in range(10):
            held = pl.row_index() % 10 == fold
            tree = pe.fit(table.filter(~held), target)
            right += table.filter(held).select((tree.predict() == pl.col(target)).sum()).item()
        mine.append(right / table.height)
        theirs.append(peers["rpart_cv_min"])
    assert sum(mine) >= sum(theirs)


def by_feature(table, column, **options):
    ranking = pe.split_query(table, table.columns[-1], algorithm="id3", **options).collect()
    return dict(ranking.select("feature", column).rows())


def test_textbook_figures(reference):
    table, _, figures = read(reference, "watermelon-2.0", "figures.json")
    names = table.columns[:-1]
    assert by_feature(table, "gain_ratio") == pytest.approx(
        {n: figures["gain_ratio"][n] for n in names}
    )
    gini = 1 - (8 / 17) ** 2 - (9 / 17) ** 2
    indexes = {
        name: gini - gain for name, gain in by_feature(table, "gain", criterion="gini").items()
    }
    assert indexes == pytest.approx(figures["gini_index"])

    numeric = pl.read_parquet(reference / "watermelon-3.0" / "data.parquet")
    for name, figure in figures["continuous"].items():
        assert by_feature(numeric, "gain")[name] == pytest.approx(figure["exact"])
        assert by_feature(numeric, "threshold")[name] == pytest.approx(figure["cut"])

    gaps = pl.read_parquet(reference / "watermelon-2.0alpha" / "data.parquet")
    assert by_feature(gaps, "gain") == pytest.approx(
        {n: f["exact"] for n, f in figures["missing"].items()}
    )
