-- Only session-health writes a runtime.
--
--   From            To                          By
--   any             connected, and silent       connect
--   connected       reporting                   report
--   connected       silent, or retired          disconnect
--   silent          retired                     count_absences
--   retired         nothing                     prune

-- name: connect
-- A fence or a recycle was for the process that it was put on, and does not bind the successor.
INSERT INTO wakeline.runtimes AS r
  (tenant, id, host, instance_id, runner_id, categories, channel_id, replica_id)
VALUES (@tenant, @id, @host, @instance_id, @runner_id, @categories, @channel_id, @replica_id)
ON CONFLICT (id, tenant) DO UPDATE
SET host = @host, instance_id = @instance_id, runner_id = @runner_id, categories = @categories,
    channel_id = @channel_id, replica_id = @replica_id, detail = '', reported_at = NULL,
    fresh_until = NULL, absent_ms = 0, counted_at = now(), retired_at = NULL, said_goodbye = false,
    recycle_owed = CASE WHEN r.instance_id = @instance_id THEN r.recycle_owed END,
    fence_id = CASE WHEN r.instance_id = @instance_id THEN r.fence_id END,
    fenced_until = CASE WHEN r.instance_id = @instance_id THEN r.fenced_until END
WHERE r.instance_id = @instance_id OR NOT @is_reconnecting;

-- name: report
-- It also locks the runtime, so a stream that has been replaced writes nothing.
UPDATE wakeline.runtimes
SET sessions = @sessions, prompts = @prompts, holds = @holds, drained_fence_id = @drained_fence_id,
    reported_at = now(), fresh_until = now() + @fresh_for::interval, absent_ms = 0, retired_at = NULL,
    generations = @generations::bigint[], generation_states = @generation_states::text[],
    recycle_owed = CASE WHEN (@generation_states)[array_position(@generations, recycle_owed)] = 'active'
                        THEN recycle_owed END
WHERE id = @id AND tenant = @tenant AND channel_id = @channel_id;

-- name: disconnect
-- There is no reason after a goodbye, which retires the runtime.
UPDATE wakeline.runtimes
SET channel_id = NULL, replica_id = NULL, detail = coalesce(@why::text, ''), counted_at = now(),
    said_goodbye = @why IS NULL, retired_at = CASE WHEN @why IS NULL THEN now() ELSE retired_at END
WHERE id = @id AND tenant = @tenant AND channel_id = @channel_id;

-- name: count_absences
UPDATE wakeline.runtimes r
SET absent_ms = away.ms, counted_at = now(),
    retired_at = CASE WHEN away.ms >= @retire_after_ms THEN now() END
FROM (SELECT id, tenant, absent_ms + least(@most_ms::bigint, greatest(0,
               1000 * extract(epoch FROM now() - counted_at)))::bigint AS ms
      FROM wakeline.runtimes r
      WHERE retired_at IS NULL AND NOT EXISTS (
        SELECT FROM wakeline.health_replicas h
        WHERE h.id = r.replica_id AND h.alive_until > now() OFFSET 0)
      FOR NO KEY UPDATE SKIP LOCKED) away
WHERE r.id = away.id AND r.tenant = away.tenant
RETURNING r.tenant, r.host, r.id, r.retired_at;

-- name: lock_out_claims
SELECT FROM pg_advisory_xact_lock(wakeline.fence_lock(@tenant, @id));

-- name: set_fence
-- With no lease it is lifted. Each lease has a new id, since the runtime must confirm each.
UPDATE wakeline.runtimes
SET fence_id = CASE WHEN @lease::interval IS NOT NULL THEN gen_random_uuid() END,
    fenced_until = CASE WHEN @lease IS NOT NULL THEN greatest(fenced_until, now() + @lease) END
WHERE id = @id AND tenant = @tenant RETURNING host;

-- name: owe_recycle
-- A generation of zero means whichever is active.
UPDATE wakeline.runtimes
SET recycle_owed = coalesce(
  (SELECT number FROM unnest(generations, generation_states) AS g (number, state)
   WHERE state = 'active' AND @generation::bigint IN (0, number) LIMIT 1), recycle_owed)
WHERE id = @id AND tenant = @tenant AND retired_at IS NULL
RETURNING cardinality(generations) AS "alive!", recycle_owed;

-- name: prune_one
-- One at a time, since each takes its sessions along.
DELETE FROM wakeline.runtimes r
USING (SELECT id, tenant FROM wakeline.runtimes
       WHERE retired_at < now() - @age::interval LIMIT 1 FOR UPDATE SKIP LOCKED) old
