"""C4.5's error-based pruning, with subtree raising.

A leaf's errors are estimated by the upper confidence limit on its training errors. From the bottom
up, a split becomes a leaf if that does not raise the estimate. It may instead give way to its
heaviest child's subtree, which then takes all the split's rows and is pruned again.

Trying that means sending rows down a subtree. All nodes whose children are done are tried together,
so the calls grow with the tree's height and not with its size.
"""

from __future__ import annotations

from collections.abc import Iterator
from statistics import NormalDist

import numpy as np

from plentropy._core.arrays import (
    Array,
    Flags,
    Floats,
    Ints,
    bounds_of,
    distinct,
    numbered,
    ranges,
    run_bounds,
    run_lengths,
)
from plentropy.grow.dataset.dataset import Dataset
from plentropy.grow.dataset.entries import BRANCHES, Entries, pieces
from plentropy.grow.growing_tree import GrowingTree
from plentropy.grow.search.counting import sum_by, sum_runs
from plentropy.grow.targets import Sample
from plentropy.measures.formulas import C45_EPSILON, TINY
from plentropy.nodes.links import Links

SLACK = 0.1 + C45_EPSILON
Flow = tuple[Ints, Ints, Floats]
"""Entries on their way down: the node of each, its place in the pool, and its share."""
CUT_OFF = -2
"""The parent of a node that is no longer in the tree."""


def estimated_errors(amounts: Floats, confidence: float) -> Floats:
    """`amounts` has a row per class."""
    weight = amounts.sum(axis=0)
    errors, n = weight - amounts.max(axis=0), np.maximum(weight, TINY)
    if (confidence := float(np.float32(confidence))) > 0.5:
        return np.where(weight < C45_EPSILON, 0.0, errors)
    z, whole = NormalDist().inv_cdf(1 - confidence), np.maximum(errors, 1.0)
    rate = (whole + 0.5) / n
    margin = z * np.sqrt(rate * (1 - rate) / n + z * z / (4 * n * n))
    limit = np.where(
        rate >= 1, np.maximum(n, whole), n * (rate + z * z / (2 * n) + margin) / (1 + z * z / n)
    )
    flawless = n * (1 - confidence ** (1 / n))
    return np.where(
        weight < C45_EPSILON, 0.0, flawless + np.minimum(errors, 1.0) * (limit - flawless)
    )


def pruned_by_estimates(tree: GrowingTree, dataset: Dataset) -> tuple[GrowingTree, Links]:
    gains = tree.splits.gain / tree.stats.weight
    pruner = _Pruner(tree, dataset)
    ready = pruner.settle(np.zeros(1, np.intp), np.zeros(1, np.intp), np.array([pruner.filled]))
    while len(ready):
        ready = pruner.decide(ready)
    tree.splits.gain[: len(gains)] = gains * tree.stats.weight[: len(gains)]
    tree.places.parent[(tree.stats.weight == 0) | (tree.places.parent == CUT_OFF)] = -1
    return tree.keeping(root=pruner.root)


