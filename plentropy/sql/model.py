"""The node table folded, in SQL, into the one row of lists that the join form walks.

A node's *place* is its index in those lists. Nodes are placed by the kind of test they make, so a
comparison with the last place of each kind tells a row what to do. A row in motion has a positive
place; one that has stopped, the negative; one that must be spread, the negative less `size`.
"""

from __future__ import annotations

from collections.abc import Mapping

import polars as pl

from plentropy._core.columns import dtype_to_text
from plentropy.measures.formulas import C45_EPSILON, TIE
from plentropy.nodes.schema import NodeTable
from plentropy.sql.dialects.base import EXACT_AS_DOUBLE
from plentropy.sql.dialects.duckdb import ticks_per_unit
from plentropy.sql.tables import in_current_format
from plentropy.sql.text import double, string

BUCKET_SIZE = 16
"""A node that lists more categories than this hashes them into buckets of about this size."""
EXACT_SCALE = 22
"""The largest power of ten that a double holds exactly."""

_MODEL = """\
WITH source AS (
  SELECT node_id, parent_id, depth, is_leaf, feature, feature_dtype, operator, threshold,
    threshold_exact, categories, missing_share, prediction, probabilities, classes, class_weights,
    options, positive, cutoff, costs, score, tree
  FROM ({nodes})
),
features(name, dtype, as_text, slot, scale, ticks, fine_from) AS (VALUES
  {features}
),
tests AS (
  SELECT node_id, parent_id, operator, missing_share, slot, as_text, scale, ticks,
    threshold, threshold_exact, CASE WHEN operator IN ('=', 'in') THEN categories END AS categories,
    CASE WHEN ticks IS NULL THEN threshold ELSE floor(threshold) * ticks END AS cut,
    coalesce(abs(cut) >= fine_from AND isfinite(cut), false) AS is_fine
  FROM source LEFT JOIN features ON feature = name AND feature_dtype = dtype
    AND (operator LIKE 'is %' OR as_text = (operator IN ('=', 'in')))
  WHERE parent_id IN (SELECT node_id FROM source WHERE is_leaf IS NOT TRUE)
),
numerals AS (
  SELECT node_id, scale, ticks, threshold < 0 AS is_negative,
    CASE WHEN TRY_CAST(threshold_exact AS DOUBLE) = threshold THEN threshold_exact
      WHEN scale = 0 THEN CAST(TRY_CAST(floor(threshold) AS HUGEINT) AS VARCHAR)
      ELSE CAST(threshold AS VARCHAR) END AS numeral,
    regexp_extract(numeral, '^-?(\\d*)\\.?(\\d*)e?([-+]?\\d*)$', ['whole', 'part', 'power'])
      AS parts,
    parts['whole'] || parts['part'] AS digits,
    greatest(len(parts['whole']) + coalesce(TRY_CAST(parts['power'] AS INT), 0) + scale, 0) AS kept
  FROM tests WHERE is_fine
),
exact AS (
  SELECT node_id, TRY_CAST('0' || rpad(digits, CAST(kept AS INT), '0') AS HUGEINT) AS magnitude,
    CAST(regexp_matches(digits[kept + 1:], '[1-9]') AS INT) AS remainder,
    TRY(coalesce(ticks, 1) * CASE WHEN is_negative THEN -magnitude - remainder ELSE magnitude END)
      AS units
  FROM numerals
),
splits AS (
  SELECT parent_id AS node_id,
    bool_or(operator IN ('=', 'in')) OR bool_and(as_text) AS by_text,
    CASE WHEN by_text THEN min(slot) FILTER (as_text) ELSE min(slot) FILTER (NOT as_text) END
      AS split_slot,
    coalesce(sum(len(categories)), 0) // {bucket_size} + 1 AS bucket_count,
    max(CASE operator WHEN '<=' THEN cut WHEN 'is not missing' THEN 'inf' END) AS low,
    min(cut) FILTER (operator = '>') AS high,
    max(units) FILTER (operator = '<=') AS low_units,
    min(units) FILTER (operator = '>') AS high_units,
    CASE WHEN count(slot) < count(*) OR split_slot IS NULL THEN 5
      WHEN by_text THEN 3 + CAST(bucket_count > 1 AS INT)
      WHEN bool_or(is_fine) OR low <> high THEN 2 ELSE 1 END AS kind
  FROM tests LEFT JOIN exact USING (node_id)
  GROUP BY parent_id
),
places AS (
  SELECT row_number() OVER by_kind AS place, count(*) OVER () AS size,
    CASE WHEN kind IS NULL THEN -place ELSE place END AS entry,
    CAST(sum(CASE WHEN by_text THEN bucket_count ELSE 0 END) OVER by_kind - bucket_count + 1
      AS BIGINT) AS first_bucket,
    node_id, parent_id, depth, prediction, probabilities, score, tree, splits.* EXCLUDE (node_id)
  FROM source LEFT JOIN splits USING (node_id)
  WINDOW by_kind AS (ORDER BY kind NULLS LAST, node_id)
),
branches AS (
  SELECT DISTINCT node_id, tests.parent_id, operator, categories, missing_share, entry
  FROM tests JOIN places USING (node_id)
),
moves AS (
  SELECT parent_id AS node_id,
    min(entry) FILTER (operator = '<=') AS if_low,
    min(entry) FILTER (operator = '>') AS if_high,
    min(entry) FILTER (operator = 'is not missing') AS if_known,
    min(entry) FILTER (missing_share = 1) AS if_missing,
    list({{place: entry, share: CAST(missing_share AS DOUBLE)}} ORDER BY branches.node_id)
      FILTER (missing_share > 0 AND missing_share < 1) AS shares,
    1 - sum(CAST(missing_share AS DOUBLE)) AS rest
  FROM branches GROUP BY parent_id
),
listed AS (
  SELECT first_bucket + CAST(hash(category) % CAST(bucket_count AS UBIGINT) AS BIGINT) AS bucket,
    category, min(child.entry) AS entry
  FROM (SELECT parent_id, entry, encode(unnest(categories)) AS category FROM branches) AS child
  JOIN places ON places.node_id = child.parent_id
  WHERE by_text AND category IS NOT NULL
  GROUP BY ALL
),
hashed AS (
  SELECT bucket, map_from_entries(
    coalesce(list((category, entry) ORDER BY category) FILTER (entry IS NOT NULL), [])) AS entries
  FROM (
    SELECT unnest(range(first_bucket, first_bucket + CAST(bucket_count AS BIGINT))) AS bucket
    FROM places WHERE by_text
  ) LEFT JOIN listed USING (bucket)
  GROUP BY bucket
),
root AS (FROM source WHERE parent_id IS NULL AND coalesce(tree, 0) = 0)
SELECT count(*) AS size,
  CASE WHEN (SELECT count(*) FROM root) <> 1 OR count(DISTINCT node_id) < count(*)
      OR count(DISTINCT coalesce(tree, 0)) FILTER (parent_id IS NULL)
        < count(*) FILTER (parent_id IS NULL)
      THEN error('The node table needs one root for each tree, and one row for each node_id.')
    WHEN {other_kind}
      THEN error('The node table holds another kind of model than this query. Write it again.')
    ELSE list(entry ORDER BY coalesce(tree, 0)) FILTER (parent_id IS NULL) END AS roots,
  range(max(depth) - min(depth)) AS levels,
  count(*) FILTER (kind <= 1) AS last_cut,
  count(*) FILTER (kind <= 2) AS last_fine_cut,
  count(*) FILTER (kind <= 3) AS last_short_list,
  count(*) FILTER (kind <= 4) AS last_long_list,
  list(split_slot ORDER BY place) AS slot,
  list(coalesce(low, high, 0) ORDER BY place) AS cut,
  list({{low: low, high: high, low_units: low_units, high_units: high_units}} ORDER BY place)
    AS fine,
  flatten(list([
    coalesce(if_missing, CASE WHEN shares IS NULL THEN -place ELSE -place - size END),
    coalesce(if_low, if_known, -place),
    coalesce(if_high, if_known, -place)
  ] ORDER BY place)) AS sides,
  list(first_bucket ORDER BY place) AS first_bucket,
  list(CAST(bucket_count AS UBIGINT) ORDER BY place) AS bucket_count,
  (SELECT list(entries ORDER BY bucket) FROM hashed) AS buckets,
  list(CASE WHEN rest > {tie} THEN list_append(shares, {{place: -place, share: rest}})
    ELSE shares END ORDER BY place) AS spread,
  list(node_id ORDER BY place) AS node_id,
  list(prediction ORDER BY place) AS prediction,
  list(coalesce(CAST(score AS DOUBLE[]), CAST(probabilities AS DOUBLE[]),
    [TRY_CAST(prediction AS DOUBLE)]) ORDER BY place) AS answer,
  (SELECT any_value(classes) FROM root) AS classes,
  (SELECT range(1, coalesce(len(any_value(classes)), 1) + 1) FROM root) AS positions,
  (SELECT coalesce(any_value(class_weights), list_resize([1e0], len(any_value(classes)), 1e0))
    FROM root) AS class_weights,
  (SELECT any_value(CASE WHEN cutoff IS NOT NULL THEN list_position(classes, positive) END)
    FROM root) AS positive,
  (SELECT any_value(cutoff) * (1 - {tie}) FROM root) AS cutoff,
  (SELECT any_value(costs) FROM root) AS costs,
  (SELECT any_value(options ->> 'criterion') = 'poisson' FROM root) AS is_poisson,
  (SELECT any_value(CASE WHEN (options ->> 'algorithm') = 'c45' AND cutoff IS NULL AND costs IS NULL
    THEN {c45_tie} ELSE {tie} END) FROM root) AS tie
FROM places LEFT JOIN moves USING (node_id)"""


