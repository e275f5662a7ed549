import datetime as dt
from decimal import Decimal
from pathlib import Path

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import plentropy as pe
from plentropy.errors import DataError, TreeFormatError
from plentropy.nodes.conditions import Condition
from plentropy.tree import table_of
from tests.predict.oracle import (
    SUMS,
    cut,
    node,
    random_rows,
    random_sum,
    random_tree,
    summed,
    tree_of,
)

HERE = Path(__file__).parent


def small_tree():
    """0: x <= 5 -> 1, else 2.  2: wood = oak -> 3, in (elm, fir) -> 4."""
    root = cut("x", pl.Float64(), 5.0, gain=0.9, split_missing=0.2, training_missing=0.2)
    root.children[1].gain = 0.5
    root.children[1].children = [
        node(Condition("wood", pl.String(), "=", None, ["oak"], 0.25), (1, 0)),
        node(Condition("wood", pl.String(), "in", None, ["elm", "fir"], 0.75), (0, 3)),
    ]
    return tree_of(root)


@pytest.fixture
def edit(tmp_path):
    def through_duckdb(statement, tree=None):
        (tree or small_tree()).save(tmp_path / "tree.parquet")
        with duckdb.connect() as database:
            database.sql(f"CREATE TABLE nodes AS FROM '{tmp_path}/tree.parquet'")
            database.sql(statement)
            database.sql(f"COPY (FROM nodes ORDER BY node_id DESC) TO '{tmp_path}/edited.parquet'")
        return pe.load(tmp_path / "edited.parquet")

    return through_duckdb


@pytest.mark.parametrize("seed", range(6))
def test_a_saved_tree_comes_back_equal(seed, tmp_path, edit):
    _, tree = random_tree(seed, spread=seed % 2, regression=seed % 3 == 0, depth=seed)
    tree.save(tmp_path / "t[1].parquet")
    for loaded in (pe.load(tmp_path / "t[1].parquet"), edit("SELECT 1", tree)):
        assert_frame_equal(loaded.nodes, tree.nodes, check_exact=True)
        assert loaded.tree_id == tree.tree_id


@pytest.mark.parametrize(
    "classes",
    [
        pl.Series([False, True]),
        pl.Series([1, 2], dtype=pl.Int8),
        pl.Series([1, 2**64 - 1], dtype=pl.UInt64),
        pl.Series([-1, 2**100], dtype=pl.Int128),
        pl.Series([0.1, 1], dtype=pl.Float32),
        pl.Series([0.5, 1], dtype=pl.Float16),
        pl.Series([Decimal("0.10"), Decimal("2.00")]),
        pl.Series([dt.date(2020, 1, 1), dt.date(2021, 1, 1)]),
        pl.Series([1000, 2000]).cast(pl.Datetime("ms")),
        pl.Series([1000, 2000]).cast(pl.Datetime("ns", "Asia/Tokyo")),
        pl.Series([1000, 2000]).cast(pl.Duration("ns")),
        pl.Series([1000, 2000]).cast(pl.Time),
    ],
    ids=lambda classes: str(classes.dtype),
)
def test_every_target_dtype_survives_duckdb(classes, edit):
    tree = tree_of(cut("x", pl.Int64(), 2**60 + 1, (0.6, 0.4)), classes)
    loaded = edit("SELECT 1", tree)
    assert_frame_equal(loaded.nodes, tree.nodes, check_exact=True)
    assert loaded.tree_id == tree.tree_id
    rows = pl.DataFrame({"x": [2**60 + 1, 2**60 + 2, None]})
    assert rows.select(loaded.predict()).to_series().equals(classes[[0, 1, 0]], check_dtypes=True)
    assert len(rows.select(loaded.predict_proba()).unnest("probability").columns) == 2
    assert loaded.rules()["rate"].to_list() == [1.0, 0.0]


@pytest.mark.parametrize(
    "statement",
    ["DELETE FROM nodes WHERE depth > 1", "UPDATE nodes SET is_leaf = true WHERE node_id = 2"],
)
def test_pruning_in_sql_makes_a_leaf(statement, edit):
    tree = edit(statement)
    assert tree.nodes.select("node_id", "is_leaf", "split_feature", "gain").rows() == [
        (0, False, "x", 0.9),
        (1, True, None, None),
        (2, True, None, None),
    ]
    assert tree.features == ["x"]


