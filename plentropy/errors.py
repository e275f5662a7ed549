"""The errors plentropy raises. Each message names the cause and the way out."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from numbers import Integral

LISTED = 10


class PlentropyError(ValueError):
    """Base of every error about data, options or trees.

    >>> try:
    ...     pe.fit(melons, "ripeness")
    ... except pe.PlentropyError as error:
    ...     print(type(error).__name__)
    ColumnError
    """

    def __str__(self) -> str:
        # Polars adds its plan to an error that passes through a query.
        return super().__str__().partition("\n\nThis error occurred ")[0]


class ColumnError(PlentropyError):
    """A column is absent or has a type that cannot serve."""


class DataError(PlentropyError):
    """The data cannot be read, or holds nothing to work on."""


class OptionError(PlentropyError):
    """An option has a value that cannot serve."""


class LimitError(PlentropyError):
    """The input is past a documented limit."""


class TreeFormatError(PlentropyError):
    """A file or table is not a consistent node table."""


class BrokenFeedError(PlentropyError):
    """In a batch, a feature is nearly all missing, or its categories came under other names."""


def first_few(items: Sequence[str], separator: str = ", ") -> str:
    """Join the first few items and count the rest."""
    rest = f" and {len(items) - LISTED:,} more" if len(items) > LISTED else ""
    return separator.join(items[:LISTED]) + rest


def first_line(error: BaseException) -> str:
    """A library's message, to quote within a sentence."""
    return str(error).strip().partition("\n")[0].rstrip(".")


def listing(items: Iterable[object]) -> str:
    return first_few([repr(item) for item in items])


def suggestion(name: str, available: Iterable[str]) -> str:
    """Return " (did you mean ...?)" for the nearest available name, if one is near."""
    from difflib import get_close_matches

    folded = {other.casefold(): other for other in available}
    near = get_close_matches(str(name).casefold(), folded, n=1)
    return f" (did you mean {folded[near[0]]!r}?)" if near else ""


def require_columns(wanted: Iterable[str], available: Collection[str]) -> None:
    """Report every absent column at once."""
    absent = [name for name in dict.fromkeys(wanted) if name not in available]
    if absent:
        near = [repr(name) + suggestion(name, available) for name in absent[:LISTED]]
        named = first_few(near + absent[LISTED:])
        raise ColumnError(f"No column {named}. The data has: {listing(available)}.")


def require_choice(option: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise OptionError(f"{option} must be one of {listing(choices)}, not {value!r}.")


def require_whole(option: str, value: object, least: int, most: int | None = None) -> None:
    whole = int(value) if isinstance(value, Integral) and not isinstance(value, bool) else None
    if whole is None or not least <= whole <= (most or whole):
        span = f"from {least} to {most:,}" if most else f"of at least {least}"
        raise OptionError(f"{option} must be a whole number {span}, not {value!r}.")


def missing_extra(extra: str, purpose: str) -> ImportError:
    return ImportError(
        f"{purpose} needs the {extra!r} extra: in plentropy's folder, pip install '.[{extra}]'."
    )
