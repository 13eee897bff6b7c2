ALTER TABLE wakeline.jobs ADD COLUMN stop_requested_by text NOT NULL DEFAULT '';
ALTER TABLE wakeline.conversations ADD COLUMN paused_by text NOT NULL DEFAULT '';

-- Every token that this one came from, so that the line survives the pruning of one in its middle.
ALTER TABLE wakeline.tokens ADD COLUMN makers uuid[] NOT NULL DEFAULT '{}';

-- An earlier token has only its maker's name, so each older admin's token of that name counts.
WITH RECURSIVE made AS (
  SELECT t.tenant, t.id, m.id AS maker
  FROM wakeline.tokens t JOIN wakeline.tokens m ON m.tenant = t.tenant AND m.name = t.created_by
  WHERE m.created_at < t.created_at AND coalesce(m.id = t.parent_id, 'admin' = ANY(m.scopes))
), lines AS (
  SELECT * FROM made
  UNION
  SELECT l.tenant, l.id, m.maker FROM lines l JOIN made m ON m.id = l.maker AND m.tenant = l.tenant)
UPDATE wakeline.tokens t SET makers = l.makers
FROM (SELECT tenant, id, array_agg(maker) AS makers FROM lines GROUP BY tenant, id) l
WHERE (t.id, t.tenant) = (l.id, l.tenant);

-- All that the dispatcher needs to tell whose a runtime is.
CREATE VIEW wakeline.runtime_hosts AS SELECT tenant, id, host FROM wakeline.runtimes;

-- All that job-events sees of runtimes.
CREATE VIEW wakeline.live_runtime_tenants AS SELECT tenant FROM wakeline.runtimes WHERE retired_at IS NULL;

-- With the host, so that another's claims under a runtime's id cannot hold up its drain.
CREATE OR REPLACE VIEW wakeline.runtime_claims AS
  SELECT tenant, runtime_id, id, host FROM wakeline.deliveries
  WHERE holds_until IS NOT NULL AND state = 'claimed';
