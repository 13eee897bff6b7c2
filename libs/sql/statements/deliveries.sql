-- One try at one turn. Only the dispatcher writes it.
--
--   From               To                                  By
--   nothing            claimed                             claim
--   nothing            unknown, after a restore            recover
--   claimed            accepted                            accept
--   any that is locked what the domain's rule gives        settle
--   settled            nothing                             prune
--
-- While `holds_until` is set, its conversation gets no other delivery. `renew` moves that on for a
-- claim, and `lapse` ends it for an unknown delivery. `take_over` and `settle` change its owner,
-- and `outrank_lost_terms` its term.

-- part: owner
coalesce(owner_id, ledger_id)

-- part: has_open_turn
host = @host AND tenant = @tenant AND turn_state IN ('queued', 'started')

-- name: claim
-- A step: see the migration that defines it.
SELECT * FROM wakeline.claim_wakes(
  tenants => @tenants, hosts => @hosts, runtime_ids => @runtime_ids, rooms => @rooms,
  windows => @windows, show_notices => @show_notices, ledger_ids => @ledger_ids,
  adapters => @adapters, revisions => @revisions, owner_ids => @owner_ids,
  ask_to_begin => @ask_to_begin, run_turns => @run_turns, new_ids => @new_ids, lease => @lease,
  per_hour => @per_hour, per_day => @per_day, most_members => @most_members,
  attempts_kept => @attempts_kept, new_wording => @wording);

-- name: accept
-- A step too. It gives a row for each member.
SELECT place AS "place!", id AS "id!", conversation_id AS "conversation_id!", adapter AS "adapter!",
       claimed_at AS "claimed_at!", is_followed AS "is_followed!",
       pending_since AS "pending_since!", trace, now() AS "now!"
FROM wakeline.accept_deliveries(tenants => @tenants, hosts => @hosts, ids => @ids);

-- name: settle
-- A delivery that turns unknown holds its conversation for a while more, and no longer.
UPDATE wakeline.deliveries d
SET state = n.state, reason = n.reason, detail = n.detail,
    turn_state = n.turn_state, turn_detail = n.turn_detail,
    turn_changed_at = CASE WHEN n.turn_state IS DISTINCT FROM d.turn_state THEN now() ELSE d.turn_changed_at END,
    resolved_by = coalesce(d.resolved_by, n.resolved_by),
    owner_id = n.owner_id, term = n.term,
    held_at = CASE WHEN n.is_held THEN now() ELSE d.held_at END,
    holds_until = CASE WHEN n.state <> 'unknown' THEN NULL
                       WHEN d.state = 'claimed' THEN now() + @hold::interval
                       ELSE d.holds_until END,
    doubted_at = coalesce(d.doubted_at, CASE WHEN n.state = 'unknown' THEN now() END),
    settled_at = coalesce(d.settled_at, CASE WHEN n.state <> 'unknown' THEN now() END)
FROM (SELECT unnest(@tenants::text[]), unnest(@ids::uuid[]), unnest(@states::text[]),
             unnest(@reasons::text[]), unnest(@details::text[]), unnest(@turn_states::text[]),
             unnest(@turn_details::text[]), unnest(@resolved_by::text[]), unnest(@owner_ids::uuid[]),
             unnest(@terms::integer[]), unnest(@are_held::boolean[]))
  AS n (tenant, id, state, reason, detail, turn_state, turn_detail, resolved_by, owner_id, term, is_held)
WHERE wakeline.has_key(d.id, d.tenant, n.id, n.tenant);

-- name: renew
-- A row that is locked is being settled, and needs no more time.
UPDATE wakeline.deliveries d SET holds_until = greatest(d.holds_until, now() + @lease::interval)
FROM unnest(@ids::uuid[]) AS renewed (id),
LATERAL (SELECT id, holds_until FROM wakeline.deliveries
         WHERE id = renewed.id AND tenant = @tenant AND host = @host AND ledger_id = @ledger_id
         FOR NO KEY UPDATE SKIP LOCKED) own
WHERE wakeline.has_key(d.id, d.tenant, own.id, @tenant) AND own.holds_until IS NOT NULL;

-- name: begin
-- From here on a silence leaves the delivery unknown. It is in doubt if one of its wakes is older than
-- a restore, unless a person has since asked for that wake to be sent again.
UPDATE wakeline.deliveries d SET awaits_begin = false
WHERE wakeline.has_key(d.id, d.tenant, @id::uuid, @tenant::text)
  AND (d.host = @host AND d.ledger_id = @ledger_id AND d.settled_at IS NULL) IS TRUE
