"""A target column in a fitted model's terms: numbers in the training unit, or its classes."""

from __future__ import annotations

import re
import unicodedata

import numpy as np
import polars as pl

from plentropy._core.arrays import Array, Floats, Ints
from plentropy._core.limits import MAX_CLASSES
from plentropy.errors import ColumnError, DataError, listing
from plentropy.nodes.schema import Header, NodeTable, label_dtype
from plentropy.nodes.shape import require_classes
from plentropy.predict.inputs import can_stand_for, unit_of

RENAMED_ROWS = 5
"""From this many rows, a new label that stands in for a vanished class is no accident."""


def _require_kind(values: pl.Series, header: Header) -> None:
    given, trained = label_dtype(values.dtype), label_dtype(header.target_dtype)
    are_numbers = all(dtype.is_numeric() or dtype == pl.Boolean for dtype in (given, trained))
    if not (are_numbers or can_stand_for(given, trained)):
        raise ColumnError(
            f"The target {header.target!r} is {given} but was {trained} in training. "
            "Cast it, with its values as they were then."
        )


def as_numbers(values: pl.Series, header: Header) -> Floats:
    """A regression target with no missing value."""
    _require_kind(values, header)
    counted = values.to_physical() if values.dtype.is_temporal() else values
    numbers: Floats = counted.cast(pl.Float64).to_numpy()
    if values.dtype.is_temporal():
        scale = unit_of(values.dtype, counted=True) / unit_of(header.target_dtype, counted=True)
        numbers = numbers * scale.numerator / scale.denominator
    if np.isinf(numbers).any():
        raise DataError(f"The target {header.target!r} holds infinity. Filter those rows out.")
    if header.is_poisson and numbers.min() < 0:
        raise DataError(
            f"The target {header.target!r} holds {numbers.min()}, but a Poisson model counts "
            "events. Filter those rows out."
        )
    return numbers


class ClassReader:
    """Numbers labels batch by batch, and tells a new class from a known one written otherwise."""

    def __init__(self, table: NodeTable, new_classes: bool) -> None:
        self._header, self._new_classes = table.header, new_classes
        self.labels = self._classes = require_classes(table.header)
        totals = table.frame["class_totals"][0].to_numpy()
        self._shares = totals / (totals.sum() or 1.0)
        self._rows: Floats = np.zeros(len(self._classes))

    def __call__(self, values: pl.Series, rows: Floats) -> Ints:
        """The position of each label, none of which is missing."""
        _require_kind(values, self._header)
        distinct = values.unique()
        found = self._comparable(distinct)
        self.labels = self.labels.cast(found.dtype)
        is_new = ~found.is_in(self.labels.implode())
        if len(new := found.filter(is_new).unique().sort()):
            self._require_plausible(new)
            self.labels = pl.concat([self.labels, new])
        numbers = found.replace_strict(self.labels, pl.int_range(len(self.labels), eager=True))
        positions: Ints = values.replace_strict(distinct, numbers).to_numpy()
        seen: Array = np.bincount(positions, rows, len(self.labels))
        seen[: len(self._rows)] += self._rows
        self._rows = seen
        return positions

    def _comparable(self, labels: pl.Series) -> pl.Series:
        """In a dtype that holds the classes too."""
        given, trained = labels.dtype, self._classes.dtype
        if given == trained or trained == pl.String:
            return labels.cast(trained)
        if given.is_float() and trained.is_float():
            # Whichever is narrower has rounded its labels.
            known = labels.replace_strict(self._classes.cast(given), self._classes, default=None)
            return known.fill_null(labels.cast(trained))
        cast = labels.cast(trained, strict=False)
        if trained.is_integer() and cast.has_nulls():
            cast = labels.cast(pl.Int128, strict=False)
        changed = labels.filter(cast.cast(given, strict=False).ne_missing(labels))
        if len(changed):
            raise self._no_class(changed.sort())
        return cast.cast(pl.Int128) if self.labels.dtype == pl.Int128 else cast

    def _require_plausible(self, new: pl.Series) -> None:
        classes = self._classes
        if len(self.labels) - len(classes) + len(new) > MAX_CLASSES:
            raise self._no_class(new)
        if classes.dtype == pl.String:
            spellings = {_bare(label): label for label in classes}
            # Where classes differ only so, such differences mean something.
            for label in new if len(spellings) == len(classes) else ():
                if (meant := spellings.get(_bare(label))) is not None:
                    raise self._no_class(pl.Series([label]), f"It looks like {meant!r}. ")
        elif classes.dtype.is_numeric() and (classes == classes.floor()).all():
            fractions = new.filter((new != new.floor()) | new.cast(pl.Float64).is_infinite())
            if len(fractions):
                raise self._no_class(fractions)
        if not self._new_classes:
            raise self._no_class(new)

    def require_mostly_known(self) -> None:
        """Judge all the rows so far."""
        known, new = np.split(self._rows, [len(self._classes)])
        if not len(new):
            return
        strays = self.labels[len(known) :].gather(np.argsort(-new, kind="stable"))
        if new.sum() > known.sum():
            share = new.sum() / self._rows.sum()
            raise self._no_class(strays, f"{share:.0%} of the rows match no class. ")
        due = np.where(known == 0, self._shares * self._rows.sum(), 0)
        replaced = (due >= RENAMED_ROWS) & (new.max() >= np.maximum(RENAMED_ROWS, due / 2))
        if replaced.any():
            gone = self._classes[int(np.where(replaced, due, 0).argmax())]
            raise self._no_class(strays[:1], f"No row has {gone!r}, so it seems to be renamed. ")

    def _no_class(self, labels: pl.Series, evidence: str = "") -> DataError:
        return DataError(
            f"The tree has no class {listing(labels)}, which {self._header.target!r} holds. "
            f"{evidence}Its classes are {listing(self._classes)}. Write the labels as in training, "
            "filter those rows out, or fit a new tree."
        )


def _bare(label: str) -> str:
    """Without what files and people vary: case, spacing, quotes, a full stop and a final ".0"."""
    text = unicodedata.normalize("NFKC", label).casefold()
    text = re.sub(r"(?<=\d)\.0+$", "", text.strip(" \t\r\n\ufeff'\"").rstrip(".").rstrip())
    return re.sub(r"(?<=[^\W\d_])[\s_-]+(?=[^\W_])", "", text)
