"""Each command, as a user or a script would run it."""

import inspect
import json
import math
import os
import subprocess
import sys
from pathlib import Path

import duckdb
import polars as pl
import pytest

import plentropy as pe
from plentropy.cli import main

RIPE = ["yes"] * 8 + ["no"] * 9
ESCAPE = "\x1b[31m"
FUNCTIONS = [
    ("fit", pe.fit),
    ("fit", pe.fit_sum),
    ("score", pe.score),
    ("rank", pe.rank_features),
    ("profile", pe.profile),
    ("bins", pe.discretize),
    ("drift", pe.drift),
    ("compare", pe.compare),
    *(
        (name, getattr(pe.Tree, name))
        for name in main.commands
        if callable(getattr(pe.Tree, name, None))
    ),
]


def parameters_of(command):
    return main.get_command(None, command).params


@pytest.mark.parametrize(("command", "function"), FUNCTIONS)
def test_every_option_of_the_function_is_on_the_command_line(command, function):
    offered = {parameter.name for parameter in parameters_of(command)}
    assert set(inspect.signature(function).parameters) - offered <= {"self", "client"}


def test_fit_keeps_the_flags_of_version_0_1():
    flags = """-t --target -o --output --algorithm --criterion --features --exclude --weight --count
        --class-weight --task --max-depth --min-samples-leaf --min-samples-split --max-leaves
        --min-gain --monotone --over --prune --confidence --folds --one-se --validation --fuse
        --no-fuse --memory-limit --scratch --scheduler --json --separator --decimal-comma --encoding
        --date-format --skip-rows --missing --text --ragged --quoted --total-row"""
    offered = {flag for each in parameters_of("fit") for flag in each.opts + each.secondary_opts}
    assert set(flags.split()) <= offered


