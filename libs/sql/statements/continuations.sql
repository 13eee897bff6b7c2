-- A continuation, or wake. These are all of its transitions.
--
--   From                       To                               By                Service
--   nothing                    waiting, pending or cancelled    insert            job-events
--   waiting                    pending, or cancelled by filter  jobs.finish       job-events
--   any but delivered          cancelled, or owed a cancel      cancel            job-events
--   pending                    claimed                          deliveries.claim  dispatcher
--   claimed                    delivered                        deliveries.accept dispatcher
--   any that is locked         what the domain's rule gives     set_standings     dispatcher
--   pending                    unknown, or delivered            rejoin            dispatcher
--   pending                    failed                           expire, fail_unsupported
--   waiting, pending           its successor's, or cancelled    make_room, pass_on, return_displaced
--
-- A pending wake is claimed once its `due_at` has come, unless it is set aside. These move that:
--
--   Why it waits                                   From             Until
--   A pause, or the budget                         follow_gates     follow_gates
--   Its host said "not now", or failed             set_standings    release_busy, or the time
--   It is a notice that its host cannot show       await_next_wake  release_all_busy, or a wake
--   Another delivery, or its session, is busy      block            unblock
--   Its session's runtime is not asking for it     block, keep      deliveries.claim, or unblock
--   It is deferred, or its group is running        block            unblock, defer, or its group's claim
--
-- Deliveries are locked before their members, and continuations in the order of their ids.

-- part: is_open
stage IN ('waiting', 'ready', 'delivery_unknown')

-- part: is_closed
stage IN ('delivered', 'failed', 'cancelled')

-- part: of_conversation
wakeline.same_conversation(tenant, host, conversation_id, @tenant, @host, @conversation_id)

-- part: withheld_for
wakeline.withheld_for(c.tenant, c.host, c.conversation_id, c.group_name, c.deferred_until)

-- part: of_each_conversation
-- Joins each conversation `k` to its pending wakes `c`.
FROM unnest(@tenants::text[], @hosts::text[], @conversation_ids::text[]) AS k (tenant, host, id),
LATERAL (SELECT * FROM wakeline.continuations
         WHERE wakeline.same_conversation(tenant, host, conversation_id, k.tenant, k.host, k.id)
           AND stage = 'ready' AND state = 'pending' OFFSET 0) c

-- name: insert
INSERT INTO wakeline.continuations
  (tenant, job_id, id, host, conversation_id, only_on_failure, record_only, state, reason,
   job_version, registered_by, trace, group_name, fail_fast, ends_group, deferred_until,
   pending_since, due_at)
SELECT *, CASE WHEN state = 'pending' THEN now() END, CASE WHEN state = 'pending' THEN now() END
FROM unnest(@tenants::text[], @job_ids::uuid[], @ids::uuid[], @hosts::text[],
            @conversation_ids::text[], @only_on_failure::boolean[], @record_only::boolean[],
            @states::text[], @reasons::text[], @job_versions::bigint[], @registered_by::text[],
            @traces::text[], @groups::text[], @fail_fast::boolean[], @end_groups::boolean[],
            @deferred_until::timestamptz[])
  AS fresh (tenant, job_id, id, host, conversation_id, only_on_failure, record_only, state, reason,
            job_version, registered_by, trace, group_name, fail_fast, ends_group, deferred_until);

-- name: cancel
-- Stores a cancel, made or owed, of a locked continuation.
UPDATE wakeline.continuations
SET state = @state, reason = @reason, owed_cancel = @owed_cancel, due_at = NULL,
    detail = CASE WHEN state = @state THEN detail ELSE '' END,
    updated_at = CASE WHEN state = @state THEN updated_at ELSE now() END
WHERE id = @id AND tenant = @tenant;

-- name: defer
-- Withholds a locked continuation for so long from now. No time at all lets it go.
UPDATE wakeline.continuations
SET deferred_until = now() + nullif(@duration::interval, '0'), is_set_aside = false
WHERE id = @id AND tenant = @tenant;

-- name: make_notices
-- A job that has ended already has no continuation that is waiting.
UPDATE wakeline.continuations c SET record_only = true
FROM unnest(@tenants::text[], @job_ids::uuid[]) AS job (tenant, id)
WHERE wakeline.has_key(c.job_id, c.tenant, job.id, job.tenant) AND c.state = 'waiting';

