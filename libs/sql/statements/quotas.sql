-- Only a tenant that has been given a quota has a row. NULL is no limit.

-- name: read
SELECT q.tenant, q.open_jobs, q.open_wakes, q.open_calls, q.log_mib
FROM unnest(@tenants::text[]) AS wanted,
LATERAL (SELECT * FROM wakeline.quotas WHERE tenant = wanted LIMIT 1) q;

-- name: lock
-- Callers order the tenants, and take these before any other lock.
SELECT FROM unnest(@tenants::text[]) AS wanted,
LATERAL (SELECT FROM wakeline.quotas WHERE tenant = wanted FOR NO KEY UPDATE) q;

-- name: change
-- Each array has the jobs', the wakes', the calls' and the logs'.
INSERT INTO wakeline.quotas AS q (tenant, open_jobs, open_wakes, open_calls, log_mib)
VALUES (@tenant, (@limits::integer[])[1], @limits[2], @limits[3], @limits[4])
ON CONFLICT (tenant) DO UPDATE
SET open_jobs = CASE WHEN (@are_given::boolean[])[1] THEN excluded.open_jobs ELSE q.open_jobs END,
    open_wakes = CASE WHEN @are_given[2] THEN excluded.open_wakes ELSE q.open_wakes END,
    open_calls = CASE WHEN @are_given[3] THEN excluded.open_calls ELSE q.open_calls END,
    log_mib = CASE WHEN @are_given[4] THEN excluded.log_mib ELSE q.log_mib END;
