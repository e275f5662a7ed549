-- Audit a saved tree, or sum of trees, with DuckDB alone. It prints one row per finding, faults first.
--
--   duckdb < pipelines/audit.sql                                   reads tree.parquet
--   duckdb -cmd "SET VARIABLE tree = 'model.parquet'" < pipelines/audit.sql
--
-- A fault makes the table unfit to score. A warning deserves a look before the tree is deployed.
-- SET VARIABLE min_rows changes what counts as a thin leaf; the default is 5.

WITH RECURSIVE
nodes AS (
  FROM read_parquet(coalesce(getvariable('tree'), 'tree.parquet'), hive_partitioning = false)
  -- Format 1 lacks these columns.
  UNION ALL BY NAME SELECT 0 AS tree, [0e0] AS score WHERE false
),
rooted AS (
  SELECT node_id FROM nodes WHERE parent_id IS NULL
  UNION
  SELECT child.node_id FROM rooted JOIN nodes AS child ON child.parent_id = rooted.node_id
),
splits AS (
  SELECT
    parent.node_id, parent.split_feature, parent.split_missing, parent.weight,
    parent.weight * parent.gain AS decrease,
    sum(child.weight) AS passed_on,
    sum(child.missing_share) AS shares,
    max(child.threshold) FILTER (child.operator = '<=') AS low,
    min(child.threshold) FILTER (child.operator = '>') AS high,
    flatten(list(list_distinct(child.categories))) AS categories,
    bool_and(child.is_leaf AND coalesce(child.score = parent.score,
      child.prediction = parent.prediction)) AS changes_nothing
  FROM nodes AS parent JOIN nodes AS child ON child.parent_id = parent.node_id
  WHERE NOT parent.is_leaf
  GROUP BY parent.node_id, parent.split_feature, parent.split_missing, parent.weight, parent.gain
),
features AS (
  SELECT split_feature, min(node_id) AS node_id,
    sum(decrease) / nullif((SELECT any_value(weight * impurity) FROM nodes WHERE parent_id IS NULL), 0)
      AS explained
  FROM splits GROUP BY split_feature
),
findings (severity, finding, node_id, detail) AS (
  SELECT 'fault', 'not one root', NULL::BIGINT, format('{} nodes have no parent', count(*))
  FROM nodes WHERE parent_id IS NULL
  HAVING count(*) FILTER (coalesce(tree, 0) = 0) <> 1 OR count(*) > count(DISTINCT coalesce(tree, 0))
  UNION ALL
  SELECT 'fault', 'repeated id', node_id, format('{} rows', count(*))
  FROM nodes GROUP BY node_id HAVING count(*) > 1
  UNION ALL
  SELECT 'fault', 'cut off', node_id, 'no path leads here from the root'
  FROM nodes ANTI JOIN rooted USING (node_id)
  UNION ALL
  SELECT 'fault', 'overlapping tests', node_id, format('two children take one {}', split_feature)
  FROM splits WHERE low > high OR len(categories) > list_unique(categories)
  UNION ALL
  SELECT 'fault', 'missing shares', node_id, format('they add up to {}', shares)
  FROM splits WHERE shares > 1 + 1e-9
  UNION ALL
  SELECT 'warning', 'lost rows', node_id, format('children hold {:g} of {:g}', passed_on, weight)
  FROM splits WHERE passed_on < weight * (1 - 1e-6)
  UNION ALL
  SELECT 'warning', 'thin leaf', node_id, format('{:g} training rows', rows)
  FROM nodes WHERE is_leaf AND rows < coalesce(getvariable('min_rows'), 5)
  UNION ALL
  SELECT 'warning', 'idle split', node_id, 'every child predicts what this node does'
  FROM splits WHERE changes_nothing
  UNION ALL
  SELECT 'warning', 'mostly missing', node_id,
    format('{:.0f}% of its rows lack {}', 100 * split_missing, split_feature)
  FROM splits WHERE split_missing > 0.5
  UNION ALL
  SELECT 'warning', 'possible leak', node_id,
    format('{} alone removes {:.0f}% of the impurity', split_feature, 100 * explained)
  FROM features WHERE explained > 0.95
)
FROM findings ORDER BY severity, finding, node_id;