-- name: set_standings
-- A retry starts a new life. A wake that only returns to pending keeps the one that it has.
UPDATE wakeline.continuations c
SET state = n.state, reason = n.reason, attempts_spent = n.attempts_spent,
    owed_cancel = n.owed_cancel, detail = n.detail, due_at = now() + n.due_in, is_set_aside = false,
    updated_at = CASE WHEN c.state = n.state THEN c.updated_at ELSE now() END,
    pending_since = CASE WHEN c.state = 'failed' THEN now() ELSE c.pending_since END
FROM (SELECT unnest(@tenants::text[]), unnest(@ids::uuid[]), unnest(@states::text[]),
             unnest(@reasons::text[]), unnest(@attempts_spent::integer[]),
             unnest(@owed_cancels::text[]), unnest(@details::text[]), unnest(@due_in::interval[]))
  AS n (tenant, id, state, reason, attempts_spent, owed_cancel, detail, due_in)
WHERE wakeline.has_key(c.id, c.tenant, n.id, n.tenant);

-- name: rejoin
-- Adds a delivery that the database had lost to the attempts of locked continuations. `set_standings`
-- follows.
UPDATE wakeline.continuations c SET delivery_ids = array_remove(c.delivery_ids, @delivery_id::uuid) || @delivery_id
FROM unnest(@ids::uuid[]) AS member WHERE wakeline.has_key(c.id, c.tenant, member, @tenant::text);

-- name: prolong_groups
-- A wake's life does not run out while it waits for its group.
UPDATE wakeline.continuations u SET held_until = now()
FROM (SELECT * FROM wakeline.continuations WHERE group_name IS NOT NULL AND stage || '' = 'ready'
      ORDER BY wakeline.group_hash(tenant, host, conversation_id, group_name) OFFSET 0) c,
${continuations.locked_if_free}
WHERE greatest(c.pending_since, c.held_until) < now() - @age::interval
  AND ${continuations.withheld_for} IS NOT NULL AND wakeline.has_key(u.id, u.tenant, free.id, free.tenant);

-- name: expire
-- While its host is away no claim parks a wake, so its conversation is asked whether it is, or lately
-- was, paused.
UPDATE wakeline.continuations c
SET state = 'failed', reason = 'expired', due_at = NULL, updated_at = now(),
    detail = CASE WHEN c.reason = 'next_wake' THEN 'no wake came for it to ride with'
                  WHEN c.delivery_ids = '{}' THEN 'no host asked for it' ELSE c.detail END
FROM (SELECT tenant, id FROM wakeline.continuations c
      WHERE due_at IS NOT NULL AND state = 'pending'
        AND greatest(pending_since, held_until) < @a_life_ago
        AND NOT EXISTS (
          SELECT FROM wakeline.conversations v
          WHERE v.id = c.conversation_id AND v.host = c.host AND v.tenant = c.tenant
            AND (v.paused_at IS NOT NULL OR v.budget_from > @a_life_ago) OFFSET 0)
      LIMIT @most FOR NO KEY UPDATE SKIP LOCKED) old
WHERE wakeline.has_key(c.id, c.tenant, old.id, old.tenant)
RETURNING c.tenant, c.id;

-- name: fail_unsupported
-- Only while no stream of the host, on any replica, can resume a conversation.
UPDATE wakeline.continuations c
SET state = 'failed', reason = 'host_unsupported', detail = h.why, due_at = NULL, updated_at = now()
FROM (SELECT * FROM unnest(@tenants::text[], @hosts::text[], @details::text[]) AS h (tenant, host, why)
      WHERE NOT EXISTS (
        SELECT FROM wakeline.attachments a
        WHERE a.host = h.host AND a.tenant = h.tenant AND a.can_resume AND a.lease_ends_at > now()
        OFFSET 0) OFFSET 0) h,
LATERAL (SELECT id FROM wakeline.continuations
         WHERE wakeline.same_host(tenant, host, h.tenant, h.host)
           AND due_at IS NOT NULL AND state = 'pending'
         LIMIT @most FOR NO KEY UPDATE SKIP LOCKED) pending
WHERE wakeline.has_key(c.id, c.tenant, pending.id, h.tenant)
RETURNING c.tenant, c.id;

-- name: make_room
-- Cancels the successor's own continuations that would wake it less surely than the predecessor's for
-- the same job. They leave its name, which is unique for a job.
UPDATE wakeline.continuations c
SET conversation_id = '', state = 'cancelled', reason = 'duplicate', detail = '', due_at = NULL,
    updated_at = now()
