-- The names that a search for jobs reads. The spans follow each other with no gap, and every tenant has
-- the same ones. Jobs after the last span are searched one by one.

-- part: end
(SELECT coalesce(max(until), '2000-01-01Z') FROM wakeline.job_names)

-- name: take_turn
SELECT pg_try_advisory_xact_lock(hashtextextended('wakeline.job_names', 3)) AS "has_turn!";

-- name: reopen
-- Only after the clock has been set back, so that new jobs fall into these spans.
DELETE FROM wakeline.job_names WHERE until > now() - @settling::interval;

-- name: add_span
-- Adds nothing until enough jobs are old enough that none can still be committed among them.
WITH span AS MATERIALIZED (
  SELECT ${job_names.end} AS since, created_at AS until FROM wakeline.jobs
  WHERE created_at > ${job_names.end} AND created_at < now() - @settling::interval
  ORDER BY created_at OFFSET @jobs LIMIT 1)
INSERT INTO wakeline.job_names (since, until, tenant, labels, others, folders)
SELECT since, until, tenant,
       E'\n' || string_agg(DISTINCT wakeline.job_name(label, command) COLLATE "C", E'\n') || E'\n',
       string_agg(DISTINCT name COLLATE "C", E'\n'),
       E'\n' || string_agg(DISTINCT (folder || '/') COLLATE "C", E'\n')
FROM span,
LATERAL (SELECT * FROM wakeline.jobs WHERE created_at > since AND created_at <= until OFFSET 0) j,
string_to_table(wakeline.other_names(command, key, id), E'\n') name
GROUP BY since, until, tenant;

-- name: prune
DELETE FROM wakeline.job_names n
WHERE until < now() - @age::interval AND NOT EXISTS (
  SELECT FROM wakeline.jobs WHERE tenant || '' = n.tenant AND ${job_names.is_in_span} OFFSET 0);

-- part: is_in_span
-- Of a job.
wakeline.place(created_at, id) > wakeline.place(since, 'ffffffffffffffffffffffffffffffff')
AND wakeline.place(created_at, id) <= wakeline.place(until, 'ffffffffffffffffffffffffffffffff')
