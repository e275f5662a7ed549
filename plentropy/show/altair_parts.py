"""Altair charts of plain tables, in which users' text stays text.

Altair pastes a chart's JSON into a script element unescaped, so no "<" of a user's may be in it.
Names travel with a stand-in that `printable` text cannot hold, and Vega puts the "<" back.
"""

from __future__ import annotations

import json
from typing import Any

import polars as pl

from plentropy.errors import missing_extra
from plentropy.show.colours import HUES
from plentropy.show.words import clipped, name_text

try:
    import altair as alt
except ImportError as absent:
    raise missing_extra("plot", "Drawing a chart") from absent

BLUE, ORANGE = HUES[:2]
WIDTH, HEIGHT = 420, 260
LABEL_PIXELS = 240
CONDITION_CELLS = 70
STAND_IN = "\x01"


def bars(scores: pl.DataFrame, *, title: str, measure: str) -> alt.Chart:
    """One bar for each `name`, as long as its `value`, in the table's order."""
    chart = _chart(scores, title, texts=["name"]).mark_bar(color=BLUE, cornerRadiusEnd=2)
    drawn: alt.Chart = chart.encode(
        x=alt.X("value:Q", title=measure).axis(tickCount=6),
        y=_names(),
        tooltip=["name:N", alt.Tooltip("value:Q", title=measure, format=".4~g")],
    ).properties(width=WIDTH)
    return drawn


def bin_bars(bins: pl.DataFrame, *, title: str, measure: str) -> alt.LayerChart:
    """A bar from 0 to the `value` of each `name`, in `order`, with its `label` on the right."""
    names = pl.Series(
        [clipped(name_text(name), CONDITION_CELLS) for name in bins["name"]], dtype=pl.String
    )
    base = _chart(bins.with_columns(name=names), title, texts=["name", "label"])
    # Bins are told apart by number: two long lists of categories may read alike.
    rows = base.encode(
        y=alt.Y("order:O").axis(None),
        tooltip=["name:N", alt.Tooltip("value:Q", title=measure, format=".4~g"), "label:N"],
    )
    drawn = rows.mark_bar(cornerRadiusEnd=2).encode(
        x=alt.X("value:Q", title=measure).axis(tickCount=6),
        color=alt.when(alt.datum.value > 0).then(alt.value(ORANGE)).otherwise(alt.value(BLUE)),
    )
    conditions = rows.mark_text(align="right", dx=-8).encode(x=alt.value(0), text="name:N")
    labels = rows.mark_text(align="left", dx=8).encode(x=alt.value(WIDTH), text="label:N")
    chart: alt.LayerChart = (drawn + conditions + labels).properties(
        width=WIDTH, height=alt.Step(26), title=base.title
    )
    return chart


def heat_map(scores: pl.DataFrame, *, title: str, measure: str) -> alt.Chart:
    """One cell for each `name` and `group`, ordered by `order` and `group_order`."""
    groups = scores["group"].n_unique()
    angle = 0 if (scores["group"].str.len_chars() <= 4).all() else -45
    chart = _chart(scores, title, texts=["name", "group"]).mark_rect()
    drawn: alt.Chart = chart.encode(
        x=alt.X("group:N", title=None)
        .sort(field="group_order", op="min")
        .axis(labelOverlap=True, labelAngle=angle, labelLimit=LABEL_PIXELS),
        y=_names(),
        color=alt.Color("value:Q", title=measure).scale(scheme="blues", zero=True),
        tooltip=["name:N", "group:N", alt.Tooltip("value:Q", title=measure, format=".4~g")],
    ).properties(width=min(36 * groups, 2 * WIDTH))
    return drawn


def pruning_curve(path: pl.DataFrame, *, title: str, loss: str) -> alt.Chart:
    many = path.select(pl.col("leaves").max() > 40).item()
    chart = _chart(path, title).mark_line(color=BLUE, point=alt.OverlayMarkDef(color=BLUE))
    drawn: alt.Chart = chart.encode(
        x=alt.X("leaves:Q")
        .scale(type="log" if many else "linear", zero=False, nice=False)
        .axis(format=",d", tickMinStep=1),
        y=alt.Y("relative_risk:Q", title=f"{loss}, relative to a single leaf")
        .scale(zero=False)
        .axis(format="%"),
        tooltip=[alt.Tooltip(f"{name}:Q", format=".4~g") for name in path.columns],
    ).properties(width=WIDTH, height=HEIGHT)
    return drawn


def coin_curves(curves: pl.DataFrame, *, title: str) -> alt.Chart:
    """A line of `value` against `p` for each `measure`."""
    drawn: alt.Chart = (
        _chart(curves, title)
        .mark_line()
        .encode(
            x=alt.X("p:Q", title="probability of heads"),
            y=alt.Y("value:Q", title=None),
            color=alt.Color("measure:N", title=None).scale(range=list(HUES)),
            tooltip=["measure:N", "p:Q", alt.Tooltip("value:Q", format=".3f")],
        )
        .properties(width=WIDTH, height=HEIGHT)
    )
    return drawn


def _names() -> alt.Y:
    return alt.Y("name:N", title=None).sort(field="order", op="min").axis(labelLimit=LABEL_PIXELS)


def _chart(frame: pl.DataFrame, title: str, *, texts: list[str] | None = None) -> alt.Chart:
    records: list[dict[str, Any]] = frame.to_dicts()
    restored = {}
    for name in texts or ():
        restored[name] = f"join(split(datum.{name}, {json.dumps(STAND_IN)}), '<')"
        for record in records:
            record[name] = name_text(record[name]).replace("<", STAND_IN)
    title = name_text(title)
    heading = alt.ExprRef(json.dumps(title).replace("<", "\\u003c"))
    # Records, as Altair refuses a frame of over 5,000 rows: a year of days by 14 columns.
    chart = alt.Chart({"values": records}, title=alt.Title(heading if "<" in title else title))
    return chart.transform_calculate(**restored) if restored else chart
