"""`Tree.prune`: a smaller table, by whichever measure was asked for."""

from __future__ import annotations

from numbers import Real

from plentropy.errors import OptionError, require_whole
from plentropy.io.sources import Data
from plentropy.measures.formulas import TIE
from plentropy.nodes.leaf_limit import within_leaves
from plentropy.nodes.links import Links
from plentropy.nodes.pruning import complexities, fixed_splits, risks_of, with_splits
from plentropy.nodes.schema import NodeTable

IMPURITY_TIEBREAK = 1e-6


def pruned(
    table: NodeTable,
    max_leaves: int | None,
    complexity: float | None,
    validation: Data | None,
    risk: str | None,
) -> NodeTable:
    if sum(each is not None for each in (max_leaves, complexity, validation)) != 1:
        raise OptionError("Give prune exactly one of max_leaves, complexity and validation.")
    if validation is not None:
        from plentropy.revise.validation import pruned_by_validation

        return pruned_by_validation(
            table, validation, "log_loss" if risk == "impurity" else risk, top_down=False
        )
    links, risks = Links.of(table.frame), risks_of(table, risk or "errors")
    fixed = fixed_splits(table, links)
    if max_leaves is not None:
        require_whole("max_leaves", max_leaves, 1)
        risks = risks + risks_of(table, "impurity") * IMPURITY_TIEBREAK
        splits = within_leaves(
            links, risks, max_leaves, fixed, len(table.header.options.get("over") or ())
        )
        return with_splits(table, splits, f"no useful split fits in {max_leaves} leaves")
    if not (isinstance(complexity, Real) and complexity >= 0):
        raise OptionError(f"complexity must be a number, 0 or more, not {complexity!r}.")
    splits = (complexities(links, risks, fixed) > float(complexity) * (1 + TIE)) | fixed
    return with_splits(table, splits, f"every split was pruned at complexity {complexity:.3g}")
