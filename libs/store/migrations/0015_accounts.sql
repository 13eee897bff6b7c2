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

-- Deletes some of a tenant's records, and gives how many. It runs as the schema's owner, because they
-- are in every service's tables.
CREATE FUNCTION wakeline.delete_some_of(doomed text, most integer) RETURNS bigint
  LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  ids uuid[] := ARRAY(SELECT id FROM wakeline.jobs WHERE tenant || '' = doomed LIMIT most);
  deleted bigint := 0;
  found_here bigint;
  rest text;
BEGIN
  IF ids <> '{}' THEN
    DELETE FROM wakeline.deliveries WHERE (tenant = doomed) IS TRUE AND id = ANY(ARRAY(
      SELECT unnest(delivery_ids) FROM wakeline.continuations
      WHERE job_id = ANY(ids) AND (tenant = doomed) IS TRUE));
    WITH gone AS (
      DELETE FROM wakeline.jobs WHERE id = ANY(ids) AND (tenant = doomed) IS TRUE
      RETURNING state, created_at, id)
    DELETE FROM wakeline.ended_jobs e USING gone
    WHERE e.job_id = ANY(ARRAY[gone.id])
      AND (e.tenant, e.state, e.created_at) = (doomed, gone.state, gone.created_at);
    DELETE FROM wakeline.job_leases WHERE job_id = ANY(ids) AND (tenant = doomed) IS TRUE;
    DELETE FROM wakeline.job_evidence WHERE job_id = ANY(ids) AND (tenant = doomed) IS TRUE;
    RETURN cardinality(ids);
  END IF;
  -- No index leads to these by their tenant, but each is read only once.
  PERFORM set_config('enable_seqscan', 'on', true);
  FOREACH rest IN ARRAY
    '{deliveries, attachments, conversations, runtimes, runners, log_usage, quotas, tokens}'::text[]
  LOOP
    EXECUTE format('DELETE FROM wakeline.%I WHERE tenant = $1', rest) USING doomed;
    GET DIAGNOSTICS found_here = ROW_COUNT;
    deleted := deleted + found_here;
  END LOOP;
  RETURN deleted;
END $$;

REVOKE ALL ON FUNCTION wakeline.delete_some_of FROM PUBLIC;
