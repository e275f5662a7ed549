"""A tree as one page that needs no other file and no network. Its parts are in page/."""

from __future__ import annotations

import base64
import hashlib
import json
from html import escape
from importlib.resources import files
from string import Template

from plentropy.io.sources import Data
from plentropy.nodes.schema import NodeTable
from plentropy.show.outline import Outline, Room
from plentropy.show.page.model import page_model
from plentropy.show.summary import size_in_words, title
from plentropy.show.svg.picture import PICTURE, bare_pictures, caption

SCRIPTS = ("parts.js", "details.js", "tree.js", "curves.js", "segments.js", "start.js")


def tree_html(table: NodeTable, *, data: Data | None = None) -> str:
    """The page. With `data`, it also shows how the model does there, and the splits that lost."""
    style, script = _part("page.css"), "\n".join(map(_part, SCRIPTS))
    drawn = Outline(table, PICTURE)
    wide, narrow = bare_pictures(drawn)
    values = page_model(Outline(table, Room()), drawn, data)
    model = json.dumps(values, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return Template(_part("page.html")).substitute(
        title=escape(title(table)),
        size=size_in_words(table),
        caption=escape(caption(drawn)),
        wide_picture=wide,
        narrow_picture=narrow,
        style=style,
        script=script,
        # The page's own policy lets nothing else run or load.
        style_hash=_hash(style),
        script_hash=_hash(script),
        # Without a "<", no text can end the element that holds it.
        model=model.replace("<", "\\u003c"),
    )


def _part(name: str) -> str:
    return (files("plentropy.show.page") / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
