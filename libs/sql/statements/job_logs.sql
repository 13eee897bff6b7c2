-- The copies of jobs' logs. One whose end was never recorded gives way to the next.

-- name: insert
-- Gives nothing unless the end that it comes with will be the job's result, or its late result.
INSERT INTO wakeline.job_logs (tenant, job_id, log)
SELECT tenant, id, @log FROM wakeline.jobs j
WHERE id = @job_id AND tenant = @tenant AND execution_id IS NOT DISTINCT FROM @execution_id
  AND (ended_at IS NULL OR (state = 'lost' AND NOT EXISTS (
    SELECT FROM wakeline.job_notes n WHERE n.job_id = j.id AND n.tenant = j.tenant OFFSET 0)))
ON CONFLICT (job_id, tenant) DO UPDATE SET created_at = now(), log = excluded.log
RETURNING job_id;

-- name: usage
SELECT coalesce((SELECT bytes FROM wakeline.log_usage WHERE tenant = @tenant), 0) AS "bytes!",
       (SELECT log_mib FROM wakeline.quotas WHERE tenant = @tenant) AS most_mib;

-- name: read
SELECT log FROM wakeline.job_logs WHERE job_id = @job_id AND tenant = @tenant;

-- name: delete
DELETE FROM wakeline.job_logs WHERE job_id = @job_id AND tenant = @tenant;