FROM (SELECT n.id FROM wakeline.continuations o
      JOIN wakeline.continuations n USING (job_id, tenant, host)
      WHERE wakeline.same_conversation(o.tenant, o.host, o.conversation_id, @tenant, @host, @from)
        AND o.stage IN ('waiting', 'ready') AND o.state <> 'claimed' AND n.conversation_id = @to
        AND CASE WHEN n.state IN ('cancelled', 'failed')
                 THEN n.reason NOT IN ('already_read', 'job_stopped')
                 ELSE n.state IN ('waiting', 'pending')
                  AND (o.record_only, o.only_on_failure) < (n.record_only, n.only_on_failure) END
      ORDER BY o.id FOR UPDATE) weaker
WHERE wakeline.has_key(c.id, c.tenant, weaker.id, @tenant)
RETURNING c.id;

-- name: pass_on
-- Gives the successor the wakes that no delivery holds, unless it has one for the same job.
UPDATE wakeline.continuations c
SET conversation_id = CASE WHEN is_duplicate THEN @from::text ELSE @to::text END,
    state = CASE WHEN is_duplicate THEN 'cancelled' ELSE c.state END,
    reason = CASE WHEN is_duplicate THEN 'duplicate' END, detail = '', is_set_aside = false,
    due_at = CASE WHEN c.state = 'pending' AND NOT is_duplicate THEN now() END,
    held_until = CASE WHEN c.reason = 'paused' THEN now() ELSE c.held_until END,
    updated_at = CASE WHEN is_duplicate THEN now() ELSE c.updated_at END
FROM (SELECT o.id, EXISTS (
        SELECT FROM wakeline.continuations n
        WHERE n.job_id = o.job_id AND n.tenant = @tenant AND n.host = @host
          AND n.conversation_id = @to OFFSET 0) AS is_duplicate
      FROM wakeline.continuations o
      WHERE wakeline.same_conversation(o.tenant, o.host, o.conversation_id, @tenant, @host, @from)
        AND o.stage IN ('waiting', 'ready') AND o.state <> 'claimed'
      ORDER BY o.id FOR UPDATE) passed
WHERE wakeline.has_key(c.id, c.tenant, passed.id, @tenant);

-- name: return_displaced
-- Those that make_room cancelled end up under the predecessor's name.
UPDATE wakeline.continuations c SET conversation_id = @from
FROM unnest(@ids::uuid[]) AS displaced WHERE wakeline.has_key(c.id, c.tenant, displaced, @tenant);

-- name: follow_gates
-- Holds the pending wakes of locked conversations back for a reason, or with none lets them go.
UPDATE wakeline.continuations c
SET reason = held.reason, detail = '', held_until = coalesce(held.until, now()), is_set_aside = false,
    due_at = CASE WHEN held.reason IS NULL THEN now() ELSE held.until END
FROM (SELECT c.id, c.tenant, k.reason, k.until
      FROM unnest(@tenants::text[], @hosts::text[], @conversation_ids::text[], @reasons::text[],
                  @untils::timestamptz[]) AS k (tenant, host, conversation_id, reason, until)
      JOIN wakeline.continuations c ON wakeline.same_conversation(
        c.tenant, c.host, c.conversation_id, k.tenant, k.host, k.conversation_id)
      WHERE c.stage = 'ready' AND c.state = 'pending' AND CASE
        WHEN k.reason IS NULL THEN c.reason IN ('paused', 'over_budget')
        ELSE (c.reason, c.due_at) IS DISTINCT FROM (k.reason, k.until) END
      ORDER BY c.id FOR NO KEY UPDATE OF c) held
WHERE wakeline.has_key(c.id, c.tenant, held.id, held.tenant);

-- name: release_busy
UPDATE wakeline.continuations c SET reason = NULL, detail = '', due_at = c.pending_since
FROM (SELECT id FROM wakeline.continuations
      WHERE wakeline.same_host(tenant, host, @tenant, @host) AND stage = 'ready' AND state = 'pending'
        AND reason = 'busy' AND conversation_id = ANY(@conversation_ids::text[])
        AND wakeline.conversation_hash(conversation_id)
          = ANY(ARRAY(SELECT wakeline.conversation_hash(unnest(@conversation_ids))))
      ORDER BY id FOR NO KEY UPDATE) busy
WHERE wakeline.has_key(c.id, c.tenant, busy.id, @tenant);

-- name: release_all_busy
-- For a new stream, which may also be able to show the notices that wait.
UPDATE wakeline.continuations c SET reason = NULL, detail = '', due_at = c.pending_since
FROM (SELECT id FROM unnest('{false, true}'::boolean[]) AS wanted, LATERAL (
        SELECT id FROM wakeline.continuations
        WHERE wakeline.same_host(tenant, host, @tenant, @host) AND is_set_aside = wanted
          AND due_at > now() AND state = 'pending' AND reason IN ('busy', 'next_wake') OFFSET 0) own
      ORDER BY id OFFSET 0) busy
