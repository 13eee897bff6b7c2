-- The rules for a row of the three tables that every wake writes. Postgres reads a CHECK's whole
-- expression anew for each statement, which was a quarter of a lone wake's work. It reads a function
-- once. The rows that are there were checked by the same rules.
CREATE FUNCTION wakeline.breaks(rule text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  RAISE check_violation USING CONSTRAINT = rule, MESSAGE = format('the row breaks the rule %s', rule);
END $$;

CREATE FUNCTION wakeline.check_job(
  state text, ended_at timestamptz, exit_code integer, signal integer, parent_id uuid, news_kind text)
  RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  RETURN (CASE WHEN ended_at IS NULL THEN state = ANY('{queued, running, recovering}')
               ELSE state = ANY('{succeeded, failed, cancelled, timed_out, lost, outcome_unknown}') END
          OR wakeline.breaks('final_state_has_end'))
    AND (ended_at IS NOT NULL OR exit_code IS NULL AND signal IS NULL
         OR wakeline.breaks('open_job_has_no_status'))
    AND (state <> 'succeeded' OR coalesce(exit_code, 0) = 0 AND signal IS NULL
         OR wakeline.breaks('success_is_clean'))
    AND (CASE WHEN parent_id IS NULL THEN news_kind IS NULL
              ELSE news_kind = ANY('{late_result, ready, quiet}') END
         OR wakeline.breaks('news_has_a_known_kind'));
END $$;

ALTER TABLE wakeline.jobs
  DROP CONSTRAINT final_state_has_end, DROP CONSTRAINT open_job_has_no_status,
  DROP CONSTRAINT success_is_clean,
  ADD CONSTRAINT job_keeps_the_rules
    CHECK (wakeline.check_job(state, ended_at, exit_code, signal, parent_id, news_kind)) NOT VALID;

CREATE FUNCTION wakeline.check_continuation(
  state text, reason text, due_at timestamptz, pending_since timestamptz, job_version bigint,
  delivery_ids uuid[])
  RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  RETURN (state = ANY('{pending, claimed, delivered, waiting, delivery_unknown, failed, cancelled}')
          OR wakeline.breaks('known_state'))
    AND ((state = 'pending' AND reason IS DISTINCT FROM 'paused') = (due_at IS NOT NULL)
         OR state = 'claimed' OR wakeline.breaks('pending_is_due_or_paused'))
    AND (job_version IS NOT NULL AND pending_since IS NOT NULL OR state = ANY('{waiting, cancelled}')
         OR wakeline.breaks('wake_follows_the_end'))
    AND (cardinality(delivery_ids) > 0 OR state <> ALL('{claimed, delivered, delivery_unknown}')
         OR wakeline.breaks('sent_has_a_delivery'))
    AND (reason IS NOT NULL OR state <> ALL('{delivery_unknown, failed, cancelled}')
         OR wakeline.breaks('no_wake_says_why'));
END $$;

ALTER TABLE wakeline.continuations
  DROP CONSTRAINT known_state, DROP CONSTRAINT pending_is_due_or_paused,
  DROP CONSTRAINT wake_follows_the_end, DROP CONSTRAINT sent_has_a_delivery,
  DROP CONSTRAINT no_wake_says_why,
  ADD CONSTRAINT continuation_keeps_the_rules CHECK (
    wakeline.check_continuation(state, reason, due_at, pending_since, job_version, delivery_ids)) NOT VALID;

CREATE FUNCTION wakeline.check_delivery(
  state text, members uuid[], holds_until timestamptz, doubted_at timestamptz, settled_at timestamptz,
  turn_state text)
  RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  RETURN (cardinality(members) > 0 OR wakeline.breaks('has_members'))
    AND (CASE state
           WHEN 'claimed' THEN settled_at IS NULL AND holds_until IS NOT NULL
           WHEN 'unknown' THEN settled_at IS NULL AND doubted_at IS NOT NULL
           ELSE state = ANY('{accepted, not_started}') AND settled_at IS NOT NULL AND holds_until IS NULL
         END OR wakeline.breaks('state_has_its_times'))
    AND (turn_state IS NULL
         OR state = 'accepted' AND turn_state = ANY('{queued, started, finished, errored}')
         OR wakeline.breaks('only_accepted_has_a_turn'));
END $$;

ALTER TABLE wakeline.deliveries
  DROP CONSTRAINT has_members, DROP CONSTRAINT state_has_its_times,
  DROP CONSTRAINT only_accepted_has_a_turn,
  ADD CONSTRAINT delivery_keeps_the_rules CHECK (
    wakeline.check_delivery(state, members, holds_until, doubted_at, settled_at, turn_state)) NOT VALID;
