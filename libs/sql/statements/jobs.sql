-- Only job-events writes a job.
--
--   From                          To                            By
--   nothing                       queued                        insert
--   queued, running, recovering   another of those              advance
--   queued, running, recovering   a final state                 finish
--   nothing                       a final state, as news        insert_news
--   a final state                 nothing                       delete
--
-- Whatever locks several jobs does so in the order of their tenants and ids.

-- name: insert
-- Gives those that are new. Callers order the keys, so that two replicas cannot deadlock.
INSERT INTO wakeline.jobs
  (tenant, key, id, fingerprint, label, command, folder, execution_id, runner_id, trace)
VALUES (unnest(@tenants::text[]), unnest(@keys::text[]), unnest(@ids::uuid[]),
        unnest(@fingerprints::bytea[]), unnest(@labels::text[]), unnest(@commands::text[]),
        unnest(@folders::text[]), unnest(@execution_ids::text[]), unnest(@runner_ids::text[]),
        unnest(@traces::text[]))
ON CONFLICT DO NOTHING RETURNING tenant, id;

-- name: advance
-- For locked jobs that stay open. Their leases carry the state too, for the lists.
WITH advanced AS (
  UPDATE wakeline.jobs j
  SET state = n.state, sequence = n.sequence,
      version = j.version + CASE WHEN j.state = n.state THEN 0 ELSE 1 END,
      started_at = coalesce(j.started_at, CASE WHEN n.has_started THEN now() END)
  FROM unnest(@tenants::text[], @ids::uuid[], @states::text[], @sequences::bigint[],
              @have_started::boolean[]) AS n (tenant, id, state, sequence, has_started)
  WHERE wakeline.has_key(j.id, j.tenant, n.id, n.tenant)
  RETURNING j.tenant, j.id, j.state)
UPDATE wakeline.job_leases l SET state = j.state FROM advanced j
WHERE wakeline.has_key(l.job_id, l.tenant, j.id, j.tenant) AND (l.state <> j.state) IS TRUE;

-- name: finish
-- Ends the jobs that are open, and makes their continuations pending. It is a step: see the migration
-- that defines it.
SELECT place AS "place!", stop_requested, host, trace
FROM wakeline.finish_jobs(
  tenants => @tenants, ids => @ids, execution_ids => @execution_ids, runner_ids => @runner_ids,
  instance_ids => @instance_ids, sequences => @sequences, have_started => @have_started,
  states => @states, exit_codes => @exit_codes, signals => @signals, reasons => @reasons,
  details => @details, durations_ms => @durations_ms, evidences => @evidences);

-- name: insert_news
-- Gives nothing if earlier news has the key.
WITH created AS (
  INSERT INTO wakeline.jobs
    (tenant, parent_id, fingerprint, label, command, folder, execution_id, runner_id, trace,
     created_at, started_at, ended_at, id, key, news_kind, state, exit_code, signal, reason,
     detail, duration_ms)
  SELECT tenant, id, fingerprint, label, command, folder, execution_id, runner_id, trace,
         created_at, started_at, now(), @id, @key, @kind, @state, @exit_code, @signal, @reason,
         @detail, @duration_ms
  FROM wakeline.jobs WHERE id = @parent_id AND tenant = @tenant
  ON CONFLICT (key, tenant) DO NOTHING RETURNING tenant, id, version
), kept AS (
  INSERT INTO wakeline.job_evidence (tenant, job_id, evidence)
  SELECT tenant, id, @evidence FROM created)
SELECT version FROM created;

-- name: add_check_in
UPDATE wakeline.jobs SET check_ins = check_ins || @news_id::uuid, version = version + 1
WHERE id = @id AND tenant = @tenant;

-- name: request_stop
UPDATE wakeline.jobs SET stop_requested_at = now(), stop_requested_by = @by, version = version + 1
WHERE id = @id AND tenant = @tenant AND ended_at IS NULL AND stop_requested_at IS NULL;

-- name: purge_check_ins
UPDATE wakeline.jobs SET detail = '' WHERE id = ANY(@ids) AND (tenant = @tenant) IS TRUE;

-- name: delete
WITH gone AS (
  DELETE FROM wakeline.jobs j USING unnest(@tenants::text[], @ids::uuid[]) AS old (tenant, id)
  WHERE wakeline.has_key(j.id, j.tenant, old.id, old.tenant)
  RETURNING j.tenant, j.state, j.created_at, j.id
), unlisted AS (
  DELETE FROM wakeline.ended_jobs e USING gone
  WHERE e.job_id = ANY(ARRAY[gone.id])
    AND (e.tenant, e.state, e.created_at) = (gone.tenant, gone.state, gone.created_at))
DELETE FROM wakeline.job_evidence e USING gone
WHERE wakeline.has_key(e.job_id, e.tenant, gone.id, gone.tenant);

