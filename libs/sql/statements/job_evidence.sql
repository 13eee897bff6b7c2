-- A row is written with its job's end, by jobs.finish or jobs.insert_news, and never changes.

-- name: lock_old
-- The job's lock keeps registrations out until the commit.
SELECT e.tenant, e.job_id AS id, e.created_at, j.state, j.check_ins FROM wakeline.job_evidence e,
LATERAL (SELECT state, check_ins FROM wakeline.jobs j WHERE j.id = e.job_id AND j.tenant = e.tenant
         FOR NO KEY UPDATE SKIP LOCKED) j
WHERE e.created_at < now() - @age::interval AND (e.created_at, e.job_id) > (@after_time, @after_id)
ORDER BY e.created_at, e.job_id LIMIT @most;

-- name: delete
DELETE FROM wakeline.job_evidence e USING unnest(@tenants::text[], @ids::uuid[]) AS old (tenant, id)
WHERE wakeline.has_key(e.job_id, e.tenant, old.id, old.tenant);
