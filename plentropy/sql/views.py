"""Views for looking inside a tree with SQL. docs/cookbook.md lists their columns."""

from __future__ import annotations

from collections.abc import Sequence

from plentropy.nodes.conditions import LISTED_CATEGORIES
from plentropy.nodes.rules import EVERY_ROW, SURE_Z
from plentropy.sql.tables import in_current_format, relation
from plentropy.sql.text import double, string

# The views follow a table that is edited under them, so they trust neither depth nor is_leaf alone.
_REACHED = """\
WITH tree AS ({nodes}),
reached AS (
  WITH RECURSIVE walk AS (
    SELECT node_id, is_leaf, [node_id] AS trail FROM tree WHERE parent_id IS NULL
    UNION ALL
    SELECT child.node_id, child.is_leaf, list_append(walk.trail, child.node_id)
    FROM walk JOIN tree AS child ON child.parent_id = walk.node_id
    WHERE walk.is_leaf IS NOT TRUE AND NOT list_contains(walk.trail, child.node_id)
  )
  SELECT node_id, trail, coalesce(top.tree, 0) AS number,
    walk.is_leaf IS TRUE OR parent IS NULL AS ends,
    -- A sum's base is a leaf only where there is no other.
    ends AND (number > 0 OR max(coalesce(top.tree, 0)) OVER () = 0) AS is_listed
  FROM walk JOIN (SELECT node_id AS id, nodes.tree FROM tree AS nodes) AS top ON id = trail[1]
  LEFT JOIN (SELECT DISTINCT parent_id AS parent FROM tree) ON parent = node_id
),
root AS (FROM tree AS nodes WHERE parent_id IS NULL AND coalesce(nodes.tree, 0) = 0)"""

