"""Seeded tables of the kinds that are hard to draw."""

from functools import cache

import numpy as np
import polars as pl

import plentropy as pe

OUTCOME = "outcome_of_the_loan_after_two_years"


def loans(rows=20_000, seed=0):
    """About 2% are `bad`, the earlier class, and in no segment are they the most."""
    rng = np.random.default_rng(seed)
    grade, income = rng.choice(list("ABCD"), rows), rng.integers(10, 100, rows)
    arrears = rng.random(rows) < 0.1
    risk = 0.004 * np.where(grade > "B", 3, 1) * np.where(income <= 30, 3, 1) * (1 + 5 * arrears)
    status = np.where(rng.random(rows) < risk, "bad", "good")
    return pl.DataFrame({"grade": grade, "income": income, "arrears": arrears, "status": status})


def long_names(rows=600):
    rng = np.random.default_rng(1)
    ratio, years = rng.random(rows) / 3, rng.integers(0, 30, rows)
    kinds = ["fixed", "freelance", "part time", "other"]
    contract = rng.choice([f"{kind} (as declared by the applicant)" for kind in kinds], rows)
    is_bad = rng.random(rows) < 2 * ratio * (1.5 - years / 30) * np.where(contract < "g", 1, 0.3)
    return pl.DataFrame(
        {
            "debt_to_income_ratio_including_the_requested_instalment": ratio,
            "YearsWithTheCurrentEmployerAtTheTimeOfApplication": years,
            "What kind of contract does the applicant have?": contract,
            OUTCOME: np.where(is_bad, "defaulted within twenty-four months", "repaid in full"),
        }
    )


def diseases():
    """19 classes with long names, each of which has a stretch of `lesion` to itself."""
    lesion = np.arange(19 * 20)
    names = [f"phyllosticta-leaf-spot-of-strain-{at:02}" for at in lesion // 20]
    return pl.DataFrame({"lesion": lesion, "disease": names})


def postcodes():
    """Fifty codes are `no` and fifty are `yes`, except where x is high."""
    number = pl.int_range(4000)
    is_yes = (number % 100 >= 50) | ((number // 100 >= 30) & (number % 100 < 40))
    code = "P" + (number % 100).cast(pl.String).str.zfill(2)
    return pl.select(code=code, x=number // 100, y=is_yes)


@cache
def postcode_tree():
    return pe.fit(postcodes(), "y", prune="none")