WHERE wakeline.has_key(c.id, c.tenant, busy.id, @tenant)
  AND (c.state = 'pending' AND c.reason IN ('busy', 'next_wake')) IS TRUE;

-- part: locked_if_free
-- Locks the wake `c` as `free`, if it is still pending. One that is locked already is being changed.
LATERAL (SELECT id, tenant FROM wakeline.continuations
         WHERE id = c.id AND tenant = c.tenant AND (state = 'pending') IS TRUE
         FOR NO KEY UPDATE SKIP LOCKED) free

-- name: await_next_wake
-- These notices are next due when they have expired.
UPDATE wakeline.continuations u
SET reason = 'next_wake', detail = '', due_at = now() + @wake_life::interval
${continuations.of_each_conversation}, ${continuations.locked_if_free}
WHERE c.record_only AND c.due_at <= now() AND wakeline.has_key(u.id, u.tenant, free.id, free.tenant);

-- name: block
-- Takes the due wakes of conversations that a claim found busy out of the way of later claims.
UPDATE wakeline.continuations u SET is_set_aside = true, kept_for = (
  SELECT owner_id FROM wakeline.obstacles(c.tenant, c.host, c.conversation_id)
  WHERE NOT is_held AND coalesce(owner_waits_for = 'fence', NOT owner_is_attached))
${continuations.of_each_conversation}, ${continuations.locked_if_free}
WHERE NOT c.is_set_aside AND c.due_at <= now() AND wakeline.has_key(u.id, u.tenant, free.id, free.tenant);

-- name: keep
-- Sets aside the wakes that their sessions' runtimes are slow to ask for, which every claim for
-- another of the host's runtimes would have to step over.
UPDATE wakeline.continuations u SET is_set_aside = true, kept_for = o.owner_id
FROM (SELECT id, tenant, host, conversation_id FROM wakeline.continuations
      WHERE wakeline.same_host(tenant, host, @tenant, @host) AND NOT is_set_aside
        AND due_at <= now() - @overdue::interval AND state = 'pending'
      ORDER BY due_at LIMIT @most) c,
LATERAL (SELECT owner_id FROM wakeline.obstacles(c.tenant, c.host, c.conversation_id)
         WHERE owner_id IS NOT NULL OFFSET 0) o,
${continuations.locked_if_free}
WHERE wakeline.has_key(u.id, u.tenant, free.id, free.tenant);

-- part: may_return
-- Whether the wake `c`, which is set aside, may go back among those that are due. `o` is its obstacles.
(NOT o.is_blocked AND (c.kept_for = o.owner_id) IS NOT TRUE AND ${continuations.withheld_for} IS NULL)

-- name: unblock
-- Lets the wakes of these conversations be claimed, if nothing is in their way now. It gives the hosts
-- that have such a wake, even if another replica has let it go already.
WITH unblocked AS (
  SELECT c.id, c.tenant, c.host, c.is_set_aside AND ${continuations.may_return} AS returns
  ${continuations.of_each_conversation},
  LATERAL wakeline.obstacles(c.tenant, c.host, c.conversation_id) o
  WHERE NOT o.is_blocked AND (c.is_set_aside OR c.due_at <= now()) ORDER BY c.id
), returned AS (
  UPDATE wakeline.continuations u SET is_set_aside = false FROM unblocked c
  WHERE c.returns AND wakeline.has_key(u.id, u.tenant, c.id, c.tenant) AND (u.state = 'pending') IS TRUE)
SELECT DISTINCT tenant, host FROM unblocked;

-- name: review_blocked
-- A page of the wakes that each host has set aside, with the conversations in it that may return.
SELECT page.wakes AS "wakes!", page.last_due_at, page.free AS "free!"
FROM unnest(@tenants::text[], @hosts::text[], @after::timestamptz[]) WITH ORDINALITY
  AS h (tenant, host, after, n),
LATERAL (
  SELECT count(*) AS wakes, max(due_at) AS last_due_at,
         coalesce(array_agg(conversation_id) FILTER (WHERE ${continuations.may_return}), '{}') AS free
  FROM (SELECT tenant, host, conversation_id, due_at, kept_for, group_name, deferred_until
        FROM wakeline.continuations
        WHERE wakeline.same_host(tenant, host, h.tenant, h.host) AND is_set_aside
          AND due_at > h.after AND state = 'pending'
        ORDER BY due_at FETCH FIRST (@most::bigint) ROWS WITH TIES) c,
  LATERAL wakeline.obstacles(h.tenant, h.host, c.conversation_id) o) page
