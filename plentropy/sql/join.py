"""The join form: a query that reads its tests and answers from the node table.

The node table is folded into one row of lists (`sql.model`), which is joined to every input row.
Each row then walks down by list lookups. Unlike a join per level or a recursive CTE, this streams,
keeps the rows' order, and is the same text for a tree of any size or depth.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

import polars as pl

from plentropy._core.columns import is_ordered
from plentropy._core.roles import class_names
from plentropy.nodes.schema import AMONG, EQUALS, Header, NodeTable
from plentropy.nodes.shape import require_classes
from plentropy.sql.conditions import DOUBLE_ON_CUT
from plentropy.sql.dialects.base import Clause
from plentropy.sql.dialects.duckdb import DUCKDB, position_of_largest, ticks
from plentropy.sql.model import model_sql
from plentropy.sql.text import identifier, indented, let, listed, string, struct

_UNKNOWN_FEATURE = (
    "The node table tests a column, or a dtype, that this query was not written for. "
    "Load the table and write the query again."
)
_WRONG_DEPTH = "The node table is deeper than its depth column says. Load and save it to repair it."
_OTHER_CLASSES = "The node table has other classes than this query. Write the query again."
_STOPPED = f"""\
CASE
  WHEN stop > 0 THEN error({string(_WRONG_DEPTH)})
  WHEN stop < -model.size THEN error('A sum never spreads a row: make each missing_share 0 or 1.')
  ELSE -stop