_VIEWS = """\
CREATE VIEW leaves AS
{reached}
SELECT tree.node_id, len(trail) - 1 AS depth, tree.prediction, tree.rows, tree.weight,
  tree.weight / nullif(root.weight, 0) AS support,
  list_max(tree.class_totals) / nullif(tree.weight, 0) AS purity,
  tree.impurity, tree.class_totals, tree.probabilities, number AS tree, tree.score
FROM tree JOIN reached USING (node_id), root
WHERE is_listed
ORDER BY tree.node_id;

CREATE VIEW paths AS
{reached}
SELECT steps.node_id, step, ancestor_id, condition, feature, operator, threshold, categories,
  missing_share
FROM (SELECT node_id, unnest(range(len(trail))) AS step, unnest(trail) AS ancestor_id FROM reached)
  AS steps
JOIN tree ON tree.node_id = ancestor_id;

CREATE VIEW rules AS
{reached},
tests AS (
  SELECT node_id AS ancestor_id, feature, feature_dtype, operator, threshold, categories,
    missing_share, coalesce(parent_missing > 0, false) AS saw_missing,
    CASE WHEN regexp_matches(feature_dtype, '^U?Int') THEN floor(threshold) + 0 ELSE threshold END
      AS shown_threshold,
    -- Thresholds that are one double are told apart by their digits, thirty at a time.
    regexp_extract(threshold_exact, '^(-?)(\\d+)\\.?(\\d{{0,30}})(\\d*)$', ['sign', 'a', 'b', 'c'])
      AS parts,
    [TRY_CAST(parts['sign'] || part AS HUGEINT)
      FOR part IN [parts['a'], rpad(parts['b'], 30, '0'), rpad(parts['c'], 30, '0')]] AS digits,
    regexp_extract(condition, '(?s)^.* (?:<=|>) (.*?)(?: or missing)?$', 1) AS written,
    -- The condition spells the threshold, unless an edit has left it behind.
    CASE WHEN regexp_matches(feature_dtype, '^(Date|Time|Duration)')
      OR TRY_CAST(written AS DOUBLE) IN (threshold, shown_threshold)
      OR feature_dtype = 'Float32' AND TRY_CAST(written AS FLOAT) = threshold THEN written
      ELSE regexp_replace(CAST(shown_threshold AS VARCHAR), '\\.0$', '') END AS cut
  FROM tree
  JOIN (SELECT node_id AS parent_id, split_missing AS parent_missing FROM tree) USING (parent_id)
),
merged AS (
  SELECT node_id, feature, min(step) AS first_step, any_value(feature_dtype) AS dtype,
    arg_max({{value: (threshold, digits), words: cut}}, (threshold, digits, step))
      FILTER (operator = '>') AS low,
    arg_min({{value: (threshold, digits), words: cut}}, (threshold, digits, -step))
      FILTER (operator = '<=') AS high,
    list_reduce(list(categories ORDER BY step) FILTER (operator IN ('=', 'in')),
      lambda earlier, later: CASE WHEN list_has_all(earlier, later) THEN later
        ELSE list_filter(later, lambda category: list_contains(earlier, category)) END) AS listed,
    bool_or(operator = 'is missing') AS only_missing,
    bool_and(missing_share = 1) AS takes_missing, arg_max(saw_missing, step) AS had_missing
  FROM (
    SELECT node_id, unnest(range(len(trail))) AS step, unnest(trail) AS ancestor_id
    FROM reached WHERE is_listed
  ) JOIN tests USING (ancestor_id)
  GROUP BY node_id, feature
),
terms AS (
  SELECT node_id, first_step,
    NOT (only_missing OR coalesce(len(listed) = 0, false)
      OR coalesce(low.value >= high.value, false)) AS takes_known,
    array_to_string(list_transform(listed[:{shown}], lambda category: CASE WHEN dtype = 'String'
      THEN '''' || replace(category, '''', '''''') || '''' ELSE category END), ', ') AS shown,
    CASE WHEN len(listed) = 1 THEN feature || ' = ' || shown
      WHEN len(listed) <= {shown} THEN feature || ' in (' || shown || ')'
      ELSE feature || ' in (' || shown || format(', ... {{:,}} more)', len(listed) - {shown})
    END AS membership,
    coalesce(concat(low.words || ' < ', feature) || ' <= ' || high.words,
      feature || ' > ' || low.words) AS bounds,
    CASE WHEN takes_known
        THEN coalesce(membership || ' and ' || bounds, membership, bounds,
          feature || ' is not missing')
      WHEN takes_missing THEN feature || ' is missing' ELSE feature || ' in ()' END AS words,
    takes_known AND takes_missing AND had_missing AS either
  FROM merged
),
sentences AS (
  SELECT node_id, CASE WHEN count(*) = 1
    THEN any_value(CASE WHEN either THEN words || ' or missing' ELSE words END)
    ELSE string_agg(CASE WHEN either THEN '(' || words || ' or missing)' ELSE words END, ' and '
      ORDER BY first_step) END AS rule
  FROM terms GROUP BY node_id
),
rated AS (
  SELECT tree.node_id, number, len(trail) AS steps, coalesce(sentences.rule, {every_row}) AS rule,
    tree.prediction, tree.score, tree.rows AS n, tree.weight AS mass,
    tree.weight / nullif(root.weight, 0) AS support,
    coalesce(list_position(root.classes, root.positive), CASE WHEN len(root.classes) = 2 THEN 2 END,
      list_position(root.classes, tree.prediction)) AS class,
    CASE WHEN root.classes IS NULL THEN coalesce(tree.mean, TRY_CAST(tree.prediction AS DOUBLE))
      ELSE tree.class_totals[class] / nullif(tree.weight, 0) END AS rate,
    CASE WHEN root.classes IS NULL THEN coalesce(root.mean, TRY_CAST(root.prediction AS DOUBLE))
      ELSE root.class_totals[class] / nullif(root.weight, 0) END AS overall,
    (root.options ->> 'criterion') = 'poisson' AS is_poisson,
    tree.rows * tree.impurity + root.impurity AS squared_error
  FROM tree JOIN reached USING (node_id) LEFT JOIN sentences USING (node_id), root
  WHERE is_listed
),
proven AS (
  SELECT *, {z} AS z, greatest(rate * n - 0.5, 0) AS hits,
    CASE WHEN mass = 0 THEN NULL
      WHEN class IS NOT NULL THEN CASE WHEN hits = 0 THEN 0
        ELSE (hits + z * z / 2 - z * sqrt(hits * (1 - hits / n) + z * z / 4)) / (n + z * z) END
      WHEN is_poisson THEN greatest(sqrt(rate * mass) - z / 2, 0) ** 2 / mass
      WHEN n > 2 THEN rate - sqrt((exp(z * z / (n - 1.5)) - 1) * squared_error / n)
    END AS proven_rate
  FROM rated
)
SELECT node_id, rule, prediction, n AS rows, support, rate, rate / nullif(overall, 0) AS lift,
  proven_rate, number AS tree, score
FROM proven
ORDER BY CAST(printf('%.11e', proven_rate) AS DOUBLE) DESC NULLS LAST,
  CAST(printf('%.11e', rate) AS DOUBLE) DESC NULLS LAST, support DESC, number, steps, node_id;

CREATE VIEW importances AS
{reached},
splits AS (
  SELECT tree.node_id, tree.node_id = root.node_id AS is_first, tree.split_feature, ends,
    greatest(tree.gain, 0) AS decrease,
    -- Gains were measured on class-weighted rows.
    CASE WHEN root.class_weights IS NULL THEN tree.weight
      ELSE list_inner_product(tree.class_totals, root.class_weights) END AS mass
  FROM tree JOIN reached USING (node_id), root
),
used AS (
  SELECT split_feature AS feature, min(node_id) AS first_node, count(*) AS splits,
    sum(decrease * mass) / (SELECT nullif(mass, 0) FROM splits WHERE is_first) AS total
  FROM splits WHERE NOT ends GROUP BY split_feature
),
offered AS (
  SELECT unnest(names) AS feature, unnest(range(len(names))) AS position
  FROM (SELECT json_extract_string(options, '$.features[*]') AS names FROM root)
)
SELECT feature, coalesce(total / nullif(sum(total) OVER (), 0), 0) AS importance,
  coalesce(total, 0) AS gain, coalesce(splits, 0) AS splits
FROM offered FULL JOIN used USING (feature)
ORDER BY round(importance, 12) DESC, position NULLS LAST, first_node;
"""


def views_sql(nodes: str | Sequence[str]) -> str:
    reached = _REACHED.format(nodes=in_current_format(relation(nodes)))
    return _VIEWS.format(
        reached=reached, shown=LISTED_CATEGORIES, every_row=string(EVERY_ROW), z=double(SURE_Z)
    )
