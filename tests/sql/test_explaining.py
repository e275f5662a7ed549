"""Contributions and reasons in SQL are those of the expressions."""

from functools import partial
from random import Random

import polars as pl
import pytest

import plentropy as pe
from plentropy.errors import OptionError
from tests.sql.agreement import assert_explanations, connection
from tests.sql.tables import LABELS, POOLS, Node, random_model, random_table, stump, tree_of


def explained(model, frame, k, positive=None, **options):
    with connection() as con:
        con.register("rows", frame.to_arrow())
        query = model.to_sql("rows", contributions=True, reasons=k, positive=positive, **options)
        scored, outputs = con.sql(query), ["prediction", "contributions", "reasons"]
        assert scored.columns == [*frame.columns, *outputs]
        found = scored.select(*outputs).pl()
    expected = frame.select(model.contributions(positive), model.reasons(k, positive=positive))
    assert found.select(expected.columns).schema == expected.schema
    assert_explanations(found, expected)
    return found


@pytest.mark.parametrize("kind", ["whole", "blended", "sum"])
@pytest.mark.parametrize("seed", range(SEEDS := 5))
def test_any_consistent_model(seed, kind):
    random = Random(f"{seed} {kind}")
    frame = random_table(random, list(POOLS.values())[seed::SEEDS], 80)
    labels = random.choice([*LABELS, pl.Float64()])
    model = random_model(random, frame, labels, kind, 3)
    positive = model.classes and random.choice(model.classes)
    explained(model, frame, random.choice([1, 2, 9]), positive)


@pytest.mark.parametrize("fit", [pe.fit, partial(pe.fit_sum, max_splits=2)])
def test_a_poisson_model_names_what_raises_the_rate(fit):
    policies = pl.select(age=pl.int_range(600) % 60, urban=pl.int_range(600) // 60 % 2 == 0)
    rate = (1 + 2 * (pl.col("age") < 20)) * (1 + pl.col("urban"))
    training = policies.with_columns(years=2.0, claims=2 * rate)
    model = fit(training, "claims", criterion="poisson", exposure="years")
    found = explained(model, policies, 3, not_null=True)
    assert found["reasons"][0].to_list() == ["age <= 19", "urban = true"]
    assert found["reasons"][-1].to_list() == []


def test_a_tree_with_no_tests_has_no_reasons():
    found = explained(tree_of(Node([1.5]), pl.Float64()), pl.DataFrame({"x": [1]}), 2)
    assert found.row(0) == (1.5, {"base": 1.5}, [])


def test_requests_that_sql_cannot_meet_are_refused():
    with pytest.raises(OptionError, match="reasons must be"):
        stump().to_sql("rows", reasons=-1)
    with pytest.raises(OptionError, match="CASE form"):
        stump().to_sql("rows", nodes="nodes", reasons=1)
    with pytest.raises(OptionError, match="relabel"):
        stump().to_sql("rows", positive="a")
    with pytest.raises(OptionError, match=r"'base', 'Base'.*contributions out"):
        stump(name="Base").to_sql("rows", contributions=True)
    with pytest.raises(OptionError, match=r"63 bytes.*contributions out"):
        stump(name="x" * 60).to_sql("rows", dialect="postgres", contributions=True)
