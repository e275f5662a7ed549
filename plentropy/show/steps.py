"""The frame of `tree.steps`, worked through as a textbook does."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl
from rich.cells import cell_len

from plentropy.measures.formulas import ENTROPY
from plentropy.nodes.schema import MISSING, Header
from plentropy.show.summary import GAIN, GAIN_RATIO, NET_BITS, deciding_score, impurity_name
from plentropy.show.terminal import print_lines
from plentropy.show.text import Line, plain, trimmed
from plentropy.show.words import amount, counted, decimals_for, fixed, name_text, printable
from plentropy.show.wrapping import pieces_of, wrapped

Branch = dict[str, Any]
"""A row of the frame."""

WRITTEN_TERMS = 6
"""A sum of more terms than this is given by its total."""
WIDEST_BRANCH = 56


def print_steps(steps: pl.DataFrame, header: Header, *, forced: Collection[int] = ()) -> None:
    """Print `steps_text`, in colour on a terminal."""
    print_lines(_lines(steps, header, forced))


def steps_text(steps: pl.DataFrame, header: Header, *, forced: Collection[int] = ()) -> str:
    """For each node: its counts and impurity, each feature's branches and gain, and the winner.

    `forced` has the ids of the nodes whose splits were imposed.
    """
    return plain(_lines(steps, header, forced))


def _lines(steps: pl.DataFrame, header: Header, forced: Collection[int]) -> Iterator[Line]:
    score = deciding_score(header)
    by_node = groupby(steps.iter_rows(named=True), itemgetter("node_id"))
    for index, (node_id, rows) in enumerate(by_node):
        yield from [[]] * bool(index)
        yield from _Working(list(rows), header, score).lines(is_forced=node_id in forced)


class _Working:
    """Of one node."""

    def __init__(self, rows: list[Branch], header: Header, score: str) -> None:
        self.header, self.score, self.node = header, score, rows[0]
        self.impurity = impurity_name(header)
        self.features = [list(each) for _, each in groupby(rows, itemgetter("feature"))]
        self.classes = [name for name, n in (self.node.get("node_counts") or {}).items() if n]
        # Three decimals, as in the books, unless the gains are too small to show in them.
        self.decimals = decimals_for(max(row["gain"] for row in rows) or 1.0, 3)
        self.decimals = max(self.decimals, 3 * bool(self.classes))

    def figure(self, value: float) -> str:
        return fixed(value, self.decimals)

    def lines(self, *, is_forced: bool) -> Iterator[Line]:
        node = self.node
        yield [(f"Node {node['node_id']}: {printable(node['rule'])}", "bold")]
        yield [(f"  {counted(node['node_rows'], 'row')}: {self._contents()}", "")]
        yield [(f"  {self.impurity} = {self._formula()}{self.figure(node['node_impurity'])}", "")]
        yield []
        middle = [name_text(name) for name in self.classes] or [self._mean_name]
        heading = ["branch", "rows", *middle, self.impurity]
        tables = [[self._cells(branch) for branch in branches] for branches in self.features]
        every = [heading, *(cells for table in tables for cells in table)]
        widths = [max(map(cell_len, column)) for column in zip(*every, strict=True)]
        widths[0] = min(widths[0], WIDEST_BRANCH)
        yield from _aligned(heading, widths, "dim")
        for branches, table in zip(self.features, tables, strict=True):
            is_chosen = branches[0]["chosen"] and not is_forced
            yield from (line for cells in table for line in _aligned(cells, widths, ""))
            *others, last = self._scoring(branches)
            for text in [*others, last + "  ← chosen" * is_chosen]:
                yield [(f"      {text}", "bold green" if is_chosen else "cyan")]
        yield []
        yield [(f"  {self._outcome(is_forced=is_forced)}", "bold")]

    @property
    def _mean_name(self) -> str:
        return "rate" if self.header.is_poisson else "mean"

    def _mean(self, value: float) -> str:
        return fixed(value, decimals_for(abs(self.node["node_mean"]), 4))

    def _contents(self) -> str:
        if not self.classes:
            return f"{self._mean_name} {self._mean(self.node['node_mean'])}"
        counts = self.node["node_counts"]
        words = ", ".join(f"{amount(counts[name])} {name_text(name)}" for name in self.classes)
        return words + " (by weight)" * bool(self.header.options.get("weight"))

    def _formula(self) -> str:
        """The impurity from the counts. Class weights would make other shares of them."""
        if self.header.class_weights and self.classes:
            return "(with class weights) "
        if not 1 < len(self.classes) <= WRITTEN_TERMS:
            return ""
        counts = [self.node["node_counts"][name] for name in self.classes]
        shares = [f"{amount(count)}/{amount(sum(counts))}" for count in counts]
        if self.header.criterion == "gini":
            return f"1 - {' - '.join(f'({share})²' for share in shares)} = "
        return f"-{' - '.join(f'{share} × log2({share})' for share in shares)} = "

    def _cells(self, branch: Branch) -> list[str]:
        middle = [amount(branch["counts"][name]) for name in self.classes]
        middle = middle or [self._mean(branch["mean"])]
        impurity = "" if self._is_set_apart(branch) else self.figure(branch["impurity"])
        return [printable(branch["branch"]), amount(branch["rows"]), *middle, impurity]

    def _is_set_apart(self, branch: Branch) -> bool:
        """ID3 and C4.5 take the gain of the rows that have a value, and scale it by their share."""
        spreads = self.header.options.get("algorithm") in ("id3", "c45")
        return spreads and branch["branch"] == f"{branch['feature']} {MISSING}"

    def _scoring(self, branches: list[Branch]) -> list[str]:
        offer = branches[0]
        name, gain = name_text(offer["feature"]), self.figure(offer["gain"])
        lines = [f"gain({name}) = {self._subtraction(branches)}"]
        if self.score == GAIN_RATIO and offer["gain_ratio"] > 0:
            information = self.figure(offer["gain"] / offer["gain_ratio"])
            lines.append(
                f"gain ratio = {gain} / {information} = {self.figure(offer['gain_ratio'])}"
            )
        if offer["score"] is None:
            is_c45 = self.header.options.get("algorithm") == "c45"
            lines[-1] += ", not eligible" + ": C4.5 asks for at least the mean gain" * is_c45
        elif self.score == NET_BITS:
            lines.append(f"{NET_BITS} = {fixed(offer['score'], 1)}")
        return lines

    def _subtraction(self, branches: list[Branch]) -> str:
        known = [branch for branch in branches if not self._is_set_apart(branch)]
        rows, share = (sum(branch[key] for branch in known) for key in ("rows", "share"))
        remaining = sum(branch["share"] / share * branch["impurity"] for branch in known)
        terms = " + ".join(
            f"{_fraction(branch['rows'], rows, branch['share'] / share)} × "
            + self.figure(branch["impurity"])
            for branch in known
        )
        after = f"({terms})" if len(known) <= WRITTEN_TERMS else self.figure(remaining)
        gain, is_c45 = branches[0]["gain"], self.header.options.get("algorithm") == "c45"
        if len(known) == len(branches):
            before = self.node["node_impurity"]
            words = f"{self.figure(before)} - {after}"
        else:
            before = self._entropy(known) if is_c45 else gain / share + remaining
            part = _fraction(rows, self.node["node_rows"], share)
            words = f"{part} × ({self.figure(before)} - {after})"
        charge = share * (before - remaining) - gain
        if is_c45 and charge > 1e-9:
            if not gain:
                return f"{words} = {self.figure(charge)}, or 0 after paying for the choice of cut"
            words += f" - {self.figure(charge)} for choosing the cut"
        return f"{words} = {self.figure(gain)}"

    def _entropy(self, branches: list[Branch]) -> float:
        totals = np.array([[*branch["counts"].values()] for branch in branches]).sum(axis=0)
        shares = totals * (self.header.class_weights or 1.0)
        shares /= shares.sum()
        return float(ENTROPY.cost(np.ones(1), ENTROPY.term(shares).sum(keepdims=True))[0])

    def _outcome(self, *, is_forced: bool) -> str:
        offers = [branches[0] for branches in self.features]
        chosen = next((offer for offer in offers if offer["chosen"]), None)
        if is_forced:
            feature = f" on {name_text(chosen['feature'])}" if chosen else ""
            return f"The split{feature} was forced, so these scores did not decide it."
        if chosen is None:
            return "The tree makes none of these splits here."
        name, score = name_text(chosen["feature"]), chosen["score"]
        tops = _tops(offers)
        if score is None or chosen not in tops:
            return f"The tree splits on {name}, which does not score highest on these rows."
        largest = {GAIN: "the largest gain", GAIN_RATIO: "the largest eligible gain ratio"}
        figure = fixed(score, 1) if self.score == NET_BITS else self.figure(score)
        words = f"Split on {name}: {largest.get(self.score, f'the most {NET_BITS}')}, {figure}."
        if tied := [name_text(offer["feature"]) for offer in tops if offer is not chosen]:
            words += f" It ties with {', '.join(tied)}."
        return words


def _tops(offers: list[Branch]) -> list[Branch]:
    scored = [offer for offer in offers if offer["score"] is not None]
    top = max((offer["score"] for offer in scored), default=0.0)
    return [offer for offer in scored if math.isclose(offer["score"], top, rel_tol=1e-6)]


def _fraction(rows: float, all_rows: float, share: float) -> str:
    """Weights make a share that is not that of the rows."""
    is_of_rows = math.isclose(rows / all_rows, share, rel_tol=1e-9)
    return f"{amount(rows)}/{amount(all_rows)}" if is_of_rows else f"{share:.3f}"


def _aligned(cells: list[str], widths: list[int], style: str) -> Iterator[Line]:
    """A long branch wraps, with its figures on its last line."""
    lines = cells[:1]
    if cell_len(cells[0]) > widths[0]:
        first, *others = wrapped(pieces_of(cells[0]), widths[0] - 2)
        lines = [first, *(f"  {line}" for line in others)]
    yield from ([(f"  {line}", style)] for line in lines[:-1])
    cells = [lines[-1], *cells[1:]]
    gaps = [" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True)]
    numbers = (f"  {gap}{cell}" for gap, cell in zip(gaps[1:], cells[1:], strict=True))
    yield trimmed([(f"  {cells[0]}{gaps[0]}{''.join(numbers)}", style)])