RETURNING EXISTS (
  SELECT FROM (SELECT max(restored_at) AS at FROM wakeline.restores HAVING count(*) > 0) restore,
  unnest(d.members) AS member,
  LATERAL (SELECT created_at, delivery_ids FROM wakeline.continuations
           WHERE id = member AND tenant = d.tenant LIMIT 1) c
  WHERE c.created_at < restore.at AND NOT EXISTS (
    SELECT FROM unnest(c.delivery_ids) AS earlier,
    LATERAL (SELECT resolved_by, settled_at FROM wakeline.deliveries
             WHERE id = earlier AND tenant = d.tenant LIMIT 1) e
    WHERE e.resolved_by IS NOT NULL AND e.settled_at > restore.at)) AS "is_in_doubt!";

-- name: lock
SELECT FROM wakeline.deliveries WHERE id = @id AND tenant = @tenant FOR NO KEY UPDATE;

-- name: recover
-- Stores a delivery that only a ledger remembered. It holds up no other.
INSERT INTO wakeline.deliveries AS d
  (tenant, host, conversation_id, id, members, ledger_id, owner_id, adapter, capability_revision,
   claimed_at, state, reason, doubted_at, term, has_own_turn)
VALUES (@tenant, @host, @conversation_id, @id, @members, @ledger_id, @owner_id, @adapter, @revision,
        least(@claimed_at, now()), 'unknown', 'restored', now(), wakeline.fresh_term(), @has_own_turn)
ON CONFLICT (id, tenant) DO UPDATE
SET members = CASE WHEN d.state = 'unknown' THEN d.members || excluded.members ELSE d.members END
WHERE d.host = excluded.host
RETURNING state;

-- name: outrank_lost_terms
-- What is open in a restored database may have had later owners, whose terms their hosts have stored.
UPDATE wakeline.deliveries SET term = wakeline.fresh_term()
WHERE holds_until IS NOT NULL OR state = 'unknown' OR turn_state IN ('queued', 'started');

-- name: hold_turns
-- A replica whose stream has ended keeps its turns for a lease from now.
UPDATE wakeline.deliveries d SET held_at = now()
FROM (SELECT id FROM wakeline.deliveries
      WHERE ${deliveries.has_open_turn} AND ${deliveries.owner} = @replica_id
      ORDER BY id OFFSET 0) own
WHERE wakeline.has_key(d.id, d.tenant, own.id, @tenant);

-- name: take_over
-- Gives each taker its host's open turns and unknown deliveries whose owners' leases have ended. The
-- taker must have been steady for a lease, so that an outage of the service ends nobody's. An owner
-- whose dispatcher has failed gets a lease in which to find another.
UPDATE wakeline.deliveries d SET owner_id = t.replica_id, term = d.term + 1, held_at = now()
FROM (SELECT a.* FROM unnest(@tenants::text[], @hosts::text[], @stream_ids::uuid[]) AS s (tenant, host, id),
      LATERAL (SELECT tenant, host, replica_id FROM wakeline.attachments
               WHERE host = s.host AND tenant = s.tenant AND id = s.id AND lease_ends_at > now()
                 AND steady_since < now() - @lease::interval OFFSET 0) a OFFSET 0) t,
LATERAL (
  SELECT id FROM (
    SELECT id, ${deliveries.owner} AS owner FROM wakeline.deliveries
    WHERE host = t.host AND tenant = t.tenant AND turn_state IN ('queued', 'started')
      AND claimed_at > now() - @age::interval
    UNION ALL
    SELECT id, ${deliveries.owner} FROM wakeline.deliveries
    WHERE host = t.host AND tenant = t.tenant AND state = 'unknown' OFFSET 0) open
  WHERE owner <> ALL(ARRAY(
    SELECT replica_id FROM wakeline.attachments
    WHERE host = t.host AND tenant = t.tenant AND lease_ends_at > now() - @lease::interval
      AND replica_id IS NOT NULL))
  LIMIT @most) orphan,
LATERAL (SELECT id FROM wakeline.deliveries
         WHERE id = orphan.id AND tenant = t.tenant
           AND (state = 'unknown' OR turn_state IN ('queued', 'started')) IS TRUE
           AND greatest(doubted_at, settled_at, held_at) < now() - @lease::interval
         FOR NO KEY UPDATE SKIP LOCKED) free
WHERE wakeline.has_key(d.id, d.tenant, free.id, t.tenant)
RETURNING d.tenant, d.host, d.id, d.term;

-- name: mark_followed
-- The lock orders this against an acceptance: either that sees the mark, or the caller's next statement
-- sees the conversation free.
UPDATE wakeline.deliveries d SET is_followed = true
FROM (SELECT o.id, o.tenant
      FROM unnest(@tenants::text[], @hosts::text[], @conversation_ids::text[]) AS k (tenant, host, id),
      LATERAL (SELECT id, tenant FROM wakeline.deliveries
               WHERE conversation_id = k.id AND host = k.host AND tenant = k.tenant
                 AND holds_until IS NOT NULL AND NOT is_followed OFFSET 0) o
      ORDER BY o.tenant, o.id OFFSET 0) open
