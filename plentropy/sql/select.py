"""A SELECT of the input's columns and some outputs, which may share intermediate values."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping

from plentropy.errors import ColumnError, OptionError, listing
from plentropy.sql.dialects.base import Dialect

WORKING = "plentropy_"
_BARE_NAMES = ("prediction", "probability", "node_id", "contributions", "reasons", "points")


class Select:
    """`inputs` are the columns that the table is known to have."""

    def __init__(self, dialect: Dialect, inputs: Iterable[str] = ()) -> None:
        self._dialect, self._inputs = dialect, list(inputs)
        self.outputs: dict[str, str] = {}
        self._steps: dict[int, dict[str, str]] = defaultdict(dict)

    def working(self, name: str, value: str, step: int = 0) -> str:
        """Work out `value` once, for the outputs and later steps. Return the column's name."""
        self._steps[step][WORKING + name] = value
        return WORKING + name

    def written(self) -> tuple[str, str]:
        """The query before the input table, and after it."""
        dialect, steps = self._dialect, [self._steps[step] for step in sorted(self._steps)]
        working = [name for step in steps for name in step]
        self._require_room(working)
        outputs = self._columns(self.outputs)
        kept = dialect.input_columns([*self.outputs, *working])
        # A lone value is cheap to copy, and a barrier would keep a WHERE from reaching the table.
        end = f"\n{dialect.barrier}" if dialect.barrier and working[1:] else ""
        if steps and dialect.lateral:
            joins = (
                f"\n{dialect.lateral} (SELECT\n{self._columns(step)}{end}\n) AS step_{number}"
                for number, step in enumerate(steps, 1)
            )
            return f"SELECT given.*,\n{outputs}\nFROM (SELECT * FROM ", "\n) AS given" + "".join(
                joins
            )
        if steps and dialect.all_but:
            kept = dialect.all_but.format(", ".join(working))
        before, after = f"SELECT {kept or '*'},\n{outputs}\nFROM ", ""
        for number, step in reversed(list(enumerate(steps, 1))):
            columns, rest = self._columns(step), dialect.input_columns(list(step)) or "*"
            if dialect.takes_first_of_a_name:
                before += f"(SELECT\n{columns},\n  {rest}\nFROM "
            else:
                before += f"(SELECT {rest},\n{columns}\nFROM "
            after = f"{end}\n) AS step_{number}{after}"
        return before, after

    def _columns(self, values: Mapping[str, str]) -> str:
        def spelled(name: str) -> str:
            is_bare = name in _BARE_NAMES or name.startswith(WORKING)
            return name if is_bare else self._dialect.identifier(name)

        columns = (f"{value} AS {spelled(name)}" for name, value in values.items())
        return ",\n".join(map(self._dialect.indented, columns))

    def _require_room(self, working: list[str]) -> None:
        dialect, names = self._dialect, [*self.outputs, *working]
        if len(names) >= dialect.max_columns:
            raise dialect.too_large(f"it has {len(names):,} outputs")
        if too_long := [name for name in names if len(name.encode()) > dialect.max_name_bytes]:
            is_class = too_long[0].startswith("probability")
            what, output = (
                ("classes", "probabilities") if is_class else ("columns", "contributions")
            )
            raise OptionError(
                f"{dialect.name} may cut {listing(too_long)} short, at {dialect.max_name_bytes} "
                f"bytes. Shorten the {what}, or leave the {output} out."
            )
        keys = set(map(dialect.name_key, working if dialect.input_columns(names) else names))
        if taken := [name for name in self._inputs if dialect.name_key(name) in keys]:
            raise ColumnError(
                f"The query would repeat the column {listing(taken)}. Rename it and fit again."
            )
