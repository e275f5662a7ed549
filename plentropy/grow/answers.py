"""What each node answers: its own rows' outcome, shrunk toward its parent's by the evidence."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from plentropy._core.arrays import Flags, Floats
from plentropy.grow.algorithms.cart import FEW_ROWS, TOKEN_PRICE, savings
from plentropy.grow.quantiles import Points, quantiles
from plentropy.grow.targets import NodeStats, Target
from plentropy.grow.targets.classes import Classes
from plentropy.nodes.links import Links
from plentropy.nodes.model import Columns, answer_columns, lists_of
from plentropy.nodes.pruning import complexities, error_risks
from plentropy.nodes.schema import Header

DOUBT = 6.0
"""The saving, in bits, at which a child's answer moves halfway from its parent's to its own."""


def is_shrunk(header: Header) -> bool:
    options = header.options
    return options.get("algorithm") == "cart" and (
        options.get("prune") == "auto" or options.get("risk") == "log_loss"
    )


@dataclass
class Described:
    """A tree's nodes with their statistics, in the builder's units."""

    target: Target
    links: Links
    stats: NodeStats
    points: Points | None
    weight_scale: float
    target_scale: float

    def answers(self, header: Header) -> Floats:
        """A node that no row reached answers as its parent."""
        links, stats = self.links, self.stats
        answers, pull = self.target.answers(stats).copy(), np.ones(len(links))
        depth = len(header.options.get("over") or ())
        if is_shrunk(header) and len(links) > 1:
            children = 1 + np.argsort(links.parent[1:], kind="stable")
            rows = links.inherited(stats.rows, depth)
            splits, saved = savings(
                self.target, stats, links.parent[children], children, rows[children]
            )
            doubt = np.where(rows[splits] < FEW_ROWS, TOKEN_PRICE, DOUBT)
            pull[splits] = np.where(
                links.depth[splits] < depth, 1.0, np.nan_to_num(saved / (saved + doubt))
            )
        pull = np.where(stats.weight > 0, pull[links.parent], 0.0)[:, None]
        for level in links.levels[1:] if (pull[1:] < 1).any() else ():
            above = answers[links.parent[level]]
            answers[level] = np.where(
                pull[level] == 1, answers[level], above + pull[level] * (answers[level] - above)
            )
        return answers

    def columns(self, header: Header, fixed: Flags) -> Columns:
        """The statistics and answers of the node table, in the units of the data."""
        target, stats, answers = self.target, self.stats, self.answers(header)
        impurity = stats.cost / np.where(stats.weight > 0, stats.weight, 1.0)
        columns: Columns = {
            "rows": stats.rows,
            "impurity": impurity * target.cost_unit(self.target_scale),
            **answer_columns(answers * self.target_scale, header),
        }
        if isinstance(target, Classes):
            totals = target.plain_totals(stats) / (self.weight_scale if target.has_weights else 1.0)
            columns |= {"weight": totals.sum(axis=1), "class_totals": lists_of(totals)}
            risks = error_risks(totals, header)
        else:
            mean = np.where(stats.weight > 0, target.answers(stats)[:, 0], answers[:, 0])
            columns |= {
                "weight": stats.weight / self.weight_scale,
                "mean": mean * self.target_scale,
            }
            risks = stats.cost
        if self.points is not None:
            features = len(header.options.get("features") or [0])
            levels = quantiles(self.points, stats, self.links, answers, features)
            columns["quantiles"] = lists_of(levels * self.target_scale)
        return columns | {"complexity": complexities(self.links, risks, fixed)}
