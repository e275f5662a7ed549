"""The credit policy's figures, worked out again from the SQL that it exports."""

import re

import duckdb
import pytest
from sklearn.metrics import recall_score, roc_auc_score

import plentropy as pe
from pipelines import credit_policy


def test_the_exported_policy_does_what_the_pipeline_says(tmp_path, capsys):
    credit_policy.main(tmp_path)
    printed = capsys.readouterr().out
    train, validation, test = credit_policy.load_loans()
    assert train.height + validation.height + test.height == 4_454

    def decide(applications):
        return duckdb.sql((tmp_path / "credit_policy.sql").read_text()).pl()

    def said(words):
        return float(re.search(rf"{words} (\d+(\.\d+)?)", printed)[1])

    assert 0 < (decide(validation)["prediction"] == "bad").mean() <= 0.35
    decided = decide(test)
    is_bad, is_declined = decided["Status"] == "bad", decided["prediction"] == "bad"
    cost = 4 * (is_bad & ~is_declined).mean() + (~is_bad & is_declined).mean()
    assert said("errors cost") == pytest.approx(cost, abs=5e-4)
    assert cost < min(4 * is_bad.mean(), 1 - is_bad.mean())
    assert said("so stops") == round(100 * recall_score(is_bad, is_declined))
    assert decided.filter(is_declined)["reasons"].list.len().is_between(1, 2).all()

    policy = pe.load(tmp_path / "credit_policy.parquet")
    auc = roc_auc_score(is_bad, test.select(policy.predict_proba("bad")))
    assert said("AUC") == pytest.approx(auc, abs=5e-4)
    assert not {"Age", "Marital"} & set(policy.features)
    assert "All applicants, PSI above 0.25: none." in printed
    assert re.search("Young applicants.*Seniority", printed)