ORDER BY n;

-- name: lock
SELECT id, state, reason, attempts_spent, owed_cancel, detail FROM wakeline.continuations
WHERE id = @id AND tenant = @tenant FOR NO KEY UPDATE;

-- name: lock_pending_of_host
SELECT c.* FROM (SELECT DISTINCT unnest(@ids::uuid[]) AS id ORDER BY 1) wanted,
LATERAL (SELECT id, conversation_id, record_only, state, reason, attempts_spent, owed_cancel
         FROM wakeline.continuations
         WHERE id = wanted.id AND tenant = @tenant AND (host = @host AND state = 'pending') IS TRUE
         FOR NO KEY UPDATE) c;

-- name: lock_open_of_conversation
SELECT id, state, reason, attempts_spent, owed_cancel, detail FROM wakeline.continuations
WHERE ${continuations.of_conversation} AND ${continuations.is_open} ORDER BY id FOR NO KEY UPDATE;

-- name: lock_of_job_and_conversation
SELECT id, state, reason, owed_cancel FROM wakeline.continuations
WHERE job_id = @job_id AND tenant = @tenant AND host = @host AND conversation_id = @conversation_id
FOR NO KEY UPDATE;

-- name: lock_for_news
-- A conversation that was reset since it asked has forgotten the job.
SELECT c.id, c.state, c.reason, c.owed_cancel, c.host, c.conversation_id, c.only_on_failure,
       c.record_only, c.registered_by, c.trace, c.deferred_until
FROM (SELECT id FROM wakeline.continuations
      WHERE job_id = @job_id AND tenant = @tenant ORDER BY id OFFSET 0) own,
LATERAL (SELECT * FROM wakeline.continuations WHERE id = own.id AND tenant = @tenant
         FOR NO KEY UPDATE) c
WHERE NOT EXISTS (SELECT FROM wakeline.conversation_resets r
                  WHERE r.id = c.conversation_id AND r.host = c.host AND r.tenant = @tenant
                    AND r.reset_at > c.created_at);

-- name: lock_if_long_closed
-- For each job, whether all of its continuations closed long ago. Those are locked, so that a retry
-- cannot reopen one meanwhile. Open ones are not, since a delivery locks them in another order.
SELECT (SELECT count(*) FROM wakeline.continuations WHERE job_id = old.id AND tenant = old.tenant)
     = (SELECT count(*) FROM (
          SELECT FROM wakeline.continuations
          WHERE job_id = old.id AND tenant = old.tenant AND state IN ('delivered', 'failed', 'cancelled')
            AND updated_at < now() - @age::interval FOR SHARE) closed) AS "are_closed!"
FROM unnest(@tenants::text[], @job_ids::uuid[]) WITH ORDINALITY AS old (tenant, id, n) ORDER BY n;

-- name: of_jobs
SELECT c.tenant, c.job_id, c.id, c.host, c.conversation_id, c.state, c.only_on_failure, c.record_only,
       c.group_name, c.fail_fast
FROM unnest(@tenants::text[], @job_ids::uuid[]) AS wanted (tenant, id),
LATERAL (SELECT * FROM wakeline.continuations
         WHERE job_id = wanted.id AND tenant = wanted.tenant OFFSET 0) c;

-- name: count_open_of_conversations
SELECT (SELECT count(*) FROM wakeline.continuations
        WHERE wakeline.same_conversation(tenant, host, conversation_id, k.tenant, k.host, k.id)
          AND ${continuations.is_open}) AS "open!"
FROM unnest(@tenants::text[], @hosts::text[], @conversation_ids::text[]) WITH ORDINALITY
  AS k (tenant, host, id, n)
ORDER BY n;

-- name: count_open_of_tenant
SELECT count(*) AS "open!" FROM (
  SELECT FROM unnest('{waiting, ready, delivery_unknown}'::text[]) AS wanted,
  LATERAL (SELECT FROM wakeline.continuations
           WHERE tenant || ' ' || stage = @tenant::text || ' ' || wanted OFFSET 0) c
  LIMIT @most) open;

-- name: touch_open
-- Reads a page of each list of open wakes from its head, and one from a job's wakes on.
SELECT FROM unnest('{waiting, ready}'::text[]) AS wanted,
  unnest(ARRAY['infinity', (SELECT max(created_at) FROM wakeline.continuations
                            WHERE job_id = @job_id AND tenant = @tenant)]) AS before,
