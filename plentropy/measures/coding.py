"""Prefix codes: fixed-length, Huffman's, or your own."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any

import polars as pl

from plentropy._core.amounts import Amounts
from plentropy._core.columns import column as column_named
from plentropy._core.columns import nan_as_null
from plentropy._core.roles import require_usable
from plentropy.errors import DataError, listing, require_columns
from plentropy.io.sources import Data, scan
from plentropy.measures.distributions import entropy_of_counts
from plentropy.measures.labels import nonzero, snapped


class Code:
    """A prefix code. Get one from `huffman` or `fixed_code`, or give your own.

    `table` maps symbols to codewords, or has the columns `symbol`, `codeword` and, if you have
    them, `count`. It is refused if one codeword is a prefix of another.

    >>> pe.Code({"dog": "0", "cat": "10", "fish": "11"}).decode("0110")
    ['dog', 'fish', 'dog']
    """

    def __init__(self, table: Mapping[Any, str] | Data) -> None:
        if isinstance(table, Mapping):
            codewords = pl.Series(list(table.values()), strict=False)
            table = pl.DataFrame({"symbol": list(table), "codeword": codewords})
        given = scan(table, dtypes={"codeword": pl.String()}).collect()
        require_columns(["symbol", "codeword"], given.columns)
        _require_prefix_code(given["symbol"], given["codeword"])
        count = pl.col("count") if "count" in given.columns else pl.lit(None, pl.Int64)
        total = nonzero(pl.col("count").cast(pl.Float64).sum())
        self._table = given.with_columns(count=count).select(
            "symbol",
            "count",
            probability=pl.col("count") / total,
            bits=snapped((total / pl.col("count")).log(2)),
            codeword=pl.col("codeword").cast(pl.String),
        )

    @property
    def table(self) -> pl.DataFrame:
        """Symbol, count, probability, bits of information and codeword.

        >>> pe.huffman(melons, "texture").table.select("symbol", "count", "codeword").row(0)
        ('clear', 9, '0')
        """
        return self._table.clone()

    @property
    def mean_length(self) -> float | None:
        """Bits per symbol at the table's counts; None without counts.

        >>> pe.fixed_code(melons, "texture").mean_length
        2.0
        """
        spent = (pl.col("count").cast(pl.Float64) * pl.col("codeword").str.len_bytes()).sum()
        return self._figure(spent / nonzero(pl.col("count").cast(pl.Float64).sum()))

    @property
    def entropy(self) -> float | None:
        """The mean length that no code can beat at these counts; None without counts.

        >>> round(pe.huffman(melons, "texture").entropy, 3)
        1.447
        """
        return self._figure(entropy_of_counts("count"))

    def encode(self, symbols: Iterable[Any]) -> str:
        """The symbols as a string of 0 and 1. A string is read as its characters.

        >>> pe.huffman(melons, "texture").encode(["clear", "blurry"])
        '011'
        """
        codewords = self._codewords
        try:
            return "".join([codewords[symbol] for symbol in symbols])
        except KeyError as error:
            raise DataError(
                f"The code has no symbol {error.args[0]!r}. It has: {listing(codewords)}."
            ) from None

    def decode(self, bits: str) -> list[Any]:
        """The symbols that a string of 0 and 1 stands for.

        >>> pe.huffman(melons, "texture").decode("011")
        ['clear', 'blurry']
        """
        symbols = self._symbols
        lengths = sorted({len(codeword) for codeword in symbols})
        decoded, position = [], 0
        while position < len(bits):
            for length in lengths:
                if (codeword := bits[position : position + length]) in symbols:
                    break
            else:
                raise DataError(
                    f"No codeword starts at position {position}, {bits[position:][:20]!r}. "
                    "The text is cut short, is not all 0 and 1, or comes from another code."
                )
            decoded.append(symbols[codeword])
            position += len(codeword)
        return decoded

    @cached_property
    def _codewords(self) -> dict[Any, str]:
        return dict(self._table.select("symbol", "codeword").iter_rows())

    @cached_property
    def _symbols(self) -> dict[str, Any]:
        return {codeword: symbol for symbol, codeword in self._codewords.items()}

    def _figure(self, figure: pl.Expr) -> float | None:
        value: float | None = self._table.select(figure).item()
        return value

    def __repr__(self) -> str:
        return repr(self._table)


def huffman(data: Data, column: str, *, count: str | None = None) -> Code:
    """The prefix code of least mean length for the values of `column`, missing ones left out.

    The code is canonical: codewords ascend by length, then by order of first appearance.

    Parameters
    ----------
    data : table or path
    column : str
        The symbols.
    count : str, optional
        How many identical rows each row stands for.

    Examples
    --------
    >>> code = pe.huffman(pl.DataFrame({"word": list("狗狗狗狗猫猫鱼鸟")}), "word")
    >>> code.table["codeword"].to_list(), code.mean_length
    (['0', '10', '110', '111'], 1.75)
    """
    counts = _counts(data, column, Amounts(count=count))
    return _canonical(counts, _huffman_lengths(counts["count"].to_list()))


def fixed_code(data: Data, column: str, *, count: str | None = None) -> Code:
    """The shortest code of equal lengths, which numbers values in order of first appearance.

    Parameters
    ----------
    data, column, count
        As in `huffman`.

    Examples
    --------
    >>> pe.fixed_code(pl.DataFrame({"word": list("狗猫鱼鸟")}), "word").encode("鱼猫鸟狗")
    '10011100'
    """
    counts = _counts(data, column, Amounts(count=count))
    return _canonical(counts, [(counts.height - 1).bit_length()] * counts.height)


def _counts(data: Data, name: str, amounts: Amounts) -> pl.DataFrame:
    frame = scan(data)
    schema = frame.collect_schema()
    require_usable([name], schema)
    amounts.require_in(schema)
    amounts.require_sound(frame)
    symbol = nan_as_null(column_named(name), schema[name]).alias("symbol")
    symbols = frame.filter(amounts.is_present()).select(symbol, count=amounts.rows()).drop_nulls()
    total = pl.len() if amounts.count is None else pl.sum("count")
    counts = symbols.group_by("symbol", maintain_order=True).agg(count=total).collect()
    is_whole = (counts["count"] % 1 == 0).all()
    return counts.cast({"count": pl.Int64}) if is_whole else counts


def _huffman_lengths(counts: list[int]) -> list[int]:
    # Among equal counts, later symbols merge first and merged nodes last: earlier symbols get
    # the shorter codewords, and the longest codeword is as short as it can be.
    heap = [(count, -node, node) for node, count in enumerate(counts)]
    heapq.heapify(heap)
    merges: list[tuple[int, int, int]] = []
    while len(heap) > 1:
        (count, _, left), (other, _, right) = heapq.heappop(heap), heapq.heappop(heap)
        node = len(counts) + len(merges)
        merges.append((node, left, right))
        heapq.heappush(heap, (count + other, node, node))
    depths = [0] * (len(counts) + len(merges))
    for node, left, right in reversed(merges):
        depths[left] = depths[right] = depths[node] + 1
    return depths[: len(counts)]


def _canonical(counts: pl.DataFrame, lengths: list[int]) -> Code:
    # A lone symbol still takes a bit, or a message could not say how many there are.
    sized = counts.with_columns(length=pl.Series(lengths, dtype=pl.Int64).clip(1))
    sized = sized.sort("length", maintain_order=True)
    codewords, number, previous = [], 0, 0
    for length in sized["length"]:
        number <<= length - previous
        codewords.append(f"{number:0{length}b}")
        number, previous = number + 1, length
    return Code(sized.with_columns(codeword=pl.Series(codewords, dtype=pl.String)))


def _require_prefix_code(symbols: pl.Series, codewords: pl.Series) -> None:
    if symbols.is_empty():
        return
    if symbols.is_duplicated().any():
        repeated = symbols.filter(symbols.is_duplicated()).unique(maintain_order=True)
        raise DataError(f"Give each symbol one codeword; {listing(repeated)} has several.")
    if codewords.dtype != pl.String or not codewords.str.contains("^[01]+$").fill_null(False).all():
        raise DataError(f"Codewords must be text made of 0 and 1, not {listing(codewords)}.")
    for shorter, longer in pairwise(codewords.sort()):
        if longer.startswith(shorter):
            raise DataError(
                f"The codeword {shorter!r} is a prefix of {longer!r}, so a message could be read "
                "in two ways. Change one of them."
            )