WHERE wakeline.has_key(d.id, d.tenant, open.id, open.tenant);

-- name: lapse
-- Gives the claims whose leases have run out, and the unknown deliveries whose holds it has ended,
-- so that their conversations' later wakes may go ahead.
WITH overdue AS (
  SELECT tenant, host, conversation_id, id, state FROM wakeline.deliveries
  WHERE holds_until < now() LIMIT 1000 FOR NO KEY UPDATE SKIP LOCKED
), released AS (
  UPDATE wakeline.deliveries d SET holds_until = NULL FROM overdue o
  WHERE wakeline.has_key(d.id, d.tenant, o.id, o.tenant) AND o.state = 'unknown')
SELECT tenant, host, conversation_id, id, state = 'claimed' AS "is_claimed!" FROM overdue;

-- name: prune
DELETE FROM wakeline.deliveries d USING (
  SELECT id, tenant FROM wakeline.deliveries WHERE settled_at < now() - @age::interval
  ORDER BY settled_at LIMIT @most FOR UPDATE SKIP LOCKED) old
WHERE wakeline.has_key(d.id, d.tenant, old.id, old.tenant);

-- name: lock_with_members
-- A row for each member. The sort takes every delivery's lock before any member's.
SELECT d.tenant, d.id AS delivery_id, d.host, d.conversation_id, d.ledger_id, d.adapter,
       d.state AS delivery_state, d.reason AS delivery_reason, d.detail, d.turn_state, d.turn_detail,
       d.claimed_at, d.settled_at, d.is_followed, d.owner_id, d.term, d.awaits_begin, d.has_own_turn,
       c.id, c.state, c.reason, c.attempts_spent, c.owed_cancel, c.trace, c.record_only,
       c.pending_since, now() AS "now!"
FROM (SELECT d.*, unnest(d.members) AS member
      FROM (SELECT unnest(@tenants::text[]), unnest(@ids::uuid[])) AS wanted (tenant, id),
      LATERAL (SELECT * FROM wakeline.deliveries WHERE id = wanted.id AND tenant = wanted.tenant
               FOR NO KEY UPDATE) d
      ORDER BY member, d.tenant OFFSET 0) d,
LATERAL (SELECT * FROM wakeline.continuations WHERE id = d.member AND tenant = d.tenant
         FOR NO KEY UPDATE) c;

-- name: unknown
-- Those that a replica may be asked about. One that accepts will follow the turn, and only one that
-- holds its turns asks first whether it may.
SELECT id, conversation_id, ledger_id, claimed_at FROM wakeline.deliveries
WHERE host = @host AND tenant = @tenant AND state = 'unknown' AND id > @after
  AND (@replica_id::uuid IN (owner_id, ledger_id) OR term > 1 AND @holds_turns)
ORDER BY id LIMIT @most;

-- name: count_unknown
SELECT count(*) AS "unknown!" FROM wakeline.deliveries WHERE state = 'unknown';

-- name: claimed_for_replica
SELECT id FROM wakeline.deliveries
WHERE host = @host AND tenant = @tenant AND holds_until IS NOT NULL AND state = 'claimed'
  AND ${deliveries.owner} = @replica_id;

-- name: with_open_turns
SELECT id, conversation_id, ledger_id, claimed_at FROM wakeline.deliveries
WHERE ${deliveries.has_open_turn} AND claimed_at > now() - @age::interval
  AND ${deliveries.owner} = @replica_id AND term >= @least_term
ORDER BY claimed_at DESC LIMIT @most;

-- name: envelopes
SELECT cardinality(d.members) AS "members!", d.wording, c.id AS "id?", c.record_only AS "record_only?",
       j.job_id, j.label, j.command, j.folder, j.parent_id, j.news_kind, j.has_runner, j.created_at, j.started_at,
       j.ended_at, j.state, j.exit_code, j.signal, j.reason, j.detail, j.duration_ms, j.evidence
FROM (SELECT * FROM wakeline.deliveries WHERE id = @id AND tenant = @tenant LIMIT 1) d,
unnest(d.members) WITH ORDINALITY AS member (id, place),
LATERAL (SELECT * FROM wakeline.continuations WHERE id = member.id AND tenant = @tenant LIMIT 1) c,
LATERAL (SELECT * FROM wakeline.job_envelopes WHERE job_id = c.job_id AND tenant = @tenant LIMIT 1) j
ORDER BY member.place;