LATERAL (SELECT FROM wakeline.continuations
         WHERE tenant || ' ' || stage = @tenant::text || ' ' || wanted
           AND wakeline.place(created_at, id) < wakeline.place(before, @job_id)
         ORDER BY wakeline.place(created_at, id) DESC LIMIT 50) page;

-- name: look_for_streams
-- For each stream: since when its host has had a wake due, whether one is kept for its runtime,
-- whether any is set aside, and texts that change whenever the host's unknown deliveries do, and the
-- open turns that its replica has taken over.
SELECT (SELECT due_at FROM wakeline.continuations
        WHERE wakeline.same_host(tenant, host, h.tenant, h.host) AND NOT is_set_aside
          AND due_at <= now() AND state = 'pending' ORDER BY due_at LIMIT 1) AS due_since,
       now() AS "now!",
       (SELECT true FROM wakeline.continuations
        WHERE kept_for = h.runtime_id AND wakeline.same_host(tenant, host, h.tenant, h.host)
          AND is_set_aside AND due_at IS NOT NULL AND state = 'pending'
        ORDER BY pending_since LIMIT 1) IS TRUE AS "has_kept!",
       (SELECT true FROM wakeline.continuations
        WHERE wakeline.same_host(tenant, host, h.tenant, h.host) AND is_set_aside
          AND due_at IS NOT NULL AND state = 'pending' ORDER BY due_at LIMIT 1) IS TRUE AS "has_set_aside!",
       (SELECT coalesce(count(*) || ' until ' || max(greatest(d.doubted_at, d.held_at)), '')
        FROM wakeline.deliveries d
        WHERE d.host = h.host AND d.tenant = h.tenant AND d.state = 'unknown') AS "doubts!",
       (SELECT coalesce(count(*) || ' of ' || sum(hashtext(d.id::text || d.term)), '')
        FROM wakeline.deliveries d
        WHERE d.owner_id::text = h.replica_id::text AND d.term > 1 AND (d.tenant = h.tenant) IS TRUE
          AND d.turn_state IN ('queued', 'started')) AS "taken_over!"
FROM unnest(@tenants::text[], @hosts::text[], @runtime_ids::text[], @replica_ids::uuid[]) WITH ORDINALITY
  AS h (tenant, host, runtime_id, replica_id, n)
ORDER BY n;

-- name: count_backlog
-- It reads the pending wakes, less those that a pause has parked.
SELECT waits_for AS "waits_for!", sum(wakes)::bigint AS "wakes!",
       greatest(0, extract(epoch FROM
         now() - min(CASE waits_for WHEN 'dispatcher' THEN due_at ELSE since END)))::bigint AS "seconds!"
FROM (SELECT tenant, host, conversation_id,
             coalesce(${continuations.withheld_for}, CASE WHEN due_at > now() THEN reason END) AS reason,
             count(*) AS wakes, min(pending_since) AS since, min(due_at) AS due_at
      FROM (SELECT * FROM wakeline.continuations
            WHERE due_at IS NOT NULL AND state = 'pending' OFFSET 0) c
      GROUP BY 1, 2, 3, 4) c,
LATERAL wakeline.obstacles(c.tenant, c.host, c.conversation_id) o,
LATERAL (SELECT CASE
  WHEN c.reason IN ('over_budget', 'next_wake', 'deferred', 'group') OR ${conversations.is_paused} THEN 'policy'
  WHEN NOT EXISTS (
    SELECT FROM wakeline.attachments a
    WHERE a.host = c.host AND a.tenant = c.tenant AND a.lease_ends_at > now()
      AND (o.owner_id IS NULL OR a.runtime_id = o.owner_id) OFFSET 0) THEN 'host_offline'
  WHEN c.reason = 'busy' OR o.is_blocked THEN 'session'
  WHEN c.due_at > now() THEN 'backoff'
  ELSE 'dispatcher' END AS waits_for OFFSET 0) w
GROUP BY waits_for;

