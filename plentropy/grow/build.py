"""From data to a node table."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from plentropy._core.progress import progress
from plentropy.grow.answers import set_answers
from plentropy.grow.branches import attach_tests
from plentropy.grow.buds import Bud
from plentropy.grow.growers import Grower
from plentropy.grow.loop import Accept, Growth
from plentropy.grow.notes import notes_on
from plentropy.grow.options import Options
from plentropy.grow.price import prune_unpaid
from plentropy.grow.problem import Problem
from plentropy.grow.stores.loading import Resources, loaded
from plentropy.io.sources import Data
from plentropy.nodes.model import breadth_first, to_table
from plentropy.nodes.pruning import limit_leaves, record_complexities
from plentropy.nodes.schema import NodeTable


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Nodes form no cycles, and rescanning them as they multiply slows a large tree down."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_collector_paused()
def build(
    data: Data,
    target: str,
    options: Options,
    *,
    resources: Resources | None = None,
    accept: Accept | None = None,
) -> NodeTable:
    """Grow a tree and apply the pruning that needs no other data.

    `accept(parent, children)` may veto each split as it is made.
    """
    with (
        progress() as report,
        loaded(data, target, options, resources or Resources(), report) as rows,
    ):
        problem = rows.problem
        root, subtrees = Grower(Growth(problem, accept, report), rows.binnings).grow_tree(
            rows.store
        )
    for subtree in subtrees:
        if problem.priced:
            prune_unpaid(subtree)
        if options.max_leaves is not None:
            limit_leaves(subtree, options.max_leaves, lambda node: node.cost)
    header = problem.header(notes_on(root, problem))
    buds = breadth_first(root)
    for bud in buds:
        if bud.children:
            attach_tests(bud, problem)
    set_answers(buds, header)
    record_complexities(root, header)
    for bud in buds:
        _restore_units(bud, problem)
    return to_table(root, header)


def _restore_units(bud: Bud, problem: Problem) -> None:
    weight, target = problem.weight_scale, problem.target_scale
    if bud.split:
        bud.gain = max(0.0, bud.split.gain) * target * target
    if weight != 1 or target != 1:
        bud.totals = [total / weight for total in bud.totals]
        bud.cost = bud.cost / weight * target * target
        bud.answer = [value * target for value in bud.answer]
