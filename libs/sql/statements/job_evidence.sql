-- A row is written with its job's end, by jobs.finish or jobs.insert_news, and never changes.

-- name: lock_old
-- The job's lock keeps registrations out until the commit.
SELECT e.tenant, e.job_id AS id, e.created_at, j.state, j.check_ins FROM wakeline.job_evidence e,
LATERAL (SELECT state, check_ins FROM wakeline.jobs j WHERE j.id = e.job_id AND j.tenant = e.tenant
         FOR NO KEY UPDATE SKIP LOCKED) j
WHERE e.created_at < now() - @age::interval AND (e.created_at, e.job_id) > (@after_time, @after_id)
ORDER BY e.created_at, e.job_id LIMIT @most;

-- name: delete
-- A log goes with the result that it came with. For a job that was lost, that may be its late result.
WITH gone AS (
  DELETE FROM wakeline.job_evidence e USING unnest(@tenants::text[], @ids::uuid[]) AS old (tenant, id)
  WHERE wakeline.has_key(e.job_id, e.tenant, old.id, old.tenant)
  RETURNING e.tenant, e.job_id, e.created_at)
DELETE FROM wakeline.job_logs l USING gone, LATERAL (
  SELECT CASE WHEN news_kind = 'late_result' THEN parent_id ELSE id END AS id, state FROM wakeline.jobs
  WHERE id = gone.job_id AND tenant = gone.tenant LIMIT 1) j
WHERE wakeline.has_key(l.job_id, l.tenant, j.id, gone.tenant)
  AND (j.state <> 'lost' OR l.created_at <= gone.created_at) IS TRUE;
