"""Counting many coded columns of the same rows. Those of few codes share one key.

A group-by costs about the same for each row however many columns its key packs, as long as the
keys fit Polars' small, fast table.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import TypeVar

import polars as pl

JOINT_CELLS = 2_048
ROWS_PER_JOINT_CELL = 16

Name = TypeVar("Name")


def bundled(sizes: Mapping[Name, int], cells: int) -> list[dict[Name, int]]:
    """Fill each bundle with the largest columns that keep it within `cells` combinations."""
    waiting = sorted(sizes, key=sizes.__getitem__)
    bundles = []
    while waiting:
        bundle, fitting = {}, len(waiting)
        while fitting:
            name = waiting.pop(fitting - 1)
            bundle[name] = sizes[name]
            room = cells // max(1, math.prod(bundle.values()))
            fitting = bisect_right(waiting, room, key=sizes.__getitem__)
        bundles.append(bundle)
    return bundles


def count_codes(
    features: Sequence[pl.Series],
    shared: Mapping[str, pl.Series],
    rest: pl.DataFrame,
    groups: list[str],
) -> pl.DataFrame:
    """Count each feature's codes by the `shared` codes and the `groups` of `rest`.

    Codes are UInt32, or null. The result has the groups, `feature` (a position), `value`, the
    shared columns, `len`, and the sum of each other column of `rest`.
    """
    summed = [name for name in rest.columns if name not in groups]
    sizes = {at: _size(codes) for at, codes in enumerate(features)}
    shared_sizes = {name: _size(codes) for name, codes in shared.items()}
    sets = math.prod(shared_sizes.values())
    cells = min(JOINT_CELLS, len(features[0]) // ROWS_PER_JOINT_CELL) // sets
    if groups and cells:
        cells //= rest.select(groups).n_unique()
    bundles = bundled(sizes, cells)
    span = sets * max(math.prod(bundle.values()) for bundle in bundles)
    bits = (span * len(bundles)).bit_length()
    whole = pl.UInt32() if bits <= 32 else pl.UInt64() if bits <= 64 else pl.UInt128()

    own_set, readers, stride = None, {}, 1
    for name, codes in shared.items():
        part = _filled(codes).cast(whole) * stride
        own_set = part if own_set is None else own_set + part
        shape = stride, shared_sizes[name], int(codes.has_nulls())
        readers[name] = _code(*(pl.lit(n, whole) for n in shape))
        stride *= shared_sizes[name]
    keyed, members = [], []
    for number, bundle in enumerate(bundles):
        columns = {} if own_set is None else {"set": own_set}
        key, stride = pl.lit(number * span, whole), sets
        for at in bundle:
            columns[str(at)] = _filled(features[at])
            key += pl.col(str(at)).cast(whole) * pl.lit(stride, whole)
            members.append((number, at, stride, sizes[at], int(features[at].has_nulls())))
            stride *= sizes[at]
        rows = pl.DataFrame({**columns, **rest.to_dict()}).lazy()
        keyed.append(
            rows.select(*rest.columns, key=key if own_set is None else key + pl.col("set"))
        )
    joint = pl.concat(keyed).group_by(*groups, "key").agg(pl.len(), *map(pl.sum, summed))

    about = pl.DataFrame(members, ["bundle", "feature", "stride", "size", "nulls"], orient="row")
    key, width = pl.col("key"), pl.lit(span, whole)
    unpacked = (
        joint.with_columns(bundle=key // width, key=key % width)
        .join(about.cast(whole).lazy(), on="bundle")
        .select(
            *groups,
            pl.col("feature").cast(pl.UInt32),
            pl.col("len").cast(pl.Float64),
            *summed,
            value=_code(*map(pl.col, ("stride", "size", "nulls"))),
            **readers,
        )
    )
    if len(bundles) < len(features):
        unpacked = unpacked.group_by(*groups, "feature", "value", *shared).sum()
    return unpacked.collect(engine="streaming")


def _size(codes: pl.Series) -> int:
    """How many codes the column takes. If it has nulls, the first stands for them."""
    largest = codes.max()
    return largest + 1 + codes.has_nulls() if isinstance(largest, int) else 1


def _filled(codes: pl.Series) -> pl.Series:
    return (codes + 1).fill_null(0) if codes.has_nulls() else codes


def _code(stride: pl.Expr, size: pl.Expr, nulls: pl.Expr) -> pl.Expr:
    """Read one column's code out of `key`."""
    code = (pl.col("key") // stride % size).cast(pl.Int64) - nulls.cast(pl.Int64)
    return pl.when(code >= 0).then(code).cast(pl.UInt32)