def model_sql(
    tree: NodeTable,
    nodes: str,
    numbers: Mapping[str, pl.DataType],
    texts: Mapping[str, pl.DataType],
) -> str:
    """`numbers` and `texts` are the features in the order of the row's two lists of values."""
    features = [
        _feature_row(name, dtype, slot, as_text=group is texts)
        for group in (numbers, texts)
        for slot, (name, dtype) in enumerate(group.items(), start=1)
    ]
    # A row that matches nothing gives the columns their types, even for a tree with no tests.
    typed = "(NULL::VARCHAR, NULL::VARCHAR, false, 0::BIGINT, 0, NULL::BIGINT, NULL::DOUBLE)"
    other_kind = "count(score) > 0 OR count(*) FILTER (parent_id IS NULL) > 1"
    if tree.is_sum:
        other_kind = f"count(*) FILTER (len(score) = {tree.header.score_width}) < count(*)"
    return _MODEL.format(
        nodes=in_current_format(nodes),
        other_kind=other_kind,
        features=",\n  ".join([typed, *features]),
        bucket_size=BUCKET_SIZE,
        tie=double(TIE),
        c45_tie=double(C45_EPSILON),
    )


def _feature_row(name: str, dtype: pl.DataType, slot: int, *, as_text: bool) -> str:
    """`fine_from` is the size from which a threshold needs more than a double's digits."""
    scale, fine_from = 0, double(2**53)
    if dtype.is_float():
        fine_from = "NULL"
    elif isinstance(dtype, pl.Decimal):
        scale = dtype.scale
        fine_from = double(EXACT_AS_DOUBLE / 10**scale if scale <= EXACT_SCALE else 0)
    ticks = ticks_per_unit(dtype) if dtype.is_temporal() else "NULL"
    values = [string(name), string(dtype_to_text(dtype)), as_text, slot, scale, ticks, fine_from]
    return f"({', '.join(map(str, values))})"