WHERE r.id = old.id AND r.tenant = old.tenant;

-- name: host
SELECT host AS "host!" FROM wakeline.runtime_hosts WHERE id = @id AND tenant = @tenant;

-- name: status
SELECT host AS "host!", detail AS "detail!", categories AS "categories!", reported_at,
       sessions AS "sessions!", prompts AS "prompts!", holds AS "holds!", is_fresh AS "is_fresh!",
       retired_at IS NOT NULL AS "is_retired!", said_goodbye AS "said_goodbye!",
       generations AS "generations!", generation_states AS "generation_states!", recycle_owed,
       CASE WHEN is_fenced THEN fenced_until END AS fenced_until,
       coalesce(drained_fence_id = fence_id, false) AS "is_drained!",
       (SELECT count(*) FROM wakeline.runtime_claims c
        WHERE is_fenced AND c.runtime_id = r.id AND c.tenant = r.tenant
          AND (c.host = r.host) IS TRUE) AS "claims!",
       (SELECT count(*) FROM wakeline.runner_jobs j
        WHERE (is_fenced OR said_goodbye) AND j.runner_id = r.runner_id AND j.tenant = r.tenant) AS "jobs!"
FROM wakeline.runtime_states r WHERE id = @id AND tenant = @tenant;

-- name: orders
SELECT r.channel_id AS "channel_id!", r.recycle_owed, r.fence_id,
       ceil(1000 * extract(epoch FROM r.fenced_until - now()))::bigint AS fenced_for_ms
FROM unnest(@tenants::text[], @ids::text[]) AS here (tenant, id),
LATERAL (SELECT * FROM wakeline.runtimes WHERE id = here.id AND tenant = here.tenant OFFSET 0) r
WHERE (r.fenced_until > now() OR r.recycle_owed IS NOT NULL) AND r.channel_id IS NOT NULL;

-- name: generations
SELECT generation_states, recycle_owed FROM wakeline.runtimes WHERE retired_at IS NULL;

-- name: has_anything_to_judge
-- Most laptops have no runtime, and this is then all that a round costs them.
SELECT EXISTS (SELECT FROM wakeline.runtimes WHERE retired_at IS NULL)
    OR EXISTS (SELECT FROM wakeline.sessions WHERE close_id IS NOT NULL AND close_deadline <= now())
    OR EXISTS (SELECT FROM wakeline.agents) AS "has_any!";

-- part: tally
cardinality(categories) AS "categories!", sessions AS "sessions!", prompts AS "prompts!",
holds AS "holds!", retired_at IS NOT NULL AS "is_retired!",
CASE WHEN is_fresh THEN greatest(0, 1000 * extract(epoch FROM now() - reported_at))::bigint END AS age_ms

-- name: tally_all
SELECT ${runtimes.tally}, false AS "awaits_wakes!" FROM wakeline.runtime_states WHERE retired_at IS NULL;

-- name: tally_tenant
-- It starts from the open wakes of the runtimes' hosts, which are few while the sessions are many.
SELECT ${runtimes.tally}, EXISTS (
  SELECT FROM (SELECT DISTINCT host FROM wakeline.runtimes WHERE tenant = @tenant AND retired_at IS NULL) h,
  LATERAL (SELECT conversation_id FROM wakeline.wake_holds
           WHERE wakeline.same_host(tenant, host, @tenant, h.host) AND released_at IS NULL OFFSET 0) w,
  LATERAL (SELECT FROM wakeline.session_owners
           WHERE conversation_id = w.conversation_id AND host = h.host AND tenant = @tenant
             AND is_loaded OFFSET 0) o) AS "awaits_wakes!"
FROM wakeline.runtime_states WHERE tenant = @tenant AND retired_at IS NULL;

-- name: tally_one
SELECT ${runtimes.tally}, EXISTS (
  SELECT FROM wakeline.sessions s,
  LATERAL (SELECT FROM wakeline.wake_holds
           WHERE wakeline.same_conversation(tenant, host, conversation_id, @tenant, s.host, s.id)
             AND released_at IS NULL OFFSET 0) w
  WHERE s.runtime_id = @id AND s.tenant = @tenant AND s.is_loaded) AS "awaits_wakes!"
FROM wakeline.runtime_states WHERE tenant = @tenant AND id = @id;