-- name: lock
SELECT j.tenant, j.id, j.execution_id, j.sequence, j.state, j.exit_code, j.signal,
       j.reason, j.detail, j.duration_ms, j.trace, j.started_at, j.stop_requested_at
FROM (SELECT unnest(@tenants::text[]), unnest(@ids::uuid[])) AS wanted (tenant, id),
LATERAL (SELECT * FROM wakeline.jobs WHERE id = wanted.id AND tenant = wanted.tenant
         FOR NO KEY UPDATE) j;

-- name: lock_for_wakes
SELECT j.tenant, j.id, j.state, j.version, j.check_ins
FROM unnest(@tenants::text[], @ids::uuid[]) AS wanted (tenant, id),
LATERAL (SELECT * FROM wakeline.jobs WHERE id = wanted.id AND tenant = wanted.tenant
         FOR NO KEY UPDATE) j;

-- name: lock_old
SELECT tenant, id, created_at, state, check_ins FROM wakeline.jobs
WHERE created_at < now() - @age::interval AND (created_at, id) > (@after_time, @after_id)
  AND ended_at < now() - @age
ORDER BY created_at, id LIMIT @most FOR UPDATE SKIP LOCKED;

-- name: find_by_key
SELECT j.id AS "id?", j.fingerprint AS "fingerprint?", j.parent_id
FROM unnest(@tenants::text[], @keys::text[]) WITH ORDINALITY AS wanted (tenant, key, n)
LEFT JOIN LATERAL (SELECT id, fingerprint, parent_id FROM wakeline.jobs
                   WHERE key = wanted.key AND tenant = wanted.tenant LIMIT 1) j ON true
ORDER BY n;

-- name: owed_stops
SELECT ARRAY(SELECT j.id FROM wakeline.jobs j
             WHERE j.runner_id = r.id AND j.tenant = r.tenant AND j.is_to_be_stopped
             ORDER BY j.stop_requested_at LIMIT @most) AS "ids!"
FROM unnest(@tenants::text[], @runner_ids::text[]) WITH ORDINALITY AS r (tenant, id, n) ORDER BY n;

-- part: columns
j.tenant, j.id, j.key, j.label, j.command, j.folder, j.execution_id, j.runner_id, j.version,
j.created_at, j.started_at, j.ended_at, j.stop_requested_at, j.state, j.exit_code, j.signal,
j.reason, j.detail, j.duration_ms, j.trace, j.parent_id, j.news_kind, j.check_ins,
j.stop_requested_by

-- name: read
SELECT ${jobs.columns},
       (SELECT evidence FROM wakeline.job_evidence e
        WHERE e.job_id = j.id AND e.tenant = j.tenant) AS evidence,
       ARRAY(SELECT (n.created_at, n.outcome) FROM wakeline.job_notes n
             WHERE n.job_id = j.id AND n.tenant = j.tenant ORDER BY n.ordinal) AS "notes: _"
FROM unnest(@tenants::text[], @ids::uuid[]) AS wanted (tenant, id),
LATERAL (SELECT * FROM wakeline.jobs WHERE id = wanted.id AND tenant = wanted.tenant LIMIT 1) j;

-- part: passes_the_filters
-- Of the job `j`.
(j.created_at, j.id) < (@before_time, @before_id) AND j.id BETWEEN @first_id AND @last_id
  AND (@states::text[] = '{}' OR j.state = ANY(@states)) AND coalesce(j.key = @key, true)
  AND (@runner_id::text IS NULL OR (j.runner_id = @runner_id AND j.ended_at IS NULL))
  AND (@trace_id::text IS NULL OR (wakeline.trace_id(j.trace) = @trace_id) IS TRUE)
  AND (@label::text IS NULL OR wakeline.job_name(j.label, j.command) = wakeline.folded(@label))
  AND (@folder::text IS NULL OR starts_with(j.folder || '/', rtrim(@folder, '/') || '/'))
  AND (@text::text IS NULL OR strpos(wakeline.folded(j.label), wakeline.folded(@text)) > 0
       OR strpos(wakeline.other_names(j.command, j.key, j.id), wakeline.folded(@text)) > 0)
  AND (@host::text IS NULL OR EXISTS (
    SELECT FROM wakeline.continuations c WHERE c.job_id = j.id
      AND ((c.tenant, c.host, c.conversation_id) = (@tenant, @host, @conversation_id)) IS TRUE
    OFFSET 0))
  AND (j.parent_id IS NULL OR @with_news OR (@host IS NOT NULL AND NOT EXISTS (
    SELECT FROM wakeline.continuations c WHERE c.job_id = j.parent_id
      AND ((c.tenant, c.host, c.conversation_id) = (@tenant, @host, @conversation_id)) IS TRUE
    OFFSET 0)))

