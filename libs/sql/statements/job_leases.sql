-- One row for each open job. jobs.advance keeps its state, and jobs.finish deletes it. Every *_ms is
-- a reading of the clock in wakeline.lease_clock, or a span on it.

-- name: insert
INSERT INTO wakeline.job_leases
  (tenant, job_id, runner_id, lease_ms, deadline_at_ms, heard_at_ms, check_at_ms)
SELECT unnest(@tenants::text[]), unnest(@job_ids::uuid[]), unnest(@runner_ids::text[]),
       unnest(@leases_ms::bigint[]), now_ms + unnest(@deadlines_ms::bigint[]), now_ms,
       now_ms + unnest(@first_checks_ms::bigint[])
FROM wakeline.lease_clock;

-- name: renew
-- The first renewal starts the lease, which may then need a check much sooner.
UPDATE wakeline.job_leases l
SET heard_at_ms = heard.at_ms,
    check_at_ms = CASE WHEN l.away THEN 0 ELSE least(l.check_at_ms, heard.at_ms + l.lease_ms / 2) END
FROM (SELECT unnest(@tenants::text[]), unnest(@job_ids::uuid[]), (SELECT now_ms FROM wakeline.lease_clock))
  AS heard (tenant, id, at_ms)
WHERE wakeline.has_key(l.job_id, l.tenant, heard.id, heard.tenant);

-- name: schedule_checks
UPDATE wakeline.job_leases l SET check_at_ms = n.check_at_ms, away = n.away
FROM unnest(@tenants::text[], @job_ids::uuid[], @checks_at_ms::bigint[], @are_away::boolean[])
  AS n (tenant, job_id, check_at_ms, away)
WHERE wakeline.has_key(l.job_id, l.tenant, n.job_id, n.tenant) AND n.check_at_ms IS NOT NULL;

-- name: tick
-- Moves the clock on by the time since any replica last did, up to a limit. With no lease to time,
-- nothing is written, for a laptop's sake.
UPDATE wakeline.lease_clock
SET now_ms = now_ms + least(@most_ms::bigint, greatest(0, 1000 * extract(epoch FROM now() - ticked_at))),
    ticked_at = now()
WHERE @most_ms::bigint > 0 AND EXISTS (SELECT FROM wakeline.job_leases);

-- name: due
SELECT tenant, job_id FROM wakeline.job_leases
WHERE check_at_ms <= (SELECT now_ms FROM wakeline.lease_clock) ORDER BY check_at_ms LIMIT @most;

-- name: lock
SELECT l.tenant, l.job_id, l.runner_id, l.lease_ms, l.deadline_at_ms, l.state = 'queued' AS "is_queued!",
       coalesce(r.may_sleep, false) AS "may_sleep!", coalesce(r.disposable, false) AS "disposable!",
       greatest(l.heard_at_ms, r.heard_at_ms) AS "heard_at_ms!",
       (SELECT now_ms FROM wakeline.lease_clock) AS "now_ms!"
FROM unnest(@tenants::text[], @job_ids::uuid[]) AS wanted (tenant, id),
LATERAL (SELECT * FROM wakeline.job_leases
         WHERE job_id = wanted.id AND tenant = wanted.tenant FOR UPDATE) l
LEFT JOIN wakeline.runners r ON r.id = l.runner_id AND r.tenant = l.tenant;

-- name: count
SELECT count(*) AS "open!" FROM (
  SELECT FROM unnest('{queued, running, recovering}'::text[]) AS wanted,
  LATERAL (SELECT FROM wakeline.job_leases
           WHERE tenant || ' ' || state = @tenant::text || ' ' || wanted OFFSET 0) l
  LIMIT @most) open;

-- name: touch
-- Reads a page of each list of open jobs from its head, and one from a job on.
SELECT FROM unnest('{queued, running, recovering}'::text[]) AS wanted,
  unnest(ARRAY['infinity', (SELECT created_at FROM wakeline.jobs
                            WHERE id = @job_id AND tenant = @tenant)]) AS before,
LATERAL (SELECT FROM wakeline.job_leases
         WHERE tenant || ' ' || state = @tenant::text || ' ' || wanted
           AND wakeline.place(created_at, job_id) < wakeline.place(before, @job_id)
         ORDER BY wakeline.place(created_at, job_id) DESC LIMIT 50) page;
