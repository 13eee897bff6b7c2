-- The three steps of every wake. Each is one call, and so one round trip, and its own transaction.
-- Each statement within one gets a new snapshot. Their arrays have an item for each thing to do.

-- A commit waits for the disk and for any synchronous standby, whatever the default. The isolation
-- level cannot be changed this late, so the caller is told to begin a transaction of its own.
CREATE FUNCTION wakeline.begin_step() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF current_setting('transaction_isolation') <> 'read committed' THEN
    RAISE inappropriate_isolation_level_for_branch_transaction;
  END IF;
  IF current_setting('synchronous_commit') <> 'on' THEN
    PERFORM set_config('synchronous_commit', 'on', true);
  END IF;
END $$;

-- Ends each job that is open, if the report is from its execution and from no runner that has been
-- replaced. Callers order the jobs, and name each once.
--
-- It gives a row for each job that it has ended, with the job's trace, and then a row for each of
-- their continuations, with its trace, and with its host if it is now due.
CREATE FUNCTION wakeline.finish_jobs(
  tenants text[], ids uuid[], execution_ids text[], runner_ids text[], instance_ids uuid[],
  sequences bigint[], have_started boolean[], states text[], exit_codes integer[], signals integer[],
  reasons text[], details text[], durations_ms bigint[], evidences bytea[])
  RETURNS TABLE (place integer, stop_requested boolean, host text, trace text)
  LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
  ended record;
BEGIN
  PERFORM wakeline.begin_step();
  WITH finished AS (
    UPDATE wakeline.jobs j
    SET state = n.state, sequence = greatest(j.sequence, n.sequence), version = j.version + 1,
        started_at = coalesce(j.started_at, CASE WHEN n.has_started THEN now() END), ended_at = now(),
        exit_code = n.exit_code, signal = n.signal, reason = n.reason, detail = n.detail,
        duration_ms = n.duration_ms
    FROM (SELECT generate_series(1, cardinality(ids)), unnest(tenants), unnest(ids),
                 unnest(execution_ids), unnest(runner_ids), unnest(instance_ids), unnest(sequences),
                 unnest(have_started), unnest(states), unnest(exit_codes), unnest(signals),
                 unnest(reasons), unnest(details), unnest(durations_ms), unnest(evidences))
      AS n (place, tenant, id, execution_id, runner_id, instance_id, sequence, has_started, state,
            exit_code, signal, reason, detail, duration_ms, evidence)
    WHERE wakeline.has_key(j.id, j.tenant, n.id, n.tenant)
      AND (j.ended_at IS NULL AND j.execution_id IS NOT DISTINCT FROM n.execution_id) IS TRUE
      AND (n.runner_id IS NULL OR (SELECT r.instance_id = n.instance_id FROM wakeline.runners r
                                   WHERE r.id = n.runner_id AND r.tenant = n.tenant) IS NOT FALSE)
    RETURNING n.place, j.tenant, j.id, j.version, j.state, j.created_at, j.trace,
              j.stop_requested_at IS NOT NULL AS stop_requested, j.check_ins, n.evidence
  ), kept AS (
    INSERT INTO wakeline.job_evidence (tenant, job_id, evidence) SELECT tenant, id, evidence FROM finished
  ), listed AS (
    INSERT INTO wakeline.ended_jobs SELECT id, created_at, tenant, state FROM finished
  ), unleased AS (
    DELETE FROM wakeline.job_leases l USING finished j
    WHERE wakeline.has_key(l.job_id, l.tenant, j.id, j.tenant))
  SELECT array_agg(place) AS places, array_agg(tenant) AS tenants, array_agg(id) AS ids,
         array_agg(version) AS versions, array_agg(state = 'succeeded') AS successes,
         array_agg(stop_requested) AS stops, array_agg(trace) AS traces,
         bool_or(check_ins <> '{}') AS have_check_ins
  INTO ended FROM finished;

  -- A check-in says that its job is still running, so its wakes are cancelled, or are owed a cancel.
  IF ended.have_check_ins THEN
    UPDATE wakeline.continuations c
    SET state = CASE WHEN c.state IN ('pending', 'failed') THEN 'cancelled' ELSE c.state END,
        reason = CASE WHEN c.state IN ('pending', 'failed') THEN 'duplicate' ELSE c.reason END,
        detail = CASE WHEN c.state IN ('pending', 'failed') THEN '' ELSE c.detail END,
        updated_at = CASE WHEN c.state IN ('pending', 'failed') THEN now() ELSE c.updated_at END,
        owed_cancel = CASE WHEN c.state NOT IN ('pending', 'failed') THEN coalesce(c.owed_cancel, 'duplicate') END,
        due_at = NULL
    FROM (SELECT j.tenant, unnest(j.check_ins) AS id
          FROM (SELECT unnest(ended.tenants), unnest(ended.ids)) AS e (tenant, id),
          LATERAL (SELECT tenant, check_ins FROM wakeline.jobs WHERE id = e.id AND tenant = e.tenant LIMIT 1) j) news
    WHERE wakeline.has_key(c.job_id, c.tenant, news.id, news.tenant)
      AND (c.state NOT IN ('delivered', 'cancelled')) IS TRUE;
  END IF;

  -- This must be a later statement than the one that took the jobs' locks. That one would not see a
  -- registration that it had waited for, whose wake would then never be due.
  RETURN QUERY
  WITH released AS (
    UPDATE wakeline.continuations c
    SET state = CASE WHEN c.only_on_failure AND j.succeeded THEN 'cancelled' ELSE 'pending' END,
        reason = CASE WHEN c.only_on_failure AND j.succeeded THEN 'filtered_out' END,
        due_at = CASE WHEN c.only_on_failure AND j.succeeded THEN NULL ELSE now() END,
        pending_since = now(), updated_at = now(), job_version = j.version,
        ends_group = c.fail_fast AND NOT j.succeeded
    FROM (SELECT unnest(ended.places), unnest(ended.tenants), unnest(ended.ids),
                 unnest(ended.versions), unnest(ended.successes))
      AS j (place, tenant, id, version, succeeded)
    WHERE wakeline.has_key(c.job_id, c.tenant, j.id, j.tenant) AND c.state = 'waiting'
    RETURNING j.place, CASE WHEN c.due_at IS NOT NULL THEN c.host END AS host, c.trace)
  SELECT unnest(ended.places), unnest(ended.stops), NULL, unnest(ended.traces)
  UNION ALL
  SELECT place, NULL, host, trace FROM released;
