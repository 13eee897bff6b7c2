-- A conversation's pause, budget and successor. The dispatcher changes it under `lock`, and
-- session-health only by `pause_for_close`.

-- part: is_paused
-- Of the wake `c`.
EXISTS (SELECT FROM wakeline.conversations v
        WHERE v.id = c.conversation_id AND v.host = c.host AND v.tenant = c.tenant
          AND v.paused_at IS NOT NULL OFFSET 0)

-- name: lock
-- It makes the rows that are missing. Callers order the keys.
INSERT INTO wakeline.conversations (tenant, host, id)
SELECT * FROM unnest(@tenants::text[], @hosts::text[], @ids::text[])
ON CONFLICT (id, host, tenant) DO UPDATE SET updated_at = now();

-- name: pause
UPDATE wakeline.conversations SET paused_at = now(), paused_by = @by
WHERE id = @id AND host = @host AND tenant = @tenant AND (paused_at IS NULL) IS TRUE;

-- name: pause_for_close
-- Or its next wake would undo a forced close.
INSERT INTO wakeline.conversations AS v (tenant, host, id, paused_at, paused_by)
VALUES (@tenant, @host, @id, now(), @by)
ON CONFLICT (id, host, tenant) DO UPDATE
SET paused_at = now(), paused_by = @by, updated_at = now()
WHERE v.successor_id IS NULL AND v.paused_at IS NULL;

-- name: resume
UPDATE wakeline.conversations SET paused_at = NULL, budget_from = now(), inherited_turns = '{}'
WHERE id = @id AND host = @host AND tenant = @tenant;

-- name: reset
UPDATE wakeline.conversations SET reset_at = now() WHERE id = @id AND host = @host AND tenant = @tenant;

-- name: succeed
-- The successor loses any successor of its own, so no chain of them can close.
WITH succeeded AS (
  UPDATE wakeline.conversations
  SET successor_id = @successor_id, paused_at = NULL, budget_from = now(), inherited_turns = '{}'
  WHERE id = @id AND host = @host AND tenant = @tenant)
UPDATE wakeline.conversations
SET successor_id = NULL, paused_at = coalesce(paused_at, @paused_at),
    paused_by = CASE WHEN paused_at IS NULL THEN @paused_by ELSE paused_by END,
    inherited_turns = ARRAY(SELECT at FROM unnest(inherited_turns || @turns::timestamptz[]) at
                            WHERE at > now() - interval '24 hours')
WHERE id = @successor_id AND host = @host AND tenant = @tenant;

-- name: prune
DELETE FROM wakeline.conversations v USING (
  SELECT id, host, tenant FROM wakeline.conversations
  WHERE paused_at IS NULL AND updated_at < now() - @age::interval
  ORDER BY updated_at LIMIT @most FOR UPDATE SKIP LOCKED) old
WHERE (v.id, v.host, v.tenant) = (old.id, old.host, old.tenant);

-- name: find
-- The last character of Unicode sorts after any that could follow the prefix.
SELECT host, id FROM wakeline.conversations
WHERE id >= @prefix AND id < @prefix || chr(1114111) AND (tenant = @tenant) IS TRUE
  AND (paused_at IS NOT NULL OR successor_id IS NOT NULL) IS TRUE
ORDER BY id, host LIMIT @most;

-- name: gates
SELECT g.paused_at, g.successor_id, g.turns AS "turns!", now() AS "now!",
       (SELECT paused_by FROM wakeline.conversations
        WHERE id = k.id AND host = k.host AND tenant = k.tenant AND g.paused_at IS NOT NULL) AS paused_by,
       NOT EXISTS (SELECT FROM wakeline.attachments
                   WHERE host = k.host AND tenant = k.tenant AND lease_ends_at > now() OFFSET 0) AS "host_offline!"
FROM unnest(@tenants::text[], @hosts::text[], @ids::text[]) WITH ORDINALITY AS k (tenant, host, id, n),
LATERAL wakeline.gate(k.tenant, k.host, k.id, @most_turns) g
ORDER BY n;
