import re
import sys

import polars as pl
import pytest

from plentropy.show.terminal import print_frame, print_tree, printable
from plentropy.tree import table_of
from tests.show import trees

COLOUR = re.compile(r"\x1b\[[\d;]*m")


@pytest.fixture
def on_terminal(capsys, monkeypatch):
    """Runs a printing function as if on a colour terminal, 60 columns wide."""

    def run(function, *arguments):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        monkeypatch.setenv("TERM", "xterm-256color")
        monkeypatch.setenv("COLUMNS", "60")
        monkeypatch.delenv("NO_COLOR", raising=False)
        function(*arguments)
        return capsys.readouterr().out

    return run


def test_a_pipe_gets_plain_text_and_a_terminal_the_same_in_colour(capsys, on_terminal):
    tree = trees.balanced(2)
    print_tree(table_of(tree))
    assert capsys.readouterr().out == f"{tree}\n"
    coloured = on_terminal(print_tree, table_of(tree))
    assert COLOUR.search(coloured)
    assert COLOUR.sub("", coloured) == f"{tree}\n"


def test_a_depth_that_is_asked_for_is_shown_in_full(capsys):
    tree = trees.balanced(7)
    print_tree(table_of(tree), max_depth=6)
    printed = capsys.readouterr().out
    assert tree.to_text(max_depth=6) in printed
    assert "128 nodes not shown" in printed


def test_a_frame_is_aligned_and_its_other_rows_counted(capsys):
    frame = pl.DataFrame({"名": ["纹理", "ab", None, "x"], "gain": [0.3805918, 12.0, None, 1.0]})
    print_frame(frame, max_rows=3)
    assert capsys.readouterr().out.splitlines() == [
        "名        gain",
        "──────────────",
        "纹理  0.380592",
        "ab          12",
        "null      null",
        "… 1 more row",
    ]


def test_large_floats_keep_their_halves(capsys):
    print_frame(pl.DataFrame({"threshold": [20270103.5, 40000.0, 1e300]}))
    assert capsys.readouterr().out.split()[2:] == ["20270103.5", "40000", "1e+300"]


def test_nested_values_are_written_out(capsys):
    print_frame(pl.DataFrame({"a": [[0.5, None]], "b": [{"yes": True, "n": [1]}]}))
    assert "[0.5, null]  {yes: true, n: [1]}" in capsys.readouterr().out


def test_a_pipe_never_wraps(capsys):
    print_frame(pl.DataFrame({"rule": ["word " * 200 + "end"], "n": [7]}))
    assert capsys.readouterr().out.splitlines()[2:] == ["word " * 200 + "end  7"]


def test_no_line_ends_in_padding(capsys):
    print_frame(pl.DataFrame({"n": [1, 2], "rule": ["a long rule", "b"]}))
    assert capsys.readouterr().out.splitlines()[2:] == ["1  a long rule", "2  b"]


def test_a_narrow_terminal_loses_nothing(on_terminal):
    values = {f"column_{n}": [10**12 + n] for n in range(20)}
    frame = pl.DataFrame({"rule": ["word " * 40], **values})
    printed = COLOUR.sub("", on_terminal(print_frame, frame))
    assert max(map(len, printed.splitlines())) <= 60
    assert printed.count("word") == 40
    assert {*values, *(str(value) for [value] in values.values())} <= set(printed.split())


def test_printable_spells_out_controls_and_keeps_every_script():
    assert printable("\x1b[0m\x9b\r\n\0\u202e") == r"\x1b[0m\x9b\r\n\x00\u202e"
    scripts = "好瓜\u3000größe می\u200cخواهم 👩\u200d🔬 back\\slash"
    assert printable(scripts) == scripts
