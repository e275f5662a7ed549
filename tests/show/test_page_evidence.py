"""The page's segments, gains, calibration, cut-offs and pruning curve."""

import re

import numpy as np
import polars as pl
import pytest

import plentropy as pe
from tests.show import tables, trees
from tests.show.drawn import choose, figures, texts

metrics = pytest.importorskip("sklearn.metrics")


def share(text):
    return float(text.rstrip("%")) / 100


def whole(text):
    return int(text.replace(",", ""))


@pytest.fixture(scope="module")
def later():
    return tables.loans(seed=1)


def test_segments_show_the_pages_data_and_sort(opened, loan_tree, later):
    riskiest = loan_tree.rules("bad")["node_id"][0]
    node = loan_tree.node_id()
    cured = pl.when(node == riskiest).then(pl.lit("good")).otherwise("status")
    data = later.with_columns(status=cured)
    counted = data.group_by(node).agg(pl.len(), (pl.col("status") == "bad").mean())
    page = opened(loan_tree.to_html(data=data))
    shown = [texts(page, f"td.{key}") for key in ("node", "rows", "observed", "held")]
    rows = {int(each[1:]): rest for each, *rest in zip(*shown, strict=True)}
    for leaf, count, rate in counted.rows():
        assert (whole(rows[leaf][0]), share(rows[leaf][1])) == (
            count,
            pytest.approx(rate, abs=5e-4),
        )
    assert [leaf for leaf, row in rows.items() if row[2] == "no"] == [riskiest]
    predicted = list(map(share, texts(page, "td.expected")))
    assert predicted == sorted(predicted, reverse=True)
    for order in ("descending", "ascending"):
        page.press("th.rows button", "Enter")
        expected = sorted(counted["len"], reverse=order == "descending")
        assert list(map(whole, texts(page, "td.rows"))) == expected
        assert page.get_attribute("th.rows", "aria-sort") == order


def test_many_segments_start_with_the_busiest(opened):
    page = opened(trees.fan(100).to_html())
    assert list(map(whole, texts(page, "td.rows"))) == list(range(100, 70, -1))
    assert "The first 30 of 100" in page.text_content("#segments-rest")
    page.click("#more-segments")
    assert len(texts(page, "td.rows")) == 100
    assert page.locator("#evidence").is_hidden()


@pytest.mark.parametrize("kind", ["loan_tree", "loan_sum"])
def test_each_cutoff_does_what_its_figures_say(opened, later, kind, request):
    model = request.getfixturevalue(kind)
    page, is_bad = opened(model.to_html(data=later)), later["status"] == "bad"
    chances = later.select(model.predict_proba("bad")).to_series()
    measures = figures(page, "#measures")
    assert float(measures["AUC"]) == pytest.approx(metrics.roc_auc_score(is_bad, chances), abs=5e-4)
    wrong, right, _ = metrics.roc_curve(is_bad, chances)
    start = figures(page, "#cutoff")
    assert share(start["Captured"]) == pytest.approx(right[np.argmax(right - wrong)], abs=5e-4)
    # Taking no row makes the fewest errors here, and is what the labels do.
    assert texts(page, ".marks button") == ["Largest KS"]
    taken = []
    for key in ["Home", "ArrowRight", "ArrowRight", "End"]:
        page.press("#cutoff input", key)
        shown, call = figures(page, "#cutoff"), page.text_content("#cutoff pre")
        labels = later.select(eval(call, {"tree": model}).predict()).to_series() == "bad"
        assert whole(shown["Rows taken"]) == labels.sum()
        assert [
            share(shown[name]) for name in ("Captured", "Precision", "Errors")
        ] == pytest.approx(
            [
                metrics.recall_score(is_bad, labels),
                metrics.precision_score(is_bad, labels),
                1 - metrics.accuracy_score(is_bad, labels),
            ],
            abs=5e-4,
        )
        taken.append(labels.sum())
    assert taken == sorted(set(taken)) and taken[-1] == later.height


@pytest.mark.parametrize(
    "rule", [{"cutoff": 0.0321, "positive": "bad"}, {"costs": {("bad", "good"): 20}}]
)
def test_the_slider_starts_at_the_stored_rule(opened, loan_tree, later, rule):
    tree = loan_tree.relabel(**rule)
    page, labels = opened(tree.to_html(data=later)), later.select(tree.predict()).to_series()
    shown = figures(page, "#cutoff")
    assert whole(shown["Rows taken"]) == (labels == "bad").sum() > 0
    assert texts(page, ".marks [aria-pressed=true]")[0] == "The model's labels"
    if "cutoff" in rule:
        assert page.text_content("#cutoff-reading") == "Take a row if P(bad) is at least 3.21%"
    else:
        (_, missed), (refused, _) = metrics.confusion_matrix(later["status"], labels)
        cost = (20 * missed + refused) / later.height
        assert float(shown["Mean cost"]) == pytest.approx(cost, abs=5e-4)


