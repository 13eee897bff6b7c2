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
    '{deliveries, attachments, conversations, runtimes, runners, job_names, log_usage, quotas, tokens}'::text[]
  LOOP
    EXECUTE format('DELETE FROM wakeline.%I WHERE tenant = $1', rest) USING doomed;
    GET DIAGNOSTICS found_here = ROW_COUNT;
    deleted := deleted + found_here;
  END LOOP;
  RETURN deleted;
END $$;

REVOKE ALL ON FUNCTION wakeline.delete_some_of FROM PUBLIC;
