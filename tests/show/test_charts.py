import math
import subprocess
import sys

import polars as pl
import pytest

import plentropy as pe
from plentropy.errors import ColumnError, OptionError
from tests.show import trees

pytest.importorskip("altair")


def drawn(chart, *fields):
    """The charted values. `to_dict` also checks the chart against Vega-Lite's schema."""
    [records] = chart.to_dict()["datasets"].values()
    return [tuple(record[field] for field in fields) for record in records]


def test_a_ranking_is_drawn_best_first_and_cut_with_a_count(melons):
    chart = pe.plot_ranking(pe.rank_features(melons, "ripe"), measure="gain", top=2)
    assert drawn(chart, "name", "value") == [
        ("texture", pytest.approx(0.380592, abs=1e-6)),
        ("navel", pytest.approx(0.289159, abs=1e-6)),
    ]
    assert chart.title.text == "Feature ranking: the top 2 of 6"


def test_groups_make_a_heat_map_in_their_own_order(melons):
    months = melons.join(pl.DataFrame({"name": [10, 2]}), how="cross")
    chart = pe.plot_ranking(pe.rank_features(months, "ripe", over="name"))
    assert chart.to_dict()["mark"]["type"] == "rect"
    assert sorted(set(drawn(chart, "group_order", "group"))) == [(1, "2"), (2, "10")]
    assert len(drawn(chart, "value")) == 12


def test_a_year_of_days_is_not_too_many_cells():
    days = pl.select(day=pl.date_range(pl.date(2013, 1, 1), pl.date(2013, 12, 31)))
    columns = pl.DataFrame({"column": list("abcdefghijklmn"), "psi": 0.5})
    assert len(drawn(pe.plot_drift(days.join(columns, how="cross")), "value")) == 365 * 14


def test_drift_puts_the_changed_column_first():
    before = pl.DataFrame({"same": list("ab") * 50, "moved": list("aaab") * 25})
    after = before.with_columns(moved=pl.Series(list("abbb") * 25))
    (first, psi), second = drawn(pe.plot_drift(pe.drift(before, after)), "name", "value")
    assert (first, psi) == ("moved", pytest.approx(math.log(3), rel=0.05))
    assert second == ("same", pytest.approx(0))


def test_a_tree_is_charted_from_itself_or_its_file(melon_tree, tmp_path):
    melon_tree.save(tmp_path / "tree.parquet")
    for tree in (melon_tree, tmp_path / "tree.parquet"):
        best = drawn(pe.plot_importances(tree), "name", "value")[0]
        assert best == ("texture", pytest.approx(0.380592 / 0.997503, abs=1e-5))
        path = drawn(pe.plot_pruning_path(tree), "leaves", "relative_risk")
        assert (path[0], path[-1]) == ((1, 1.0), (8, 0.0))


def test_the_pruning_chart_falls_where_no_split_changes_a_label(loan_tree, loans):
    assert loan_tree.nodes["prediction"].n_unique() == 1
    chart, measured = pe.plot_pruning_path(loan_tree), loan_tree.evaluate(loans).row(0, named=True)
    ratio = measured["log_loss"] / measured["constant_log_loss"]
    assert drawn(chart, "leaves", "relative_risk")[-1] == (6, pytest.approx(ratio))
    assert chart.to_dict()["encoding"]["y"]["title"].startswith("log loss")


def test_a_single_leaf_has_charts_too():
    tree = trees.tree(trees.leaf(None, [0, 3]))
    assert drawn(pe.plot_importances(tree), "name") == []
    assert drawn(pe.plot_pruning_path(tree), "leaves") == [(1,)]


def test_the_coin_curves_follow_their_formulas():
    points = drawn(pe.plot_coin(), "measure", "p", "value")
    assert {measure for measure, _, _ in points} == {"entropy (bits)", "Gini impurity"}
    for measure, p, value in points:
        bits = -sum(side * math.log2(side) for side in (p, 1 - p) if side)
        assert value == pytest.approx(2 * p * (1 - p) if measure == "Gini impurity" else bits)


def test_bad_input_is_named():
    ranking = pl.DataFrame({"feature": ["a"], "gain": [1.0]})
    with pytest.raises(ColumnError, match="did you mean 'gain'"):
        pe.plot_ranking(ranking, measure="gian")
    with pytest.raises(ColumnError, match="name a number"):
        pe.plot_ranking(ranking, measure="feature")
    with pytest.raises(OptionError, match="top must be"):
        pe.plot_ranking(ranking, measure="gain", top=0)


def test_without_altair_the_message_names_the_extra():
    program = "import sys; sys.modules['altair'] = None; import plentropy; plentropy.plot_coin()"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "ImportError: Drawing a chart needs the 'plot' extra" in done.stderr


def test_a_woe_chart_has_a_bar_for_each_filled_bin(tmp_path):
    name = "</script>"
    data = pl.DataFrame({name: [1] * 4 + [2] * 4 + [None] * 2, "y": [1, 1, 1, 0, 0, 0, 0, 1, 0, 1]})
    pe.discretize(data, "y", max_bins=2).save(tmp_path / "bins.parquet")
    chart = pe.plot_woe(tmp_path / "bins.parquet", name)
    woe = math.log(3.5 / 1.5)
    assert drawn(chart, "value", "label") == [
        (pytest.approx(woe), "40% of rows, rate 75%"),
        (pytest.approx(-woe), "40% of rows, rate 25%"),
        (pytest.approx(0), "20% of rows, rate 50%"),
    ]
    assert name not in chart.to_json()


def test_bins_of_a_numeric_target_show_their_means():
    data = pl.DataFrame({"x": [1, 2], "y": [0.5, 4.0]})
    assert drawn(pe.plot_woe(pe.discretize(data, "y", max_bins=2), "x"), "value") == [(0.5,), (4,)]
    with pytest.raises(pe.DataError, match="discretize"):
        pe.plot_woe(pe.quantile_bins(data), "x")