def test_rows_of_a_deleted_child_stop_at_its_parent(edit):
    tree = edit("DELETE FROM nodes WHERE node_id = 3")
    rows = pl.DataFrame({"x": [9.0] * 2, "wood": ["oak", "elm"]})
    assert rows.select(tree.node_id()).to_series().to_list() == [2, 4]


def test_an_edited_threshold_changes_words_scores_and_id(edit):
    before = tree_of(cut("x", pl.Int64(), 2**60 + 1))
    tree = edit("UPDATE nodes SET threshold = 7", before)
    assert tree.nodes["condition"].to_list() == [None, "x <= 7", "x > 7"]
    assert tree.nodes["threshold_exact"].count() == 0
    assert pl.DataFrame({"x": [7, 8]}).select(tree.predict()).to_series().to_list() == ["a", "b"]
    assert tree.tree_id != before.tree_id


def test_a_subtree_can_be_made_a_tree(edit):
    tree = edit(
        "DELETE FROM nodes WHERE node_id < 2; UPDATE nodes SET parent_id = NULL WHERE depth = 1"
    )
    assert tree.nodes.select("node_id", "depth", "condition").row(0) == (2, 0, None)
    assert pl.DataFrame({"wood": ["oak"]}).select(tree.node_id()).item() == 3


def test_retyped_and_extra_columns_are_accepted():
    tree = small_tree()
    nodes = tree.nodes.drop("depth", "condition").with_columns(
        pl.col("node_id", "parent_id").cast(pl.Float64),
        pl.col("threshold").cast(pl.Decimal(4, 1)),
        pl.col("operator").cast(pl.Categorical),
        class_weights=pl.lit(None, pl.Int32),
        note=pl.lit("checked"),
    )
    assert_frame_equal(pe.load(nodes).nodes, tree.nodes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("DELETE FROM nodes WHERE node_id = 2", "Node [34] is an orphan: its parent, node 2"),
        ("DELETE FROM nodes", "no rows"),
        ("INSERT INTO nodes FROM nodes WHERE node_id = 4", "Node 4 appears more than once"),
        ("ALTER TABLE nodes DROP threshold", "no column 'threshold'"),
        ("ALTER TABLE nodes ALTER node_id TYPE DOUBLE USING node_id + 0.5", "cannot become Int64"),
        ("parent_id = 3 WHERE node_id = 2", "Node [23] is its own ancestor"),
        ("parent_id = 0 WHERE node_id = 0", "Node 0 is its own ancestor"),
        ("parent_id = NULL WHERE node_id = 2", "Node 2 is a second root"),
        ("node_id = NULL WHERE node_id = 4", "no node_id"),
        ("threshold = 6 WHERE node_id = 1", "Node 0 .* overlap: <= 6.0 and > 5.0"),
        ("operator = '<=' WHERE node_id = 2", "Node 0 .* overlap"),
        ("operator = 'is not missing' WHERE node_id = 3", "Node 2 .* overlap"),
        ("categories = ['oak', 'elm'] WHERE node_id = 3", "Node 2 .* overlap: .* 'elm'"),
        ("categories = [NULL] WHERE node_id = 3", "Node 3 needs a list of categories"),
        ("feature = '{z}' WHERE node_id = 1", "Node 0 has children that test different features"),
        ("operator = 'like' WHERE node_id = 3", "Node 3 has the operator 'like'"),
        ("operator = '>', threshold = 1 WHERE node_id = 3", "Node 3 cannot test 'wood'"),
        ("threshold = 'nan' WHERE node_id = 1", "Node 1 has no threshold"),
        ("missing_share = 0.5 WHERE node_id = 1", "Node 0 .* adds up to 1.5"),
        ("missing_share = -1 WHERE node_id = 1", "Node 1 has a missing_share of -1"),
        ("prediction = 'z' WHERE node_id = 1", "Node 1 predicts 'z'"),
        ("probabilities = [1] WHERE node_id = 1", "Node 1 needs probabilities"),
        ("probabilities = [1, 1] WHERE node_id = 1", "Node 1 has probabilities that do not add"),
        ("classes = ['b', 'a'] WHERE node_id = 1", "Node 1 has other classes"),
        ("classes = ['a', 'a']", "must be distinct"),
        ("feature_dtype = '__import__(\"os\")'", "unknown dtype"),
        ("feature_dtype = 'Datetime(us, Mars/Olympus)' WHERE depth = 1", "unknown dtype"),
        ("options = '['", "Node 0 has options that is not a JSON object"),
        ("options = '{\"over\": 7}'", "options give over as 7, but it must be a list"),
        ("options = '{\"features\": [1]}'", "options give features"),
        ('options = \'{"weight": ["w"]}\'', "options give weight"),
        ("options = '{\"monotone\": [1]}'", "options give monotone"),
        ('options = \'{"max_depth": "3"}\'', "options give max_depth"),
        ("options = '{\"criterion\": {}}'", "options give criterion"),
        ('options = \'{"criterion": "poisson"}\'', "has classes"),
        ("tree = 1 WHERE node_id = 3", "Node 3 is in tree 1, but its root is in tree 0"),
        ("tree = 1", "is in tree 1 but no node has a score"),
        ("score = [0]", "is in tree 0 of a sum"),
        ("mean = 1 WHERE node_id = 3", "Node 3 has both classes and a mean"),
        ("positive = 'z'", "positive class 'z', which is not"),
        ("positive = 'b', cutoff = 2", "cutoff of 2.0, not between"),
        ("cutoff = 0.5", "cutoff but no positive"),
        ("positive = 'b', cutoff = 0.5, costs = [[0, 1], [1, 0]]", "both a cutoff and costs"),
        ("costs = [[0, 1], [1]]", "2 lists of 2 finite numbers"),
        ("costs = [[0, 1], [NULL, 0]]", "2 lists of 2 finite numbers"),
        ("costs = [[0, 1], NULL]", "2 lists of 2 finite numbers"),
        ("ALTER TABLE nodes ALTER costs TYPE DOUBLE[] USING [1, 2]", "'costs' .* cannot become"),
        ("positive = 'b', cutoff = 0.3", "Node 0 predicts 'a', but the tree's cutoff gives 'b'"),
        ("costs = [[0, 1], [9, 0]]", "Node 0 predicts 'a', but the tree's costs give 'b'"),
        ("format_version = 3", "format 3, newer .* Upgrade"),
    ],
)
def test_an_inconsistent_table_is_refused(change, message, edit):
    with pytest.raises(TreeFormatError, match=message):
        edit(change if change[0].isupper() else f"UPDATE nodes SET {change}")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("quantiles = [1, 2]", "needs 11 finite quantiles in rising order"),
        ("quantiles = range(11, 0, -1)", "needs 11 finite quantiles in rising order"),
        ("mean = 'inf'", "mean of inf"),
        ("cutoff = 0.5", "cutoff but no classes"),
        ("positive = 1", "positive but no classes"),
        ("""prediction = -1, options = '{"criterion": "poisson"}'""", "cannot be negative"),
    ],
)
def test_inconsistent_numbers_are_refused(change, message, edit):
    with pytest.raises(TreeFormatError, match=message):
        edit(f"UPDATE nodes SET {change}", random_tree(0, regression=True, depth=1)[1])