-- part: page_of_source
-- A list's `source` gives the times and ids of a tenant's jobs. It can use one index only, and the
-- filters none, so no statistics can make a list read the whole history. `IS TRUE` keeps a condition
-- from every index. News is left out wherever its parent would be listed, since it comes within that.
SELECT ${jobs.columns}, NULL::bytea AS evidence, NULL::record[] AS "notes: _"
FROM (SELECT wakeline.place(created_at, id) AS place, id FROM source ORDER BY 1 DESC OFFSET 0) found,
LATERAL (SELECT * FROM wakeline.jobs WHERE id = found.id AND tenant = @tenant LIMIT 1) j
WHERE ${jobs.passes_the_filters}
ORDER BY found.place DESC LIMIT @most

-- name: list_by_key
WITH source AS (
  SELECT created_at, id FROM wakeline.jobs WHERE key = @key AND (tenant = @tenant) IS TRUE)
${jobs.page_of_source};

-- name: list_by_id
WITH source AS (
  SELECT created_at, id FROM (SELECT created_at, id, tenant FROM wakeline.jobs
                              WHERE id BETWEEN @first_id AND @last_id OFFSET 0) j
  WHERE tenant = @tenant)
${jobs.page_of_source};

-- name: list_on_runner
WITH source AS (
  SELECT created_at, job_id AS id FROM wakeline.job_leases
  WHERE runner_id = @runner_id AND (tenant = @tenant) IS TRUE)
${jobs.page_of_source};

-- name: list_of_conversation
WITH source AS (
  SELECT (SELECT created_at FROM wakeline.jobs WHERE id = c.job_id AND tenant = @tenant), job_id AS id
  FROM (SELECT job_id FROM wakeline.continuations
        WHERE ${continuations.of_conversation} AND ${continuations.is_open}
        UNION ALL
        SELECT job_id FROM wakeline.continuations
        WHERE ${continuations.of_conversation} AND ${continuations.is_closed} OFFSET 0) c)
${jobs.page_of_source};

-- name: list_of_trace
WITH source AS (
  SELECT created_at, id FROM wakeline.jobs
  WHERE hashtext(wakeline.trace_id(trace)) = hashtext(@trace_id) AND trace IS NOT NULL
    AND (tenant = @tenant) IS TRUE)
${jobs.page_of_source};

-- name: list_by_name
-- The spans come newest first, so this stops reading them when it has a page.
WITH sought AS MATERIALIZED (SELECT wakeline.folded(@label) AS label, wakeline.folded(@text) AS text),
spans (since, until) AS (
  SELECT ${job_names.end}, 'infinity'::timestamptz
  UNION ALL
  SELECT since, until FROM (SELECT * FROM wakeline.job_names
                            WHERE tenant = @tenant::text AND since < @before_time
                            ORDER BY since DESC OFFSET 0) in_order
  WHERE (@label::text IS NULL OR strpos(labels, E'\n' || (SELECT label FROM sought) || E'\n') > 0)
    AND (@folder::text IS NULL OR strpos(folders, E'\n' || rtrim(@folder, '/') || '/') > 0)
    AND (@text::text IS NULL OR strpos(labels, (SELECT text FROM sought)) > 0
         OR strpos(others, (SELECT text FROM sought)) > 0)
), source AS (
  SELECT j.created_at, j.id FROM spans, LATERAL (
    SELECT * FROM wakeline.jobs
    WHERE tenant || '' = @tenant AND ${job_names.is_in_span}
      AND wakeline.place(created_at, id) < wakeline.place(@before_time, @before_id)
    ORDER BY wakeline.place(created_at, id) DESC OFFSET 0) j
  WHERE ${jobs.passes_the_filters} LIMIT @most)
${jobs.page_of_source};

-- part: most_of_a_state
-- A filter by name may pass over any number of them.
CASE WHEN num_nonnulls(@text::text, @label::text, @folder::text) = 0 THEN @most::bigint END

-- name: list_by_state
WITH source AS (
  SELECT newest.* FROM (SELECT DISTINCT unnest(@states::text[])) wanted (state), LATERAL (
    (SELECT created_at, job_id AS id FROM wakeline.job_leases
     WHERE tenant || ' ' || state = @tenant::text || ' ' || wanted.state
       AND wakeline.place(created_at, job_id) < wakeline.place(@before_time, @before_id)
     ORDER BY wakeline.place(created_at, job_id) DESC
     LIMIT ${jobs.most_of_a_state})
    UNION ALL
    (SELECT created_at, job_id FROM wakeline.ended_jobs
     WHERE tenant = @tenant AND state = wanted.state
       AND (created_at, job_id) < (@before_time, @before_id)
     ORDER BY created_at DESC, job_id DESC LIMIT ${jobs.most_of_a_state})) newest)
${jobs.page_of_source};

-- name: list_by_age
WITH source AS (
  SELECT created_at, id FROM wakeline.jobs
  WHERE tenant || '' = @tenant AND wakeline.place(created_at, id) < wakeline.place(@before_time, @before_id))
${jobs.page_of_source};