END $$;

-- Groups due wakes into deliveries. Each ask is a host's stream with room for so many. Each row says
-- what was found for an ask:
--
--   claimed    A member of a new delivery, with its job's result.
--   blocked    A conversation that has another delivery, whose session cannot take a turn, or whose
--              due wakes are withheld.
--   shut       A conversation that is paused, over budget or succeeded.
--   unshown    A conversation with only notices, which the host cannot show.
--   gathering  The time at which another wake may be ready.
CREATE FUNCTION wakeline.claim_wakes(
  tenants text[], hosts text[], runtime_ids text[], rooms integer[], windows interval[],
  show_notices boolean[], ledger_ids uuid[], adapters text[], revisions bigint[], owner_ids uuid[],
  ask_to_begin boolean[], run_turns boolean[], new_ids uuid[],
  lease interval, per_hour integer, per_day integer, most_members integer, attempts_kept integer,
  new_wording smallint)
  RETURNS TABLE (
    ask integer, finding text, conversation_id text, at timestamptz, delivery_id uuid,
    place integer, id uuid, trace text, record_only boolean, job_id uuid, delivery_ids uuid[],
    now timestamptz,
    label text, command text, folder text, parent_id uuid, news_kind text, has_runner boolean,
    created_at timestamptz, started_at timestamptz, ended_at timestamptz, state text,
    exit_code integer, signal integer, reason text, detail text, duration_ms bigint, evidence bytea)
  LANGUAGE plpgsql AS $$
