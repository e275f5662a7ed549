"""A scorecard's total as SQL: its base points, plus a CASE for each feature."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from plentropy.nodes.conditions import Condition
from plentropy.nodes.schema import AMONG, AT_MOST
from plentropy.nodes.scorecard import Bin, Scorecard
from plentropy.sql.conditions import Predicates
from plentropy.sql.text import FLAT_TERMS, added


def points_sql(card: Scorecard, predicates: Predicates) -> str:
    dialect, features = predicates.dialect, card.table.features
    cases = [_case(name, features[name], bins, predicates) for name, bins in card.bins.items()]
    base = dialect.case(predicates.checks(), str(card.base.points))
    return added([base, *cases], flat=FLAT_TERMS)


def _case(feature: str, dtype: pl.DataType, bins: Sequence[Bin], predicates: Predicates) -> str:
    """Missing values go first, since NaN may pass other tests. The last bin takes what is left."""
    clauses = []
    if feature not in predicates.not_null:
        [lacking] = (each for each in bins if each.values.missing)
        clauses.append((predicates.missing(feature, dtype), str(lacking.points)))
    *tested, rest = (each for each in bins if each.values.known)
    for each in tested:
        _, at_most, categories, *_ = each.values
        test = Condition(feature, dtype, AMONG if categories else AT_MOST, at_most, categories)
        clauses.append((predicates.passes(test), str(each.points)))
    return predicates.dialect.case(clauses, str(rest.points))
