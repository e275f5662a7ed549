"""A model in a few sentences: what it is, how to read it, and what its fit left out."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from plentropy.errors import first_few
from plentropy.nodes.schema import Header, NodeTable
from plentropy.nodes.shape import positive_of
from plentropy.show.outline import forced_splits
from plentropy.show.reading import Means, Rates, Reading, Scores
from plentropy.show.words import amount, clipped, counted, printable
from plentropy.show.wrapping import LONGEST_NAME

ALGORITHMS = {"cart": "CART", "id3": "ID3", "c45": "C4.5"}
NOTE = "Note"
GAIN, GAIN_RATIO, NET_BITS = "gain", "gain ratio", "bits saved less price"


class Fact(NamedTuple):
    """Its text is printable."""

    name: str
    text: str

    def __str__(self) -> str:
        return f"{self.name}: {self.text}"


def title(table: NodeTable) -> str:
    header = table.header
    kind = "Poisson" if header.is_poisson else "regression" if header.classes is None else ""
    target = printable(header.target)
    if table.is_sum:
        trees = table.frame["tree"].n_unique() - 1
        return f"Sum of {counted(trees, f'{kind} tree'.strip())} for {target}"
    algorithm = ALGORITHMS.get(str(header.options.get("algorithm")))
    start = f"{algorithm} {kind}".strip() if algorithm else (kind or "decision").capitalize()
    return f"{start} tree for {target}"


def size_in_words(table: NodeTable) -> str:
    nodes = table.frame
    rows = counted(recorded(table, "rows", int) or nodes["rows"][0], "row")
    leaves, depth = int(nodes["is_leaf"].sum()), nodes["depth"].to_numpy().max()
    parts = (
        counted(nodes.height - leaves, "split") if table.is_sum else counted(nodes.height, "node")
    )
    return f"{rows}, {parts}, {counted(leaves - table.is_sum, 'leaf', 'leaves')}, depth {depth:,}"


def answer_facts(reading: Reading) -> list[Fact]:
    """What a reader must know to take the right answer from the nodes. Every view states them."""
    facts = []
    if isinstance(reading, Scores):
        facts.append(Fact("Answer", reading.formula))
    elif isinstance(reading, Means) and reading.table.header.is_poisson:
        facts.append(Fact("Answer", f"the rate of {reading.target} {reading.per_exposure}"))
    if labels := _label_rule(reading):
        facts.append(Fact("Labels", "; ".join(labels)))
    return facts


def _label_rule(reading: Reading) -> list[str]:
    header, names, rules = reading.table.header, reading.names, []
    if header.cutoff is not None and header.positive is not None:
        name = names[header.positive]
        rules.append(f"{name} from a cut-off of P({name}) = {100 * header.cutoff:.10g}% up")
    elif header.costs is not None:
        costs = np.array(header.costs)
        listed = [
            f"{names[actual]} taken for {names[predicted]} costs {costs[actual, predicted]:.10g}"
            for actual, predicted in np.argwhere(costs != 1 - np.eye(len(costs)))
        ]
        prices = f"{first_few(listed)}, any other error 1" if listed else "each error costs 1"
        rules.append(f"by least expected cost ({prices})")
    elif header.class_weights and len(set(header.class_weights)) > 1:
        pairs = zip(names, header.class_weights, strict=True)
        weights = first_few([f"{name} {weight:.3g}" for name, weight in pairs])
        rules.append(f"by probability × class weight ({weights})")
    if isinstance(reading, Rates) and reading.has_one_label:
        label = names[reading.labels[reading.is_leaf][0]]
        could_differ = not rules and len(reading.labels) > 1
        rules.append(f"every leaf predicts {label}" + ", as no cut-off is set" * could_differ)
    return rules


def all_facts(reading: Reading) -> list[Fact]:
    table = reading.table
    left_out = rows_left_out(table).items()
    by_reason: dict[str, list[str]] = {}
    for name, reason in recorded(table, "columns_left_out", dict).items():
        by_reason.setdefault(str(reason), []).append(name)
    forced = table.frame.filter(forced_splits(table)).select("split_feature", "node_id").iter_rows()
    facts = [
        ("Classes", _names(reading.names)),
        ("Shown", _why_shown(reading)),
        *answer_facts(reading),
        ("Columns tested", _names(table.features)),
        ("Forced splits", first_few([f"{name} at node {node}" for name, node in forced])),
        *(("Rows left out", f"{amount(n)} ({why})") for why, n in left_out),
        *(("Columns left out", f"{_names(names)} ({why})") for why, names in by_reason.items()),
        *((NOTE, str(note)) for note in recorded(table, "notes", list)),
    ]
    return [Fact(name, printable(text)) for name, text in facts if text]


def _why_shown(reading: Reading) -> str:
    """Said only where the views differ from the tables, which take the later of two classes."""
    if reading.shown is None or reading.shown == positive_of(reading.table.header):
        return ""
    shown, later = reading.names
    return f"{shown}, as the rare class. Without positive=, tables and reasons are of {later}."


def figures_in_words(reading: Reading) -> str:
    """What the figures after a test are."""
    which = "leaf" if isinstance(reading, Scores) else "node"
    observed = ", beside the one observed in training" * reading.is_shrunk
    return f"Each {which} shows {reading.meaning}{observed}."


def rows_left_out(table: NodeTable) -> dict[str, float]:
    reasons = recorded(table, "rows_left_out", dict).items()
    return {why: count for why, count in reasons if isinstance(count, int | float) and count}


def recorded(table: NodeTable, key: str, kind: type) -> Any:
    """Part of the fit's summary, or an empty one: an edited tree may hold any JSON there."""
    value = table.header.summary.get(key)
    return value if isinstance(value, kind) else kind()


def _names(names: Iterable[str]) -> str:
    return first_few([clipped(printable(name), LONGEST_NAME) for name in names])


def impurity_name(header: Header) -> str:
    names = {"gini": "Gini", "squared_error": "variance", "poisson": "deviance"}
    return names.get(header.criterion, "entropy")


def loss_name(header: Header, risk: str) -> str:
    """What a `risk` of `pruning_path` measures in this tree."""
    if header.classes is None:
        return "deviance" if header.is_poisson else "squared error"
    errors = "errors" if header.costs is None else "cost"
    return {"errors": errors, "log_loss": "log loss"}.get(risk, impurity_name(header))


def deciding_score(header: Header) -> str:
    """What the features compete on: the `score` of `alternatives` and `steps`."""
    from plentropy.revise.visits import options_of

    options = options_of(header)
    if options.is_default_tree:
        return NET_BITS
    return GAIN_RATIO if options.algorithm == "c45" or options.criterion == "gain_ratio" else GAIN