-- part: record
-- All that a caller is told of the wake `c`. What a pending one waits for changes with no write to its
-- row, so it is worked out here.
SELECT c.tenant AS "tenant!", c.id AS "id!", c.job_id AS "job_id!", c.host AS "host!",
       c.conversation_id AS "conversation_id!", c.only_on_failure AS "only_on_failure!",
       c.record_only AS "record_only!", c.registered_by AS "registered_by!", c.state AS "state!",
       c.reason, c.detail AS "detail!", c.job_version, c.owed_cancel, c.created_at AS "created_at!",
       c.updated_at AS "updated_at!", c.due_at, c.pending_since, c.trace,
       c.group_name, c.fail_fast AS "fail_fast!",
       CASE WHEN c.state = 'pending' THEN ${continuations.withheld_for} END AS withheld_for,
       c.state = 'pending' AND ${conversations.is_paused} AS "is_paused!",
       c.state = 'pending' AND EXISTS (
         SELECT FROM wakeline.attachments a
         WHERE a.host = c.host AND a.tenant = c.tenant AND a.lease_ends_at > now() OFFSET 0
       ) AS "host_is_attached!",
       (SELECT (is_held, owner_id, owner_waits_for, owner_is_attached)
        FROM wakeline.obstacles(c.tenant, c.host, c.conversation_id) WHERE c.state = 'pending'
       ) AS "obstacles: _",
       ARRAY(
         SELECT (d.id, d.state, d.reason, d.detail, d.adapter, d.capability_revision,
                 d.claimed_at, d.settled_at,
                 (d.turn_state, d.turn_detail, d.turn_changed_at, d.resolved_by))
         FROM unnest(c.delivery_ids) WITH ORDINALITY AS attempt (id, n)
         JOIN wakeline.deliveries d ON wakeline.has_key(d.id, d.tenant, attempt.id, c.tenant)
         ORDER BY n) AS "attempts!: _"

-- name: read
${continuations.record}
FROM unnest(@tenants::text[], @ids::uuid[]) AS wanted (tenant, id),
LATERAL (SELECT * FROM wakeline.continuations WHERE id = wanted.id AND tenant = wanted.tenant LIMIT 1) c;

-- part: page_of_source
-- A list's `source` can use one index only, and the filters none, so no statistics can make a list
-- read the whole history.
${continuations.record}
FROM (SELECT * FROM (SELECT * FROM source OFFSET 0) found
      WHERE tenant = @tenant AND (created_at, id) < (@before_time, @before_id)
        AND id BETWEEN @first_id AND @last_id AND state = ANY(@states::text[])
        AND coalesce(job_id = @job_id, true) AND coalesce(host = @host, true)
        AND coalesce(conversation_id = @conversation_id, true)
        AND (@trace_id::text IS NULL OR wakeline.trace_id(trace) = @trace_id)
        AND (@first_delivery::uuid IS NULL OR EXISTS (
          SELECT FROM unnest(delivery_ids) tried WHERE tried BETWEEN @first_delivery AND @last_delivery))
        AND (NOT @only_troubled_turns OR EXISTS (
          SELECT FROM wakeline.deliveries d
          WHERE wakeline.has_key(d.id, d.tenant, delivery_ids[cardinality(delivery_ids)], @tenant)
            AND (d.turn_state IN ('queued', 'errored')) IS TRUE OFFSET 0))
      ORDER BY created_at DESC, id DESC LIMIT @most) c
ORDER BY c.created_at DESC, c.id DESC

-- name: list_of_job
WITH source AS (SELECT * FROM wakeline.continuations WHERE job_id = @job_id)
${continuations.page_of_source};

-- name: list_by_id
WITH source AS (SELECT * FROM wakeline.continuations WHERE id BETWEEN @first_id AND @last_id)
${continuations.page_of_source};

-- name: list_of_trace
WITH source AS (
  SELECT * FROM wakeline.continuations
  WHERE hashtext(wakeline.trace_id(trace)) = hashtext(@trace_id) AND trace IS NOT NULL)
${continuations.page_of_source};

-- part: members_of_carriers
SELECT c.* FROM (SELECT DISTINCT unnest(members) AS id FROM carriers) member,
LATERAL (SELECT * FROM wakeline.continuations WHERE id = member.id AND tenant = @tenant LIMIT 1) c

-- name: list_of_delivery
WITH carriers AS (
  SELECT members FROM wakeline.deliveries
  WHERE id BETWEEN @first_delivery AND @last_delivery AND (tenant = @tenant::text) IS TRUE
), source AS (${continuations.members_of_carriers})
${continuations.page_of_source};

-- name: list_with_troubled_turns
WITH carriers AS (
  SELECT latest.* FROM (VALUES ('queued', @queued_within::interval), ('errored', @errored_within::interval))
                       wanted (state, age), LATERAL (
    SELECT members FROM wakeline.deliveries
    WHERE tenant || ' ' || turn_state = @tenant::text || ' ' || wanted.state
      AND turn_state IN ('queued', 'errored')
      AND coalesce(turn_changed_at, claimed_at) > now() - wanted.age
    ORDER BY coalesce(turn_changed_at, claimed_at) DESC LIMIT 1000) latest
), source AS (${continuations.members_of_carriers})
${continuations.page_of_source};

