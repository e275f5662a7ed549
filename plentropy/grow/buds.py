"""Nodes while they grow: their statistics, and the split chosen for each."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from plentropy._core.series import floats
from plentropy.grow.entries import select
from plentropy.grow.problem import Problem
from plentropy.grow.stores.memory import Part, Store
from plentropy.grow.tally import added, sparse
from plentropy.grow.totals import count_slots, measures_of, weight_of
from plentropy.measures.formulas import ENTROPY
from plentropy.nodes.model import Node

ROUNDING = 1e-12


@dataclass(slots=True)
class Split:
    feature: int
    gain: float = 0.0
    """The criterion's decrease per unit of the node's weight."""
    missing: float = 0.0
    """The share of the node's rows that lack the feature."""
    price: float = 0.0
    missing_left: bool = True
    lower: Any = None
    upper: Any = None
    """The node's values on either side of an ordered cut; None if it parts missing from known."""
    rank: int = 0
    """Where rows are routed by rank: the last one that goes left."""
    bin: int | None = None
    """Where rows are routed by bin: the fine bin of `lower`, or any up to that of `upper`."""
    bins_are_values: bool = False
    codes: tuple[list[int], list[int]] | None = None
    """The categories on each side of a subset split."""


@dataclass(slots=True, eq=False)
class Bud(Node):
    children: Sequence[Bud] = ()
    slot: int = 0
    branch: int = 0
    depth: int = 0
    weight: float = 0.0
    share: float = 0.0
    """Of the parent's known weight, the part that came this way."""
    split: Split | None = None
    bits: float = 0.0
    """Weight × entropy, whatever the criterion."""
    evidence: float = 1.0
    """Σw / Σw²: how many independent rows one unit of weight is worth."""
    saving: float = 0.0
    unpaid: int = 0
    """How many splits in a row, down to this node, did not pay."""
    centre: float = 0.0
    residual: float = 0.0
    """For regression: the mean is centre + residual / weight, to twice a float's digits."""
    tails: tuple[float, float] = (0.0, 0.0)
    """How far beyond a Gaussian's reach the low and the high residuals lie."""


def describe(store: Store, problem: Problem) -> list[Bud]:
    """One bud for each slot that holds entries, in slot order."""
    classes = problem.class_count
    table = added(store.map(_totals, classes, problem.priced))
    slots, tally = sparse(table, classes)
    weights = tally.weight.to_list()
    if classes:
        totals = zip(*(amount.to_list() for amount in tally.amounts), strict=True)
        costs = _clean(tally.cost(problem.criterion))
    else:
        totals, costs = zip(weights), weights
    buds = [
        Bud(rows, list(each), cost, slot=slot, weight=weight, bits=cost)
        for rows, each, cost, slot, weight in zip(
            tally.rows.to_list(), totals, costs, slots.to_list(), weights, strict=True
        )
    ]
    if "weight_squares" in table.columns:
        squares = table.group_by(pl.col("key") // max(classes, 1)).agg(pl.sum("weight_squares"))
        for bud, square in zip(buds, squares.sort("key")["weight_squares"], strict=True):
            bud.evidence = bud.weight / square if square else 0.0
    if not classes:
        _add_moments(buds, store, tally.amounts[0] / tally.weight, tails=problem.priced)
    elif problem.priced and problem.criterion_name != "entropy":
        for bud, bits in zip(buds, _clean(tally.cost(ENTROPY)), strict=True):
            bud.bits = bits
    return buds


def _clean(costs: pl.Series) -> list[float]:
    """A pure node costs exactly nothing."""
    return [cost if cost > 0 else 0.0 for cost in costs.to_list()]


def _totals(part: Part, classes: int, priced: bool) -> pl.DataFrame:
    entries = part.entries
    measures = measures_of(entries, None)
    if priced and "weight" in measures:
        squares = measures["weight"] * measures["weight"]
        measures["weight_squares"] = squares / measures["rows"] if "rows" in measures else squares
    if not classes:
        weight = weight_of(entries)
        measures["amount"] = entries["target"] if weight is None else entries["target"] * weight
    return count_slots(entries, measures, classes)


def _add_moments(buds: list[Bud], store: Store, centres: pl.Series, *, tails: bool) -> None:
    slots = [bud.slot for bud in buds]
    moments = added(store.map(_moments, slots, centres, tails)).sort("key")
    for bud, centre, sums in zip(buds, centres, moments.iter_rows(named=True), strict=True):
        bud.centre, bud.residual = centre, sums["amount"]
        spread = sums["squares"] - bud.residual**2 / bud.weight
        bud.cost = spread if spread > ROUNDING * sums["squares"] else 0.0
        if tails and bud.cost:
            low, high = (
                math.sqrt(max(0.0, sums[f"{side}4"] / sums[f"{side}2"] - 3 * spread / bud.weight))
                if sums[f"{side}2"]
                else 0.0
                for side in ("low", "high")
            )
            bud.tails = (low, high)


def _moments(part: Part, slots: list[int], centres: pl.Series, tails: bool) -> pl.DataFrame:
    entries = select(part.entries, slots)
    measures = measures_of(entries, centres, squares=True)
    sums = {name: measures[name] for name in ("amount", "squares")}
    if tails:
        residual = entries["target"] - centres[entries["slot"]]
        for side, is_side in ("low", residual < 0), ("high", residual > 0):
            sums[f"{side}2"] = sums["squares"] * is_side.cast(pl.Float64)
            sums[f"{side}4"] = sums[f"{side}2"] * residual * residual
    return count_slots(entries, sums, 0)


def centres_of(buds: Sequence[Bud], problem: Problem) -> pl.Series | None:
    return floats(bud.centre for bud in buds) if problem.plan.regression else None
