"""Pruning against a validation table."""

from __future__ import annotations

import numpy as np

from plentropy.errors import require_choice
from plentropy.io.sources import Data
from plentropy.measures.formulas import TIE
from plentropy.nodes.pruning import fixed_splits, with_splits
from plentropy.nodes.schema import NodeTable
from plentropy.predict.labelled import LabelledRows
from plentropy.revise.visits import Visits


@np.errstate(all="ignore")
def pruned_by_validation(
    table: NodeTable, validation: Data, risk: str | None, *, top_down: bool
) -> NodeTable:
    """Top down, a split must lower the validation risk at once, or growth stops there.

    Bottom up (reduced error), a subtree goes if a leaf in its place has a lower risk.
    """
    header = table.header
    risk = (
        risk
        or header.options.get("risk")
        or ("log_loss" if header.options.get("algorithm") == "cart" else "errors")
    )
    require_choice("risk, against validation rows,", risk, ("log_loss", "errors"))
    visits = Visits(table, LabelledRows(table, validation, inherited=("weight", "count")))
    (as_leaf, saved), links = visits.saved(risk), visits.links
    slack = TIE * (as_leaf if header.classes is None else visits.reaching.weight / visits.scales[0])
    fixed = fixed_splits(table, links)
    keeps = saved > slack if top_down else links.profits(saved, fixed) >= -slack
    loss = "errors" if risk == "errors" and header.classes is not None else "loss"
    return with_splits(table, keeps | fixed, f"no split lowers the validation {loss}")