-- name: list_of_conversation
WITH source AS (
  SELECT * FROM wakeline.continuations
  WHERE ${continuations.of_conversation} AND ${continuations.is_open}
  UNION ALL
  SELECT * FROM wakeline.continuations
  WHERE ${continuations.of_conversation} AND ${continuations.is_closed}
    AND @states::text[] && '{delivered, failed, cancelled}')
${continuations.page_of_source};

-- name: list_of_conversation_on_any_host
-- The index of open wakes starts with the host, so this steps from each host in it to the next.
WITH RECURSIVE hosts (hash) AS (
  SELECT min(wakeline.host_hash(tenant, host)) FROM wakeline.continuations WHERE ${continuations.is_open}
  UNION ALL
  SELECT (SELECT min(wakeline.host_hash(tenant, host)) FROM wakeline.continuations
          WHERE wakeline.host_hash(tenant, host) > hash AND ${continuations.is_open})
  FROM hosts WHERE hash IS NOT NULL
), source AS (
  SELECT open.* FROM hosts, LATERAL (
    SELECT * FROM wakeline.continuations
    WHERE wakeline.host_hash(tenant, host) = hash AND ${continuations.is_open}
      AND wakeline.conversation_hash(conversation_id) = wakeline.conversation_hash(@conversation_id)
    OFFSET 0) open
  UNION ALL
  SELECT * FROM wakeline.continuations
  WHERE wakeline.conversation_hash(conversation_id) = wakeline.conversation_hash(@conversation_id)
    AND ${continuations.is_closed} AND @states::text[] && '{delivered, failed, cancelled}')
${continuations.page_of_source};

-- part: claimed
-- Claimed ones share their stage with a backlog of any size, so they are found by their deliveries.
SELECT c.* FROM (SELECT unnest(members) AS id FROM wakeline.deliveries
                 WHERE holds_until IS NOT NULL AND state = 'claimed' AND (tenant = @tenant) IS TRUE
                   AND 'claimed' = ANY(@states)) member,
LATERAL (SELECT * FROM wakeline.continuations WHERE id = member.id AND tenant = @tenant LIMIT 1) c

-- part: newest_first
wakeline.place(created_at, id) < wakeline.place(@before_time, @before_id)
ORDER BY wakeline.place(created_at, id) DESC OFFSET 0

-- name: list_by_state
WITH source AS (
  SELECT newest.* FROM unnest(array_remove(@states::text[], 'claimed')) AS wanted, LATERAL (
    SELECT * FROM (
      SELECT * FROM wakeline.continuations
      WHERE tenant || ' ' || stage = @tenant::text || ' ' || replace(wanted, 'pending', 'ready')
        AND ${continuations.newest_first}) in_order
    WHERE state = wanted LIMIT @most) newest
  UNION ALL
  ${continuations.claimed})
${continuations.page_of_source};

-- name: list_of_host
-- A host's open wakes are picked out of its tenant's, unless they all fit on a page.
WITH few AS (
  SELECT * FROM wakeline.continuations
  WHERE wakeline.same_host(tenant, host, @tenant::text, @host::text) AND ${continuations.is_open} LIMIT @most
), source AS (
  SELECT * FROM few WHERE state <> 'claimed' AND (SELECT count(*) FROM few) < @most
  UNION ALL
  SELECT newest.* FROM unnest(array_remove(@states::text[], 'claimed')) AS wanted, LATERAL (
    SELECT * FROM (
      (SELECT * FROM wakeline.continuations
       WHERE wanted NOT IN ('delivered', 'failed', 'cancelled') AND (SELECT count(*) FROM few) = @most
         AND tenant || ' ' || stage = @tenant::text || ' ' || replace(wanted, 'pending', 'ready')
         AND hashtext(host) = hashtext(@host::text) AND ${continuations.newest_first})
      UNION ALL
      (SELECT * FROM wakeline.continuations
       WHERE wakeline.host_hash(tenant, host || ' ' || stage) = wakeline.host_hash(@tenant, @host || ' ' || wanted)
         AND ${continuations.is_closed} AND ${continuations.newest_first})) in_order
    WHERE state = wanted AND host = @host LIMIT @most) newest
  UNION ALL
  ${continuations.claimed})
${continuations.page_of_source};
