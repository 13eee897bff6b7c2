-- A tenant has no row of its own. It exists while anything has its name.

-- name: list
-- Each step takes one entry from each index, so it does not matter how much a tenant has.
WITH RECURSIVE names (name, place) AS (
  SELECT @after::text COLLATE "C", 0
  UNION ALL
  SELECT least(
    (SELECT tenant || '' FROM wakeline.jobs WHERE tenant || '' > names.name ORDER BY 1 LIMIT 1),
    (SELECT tenant || '' FROM wakeline.tokens WHERE tenant || '' > names.name ORDER BY 1 LIMIT 1),
    (SELECT tenant FROM wakeline.quotas WHERE tenant > names.name ORDER BY 1 LIMIT 1),
    (SELECT tenant FROM wakeline.live_runtime_tenants WHERE tenant > names.name ORDER BY 1 LIMIT 1)), place + 1
  FROM names WHERE name IS NOT NULL AND place < @most)
SELECT name AS "name!" FROM names WHERE place > 0 AND name IS NOT NULL ORDER BY place;

-- name: delete_some
SELECT wakeline.delete_some_of(@tenant, @most) AS "deleted!";