def test_help_loads_no_engine_and_a_pipe_gets_utf8_in_any_locale(run):
    script = """
import sys
from plentropy.cli import main
for line in "--help", "fit --help":
    main(line.split(), standalone_mode=False)
assert not {"numpy", "pyarrow", "duckdb", "rich"} & set(sys.modules)
main(sys.argv[1:])
"""
    line = [sys.executable, "-c", script, "rank", "watermelon.csv", "-t", "好瓜"]
    printed = subprocess.check_output(line, env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert "纹理" in printed.decode()
    assert all(f"\n  {name} " in printed.decode() for name in main.commands)


@pytest.mark.parametrize("command", main.commands)
def test_help_has_examples(run, command):
    assert f"plentropy {command} " in run(f"{command} --help").split("Examples:")[1]


def test_fit_reports_the_textbook_tree(run):
    report = json.loads(run("fit watermelon.csv -t 好瓜 --algorithm id3 --json"))
    assert (report["rows"], report["leaves"], report["depth"]) == (17, 8, 4)
    assert "纹理 = '清晰'" in run("fit watermelon.csv -t 好瓜 --algorithm id3")


def test_fit_reads_lists_and_pairs(run):
    table = pl.DataFrame({"a, kg": range(8), "b": range(8), "c": range(8), "y": [0] * 6 + [1] * 2})
    table.write_csv("t.csv")
    run(
        "fit t.csv -t y --exclude 'a, kg' --class-weight 0=1 --class-weight 1=3 --monotone c=1 "
        "--prune none -o a.parquet"
    )
    options = {"class_weight": {0: 1, 1: 3}, "monotone": {"c": 1}, "prune": "none"}
    assert pe.load("a.parquet").nodes.equals(pe.fit(table, "y", exclude="a, kg", **options).nodes)
    assert json.loads(run("fit t.csv -t y --features c,b --prune none --json"))["leaves"] == 2


def test_a_saved_csv_gives_the_clean_tree_and_scores(run):
    clean = Path("watermelon.csv").read_text(encoding="utf-8")
    Path("saved.csv").write_text("西瓜\n\n" + clean.replace(",", "\t"), "gbk", newline="\r\n")
    assert "--encoding" in run("fit saved.csv -t 好瓜", code=1)
    run("fit saved.csv -t 好瓜 --algorithm id3 --encoding gbk --separator tab -o a.parquet")
    assert pe.load("a.parquet").tree_id == pe.fit("watermelon.csv", "好瓜", algorithm="id3").tree_id
    run("score a.parquet saved.csv --encoding gbk -o out.csv --keep ''")
    assert pl.read_csv("out.csv").rows() == [("是",)] * 8 + [("否",)] * 9


@pytest.mark.parametrize("engine", ["polars", "duckdb"])
def test_score(run, engine):
    line = f"score tree.parquet melons.csv -o out.parquet --engine {engine} --keep root,navel"
    assert json.loads(run(f"{line} --node-id --json"))["rows"] == 17
    scored = pl.read_parquet("out.parquet")
    assert scored.columns == ["root", "navel", "prediction", "node_id"]
    assert scored["prediction"].to_list() == RIPE


def test_a_broken_feed_has_its_own_exit_code(run):
    feed = pl.concat([pl.read_csv("melons.csv")] * 1000).with_columns(texture=None)
    feed.write_csv("feed.csv")
    line = "score tree.parquet feed.csv -o out.parquet"
    assert "--allow-broken-feed" in run(line, code=3)
    assert not Path("out.parquet").exists()
    run(f"{line} --allow-broken-feed")
    assert pl.read_parquet("out.parquet").height == 17_000


def test_rank_and_evaluate(run):
    gains = {
        row["feature"]: row["gain"] for row in json.loads(run("rank melons.csv -t ripe --json"))
    }
    assert gains["texture"] == pytest.approx(0.380592, abs=1e-6)
    groups = json.loads(run("evaluate tree.parquet melons.csv --over touch --json"))
    assert {group["touch"]: group["accuracy"] for group in groups} == {"hard": 1, "soft": 1}


def test_printed_sql_runs(run):
    database = duckdb.connect()
    database.execute(
        "CREATE VIEW melons AS FROM 'melons.csv'; CREATE VIEW t AS FROM 'tree.parquet'"
    )
    for form in ("", "--nodes t"):
        scored = database.sql(run(f"sql tree.parquet --table melons {form}")).pl()
        assert scored["prediction"].to_list() == RIPE
    database.execute(run("sql tree.parquet --views"))
    assert database.sql("SELECT count(*) FROM leaves").fetchall() == [(8,)]


def test_query(run):
    line = "query tree.parquet - --data melons.csv --json"
    answer = run(line, stdin="SELECT sum(rows) - (SELECT count(*) FROM data) AS gap FROM leaves")
    assert math.isclose(json.loads(answer)[0]["gap"], 0)
    assert "texture" in run("query tree.parquet 'FROM importances'")


def test_show(run):
    assert "root =" in run("show tree.parquet")
    assert "root =" not in run("show tree.parquet --depth 1")
    assert len(json.loads(run("show tree.parquet --depth 1 --json"))) == 4
    run("show tree.parquet --html t.html --data melons.csv --svg t.svg --dot t.dot")
    assert all("texture" in Path(name).read_text() for name in ("t.html", "t.svg", "t.dot"))


def test_escapes_are_text_in_reports_and_exact_in_sql(run):
    table = pl.DataFrame({f"{ESCAPE}c": [f"{ESCAPE}a", "b"], "y": ["p", "q"]})
    table.write_parquet("t.parquet")
    printed = run("fit t.parquet -t y --prune none -o a.parquet") + run("rank t.parquet -t y")
    printed += run("fit t.parquet -t z", code=1) + run("query a.parquet 'FROM rules'")
    assert "\x1b" not in printed
    assert "[31ma" in printed
    scored = duckdb.from_arrow(table).query("t", run("sql a.parquet --table t")).pl()
    assert scored["prediction"].to_list() == ["p", "q"]