class _Pruner:
    def __init__(self, tree: GrowingTree, dataset: Dataset) -> None:
        self.tree, self.problem, self.part, self.root = tree, dataset.problem, dataset.part, 0
        self.spread = self.problem.missing > 0
        self.spread[len(self.problem.plan.features) : len(self.problem.plan.columns)] = False
        feature = tree.splits.feature
        for at in distinct(feature[tree.places.divided & self.problem.ordered[feature]]).tolist():
            own = feature == at
            tree.splits.bin[own] = (
                dataset.bins.of(at).keys.searchsorted(tree.splits.lower[own], "right") - 1
            )
        # The pool holds every node's entries, from its `start` on.
        entries = self.part.entries
        self.rows: Ints = entries.rows
        self.filled = len(entries.rows)
        self.shares: Floats = np.ones(self.filled) if entries.shares is None else entries.shares
        self.whole = entries.shares is None and not self.spread.any()
        self.start, self.length, self.waiting = np.zeros((3, 0), np.intp)
        self.estimate = np.zeros(0)
        self._index()

    def _index(self) -> None:
        """List each node's children by branch, and make room for new nodes."""
        links = self.tree.places.parent * BRANCHES + self.tree.places.branch
        self.child = np.argsort(links, kind="stable")  # Quick on links that are nearly in order.
        self.links = links[self.child]
        self.first = bounds_of(
            np.bincount(self.links.clip(-1) // BRANCHES + 1, minlength=len(links) + 1)
        )[1:]
        room = (0, len(links) - len(self.start))
        self.start, self.length, self.waiting = np.pad(
            [self.start, self.length, self.waiting], ((0, 0), room)
        )
        self.estimate = np.pad(self.estimate, room)

    def _send(self, nodes: Ints, starts: Ints, lengths: Ints) -> Iterator[tuple[Flow, Flags]]:
        """Send stretches of the pool down from `nodes`. Yield each level, and what stops there."""
        node, entry = nodes.repeat(lengths), ranges(starts, lengths)
        share = np.broadcast_to(1.0, len(entry)) if self.whole else self.shares.take(entry)
        while len(node):
            goes = self.tree.places.divided.take(node)
            yield (node, entry, share), ~goes
            if not goes.all():
                at = goes.nonzero()[0]
                node = node.take(at)
                entry = entry.take(at)
                share = share[: len(at)] if self.whole else share.take(at)
            node, entry, share = self._step(node, entry, share)

    def _step(self, node: Ints, entry: Ints, share: Floats) -> Flow:
        feature = self.tree.splits.feature.take(node)
        code = self.part.bins.take(feature * self.part.bins.shape[1] + self.rows.take(entry))
        if self.whole or not (lacks := (code == 0) & self.spread.take(feature)).any():
            return self._children(node, feature, code), entry, share
        known, lacking = (~lacks).nonzero()[0], lacks.nonzero()[0]
        child = self._children(node[known], feature[known], code[known])
        children, weight = self._amounts((child, entry[known], share[known]))
        order = np.argsort(self.tree.places.parent[children], kind="stable")
        children, weight = children[order], weight.sum(axis=0)[order]
        bounds = run_bounds(self.tree.places.parent[children])
        shares = weight / np.add.reduceat(weight, bounds[:-1]).repeat(run_lengths(bounds))
        children, shares = children[shares > C45_EPSILON], shares[shares > C45_EPSILON]
        piece, branch = pieces(node[lacking], self.tree.places.parent[children])
        return (
            np.append(child, children[branch]),
            np.append(entry[known], entry[lacking][piece]),
            np.append(share[known], share[lacking][piece] * shares[branch]),
        )

    def _children(self, node: Ints, feature: Ints, code: Array) -> Ints:
        link = self.first.take(node) + (code > self.tree.splits.bin.take(node))
        if len(nominal := (~self.problem.ordered.take(feature)).nonzero()[0]):
            wanted = node.take(nominal) * BRANCHES + code.take(nominal)
            link[nominal] = found = self.links.searchsorted(wanted)
            if len(new := distinct(wanted[self.links.take(found, mode="clip") != wanted])):
                # Raised rows bring categories that had no branch here.
                stats = self.tree.stats[np.zeros(len(new), np.intp)]
                stats.amounts[:] = stats.weight[:] = 0
                self.tree.add_children(new // BRANCHES, new % BRANCHES, stats)
                self._index()
                return self._children(node, feature, code)
        return self.child.take(link)

    def _sample(self, entry: Ints, share: Floats) -> Sample:
        return self.part.outcome.of(self.rows.take(entry), None if self.whole else share)

    def _amounts(self, flow: Flow) -> tuple[Ints, Floats]:
        """The nodes that a flow reaches, and its weight in each class there."""
        target = self.problem.target
        nodes, slot = numbered(flow[0], len(self.tree))
        sample = self._sample(*flow[1:])
        return nodes, target.totals(
            sum_by(slot, len(nodes), target, sample, target.measures(sample, 0.0))
        ).amounts

    def settle(self, roots: Ints, starts: Ints, lengths: Ints) -> Ints:
        """Give some subtrees new rows, to be pruned afresh. Return the splits to begin with."""
        levels: list[Flow] = []
        reached = [roots[:0]]
        for flow, stops in self._send(roots, starts, lengths):
            levels.append(flow)
            if (
                stops.all()
                or sum(len(each[0]) for each in levels) > self.problem.tuning.block_values
            ):
                reached.append(self._hold(*map(np.concatenate, zip(*levels, strict=True))))
                levels = []
        nodes, places = np.concatenate(reached), self.tree.places
        self.estimate[nodes] = estimated_errors(
            self.tree.stats.amounts[:, nodes], self.problem.plan.options.confidence
        )
        inner = nodes[places.divided[nodes]]
        self.waiting[inner] = 0
        np.add.at(self.waiting, places.parent[np.setdiff1d(inner, roots, assume_unique=True)], 1)
        return np.compress(self.waiting[inner] == 0, inner)

    def _hold(self, node: Ints, entry: Ints, share: Floats) -> Ints:
        """Add a flow's entries to the pool, and renew the statistics of its nodes."""
        target, tree = self.problem.target, self.tree
        held = Entries.grouped(node, self.rows.take(entry), None if self.whole else share)
        nodes, sample, end = held.addresses, self.part.sample(held), self.filled + len(node)
        tree.stats[nodes] = target.describe(
            lambda measure, centres: sum_runs(held.bounds, target, sample, measure, centres)
        )
        if end > len(self.rows):
            self.rows = np.append(self.rows[: self.filled], np.empty(end, np.intp))
            self.shares = (
                self.shares if self.whole else np.append(self.shares[: self.filled], np.empty(end))
            )
        self.rows[self.filled : end] = held.rows
        if not self.whole:
            self.shares[self.filled : end] = held.shares
            lacks = self.part.bins_at(np.maximum(0, tree.splits.feature[nodes]), held) == 0
            tree.splits.missing[nodes] = np.add.reduceat(sample.rows * lacks, held.bounds[:-1])
        self.start[nodes] = self.filled + held.bounds[:-1]
        self.length[nodes] = held.lengths
        self.filled = end
        return nodes

    def decide(self, nodes: Ints) -> Ints:
        """Keep, cut or raise some splits whose children are done. Return the next such splits."""
        counts = self.first[nodes + 1] - self.first[nodes]
        children, firsts = self.child[ranges(self.first[nodes], counts)], bounds_of(counts)[:-1]
        weight = self.tree.stats.weight[children]
        is_heavy = weight > (np.maximum.reduceat(weight, firsts) - C45_EPSILON).repeat(counts)
        # The last wins ties.
        heaviest = children[np.maximum.reduceat(np.arange(len(children)) * is_heavy, firsts)]
        as_leaf, as_tree = self.estimate[nodes], np.add.reduceat(self.estimate[children], firsts)
        free = ~self.tree.places.fixed[nodes]
        tried, as_raised = free & self.tree.places.divided[heaviest], as_leaf.copy()
        if tried.any():
            as_raised[tried] = self._raised(
                nodes[tried], heaviest[tried], children[tried.repeat(counts)], counts[tried]
            )
        cut = free & (as_leaf < np.minimum(as_tree, as_raised) + SLACK)
        raised = tried & ~cut & (as_raised < as_tree + SLACK)

        places = self.tree.places
        places.divided[nodes[cut]] = False
        self.estimate[nodes] = np.where(cut, as_leaf, as_tree)
        parents = places.parent[nodes[~raised]]
        np.add.at(self.waiting, parents := parents[parents >= 0], -1)
        ready = distinct(parents[self.waiting[parents] == 0])
        if not raised.any():
            return ready
        old, new = nodes[raised], heaviest[raised]
        self.child[self.links.searchsorted(places.parent[old] * BRANCHES + places.branch[old])] = (
            new
        )
        places.parent[new] = places.parent[old]
        places.branch[new] = places.branch[old]
        places.parent[old] = CUT_OFF
        self.root = int(new[0]) if old[0] == self.root else self.root
        return np.append(ready, self.settle(new, self.start[old], self.length[old]))

    def _raised(self, nodes: Ints, heaviest: Ints, children: Ints, counts: Ints) -> Floats:
        """The estimate for each heaviest child's subtree, if it took all its parent's rows."""
        trial, sources = np.arange(len(nodes)), nodes
        if self.whole:
            # The heaviest child's own rows would go where they are.
            is_other = children != heaviest.repeat(counts)
            trial, sources = trial.repeat(counts)[is_other], children[is_other]
        sources = sources[order := np.argsort(self.start[sources] + self.length[sources])]
        trial = trial[order]
        sent = self._send(heaviest[trial], self.start[sources], self.length[sources])
        stopped = [[each.compress(stops) for each in flow] for flow, stops in sent if stops.any()]
        node, entry, share = map(np.concatenate, zip(*stopped, strict=True))
        leaves, amounts = self._amounts((node, entry, share))
        source = np.empty(len(self.tree), np.intp)
        source[node] = entry
        owner = trial[
            (self.start[sources] + self.length[sources]).searchsorted(source[leaves], "right")
        ]
        confidence = self.problem.plan.options.confidence
        if not self.whole:
            return np.bincount(owner, estimated_errors(amounts, confidence), len(nodes)).astype(
                float
            )
        rise = (
            estimated_errors(amounts + self.tree.stats.amounts[:, leaves], confidence)
            - self.estimate[leaves]
        )
        return self.estimate[heaviest] + np.bincount(owner, rise, len(nodes))