#variable_conflict use_column
BEGIN
  PERFORM wakeline.begin_step();
  -- A fence on one of these runtimes now comes wholly before this claim, or wholly after it. A runtime
  -- that is fenced gets no wake.
  IF array_remove(runtime_ids, NULL) <> '{}' THEN
    PERFORM pg_advisory_xact_lock_shared(wakeline.fence_lock(r.tenant, r.id))
    FROM unnest(tenants, runtime_ids) AS r (tenant, id) WHERE r.id IS NOT NULL;
    rooms := ARRAY(
      SELECT CASE WHEN EXISTS (SELECT FROM wakeline.fenced_runtimes f
                               WHERE f.id = r.id AND f.tenant = r.tenant OFFSET 0) THEN 0 ELSE r.room END
      FROM unnest(tenants, runtime_ids, rooms) WITH ORDINALITY AS r (tenant, id, room, n) ORDER BY n);

    -- Each takes back as many of the wakes that were kept for it as it has room for.
    UPDATE wakeline.continuations c SET is_set_aside = false
    FROM unnest(tenants, hosts, runtime_ids, rooms) AS a (tenant, host, runtime_id, room),
    LATERAL (SELECT id FROM wakeline.continuations
             WHERE kept_for = a.runtime_id AND wakeline.same_host(tenant, host, a.tenant, a.host)
               AND is_set_aside AND due_at IS NOT NULL AND state = 'pending'
             ORDER BY pending_since LIMIT a.room FOR NO KEY UPDATE SKIP LOCKED) kept
    WHERE wakeline.has_key(c.id, c.tenant, kept.id, a.tenant) AND EXISTS (
      SELECT FROM wakeline.attachments
      WHERE host = a.host AND tenant = a.tenant AND runtime_id = a.runtime_id AND lease_ends_at > now()
      OFFSET 0);
  END IF;

  RETURN QUERY
  -- A wake waits out its window only while another job of its conversation could join it. A session's
  -- wakes go to its owner alone.
  WITH due AS MATERIALIZED (
    SELECT DISTINCT ON (a.tenant, a.host, c.conversation_id) a.ask, a.tenant, a.host, c.*
    FROM (SELECT generate_series(1, cardinality(hosts)), unnest(tenants), unnest(hosts),
                 unnest(runtime_ids), unnest(rooms), unnest(windows))
      AS a (ask, tenant, host, runtime_id, room, gathering),
    LATERAL (
      SELECT c.conversation_id, o.is_blocked OR wakeline.withheld_for(
               c.tenant, c.host, c.conversation_id, c.group_name, c.deferred_until) IS NOT NULL AS is_blocked
      FROM wakeline.continuations c, LATERAL (
        SELECT is_blocked, owner_id FROM wakeline.obstacles(c.tenant, c.host, c.conversation_id) OFFSET 0) o
      WHERE wakeline.same_host(c.tenant, c.host, a.tenant, a.host) AND NOT c.is_set_aside
        AND c.due_at <= now() AND c.state = 'pending'
        AND (c.due_at <= now() - a.gathering OR NOT EXISTS (
          SELECT FROM wakeline.continuations w
          WHERE wakeline.same_conversation(w.tenant, w.host, w.conversation_id, c.tenant, c.host, c.conversation_id)
            AND w.stage = 'waiting' OFFSET 0))
        AND (o.is_blocked OR o.owner_id IS NULL OR o.owner_id = a.runtime_id)
      ORDER BY c.due_at LIMIT a.room FOR NO KEY UPDATE OF c SKIP LOCKED) c
    ORDER BY a.tenant, a.host, c.conversation_id, c.is_blocked
  -- Wakes that wait on "not now", and notices that wait for a wake, come along. So does one whose job
  -- has ended since this transaction began.
  ), judged AS MATERIALIZED (
    SELECT k.ask, k.tenant, k.host, k.conversation_id, m.members, m.record_only,
           new_ids[row_number() OVER ()] AS delivery_id,
           CASE WHEN k.is_blocked THEN 'blocked'
                WHEN g.paused_at IS NOT NULL OR g.successor_id IS NOT NULL
                  OR g.turns <> '{}' AND (
                    SELECT count(*) FILTER (WHERE t > now() - interval '1 hour') >= nullif(per_hour, 0)
                        OR count(*) FILTER (WHERE t > now() - interval '24 hours') >= nullif(per_day, 0)
                    FROM unnest(g.turns) t) THEN 'shut'
                WHEN m.record_only AND NOT show_notices[k.ask] THEN 'unshown'
                WHEN m.groups IS NOT NULL AND cardinality(m.members) < most_members
                  AND wakeline.splits_group(k.tenant, k.host, k.conversation_id, m.groups, m.members) THEN 'blocked'
                ELSE 'claimed' END AS finding
    FROM due k, LATERAL (
      SELECT array_agg(id) AS members, bool_and(record_only) AS record_only,
             array_agg(group_name) FILTER (WHERE group_name IS NOT NULL) AS groups FROM (
        SELECT c.id, c.record_only, c.group_name FROM wakeline.continuations c
        WHERE wakeline.same_conversation(c.tenant, c.host, c.conversation_id, k.tenant, k.host, k.conversation_id)
          AND c.stage = 'ready' AND c.state = 'pending' AND NOT k.is_blocked
          AND (c.due_at <= greatest(now(), c.pending_since) OR c.reason IN ('busy', 'next_wake'))
          AND wakeline.withheld_for(c.tenant, c.host, c.conversation_id, c.group_name, c.deferred_until) IS NULL
        ORDER BY c.record_only, c.due_at > now() AND c.record_only, c.pending_since, c.created_at
        LIMIT most_members FOR NO KEY UPDATE SKIP LOCKED) c) m,
    LATERAL wakeline.gate(k.tenant, k.host, k.conversation_id, greatest(per_hour, per_day)) g
  -- Row locks keep two replicas off one wake, and the index `one_delivery_at_a_time` keeps them off
  -- one conversation: the loser's insert does nothing. All insert in one order, and cannot deadlock.
  ), recorded AS (
    INSERT INTO wakeline.deliveries (tenant, host, conversation_id, id, members, record_only, ledger_id,
                                     adapter, capability_revision, runtime_id, holds_until, wording,
                                     owner_id, awaits_begin, has_own_turn)
    SELECT tenant, host, conversation_id, delivery_id, members, record_only, ledger_ids[ask],
           adapters[ask], revisions[ask], runtime_ids[ask], now() + lease, new_wording,
           owner_ids[ask], ask_to_begin[ask], run_turns[ask] AND NOT record_only
    FROM judged WHERE finding = 'claimed' AND members IS NOT NULL
    ON CONFLICT (conversation_id, host, tenant) WHERE holds_until IS NOT NULL DO NOTHING
    RETURNING id
  ), claimed AS (
    UPDATE wakeline.continuations c
    SET state = 'claimed', reason = NULL, detail = '', updated_at = now(),
        delivery_ids = c.delivery_ids[cardinality(c.delivery_ids) - attempts_kept + 2:] || d.delivery_id
    FROM (SELECT *, unnest(members) AS member, generate_series(1, cardinality(members)) AS place
          FROM judged WHERE (delivery_id IN (SELECT id FROM recorded)) IS TRUE) d
    WHERE wakeline.has_key(c.id, c.tenant, d.member, d.tenant)
    RETURNING d.ask, d.finding, d.conversation_id, now(), d.delivery_id, d.place, c.id, c.trace,
              c.record_only, c.job_id, c.delivery_ids
  ), findings AS (
    SELECT * FROM claimed
    UNION ALL
    SELECT ask, replace(finding, 'claimed', 'blocked'), conversation_id, now(),
           NULL, NULL, NULL, NULL, NULL, NULL, NULL
    FROM judged WHERE (delivery_id IN (SELECT id FROM recorded)) IS FALSE)
  SELECT f.*, now(), j.label, j.command, j.folder, j.parent_id, j.news_kind, j.has_runner, j.created_at,
         j.started_at, j.ended_at, j.state, j.exit_code, j.signal, j.reason, j.detail, j.duration_ms,
         j.evidence
  FROM findings f LEFT JOIN LATERAL (
    SELECT * FROM wakeline.job_envelopes WHERE job_id = f.job_id AND tenant = tenants[f.ask] LIMIT 1) j ON true;

  finding := 'gathering';
  now := now();
  FOR n IN 1 .. cardinality(hosts) LOOP
    CONTINUE WHEN windows[n] = interval '0';
    SELECT n, due_at + windows[n] INTO ask, at FROM wakeline.continuations
    WHERE wakeline.same_host(tenant, host, tenants[n], hosts[n]) AND NOT is_set_aside
      AND due_at > now() - windows[n] AND state = 'pending'
    ORDER BY due_at LIMIT 1;
    IF FOUND THEN
      RETURN NEXT;
    END IF;
  END LOOP;
