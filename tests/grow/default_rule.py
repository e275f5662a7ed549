"""The default tree in plain Python, written from the rule in docs/trees.md.

A row is a dict of its features, its outcome "y" and its count "n". Each term of the rule has a
name, and `without` deletes one, so that a test can show that the term changes some tree.
"""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import combinations, pairwise

HAIR = 1e-6


@dataclass(eq=False)
class Node:
    rows: list
    above: list = field(default_factory=list)
    """The splits on its path, nearest first."""
    children: list = field(default_factory=list)
    feature: str | None = None
    gain: float = 0.0
    saving: float = 0.0
    price: float = 0.0


def size(rows):
    return sum(row["n"] for row in rows)


def moment(rows, power, centre=0.0):
    return sum(row["n"] * (row["y"] - centre) ** power for row in rows)


class DefaultTree:
    def __init__(self, rows, without=None):
        self.without, self.root, self.rows = without, Node(rows), size(rows)
        self.is_numeric = isinstance(rows[0]["y"], float)
        self.classes = sorted({row["y"] for row in rows})
        self.features = [name for name in rows[0] if name not in ("y", "n")]
        self.distinct = {f: len({row[f] for row in rows} - {None}) for f in self.features}
        self.is_tiny = self.rows < 50 and self.has("token price")
        self.splits = []
        self.grow()
        self.prune()

    def has(self, term):
        return term != self.without

    def totals(self, rows):
        if self.is_numeric:
            return Counter({power: moment(rows, power) for power in range(3)})
        totals = Counter()
        for row in rows:
            totals[row["y"]] += row["n"]
        return totals

    def cost(self, totals):
        """Squared error, or rows × entropy."""
        if self.is_numeric:
            return totals[2] - totals[1] ** 2 / totals[0]
        n = sum(totals.values())
        return -sum(each * math.log2(each / n) for each in totals.values() if each)

    def bits(self, rows, gain):
        if not self.is_numeric:
            return gain
        n, cost = size(rows), self.cost(self.totals(rows))
        return (n - 1) / 2 * math.log2((cost + cost / n) / (cost - gain + cost / n))

    def saving(self, node):
        smaller = min((child.rows for child in node.children), key=size)
        if not self.is_numeric:
            is_short = size(smaller) < math.floor(math.log10(self.rows))
            return 0.0 if is_short and self.has("short runs") else node.gain
        n = size(node.rows)
        mean = moment(node.rows, 1) / n
        variance, shift = moment(node.rows, 2, mean) / n, moment(smaller, 1, mean) / size(smaller)
        side = [row for row in node.rows if (row["y"] > mean) == (shift > 0)]
        excess = moment(side, 4, mean) / moment(side, 2, mean) - 3 * variance
        u = abs(shift) * math.sqrt(max(0.0, excess)) / variance * self.has("heavy tails")
        bennett = ((1 + u) * math.log1p(u) - u) / (u * u / 2) if u > 1e-4 else 1.0
        return self.bits(node.rows, node.gain) * bennett

    def price(self, rows, feature):
        values = {row[feature] for row in rows}
        if any(isinstance(value, str) for value in values):
            choice = (len(values) - 1) * (len(values) > 2) * self.has("subsets")
            if len(values) > 2 and size(rows) < 3 * len(values) and self.has("rows per category"):
                choice = math.inf
        else:
            known = size(row for row in rows if row[feature] is not None)
            cuts = min(known, self.distinct[feature], 256 if self.has("cap") else math.inf) - 1
            cuts = 2 * cuts + 1 if None in values and self.has("missing") else cuts
            choice = math.log2(max(1, cuts)) * self.has("cuts")
        extra = 0 if self.is_numeric else max(0, len({row["y"] for row in rows}) - 2)
        which = math.log2(len(self.features)) * self.has("features")
        return which + choice + 2 * extra * self.has("classes")

    def discounted(self, price):
        most = 3 if self.has("most discount") else math.inf
        return price - min(price / 4, most) * self.has("discount")

    def best_cut(self, rows, feature):
        """The most that a feature gains, and the values that then go left."""
        groups = defaultdict(list)
        for row in rows:
            groups[row[feature]].append(row)
        own, whole = {value: self.totals(each) for value, each in groups.items()}, self.totals(rows)
        known, lacking = sorted(set(own) - {None}), [None] * (None in own)
        if not (known and isinstance(known[0], str)):
            ways = [lacking] if lacking and known else []
            ways += [known[:at] + extra for at in range(1, len(known)) for extra in (lacking, [])][
                :: 1 if lacking else 2
            ]
        elif self.is_numeric or len(self.classes) == 2:
            top = 1 if self.is_numeric else self.classes[1]
            order = sorted(known, key=lambda value: own[value][top] / size(groups[value]))
            sides = [(order[:at], order[at:]) for at in range(1, len(order))]
            ways = [low if known[0] in low else high for low, high in sides]
        else:
            ways = [
                [known[0], *others]
                for count in range(len(known) - 1)
                for others in combinations(known[1:], count)
            ]
        best, cost, left = None, self.cost(whole), Counter()
        for before, way in pairwise([set(), *map(set, ways)]):
            for value in way - before:
                left.update(own[value])
            for value in before - way:
                left.subtract(own[value])
            right = {key: total - left[key] for key, total in whole.items()}
            gain = cost - self.cost(left) - self.cost(right)
            if best is None or gain > best[0] + cost * 1e-9:
                best = max(0.0, gain), way
        return best

    def split(self, node):
        score = -math.inf
        for feature in self.features:
            if best := self.best_cut(node.rows, feature):
                price = self.price(node.rows, feature)
                if (own := self.bits(node.rows, best[0]) - price) > score + HAIR:
                    score, node.feature, node.price, (node.gain, way) = own, feature, price, best
        if node.feature is None:
            return []
        for side in True, False:
            rows = [row for row in node.rows if (row[node.feature] in way) == side]
            node.children.append(Node(rows, [node, *node.above]))
        node.price = min(node.price, 2.0) if self.is_tiny else node.price
        node.saving = self.saving(node)
        self.splits.append(node)
        return node.children

    def paid(self, node):
        return node.saving > self.discounted(node.price) + HAIR

    def floor(self):
        explained = sum(node.gain for node in self.splits if self.paid(node))
        rest = self.cost(self.totals(self.root.rows)) - explained
        sides = [explained] * self.has("explained") + [rest] * self.has("unexplained")
        return 0.002 * min(sides) * self.has("floor")

    def is_due(self, node, floor):
        if len({row["y"] for row in node.rows}) == 1 or self.cost(self.totals(node.rows)) <= floor:
            return False
        patience = 3 if self.has("patience") else 1
        recent = node.above[:patience]
        return len(recent) < patience or any(self.paid(s) and s.gain > floor for s in recent)

    def grow(self):
        leaves = [self.root]
        while True:
            floor = self.floor()
            if not (due := [node for node in leaves if self.is_due(node, floor)]):
                return
            leaves = [node for node in leaves if node not in due]
            leaves += [child for node in due for child in self.split(node)]

    def profitable(self, earned):
        """The splits that earn more than 0 together with their descendants that do."""
        profit = defaultdict(float)
        for node in reversed(self.splits):
            profit[node] = earned(node) + sum(max(0.0, profit[child]) for child in node.children)
        return {node: each for node, each in profit.items() if each > HAIR}

    def prune(self):
        margin = 3 * (not self.is_tiny and self.has("margin"))
        is_sound = self.profitable(lambda s: s.saving - s.price).get(self.root, 0) > margin + HAIR
        proven = {node.feature for node in self.splits if node.saving > node.price + HAIR}
        if not self.has("proof"):
            proven = self.features
        paying = self.profitable(
            lambda s: s.saving - (self.discounted(s.price) if s.feature in proven else s.price)
        )
        floor = self.floor()
        mattering = self.profitable(lambda s: s.gain - floor if s in paying else -math.inf)
        for node in self.splits:
            if not (is_sound and node in mattering):
                node.children = []

    def answer(self, node):
        """The mean, or the probability of the last class."""
        totals = self.totals(node.rows)
        own = totals[1 if self.is_numeric else self.classes[-1]] / size(node.rows)
        if not node.above or not self.has("shrinking"):
            return own
        above, saving = self.answer(node.above[0]), node.above[0].saving
        return above + saving / (saving + (2 if self.is_tiny else 6)) * (own - above)

    def nodes(self):
        """Each node's depth, rows, split feature and answer."""
        nodes = [self.root]
        for node in nodes:
            nodes += node.children
        return sorted(
            (len(n.above), size(n.rows), n.feature if n.children else "", self.answer(n))
            for n in nodes
        )
