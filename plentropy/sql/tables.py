"""What follows FROM: a table's name, or in DuckDB a path."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Collection, Sequence
from urllib.parse import unquote

from plentropy.errors import OptionError
from plentropy.sql.dialects.base import Dialect
from plentropy.sql.dialects.duckdb import DUCKDB, DuckDBDialect
from plentropy.sql.text import string

_PART = r'"(?:[^"]|"")+"|[^."][^.]*'
_TEXT_FILE = re.compile(r".*\.(csv|tsv|json|jsonl|ndjson)(\.gz|\.zst)?", re.IGNORECASE | re.DOTALL)


def relation(
    name: str | Sequence[str], dialect: Dialect = DUCKDB, features: Collection[str] = ()
) -> str:
    """A string is split on dots outside quotes; a sequence is the name's parts."""
    whole = name[0] if isinstance(name, list | tuple) and len(name) == 1 else name
    if isinstance(dialect, DuckDBDialect) and isinstance(whole, str):
        if re.fullmatch(r'[^"]*[/\\][^"]*\.parquet', whole):
            return _parquet(glob.escape(whole) if os.path.isfile(whole) else whole, features)
        if call := re.fullmatch(r"read_parquet\('((?:[^']|'')*)'\)", whole):
            return _parquet(call[1].replace("''", "'"), features)
        if _TEXT_FILE.fullmatch(whole):
            raise OptionError(
                f"DuckDB would guess the types in {whole!r}, and may read other values than the "
                "tree was fitted on. Score the file with pe.score, or give the call that reads "
                "it as from_clause= (--from). For a table of that name, quote its parts."
            )
    parts = _quoted_parts(name, dialect)
    if not 1 <= len(parts) <= 3:
        raise OptionError(
            f"{name!r} is not a table name. Write table, schema.table or catalog.schema.table, "
            "with double quotes around a part that holds a dot, or give the parts as a list."
        )
    return ".".join(parts)


def in_current_format(nodes: str) -> str:
    """A DuckDB query for a node table, with nulls for the columns that format 1 lacks."""
    return (
        f"FROM {nodes} UNION ALL BY NAME\n"
        "    SELECT 0::BIGINT AS tree, [0e0] AS score, 0e0 AS mean, prediction AS positive,\n"
        f"      0e0 AS cutoff, [[0e0]] AS costs FROM {nodes} WHERE false"
    )


def _quoted_parts(name: object, dialect: Dialect) -> list[str]:
    if isinstance(name, str):
        if not re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART}))*", name):
            return []
        return [
            dialect.identifier(part[1:-1].replace('""', '"'))
            if part.startswith('"')
            else dialect.reference(part)
            for part in re.findall(rf"({_PART})(?:\.|\Z)", name)
        ]
    if isinstance(name, Sequence) and all(isinstance(part, str) and part for part in name):
        return [dialect.reference(part) for part in name]
    return []


def _parquet(pattern: str, features: Collection[str]) -> str:
    """DuckDB lets any `key=value` folder overwrite a column. Only those below a wildcard may."""
    folders = re.split(r"[/\\]", pattern)[:-1]
    wild = [bool(re.search(r"[*?\[]", re.sub(r"\[.\]", "", folder))) for folder in folders]
    above = folders[: wild.index(True)] if any(wild) else folders
    keys = {unquote(folder.partition("=")[0]).lower() for folder in above if "=" in folder}
    hides_feature = any(feature.lower() in keys for feature in features)
    unpartitioned = hides_feature or (bool(keys) and not any(wild))
    return f"read_parquet({string(pattern)}{', hive_partitioning = false' * unpartitioned})"