END $$;

-- Records that hosts have accepted deliveries which are still claimed, and gives a row for each
-- member. Callers order the deliveries. The sort takes every delivery's lock before any member's.
CREATE FUNCTION wakeline.accept_deliveries(tenants text[], hosts text[], ids uuid[])
  RETURNS TABLE (place integer, id uuid, conversation_id text, adapter text, claimed_at timestamptz,
                 is_followed boolean, pending_since timestamptz, trace text)
  LANGUAGE plpgsql AS $$
#variable_conflict use_column
BEGIN
  PERFORM wakeline.begin_step();
  RETURN QUERY
  WITH accepted AS (
    UPDATE wakeline.deliveries d
    SET state = 'accepted', holds_until = NULL, settled_at = now(),
        turn_state = CASE WHEN d.has_own_turn THEN 'queued' END
    FROM (SELECT generate_series(1, cardinality(ids)), unnest(tenants), unnest(hosts), unnest(ids))
      AS n (place, tenant, host, id)
    WHERE wakeline.has_key(d.id, d.tenant, n.id, n.tenant)
      AND (d.host = n.host AND d.state = 'claimed') IS TRUE
    RETURNING n.place, d.tenant, d.members, d.adapter, d.claimed_at, d.is_followed)
  UPDATE wakeline.continuations c
  SET state = 'delivered', reason = NULL, detail = '', owed_cancel = NULL, due_at = NULL,
      updated_at = now()
  FROM (SELECT unnest(members) AS member, * FROM accepted ORDER BY member, tenant) d
  WHERE wakeline.has_key(c.id, c.tenant, d.member, d.tenant)
  RETURNING d.place, c.id, c.conversation_id, d.adapter, d.claimed_at, d.is_followed, c.pending_since,
            c.trace;
END $$;

-- The settings that the services give their other transactions. Every statement is written for index
-- look-ups in nested loops.
DO $$
DECLARE
  step text;
BEGIN
  FOREACH step IN ARRAY '{finish_jobs, claim_wakes, accept_deliveries}'::text[] LOOP
    EXECUTE format('ALTER FUNCTION wakeline.%I
      SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off
      SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off
      SET lock_timeout = 10000', step);
  END LOOP;
END $$;
