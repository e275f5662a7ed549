"""The views agree with the Polars methods, and the documented SQL gives the textbook's answers."""

import re
from decimal import Decimal
from pathlib import Path
from random import Random

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import plentropy as pe
from plentropy.nodes.conditions import Condition
from plentropy.nodes.schema import node_schema
from tests.sql.tables import LABELS, POOLS, Node, random_table, random_tree, tree_of

ROOT = Path(__file__).parents[2]
MELONS = pl.read_csv(ROOT / "data" / "melons.csv")


def assert_views_agree(con, tree):
    for view, expected in (("rules", tree.rules()), ("importances", tree.importances())):
        found = con.table(view).pl().select(expected.columns)
        assert_frame_equal(found, expected, check_dtypes=False, abs_tol=1e-12)
    listed = pl.col("node_id").is_in(tree.rules()["node_id"].implode())
    leaves = tree.nodes.filter(listed).select("node_id", "depth", "rows", "tree", "score")
    assert_frame_equal(con.table("leaves").pl().select(leaves.columns), leaves)


@pytest.mark.parametrize("seed", range(6))
def test_rules_read_the_same_for_every_dtype(seed):
    random = Random(seed)
    frame = random_table(random, list(POOLS.values())[seed::6], 80)
    labels = random.choice([*LABELS[:2], *LABELS[3:], pl.Float64()])
    tree = random_tree(random, frame, labels, depth=6, blends=seed % 3 == 0)
    assert_views_agree(pe.connect(tree), tree)


@pytest.mark.parametrize("sign", ["", "-"])
def test_rules_tell_apart_thresholds_that_are_one_double(sign):
    def cut(last_digit, below):
        threshold = Decimal(f"{sign}0.1{last_digit:037d}")
        tests = [Condition("x", pl.Decimal(38, 38), each, threshold) for each in ("<=", ">")]
        return [Node([1.0], test, below) for test in tests]

    tree = tree_of(Node([1.0], None, cut(2, cut(1, []))), pl.Float64())
    assert_views_agree(pe.connect(tree), tree)


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("ripe", {"algorithm": "id3"}),
        ("ripe", {"class_weight": {"yes": 3}, "weight": "size"}),
        ("ripe", {"algorithm": "c45", "min_samples_leaf": 1}),
        ("ripe", {"max_depth": 0}),
        ("size", {}),
    ],
)
def test_views_of_fitted_trees(target, options):
    data = MELONS.with_columns(size=pl.int_range(pl.len()) % 5 + 0.5)
    tree = pe.fit(data, target, prune="none", **options)
    assert_views_agree(pe.connect(tree), tree)


@pytest.fixture(scope="module")
def policies():
    number = pl.int_range(600)
    rows = pl.select(age=pl.when(number % 11 > 0).then(number % 60), zone=number // 60 % 3)
    claims = (pl.col("age") < 20).fill_null(True) * 2 + pl.col("zone") + (number % 7 == 0)
    return rows.with_columns(claims=claims, years=number % 2 + 1.0, large=claims > 2)


@pytest.mark.parametrize("fit", [pe.fit, pe.fit_sum])
@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("large", {"positive": False}),
        ("claims", {"task": "classification", "max_depth": 2}),
        ("claims", {"task": "regression"}),
        ("claims", {"criterion": "poisson", "exposure": "years"}),
    ],
)
def test_views_of_default_trees_and_sums(fit, target, options, policies):
    model = fit(policies, target, features=["age", "zone"], **options)
    assert model.rules()["rule"].str.contains("or missing").any()
    assert_views_agree(pe.connect(model), model)


def test_a_sum_is_audited_tree_by_tree(policies, tmp_path):
    pe.fit_sum(policies, "claims", task="regression", features=["age", "zone"]).save(
        path := tmp_path / "sum.parquet"
    )
    con = duckdb.connect().execute("SET VARIABLE tree = ?", [str(path)])
    assert con.sql((ROOT / "pipelines" / "audit.sql").read_text(encoding="utf-8")).fetchall() == []


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE nodes SET is_leaf = true WHERE depth = 1",
        "DELETE FROM nodes WHERE depth > 1",
        "UPDATE nodes SET threshold = 3 WHERE parent_id = 0",
    ],
)
def test_views_follow_an_edit(edit):
    data = pl.DataFrame({"x": [1, 2, 3, 4, 5, 6, 7], "y": list("aabbbab")})
    tree = pe.fit(data, "y", prune="none")
    con = pe.connect(tree)
    con.execute(edit)
    edited = pe.load(con.table("nodes").pl())
    assert edited.tree_id != tree.tree_id
    assert_views_agree(con, edited)


