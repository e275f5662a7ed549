"""Altair charts of rankings, bins, trees and drift. They need the `plot` extra."""

from __future__ import annotations

from typing import TYPE_CHECKING

import polars as pl

from plentropy._core.columns import column
from plentropy.errors import ColumnError, DataError, require_columns, require_whole
from plentropy.io.sources import Data, scan
from plentropy.tree import Tree, table_of

if TYPE_CHECKING:
    import altair as alt

    from plentropy.features.bins.table import Bins
    from plentropy.revise.revising_methods import Risk


def plot_ranking(
    ranking: Data, *, measure: str = "adjusted_gain", top: int | None = 20
) -> alt.Chart:
    """Bars of the `top` features from `rank_features`; a heat map if it was made with `over=`.

    Parameters
    ----------
    ranking : table or path
    measure : str
        The column to draw.
    top : int, optional
        How many to draw. None draws all.

    Examples
    --------
    >>> pe.plot_ranking(pe.rank_features(melons, "ripe"), measure="gain").save("ranking.html")
    """
    return _scores(ranking, "feature", measure, top, "Feature ranking")


def plot_drift(drift: Data, *, measure: str = "psi", top: int | None = 20) -> alt.Chart:
    """Bars of the `top` columns from `drift`; a heat map if it was made with `over=`.

    Parameters
    ----------
    drift : table or path
    measure : str
        The column to draw.
    top : int, optional
        How many to draw. None draws all.

    Examples
    --------
    >>> pe.plot_drift(pe.drift(melons.head(8), melons.tail(9))).save("drift.html")
    """
    return _scores(drift, "column", measure, top, "Drift")


def plot_woe(bins: Bins | Data, feature: str) -> alt.LayerChart:
    """A bar for the weight of evidence of each of a feature's bins, with its share and rate.

    Bins of a target of numbers show their means. Bins that hold no rows are left out.

    Parameters
    ----------
    bins : Bins, table or path
        From `discretize`.
    feature : str

    Examples
    --------
    >>> pe.plot_woe(pe.discretize(melons, "ripe", max_bins=3), "texture").save("woe.html")
    """
    from plentropy.features.bins.table import Bins
    from plentropy.show.altair_parts import bin_bars
    from plentropy.show.words import percent

    opened = bins if isinstance(bins, Bins) else Bins(bins)
    require_columns([feature], opened.features)
    table = opened.table.filter(pl.col("feature") == feature, pl.col("count") > 0)
    target, positive = table.select(pl.first("target", "positive")).row(0)
    labels = [f"{percent(share)} of rows" for share in table["share"]]
    if table["mean"].count():
        value, measure, title = "mean", "mean", f"Mean {target} by {feature}"
    elif table["woe"].count():
        value, measure = "woe", "weight of evidence"
        event = "" if positive is None else f" for {target} = {positive}"
        title = f"{feature}: information value {table['iv'].sum():.3f}{event}"
        labels = [
            f"{each}, rate {percent(rate)}"
            for each, rate in zip(labels, table["rate"], strict=True)
        ]
    else:
        raise DataError(
            "These bins have no woe. It needs discretize, with two classes or positive=."
        )
    rows = table.select(name="condition", value=value, order="bin", label=pl.Series(labels))
    return bin_bars(rows, title=title, measure=measure)


def plot_importances(tree: Tree | Data, *, top: int | None = 20) -> alt.Chart:
    """Bars of each feature's share of a tree's total gain.

    Parameters
    ----------
    tree : Tree, table or path
    top : int, optional
        How many to draw. None draws all.

    Examples
    --------
    >>> pe.plot_importances(stump).save("importances.html")
    """
    shares = Tree(table_of(tree)).importances().select("feature", "importance")
    return _scores(shares, "feature", "importance", top, "Importances")


def plot_pruning_path(tree: Tree | Data, *, risk: Risk = "log_loss") -> alt.Chart:
    """The training risk of the best subtree of each size.

    Parameters
    ----------
    tree : Tree, table or path
    risk : {"log_loss", "errors", "impurity"}
        As in `Tree.pruning_path`. Where a class is rare, no split may change the errors.

    Examples
    --------
    >>> pe.plot_pruning_path(stump).save("pruning.html")
    """
    from plentropy.show.altair_parts import pruning_curve
    from plentropy.show.summary import loss_name

    table = table_of(tree)
    path = Tree(table).pruning_path(risk=risk).fill_nan(None)
    return pruning_curve(path, title="Pruning path", loss=loss_name(table.header, risk))


def plot_coin() -> alt.Chart:
    """The entropy and Gini impurity of a coin, against its probability of heads.

    Examples
    --------
    >>> pe.plot_coin().save("coin.html")
    """
    from plentropy.measures.expressions import entropy, gini
    from plentropy.show.altair_parts import coin_curves

    coins = pl.select(p=pl.int_range(201) / 200)
    sides = pl.concat(
        [
            coins.with_columns(heads=True, chance="p"),
            coins.with_columns(heads=False, chance=1 - pl.col("p")),
        ]
    )
    curves = sides.group_by("p", maintain_order=True).agg(
        entropy("heads", weight="chance").alias("entropy (bits)"),
        gini("heads", weight="chance").alias("Gini impurity"),
    )
    return coin_curves(
        curves.unpivot(index="p", variable_name="measure"), title="The uncertainty of a coin"
    )


def _scores(data: Data, names: str, measure: str, top: int | None, title: str) -> alt.Chart:
    """Chart one measure by name. The columns before `names` are the groups of `over=`."""
    from plentropy.show.altair_parts import bars, heat_map
    from plentropy.show.words import printable

    if top is not None:
        require_whole("top", top, 1)
    table = scan(data)
    schema = table.collect_schema()
    require_columns([names, measure], schema)
    if not schema[measure].is_numeric():
        raise ColumnError(f"Cannot chart {measure!r}, a {schema[measure]} column: name a number.")
    over = schema.names()[: schema.names().index(names)]
    scores = table.select(
        *(column(key).alias(f"key {index}") for index, key in enumerate(over)),
        name=column(names).cast(pl.String).fill_null("null"),
        value=column(measure).cast(pl.Float64).fill_nan(None),
    ).collect()
    peaks = scores.group_by("name", maintain_order=True).agg(pl.max("value"))
    peaks = peaks.sort("value", descending=True, nulls_last=True, maintain_order=True)
    if over:
        title += f" by {', '.join(over)}"
    if top is not None and peaks.height > top:
        title += f": the top {top:,} of {peaks.height:,}"
        peaks = peaks.head(top)
    order = peaks.select("name").with_row_index("order")
    scores = scores.join(order, on="name", maintain_order="right_left")
    # An axis title goes into a script element as it is, and cannot be an expression.
    measure = printable(measure).replace("<", "‹")
    if not over:
        return bars(scores, title=title, measure=measure)
    return heat_map(_with_groups(scores, len(over)), title=title, measure=measure)


def _with_groups(scores: pl.DataFrame, count: int) -> pl.DataFrame:
    """Write the keys as one label, and keep their own order: 2 comes before 10."""
    keys = [f"key {index}" for index in range(count)]
    labels = [", ".join(map(str, key)) for key in scores.select(keys).iter_rows()]
    group_order = pl.struct(keys).rank("dense")
    return scores.select(
        "name", "value", "order", group=pl.Series(labels, dtype=pl.String), group_order=group_order
    )
