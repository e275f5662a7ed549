"""The prediction, probabilities and node ids of the CASE form.

docs/node-table.md has the rules that turn a sum's score into an answer, and probabilities into a
label.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from plentropy._core.arrays import Floats
from plentropy._core.roles import class_names
from plentropy.measures.formulas import TIE
from plentropy.nodes.schema import Header, NodeTable
from plentropy.nodes.shape import as_matrix, label_positions, require_classes
from plentropy.sql.case import CaseWriter
from plentropy.sql.dialects.base import Dialect
from plentropy.sql.select import Select

PAIRED_CLASSES = 3
"""Up to this many, a blend for each pair of classes is no longer than one for each class."""


class _Ballot(NamedTuple):
    """A label rule in which every step is linear in the probabilities, and so can be blended."""

    enough: float | None
    """The probability from which the positive class wins outright."""
    classes: list[int]
    """Otherwise the first of these wins whose vote is within `tie` × their sum of the largest."""
    votes: Floats
    """Probabilities times this matrix are their votes."""
    tie: float

    @classmethod
    def of(cls, header: Header) -> _Ballot:
        classes = list(range(len(require_classes(header))))
        if header.costs is not None:
            # Adding the same to every vote changes no lead, and makes their sum the costs' size.
            costs = np.array(header.costs)
            return cls(None, classes, (np.abs(costs) + costs).mean(axis=1)[:, None] - costs, TIE)
        votes = np.diag(header.class_weights or np.ones(len(classes)))
        if header.cutoff is None or header.positive is None or len(classes) == 1:
            return cls(None, classes, votes, header.label_tolerance)
        classes.remove(header.positive)
        return cls(header.cutoff * (1 - TIE), classes, votes[:, classes], TIE)


def add_answers(
    select: Select, tree: NodeTable, writer: CaseWriter, *, probabilities: bool
) -> None:
    header, dialect = tree.header, writer.dialect
    if (classes := header.classes) is None:
        numbers = tree.frame["score"].list.first() if tree.is_sum else tree.frame["prediction"]
        value, dtype = writer.total(numbers.to_list()), header.prediction_dtype
        if tree.is_sum and header.is_poisson:
            value = f"EXP(\n{dialect.indented(value)}\n)"
        select.outputs["prediction"] = value if dtype == pl.Float64 else dialect.typed(value, dtype)
        return
    labels = dialect.literals(classes)
    if not tree.is_sum:
        label, shares = _of_tree(tree, writer, labels, probabilities)
    elif len(classes) == 2:
        label, shares = _of_log_odds(select, tree, writer, labels, probabilities)
    else:
        label, shares = _of_softmax(select, tree, writer, labels)
    is_integer = classes.dtype.is_integer()
    select.outputs["prediction"] = dialect.typed(label, classes.dtype) if is_integer else label
    if probabilities:
        fields = dict(zip(class_names(classes), shares, strict=True))
        select.outputs |= dialect.struct_columns("probability", "probability", fields)


def node_id_columns(tree: NodeTable, writer: CaseWriter) -> dict[str, str]:
    """For a sum, an id for each tree after the base."""
    found, dialect = writer.whole(tree.frame["node_id"].cast(pl.String).to_list()), writer.dialect
    if not tree.is_sum:
        return {"node_id": dialect.typed(found[0], pl.Int64())}
    numbers = tree.frame["tree"].unique(maintain_order=True)
    items = dict(zip(numbers[1:], found[1:], strict=True))
    return dialect.list_columns("node_id", "node_id", items, pl.Int64())


def _of_tree(
    tree: NodeTable, writer: CaseWriter, labels: Sequence[str], probabilities: bool
) -> tuple[str, list[str]]:
    shares, own = as_matrix(tree.frame["probabilities"]), [labels[k] for k in label_positions(tree)]
    blended = _blended_label(tree, writer, labels, shares) if writer.blends and labels[1:] else None
    label = writer.whole_or(own, blended)
    return label, [writer.total(each.tolist()) for each in shares.T] if probabilities else []


def _blended_label(
    tree: NodeTable, writer: CaseWriter, labels: Sequence[str], shares: Floats
) -> str:
    ballot, dialect, positive = _Ballot.of(tree.header), writer.dialect, tree.header.positive

    def reaches(values: Floats, least: str = "0") -> str:
        return f"(\n{dialect.indented(writer.blend(values.tolist()))}\n) >= {least}"

    clauses = []
    if ballot.enough is not None and positive is not None:
        wins = reaches(shares[:, positive], dialect.double(ballot.enough))
        clauses.append((wins, labels[positive]))
    votes, labels = (shares @ ballot.votes).T, [labels[k] for k in ballot.classes]
    if dialect.has_first_largest and len(labels) > PAIRED_CLASSES:
        blends = [writer.blend(each.tolist()) for each in votes]
        return dialect.case(clauses, dialect.first_largest(blends, labels, ballot.tie))
    # Once the earlier labels have lost, a label wins if it leads each later one.
    slack = ballot.tie * votes.sum(axis=0)
    for first, label in enumerate(labels[:-1]):
        leads = (reaches(votes[first] - later + slack) for later in votes[first + 1 :])
        clauses.append((" AND ".join(leads), label))
    return dialect.case(clauses, labels[-1])


def _of_log_odds(
    select: Select, tree: NodeTable, writer: CaseWriter, labels: Sequence[str], probabilities: bool
) -> tuple[str, list[str]]:
    """Any rule for two classes is a cut on the score."""
    ballot, dialect = _Ballot.of(tree.header), writer.dialect
    score = writer.total(tree.frame["score"].list.first().to_list())
    score = select.working("score", score) if probabilities else f"(\n{dialect.indented(score)}\n)"
    if ballot.enough is None or tree.header.positive is None:
        winner, leads = 0, ballot.votes @ [1 + ballot.tie, ballot.tie - 1]
    else:
        winner = tree.header.positive
        leads = np.eye(2)[winner] - ballot.enough
    # The winner's lead is that of the first class times its probability, plus the second's.
    first, second = leads.tolist()
    if first * second < 0:
        cut = round(math.log(abs(first)) - math.log(abs(second)), 14)
        test = f"{score} {'>=' if second > 0 else '<='} {dialect.double(cut)}"
        label = dialect.case([(test, labels[winner])], labels[1 - winner])
    else:
        label = labels[winner if min(first, second) >= 0 else 1 - winner]
    return label, [f"1 / (1 + EXP({sign}{score}))" for sign in ("", "-")]


def _of_softmax(
    select: Select, tree: NodeTable, writer: CaseWriter, labels: Sequence[str]
) -> tuple[str, list[str]]:
    ballot, dialect, positive = _Ballot.of(tree.header), writer.dialect, tree.header.positive
    scores = [
        select.working(f"score_{k}", writer.total(each.tolist()))
        for k, each in enumerate(as_matrix(tree.frame["score"]).T, 1)
    ]
    shares = [
        select.working(f"probability_{k}", f"1 / ({_relative_odds(own, scores)})", 1)
        for k, own in enumerate(scores, 1)
    ]
    votes = [_combined(shares, weights, dialect) for weights in ballot.votes.T]
    votes = [
        vote if vote in shares else select.working(f"vote_{k}", vote, 2)
        for k, vote in enumerate(votes, 1)
    ]
    clauses = []
    if ballot.enough is not None and positive is not None:
        clauses.append((f"{shares[positive]} >= {dialect.double(ballot.enough)}", labels[positive]))
    slack = f"{dialect.double(ballot.tie)} * ({' + '.join(votes)})"
    enough = select.working("enough", f"{dialect.largest(votes)}\n- {slack}", 3)
    *tested, (_, last) = zip(votes, ballot.classes, strict=True)
    clauses += [(f"{vote} >= {enough}", labels[k]) for vote, k in tested]
    return dialect.case(clauses, labels[last]), shares


def _relative_odds(own: str, scores: Sequence[str]) -> str:
    """Only differences count, so large scores do not overflow."""
    return " + ".join("1" if score == own else f"EXP({score} - {own})" for score in scores)


def _combined(values: Sequence[str], weights: Floats, dialect: Dialect) -> str:
    terms = [
        value if weight == 1 else f"{dialect.double(weight)} * {value}"
        for value, weight in zip(values, weights.tolist(), strict=True)
        if weight
    ]
    return " + ".join(terms) or dialect.double(0.0)
