import math
import re

import polars as pl
import pytest

import plentropy as pe
from plentropy.show.outline import forced_nodes
from plentropy.show.steps import print_steps, steps_text
from plentropy.tree import table_of
from tests.show import tables


def worked(tree, data, node=None):
    table = table_of(tree)
    return steps_text(tree.steps(data, node), table.header, forced=forced_nodes(table))


def value(arithmetic):
    written = arithmetic.replace("×", "*").replace("²", "**2").replace(",", "")
    return eval(written.removesuffix(" for choosing the cut"), {"log2": math.log2})


def test_the_melons_are_worked_as_in_the_book(melon_tree, melons, capsys):
    text = worked(melon_tree, melons)
    assert text.splitlines()[:9] == [
        "Node 0: all rows",
        "  17 rows: 9 no, 8 yes",
        "  entropy = -9/17 × log2(9/17) - 8/17 × log2(8/17) = 0.998",
        "",
        "  branch                       rows  no  yes  entropy",
        "  colour = 'dark'                 6   2    4    0.918",
        "  colour = 'green'                6   3    3    1.000",
        "  colour = 'pale'                 5   4    1    0.722",
        "      gain(colour) = 0.998 - (6/17 × 0.918 + 6/17 × 1.000 + 5/17 × 0.722) = 0.108",
    ]
    root, clear = text.split("Node ")[1:3]
    gains = {name: float(gain) for name, gain in re.findall(r"gain\((\w+)\).* = ([\d.]+)", root)}
    book = {"colour": 0.109, "root": 0.143, "sound": 0.141, "texture": 0.381, "navel": 0.289}
    assert gains == pytest.approx(book | {"touch": 0.006}, abs=0.0011)
    assert re.findall(r"gain\((\w+)\).*← chosen", text)[:2] == ["texture", "root"]
    assert "Split on texture: the largest gain, 0.381." in root
    assert "Split on root: the largest gain, 0.458. It ties with navel, touch." in clear
    assert text.count("Node ") == 5
    print_steps(melon_tree.steps(melons), table_of(melon_tree).header)
    assert capsys.readouterr().out == f"{text}\n"


def test_missing_values_are_set_apart_as_in_the_book(melons):
    gaps = melons.with_columns(pl.when(~pl.row_index().is_in([0, 4, 12])).then("colour"))
    text = worked(pe.fit(gaps, "ripe", algorithm="id3"), gaps, 0)
    assert "14/17 × (0.985 - (6/14 × 0.918 + 4/14 × 1.000 + 4/14 × 0.000)) = 0.252" in text


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("status", {}),
        ("status", {"criterion": "gini", "prune": "none", "weight": "w"}),
        ("status", {"algorithm": "id3", "criterion": "gain_ratio"}),
        ("status", {"algorithm": "c45", "prune": "none", "class_weight": {"bad": 30}}),
        ("income", {"task": "regression", "prune": "none"}),
        ("income", {"criterion": "poisson", "exposure": "w", "prune": "none"}),
    ],
)
def test_the_written_arithmetic_is_true(target, options):
    number = pl.int_range(pl.len())
    data = tables.loans(4000).with_columns(
        pl.when(number % 9 > 0).then("grade"), age=pl.when(number % 5 > 0).then(number % 61)
    )
    data = data.with_columns(w=1 + number % 3) if "w" in options.values() else data
    text = worked(pe.fit(data, target, max_depth=2, **options), data)
    sums = re.findall(r"^ +(?:gain\(\w+\)|entropy|Gini) = ([-\d].*) = ([\d.,]+)", text, re.M)
    assert len(sums) >= 6
    for arithmetic, result in sums:
        unit = 10.0 ** -len(result.partition(".")[2])
        # A share that weights make is written with three decimals.
        terms = re.findall(r"0\.\d{3} × ([\d.,]+)", arithmetic)
        slack = 2 * unit + 0.0005 * sum(map(value, terms))
        found = max(0.0, value(arithmetic))
        assert found == pytest.approx(value(result), abs=slack), arithmetic


def test_the_score_that_decides_is_named(loans, loan_tree, melons):
    assert "the most bits saved less price" in worked(loan_tree, loans, 0)
    text = worked(pe.fit(melons, "ripe", algorithm="c45"), melons, 0)
    # The book gives the split information of touch and of colour.
    assert "gain ratio = 0.006 / 0.874 = 0.007, not eligible" in text
    assert "gain ratio = 0.108 / 1.580 = 0.068, not eligible" in text
    assert "Split on texture: the largest eligible gain ratio, 0.263." in text


def test_a_split_that_did_not_win_is_not_said_to_have(melons, melon_tree):
    forced = pe.fit(melons, "ripe", algorithm="id3", first_split={"touch": None})
    text = worked(forced, melons, 0)
    assert "The split on touch was forced" in text and "chosen" not in text
    shuffled = melons.with_columns(texture=pl.col("touch"))
    assert "splits on texture, which does not score highest" in worked(melon_tree, shuffled, 0)
    assert "makes none of these splits" in worked(melon_tree.prune(max_leaves=1), melons)