@pytest.mark.parametrize("options", [{}, {"algorithm": "c45"}, {"over": "触感", "max_depth": 1}])
def test_a_fitted_tree_comes_back_equal(options, watermelon, edit):
    tree = pe.fit(watermelon, "好瓜", **options)
    for each in (tree, tree.relabel(cutoff=0.2), tree.relabel(costs={("是", "否"): 3})):
        assert_frame_equal(edit("SELECT 1", each).nodes, each.nodes, check_exact=True)


@pytest.mark.parametrize("kind", SUMS)
def test_a_sum_comes_back_equal_and_can_lose_a_tree(kind, edit):
    roots, model = random_sum(1, kind)
    loaded = edit("UPDATE nodes SET tree = NULL WHERE depth > 0", model)
    assert_frame_equal(loaded.nodes, model.nodes, check_exact=True)
    assert loaded.tree_id == model.tree_id
    roots[3].children = []
    fewer = tree_of(roots[:2] + roots[3:], model.classes, options=table_of(model).header.options)
    pruning = "UPDATE nodes SET is_leaf = true WHERE tree = 3"
    edited = edit(f"DELETE FROM nodes WHERE tree = 2; {pruning}", model)
    answer = "predict_proba" if model.classes else "predict"
    got, want, before = (
        random_rows(0).select(getattr(each, answer)()) for each in (edited, fewer, model)
    )
    assert got.equals(want)
    assert not got.equals(before)
    assert edited.tree_id != model.tree_id


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("DELETE FROM nodes WHERE tree = 0", "no tree 0"),
        ("ALTER TABLE nodes DROP score", "A sum needs its score column"),
        ("tree = 1 WHERE tree = 2", "second root: .* tree 1 has a root already"),
        ("tree = -1 WHERE tree = 2", "numbered from 0"),
        ("score = NULL WHERE node_id = 2", "Node 2 needs a score that lists 1 finite number"),
        ("score = [1, 2] WHERE node_id = 2", "Node 2 needs a score"),
        ("score = ['nan'::DOUBLE] WHERE node_id = 2", "Node 2 needs a score"),
        ("missing_share = 0.25 WHERE depth = 1", "a sum never spreads a missing value"),
    ],
)
def test_an_inconsistent_sum_is_refused(change, message, edit):
    with pytest.raises(TreeFormatError, match=message):
        edit(
            change if change[0].isupper() else f"UPDATE nodes SET {change}",
            random_sum(1, "two classes")[1],
        )