END"""
_VOTES = """\
list_transform(blend, lambda share, k: CASE
  WHEN model.costs IS NOT NULL
    THEN -list_sum(list_transform(blend, lambda p, actual: p * model.costs[actual][k]))
  WHEN k IS DISTINCT FROM model.positive OR len(blend) = 1 THEN share * model.class_weights[k]
END)"""
_SLACK = """\
model.tie * CASE WHEN model.costs IS NULL THEN list_sum(scores)
  ELSE list_sum(list_transform(blend, lambda p, actual:
    p * list_sum(list_transform(model.costs[actual], lambda cost: abs(cost))))) END"""
_LABEL = f"""\
model.classes[CASE WHEN blend[model.positive] >= model.cutoff THEN model.positive
{indented(f"ELSE {position_of_largest(_VOTES, _SLACK)}")} END]"""
"""The label for the probabilities `blend`."""


def join_sql(
    tree: NodeTable, nodes: str, outputs: Sequence[str], doubles: Collection[str]
) -> tuple[str, str]:
    """The query before the input table, and after it."""
    by_category = set(tree.frame.filter(pl.col("operator").is_in([EQUALS, AMONG]))["feature"])
    compared = set(tree.frame.filter(pl.col("threshold").is_not_null())["feature"])
    texts = {
        name: dtype
        for name, dtype in tree.features.items()
        if name in by_category or not is_ordered(dtype)
    }
    numbers = {
        name: dtype
        for name, dtype in tree.features.items()
        if name in compared or name not in texts
    }
    step = _Walker(numbers, texts, doubles)
    if tree.is_sum:
        stop = let("stop", step.walk("root"), _STOPPED)
        stops = f"list_transform(model.roots, lambda root:\n{indented(stop)})"
        scored = let("stops", stops, _sum_answers(tree.header, outputs))
    else:
        scored = let("stop", step.walk("model.roots[1]"), _tree_answers(tree.header, outputs, step))
    if texts:
        scored = let("texts", listed([_text(*each) for each in texts.items()]), scored)
    if numbers:
        scored = let("numbers", listed([_number(*each) for each in numbers.items()]), scored)
    # UNNEST spreads the struct into columns with no subquery, whose names the input might share.
    columns = f"unnest([{scored}], max_depth := 2)" if outputs[1:] else f"{scored} AS prediction"
    return (
        f"SELECT input.{DUCKDB.input_columns(outputs)},\n{indented(columns)}\nFROM ",
        f" AS input\nCROSS JOIN (\n{indented(model_sql(tree, nodes, numbers, texts))}\n) AS model",
    )


def _column(name: str) -> str:
    return f"input.{identifier(name)}"


def _text(name: str, dtype: pl.DataType) -> str:
    """The bytes of the value as training spelled it, whatever type now holds it."""
    value = DUCKDB.numeric(_column(name), dtype)
    if isinstance(dtype, pl.String):
        return f"encode({value})"
    if not DUCKDB.may_be_float(dtype):
        return f"encode(CAST({DUCKDB.typed(value, dtype)} AS VARCHAR))"
    whole = f"CASE WHEN {value} = floor({value}) THEN TRY_CAST({value} AS HUGEINT) END"
    text = f"coalesce(CAST({whole} AS VARCHAR), CAST({value} AS VARCHAR))"
    return f"CASE WHEN {DUCKDB.not_nan(value)} THEN encode({text}) END"


def _number(name: str, dtype: pl.DataType) -> str:
    """The value as a double, null if it is missing."""
    column = _column(name)
    value = ticks(column, dtype) if dtype.is_temporal() else DUCKDB.numeric(column, dtype)
    double = f"CAST({value} AS DOUBLE)"
    return (
        f"CASE WHEN {DUCKDB.not_nan(column)} THEN {double} END"
        if DUCKDB.may_be_float(dtype)
        else double
    )


def _units(name: str, dtype: pl.DataType) -> str:
    """The value as an exact count of its smallest step; null where doubles must decide."""
    column = _column(name)
    if dtype.is_temporal():
        return f"CAST({ticks(column, dtype)} AS HUGEINT)"
    if isinstance(dtype, pl.Decimal):
        digits = f"CAST(TRY_CAST({column} AS DECIMAL(38, {dtype.scale})) AS VARCHAR)"
        return f"CAST(replace({digits}, '.', '') AS HUGEINT)"
    return f"TRY_CAST({DUCKDB.numeric(column, dtype)} AS HUGEINT)"


class _Walker:
    """Writes the move from one place in the model to the next."""

    def __init__(
        self,
        numbers: dict[str, pl.DataType],
        texts: dict[str, pl.DataType],
        doubles: Collection[str],
    ) -> None:
        self._numbers, self._texts = numbers, texts
        self._singles = {
            slot: name
            for slot, (name, dtype) in enumerate(numbers.items(), start=1)
            if isinstance(dtype, pl.Float32) and name not in doubles
        }

    def __call__(self, here: str) -> str:
        slot, clauses = f"model.slot[{here}]", [f"WHEN {here} < 0 THEN {here}"]
        if self._singles:
            clauses.append(f"WHEN {self._on_cut(here)}\n  THEN error({string(DOUBLE_ON_CUT)})")
        if self._numbers:
            side = f"coalesce(CAST(numbers[{slot}] <= model.cut[{here}] AS BIGINT), 2)"
            clauses.append(
                f"WHEN {here} <= model.last_cut THEN\n  model.sides[3 * {here} - {side}]"
            )
            clauses.append(f"WHEN {here} <= model.last_fine_cut THEN\n{indented(self._fine(here))}")
        if self._texts:
            text, first = f"texts[{slot}]", f"model.first_bucket[{here}]"
            hashed = f"{first} + CAST(hash({text}) % model.bucket_count[{here}] AS BIGINT)"
            unlisted = f"model.sides[3 * {here} - CASE WHEN {text} IS NULL THEN 2 ELSE 0 END]"
            clauses += [
                f"WHEN {here} <= model.{last} THEN coalesce(\n"
                f"  model.buckets[{bucket}][{text}],\n  {unlisted})"
                for last, bucket in (("last_short_list", first), ("last_long_list", hashed))
            ]
        clauses.append(f"ELSE error({string(_UNKNOWN_FEATURE)})")
        return "CASE\n" + "\n".join(map(indented, clauses)) + "\nEND"

    def walk(self, start: str) -> str:
        return f"list_reduce(model.levels, lambda here, level:\n{indented(self('here'))},\n{start})"

    def _on_cut(self, here: str) -> str:
        """True of a double that would go the other way if it were read from text as Float32."""
        slot, cut = f"model.slot[{here}]", f"model.cut[{here}]"
        widened = " OR ".join(
            f"typeof({_column(name)}) = 'DOUBLE' AND {slot} = {number}"
            for number, name in self._singles.items()
        )
        return (
            f"({widened}) AND {here} <= model.last_fine_cut\n"
            f"  AND (numbers[{slot}] <= {cut}) <> (TRY_CAST(numbers[{slot}] AS FLOAT) <= {cut})"
        )

    def _fine(self, here: str) -> str:
        """The move for thresholds that doubles cannot hold, or that an edit has moved apart."""
        slot, fine = f"model.slot[{here}]", f"model.fine[{here}]"
        exact = [
            f"WHEN {number} THEN {_units(name, dtype)}"
            for number, (name, dtype) in enumerate(self._numbers.items(), start=1)
            if not dtype.is_float()
        ]
        value = f"numbers[{slot}]"
        side = "\n".join(
            [
                "CASE",
                f"  WHEN {value} IS NULL THEN 2",
                f"  WHEN coalesce(units <= {fine}.low_units, {value} <= {fine}.low) THEN 1",
                f"  WHEN coalesce(units > {fine}.high_units, {value} > {fine}.high) THEN 0",
                "END",
            ]
        )
        units = f"CASE {slot}\n" + "\n".join(map(indented, exact)) + "\nEND"
        side = let("units", units if exact else "CAST(NULL AS HUGEINT)", side)
        return f"coalesce(model.sides[3 * {here} - {side}], -{here})"


def _tree_answers(header: Header, outputs: Sequence[str], step: _Walker) -> str:
    """The outputs for a row whose walk ended at `stop`."""
    blended = f"{_blend(step)}[1]" if header.classes is None else _LABEL
    if header.classes is not None and "probability" not in outputs:
        blended = let("blend", _blend(step), blended)
    prediction = (
        f"CASE\n  WHEN stop > 0 THEN error({string(_WRONG_DEPTH)})\n"
        f"  WHEN stop >= -model.size THEN model.prediction[-stop]\n"
        f"{indented(f'ELSE {blended}')}\nEND"
    )
    answers = _gathered(header, outputs, prediction, "model.node_id[(-stop - 1) % model.size + 1]")
    if "probability" not in outputs:
        return answers
    clauses = [_same_classes(header), ("stop >= -model.size", "model.answer[-stop]")]
    return let("blend", DUCKDB.case(clauses, _blend(step)), answers)


def _sum_answers(header: Header, outputs: Sequence[str]) -> str:
    """The outputs for a row that ended at the places `stops`, the first of which is the base."""
    score = "list_sum(list_transform(stops, lambda stop: model.answer[stop][{}]))".format
    node_ids = "list_transform(stops[2:], lambda stop: model.node_id[stop])"
    if header.classes is None:
        value = let("score", score(1), "CASE WHEN model.is_poisson THEN exp(score) ELSE score END")
        return _gathered(header, outputs, value, node_ids)
    if len(header.classes) == 2:
        blend = let("score", score(1), "[1 / (1 + exp(score)), 1 / (1 + exp(-score))]")
    else:
        odds = "list_transform(scores, lambda score: exp(score - top))"
        shares = let("whole", "list_sum(odds)", "list_transform(odds, lambda part: part / whole)")
        scores = f"list_transform(model.positions, lambda k: {score('k')})"
        blend = let("scores", scores, let("top", "list_max(scores)", let("odds", odds, shares)))
    blend = DUCKDB.case([_same_classes(header)], blend)
    return let("blend", blend, _gathered(header, outputs, _LABEL, node_ids))


def _same_classes(header: Header) -> Clause:
    classes = ", ".join(DUCKDB.literals(require_classes(header)))
    return DUCKDB.failure(f"model.classes <> [{classes}]", _OTHER_CLASSES)


def _gathered(header: Header, outputs: Sequence[str], prediction: str, node_id: str) -> str:
    """The prediction alone, or a struct of the outputs. Probabilities are read from `blend`."""
    values = {"prediction": prediction, "node_id": node_id}
    if header.classes is None:
        values["prediction"] = DUCKDB.typed(prediction, header.prediction_dtype)
    else:
        fields = [f"blend[{number + 1}]" for number in range(len(header.classes))]
        values["probability"] = struct(class_names(header.classes), fields)
    wanted = [values[name] for name in outputs]
    return struct(outputs, wanted) if wanted[1:] else wanted[0]


def _blend(step: _Walker) -> str:
    """Follow each piece of a spread row to its end, and average the answers there."""
    # With a dot, DuckDB would look for the field in an input column called piece.
    parts = (
        "CASE WHEN piece['place'] < -model.size THEN model.spread[-piece['place'] - model.size]\n"
        "  ELSE [{place: piece['place'], share: 1e0}] END"
    )
    onward = step("part['place']")
    moved = f"{{share: piece['share'] * part['share'], place: {onward}}}"
    each = f"list_transform({parts}, lambda part:\n{indented(moved)})"
    level = f"flatten(list_transform(pieces, lambda piece:\n{indented(each)}))"
    ends = (
        f"list_reduce(model.levels, lambda pieces, level:\n{indented(level)},\n"
        "[{share: 1e0, place: stop}])"
    )
    value = (
        "CASE WHEN piece['place'] BETWEEN -model.size AND 0\n"
        "  THEN model.answer[-piece['place']][k]\n"
        f"  ELSE error({string(_WRONG_DEPTH)}) END"
    )
    total = f"list_sum(list_transform(ends, lambda piece: piece['share'] * {value}))"
    return let("ends", ends, f"list_transform(model.positions, lambda k:\n{indented(total)})")