def test_many_cutoffs_are_thinned_but_keep_the_models_own(opened):
    x = np.random.default_rng(0).random((6000, 2))
    data = pl.DataFrame({"x": x[:, 0].round(3), "y": x[:, 1] < x[:, 0]})
    tree = pe.fit(data, "y", prune="none", min_samples_leaf=3)
    tree = tree.refit(data.with_columns(w=x[:, 1] + 0.5), weight="w")
    assert tree.gains(data).height > 250
    page = opened(tree.to_html(data=data))
    assert 50 < int(page.get_attribute("#cutoff input", "max")) <= 204
    taken = data.select(tree.predict()).to_series().sum()
    assert whole(figures(page, "#cutoff")["Rows taken"]) == taken


def test_a_finger_moves_the_sliders(opened, loan_tree, later):
    page = opened(loan_tree.to_html(data=later), 360)
    page.tap("#cutoff input", position={"x": 290, "y": 18})
    assert figures(page, "#cutoff")["Share taken"] == "100%"
    page.tap("#gains svg", position={"x": 50, "y": 100})
    assert page.input_value("#cutoff input") == "0"
    page.tap("#pruning svg", position={"x": 55, "y": 100})
    assert page.text_content("#pruning-reading").startswith("1 leaf: 100%")


def test_calibration_sets_observed_against_predicted(opened, loan_tree, later):
    page = opened(loan_tree.to_html(data=later))
    dots = [list(map(share, re.findall(r"[\d.]+%", each))) for each in texts(page, ".dot title")]
    scored = later.select(chance=loan_tree.predict_proba("bad"), is_bad=pl.col("status") == "bad")
    lowest = scored.filter(pl.col("chance") == pl.min("chance")).mean().row(0)
    assert len(dots) >= 3 and dots[0] == pytest.approx(lowest, abs=5e-4)


def test_a_weighted_tree_is_judged_on_weighted_rows(opened, loans):
    data = loans.with_columns(w=pl.when(status="bad").then(10).otherwise(1))
    page = opened(pe.fit(data, "status", weight="w", max_leaves=4).to_html(data=data))
    assert texts(page, "td.held") == ["yes"] * 4
    assert "weighted by w" in page.text_content("#evidence-hint")


def test_each_kind_of_model_gets_the_parts_that_it_has(opened, loan_sum, loans):
    diseases = tables.diseases()
    several = pe.fit(diseases, "disease", max_leaves=5)
    prices = pe.fit(loans, "income", task="regression", prune="none", max_depth=2)
    parts = {"gains", "calibration", "segments", "pruning", "alternatives"}
    for model, data, absent in [
        (loan_sum, loans, {"segments", "pruning", "alternatives"}),
        (prices, loans, {"gains"}),
        (several, diseases, {"gains"}),
        (several.relabel(positive=diseases["disease"][0]), diseases, set()),
        (several.relabel(positive=diseases["disease"][0]), diseases[100:], {"gains"}),
    ]:
        page = opened(model.to_html(data=data))
        assert {part for part in parts if not page.locator(f"#{part}").is_visible()} == absent
    page = opened(loan_sum.to_html())
    choose(page, leaf := loan_sum.nodes.height - 1)
    assert page.text_content("#rule") == loan_sum.rules().filter(node_id=leaf)["rule"][0]


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_the_pruning_curve_is_the_loss_of_the_trees_own_answers(opened, loans, class_weight):
    tree = pe.fit(loans, "status", max_leaves=5, class_weight=class_weight)
    page, is_bad = opened(tree.to_html()), loans["status"] == "bad"

    def loss(model):
        return metrics.log_loss(is_bad, loans.select(model.predict_proba("bad")).to_series())

    leaves, left = re.match(r"(\d+) leaves: (\S+)", page.text_content("#pruning-reading")).groups()
    ratio = loss(tree) / loss(tree.prune(max_leaves=1))
    assert (leaves, share(left)) == ("5", pytest.approx(ratio, abs=5e-4))
    page.press("#pruning input", "Home")
    assert page.text_content("#pruning-reading") == "1 leaf: 100% of the log loss"


def test_importances_are_shares_of_the_gain(opened, melon_tree):
    # Of 16.96 bits in all, texture saves 17 × 0.381.
    assert texts(opened(melon_tree.to_html()), "#importances .bars > *")[:3] == [
        "texture",
        "",
        "38%",
    ]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({}, "no split does better than chance"),
        ({"algorithm": "c45"}, "C4.5's pruning"),
        ({"max_depth": 0}, "allows no split"),
    ],
)
def test_a_single_leaf_gives_its_true_reason(opened, options, reason):
    data = pl.DataFrame({"x": ["a"] * 31 + ["b"] * 31, "y": [*"n" * 16, *"y" * 30, *"n" * 15, "y"]})
    page = opened(pe.fit(data, "y", **options).to_html(data=data))
    for part in (".note", "#importances", "#pruning"):
        assert reason in page.text_content(part)