def test_each_tree_of_a_sum_is_a_lone_table():
    roots, model = random_sum(2, "three classes")
    table, rows = table_of(model), random_rows(0)
    assert table.is_sum
    assert list(table.trees()) == [0, 1, 2, 3, 4]
    for root, lone in zip(roots, table.trees().values(), strict=True):
        assert (lone.is_sum, lone.trees()) == (False, {0: lone})
        assert_frame_equal(pe.load(lone.frame).nodes, lone.frame)
        answers = pe.Tree(lone).predict_proba(), tree_of(root, model.classes).predict_proba()
        assert rows.select(answers[0]).equals(rows.select(answers[1]))
    scores = sum(pe.load(each.frame).predict() for each in table.trees(score=1).values())
    want = [summed(roots, row)[0][1] for row in rows.iter_rows(named=True)]
    assert rows.select(scores).to_series().to_list() == want


@pytest.mark.parametrize("kind", SUMS)
def test_the_id_of_a_sum_follows_its_scores_alone(kind):
    _, model = random_sum(2, kind)

    def id_after(*changes):
        return pe.load(model.nodes.with_columns(*changes)).tree_id

    assert id_after(pl.col("score") * (1 - 1e-13), pl.first("prediction")) == model.tree_id
    for node_id in (0, 3):
        assert id_after(pl.col("score") + 0.001 * (pl.col("node_id") == node_id)) != model.tree_id


def test_what_needs_a_single_tree_refuses_a_sum():
    _, model = random_sum(0, "regression")
    for call in (model.pruning_path, lambda: model.prune(max_leaves=2)):
        with pytest.raises(pe.OptionError, match="sum of trees"):
            call()


def test_other_files_are_not_trees(tmp_path):
    pl.DataFrame({"x": [1]}).write_parquet(tmp_path / "data.parquet")
    (tmp_path / "junk.parquet").write_bytes(b"not parquet at all")
    for name in ("data.parquet", "junk.parquet"):
        with pytest.raises(TreeFormatError, match=f"{name}' is not a tree"):
            pe.load(tmp_path / name)
    with pytest.raises(DataError, match="No file"):
        pe.load(tmp_path / "absent.parquet")


def test_the_id_ignores_float_noise_but_not_answers():
    for regression, name in ((False, "probabilities"), (True, "prediction")):
        _, tree = random_tree(2, spread=True, regression=regression)
        noisy = tree.nodes.with_columns(pl.col(name, "rows") * (1 - 1e-13))
        assert pe.load(noisy).tree_id == tree.tree_id
    assert pe.load(tree.nodes.with_columns(pl.col("prediction") * 1.001)).tree_id != tree.tree_id


def test_a_format_1_file_opens_and_scores():
    """Every later release must pass this without touching the file. It holds `small_tree`."""
    tree = pe.load(HERE / "format-1.parquet")
    rows = pl.DataFrame(
        {"x": [5.0, 6.0, None, 6.0, 6.0], "wood": ["oak", "oak", "fir", "ash", None]}
    )
    assert rows.select(tree.predict(), tree.predict_proba("b"), tree.node_id()).rows() == [
        ("a", 0.0, 1),
        ("a", 0.0, 3),
        ("b", 1.0, 4),
        ("b", 1.0, 2),
        ("b", 0.75, 2),
    ]
    assert tree.tree_id == "fb5d5a9c8cb528d1"