@pytest.mark.parametrize("name", ["tree", "root", "nodes", 'my."odd.name"'])
def test_the_definitions_work_on_any_table(name, tmp_path):
    tree = pe.fit(MELONS, "ripe", algorithm="id3")
    tree.save(tmp_path / "tree.parquet")
    con = duckdb.connect()
    con.execute("CREATE SCHEMA my")
    con.execute(f"CREATE TABLE {name} AS FROM read_parquet(?)", [str(tmp_path / "tree.parquet")])
    con.execute(pe.inspection_sql(name))
    assert_views_agree(con, tree)
    assert_views_agree(pe.connect(tmp_path / "tree.parquet"), tree)


def test_cookbook(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").symlink_to(ROOT / "data")
    page = (ROOT / "docs" / "cookbook.md").read_text(encoding="utf-8")
    names, results = {}, []
    for language, code in re.findall(r"```(python|sql)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(code, names)
        else:
            results.append(names["con"].sql(code).pl())
    *others, segments, gains, moves, steps = results
    tree, smaller, holdout = names["tree"], names["smaller"], names["holdout"]
    for found, expected in [
        (segments, tree.segments(holdout).filter(pl.col("rows") > 0)),
        (gains, smaller.gains(holdout)),
        (moves, pe.compare(tree, smaller, holdout).filter("changed")),
        (steps, tree.steps(MELONS, 0).sort("feature", "branch")),
    ]:
        assert found.height
        assert_frame_equal(found, expected.select(found.columns), check_dtypes=False)
    assert set(segments["held_up"]) == {True, False}
    purest, with_colour, why, traffic, difference = (each.rows() for each in others)
    clear, curled = "texture = 'clear'", "root = 'slightly curled'"
    assert purest == [
        (f"{clear} and root = 'curled'", "yes", 5, 1),
        ("texture = 'slightly blurry' and touch = 'hard'", "no", 4, 1),
    ]
    deep = {
        f"{clear} and {curled} and colour = 'green'": "yes",
        f"{clear} and {curled} and colour = 'dark' and touch = 'hard'": "yes",
        f"{clear} and {curled} and colour = 'dark' and touch = 'soft'": "no",
    }
    assert dict(with_colour) == deep
    assert why == [
        (0, None, 17, "no"),
        (1, clear, 9, "yes"),
        (2, curled, 3, "yes"),
        (3, "colour = 'green'", 1, "yes"),
    ]
    assert traffic[0][1:] == (clear, pytest.approx(9 / 17), 7 / 8)
    assert len(traffic) == names["tree"].nodes.height
    removed = {(rule, label, None) for rule, label in deep.items()}
    assert set(difference) == {(f"{clear} and {curled}", None, "yes"), *removed}
    assert duckdb.connect().execute(Path("views.sql").read_text()).table("leaves").pl().height == 8


def test_the_format_page_lists_every_column_with_its_type():
    page = (ROOT / "docs" / "node-table.md").read_text(encoding="utf-8")
    section = page.split("## Columns")[1].split("## Routing")[0]
    documented = dict(re.findall(r"^\| `(\w+)` \| ([\w()]+) \|", section, re.MULTILINE))
    schema = node_schema(pl.Binary())
    assert documented == {name: str(t).replace("Binary", "Label") for name, t in schema.items()}


LEAK = ("possible leak", 0)


@pytest.mark.parametrize(
    ("edit", "findings"),
    [
        ("UPDATE nodes SET gain = 0.5 WHERE node_id = 0", []),
        ("UPDATE nodes SET rows = 4 WHERE node_id = 1", [LEAK, ("thin leaf", 1)]),
        ("UPDATE nodes SET threshold = 99 WHERE node_id = 1", [("overlapping tests", 0), LEAK]),
        (
            "UPDATE nodes SET operator = 'in', categories = ['1', '2'] WHERE depth = 1",
            [("overlapping tests", 0), LEAK],
        ),
        ("UPDATE nodes SET missing_share = 0.6", [("missing shares", 0), LEAK]),
        ("UPDATE nodes SET prediction = 'a'", [("idle split", 0), LEAK]),
        ("UPDATE nodes SET split_missing = 0.7", [("mostly missing", 0), LEAK]),
        (
            "UPDATE nodes SET parent_id = 1 WHERE node_id = 1",
            [("cut off", 1), ("lost rows", 0), LEAK],
        ),
        ("UPDATE nodes SET node_id = 1 WHERE node_id = 2", [("repeated id", 1), LEAK]),
        ("DELETE FROM nodes", [("not one root", None)]),
    ],
)
def test_audit(edit, findings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = pl.DataFrame({"x": range(20), "y": list("a" * 10 + "b" * 10)})
    con = pe.connect(pe.fit(data, "y", prune="none"))
    con.execute(f"{edit}; COPY nodes TO 'tree.parquet'")
    audit = (ROOT / "pipelines" / "audit.sql").read_text(encoding="utf-8")
    assert duckdb.connect().sql(audit).select("finding", "node_id").fetchall() == findings
    Path("tree.parquet").rename("other.parquet")
    con.execute("SET VARIABLE tree = 'other.parquet'")
    assert con.sql(audit).select("finding", "node_id").fetchall() == findings
