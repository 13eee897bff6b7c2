-- Tenants' tokens. job-events writes them, and every service reads the live ones.

-- part: columns
tenant, id, name, scopes, hosts, job_id, parent_id, created_by, created_at, expires_at, revoked_at

-- name: lock_maker
-- So a revocation either finds what this token makes, or comes first.
SELECT makers, expires_at FROM wakeline.tokens
WHERE id = @id AND tenant = @tenant AND (revoked_at IS NULL) IS TRUE FOR SHARE;

-- name: count_children
SELECT count(*) AS "living!" FROM wakeline.tokens WHERE parent_id = @parent_id AND expires_at > now();

-- name: count_made_by
SELECT count(*) AS "living!" FROM wakeline.tokens
WHERE tenant || '' = @tenant AND (created_by = @name AND expires_at > now()) IS TRUE;

-- name: insert
INSERT INTO wakeline.tokens
  (tenant, id, hash, name, scopes, hosts, job_id, parent_id, makers, created_by, expires_at)
VALUES (@tenant, @id, @hash, @name, @scopes, @hosts, @job_id, @parent_id, @makers, @created_by,
        least(now() + @life::interval, @latest_expiry))
RETURNING ${tokens.columns};

-- name: redeem
-- Puts a new secret's hash in a code's place, so that only one caller can ever find it.
UPDATE wakeline.tokens SET hash = @new_hash
WHERE hash = @code_hash AND created_at > now() - @code_life::interval;

-- name: revoke
-- With a parent, only that token or one of its children is found.
WITH revoked AS (
  UPDATE wakeline.tokens SET revoked_at = coalesce(revoked_at, now())
  WHERE id = @id AND tenant = @tenant
    AND (@parent_id::uuid IS NULL OR @parent_id IN (id, parent_id)) IS TRUE
  RETURNING *
), children AS (
  UPDATE wakeline.tokens c SET revoked_at = now() FROM revoked r
  WHERE c.parent_id = r.id AND c.expires_at > now() AND c.revoked_at IS NULL
    AND (c.tenant = r.tenant) IS TRUE)
SELECT ${tokens.columns} FROM revoked;

-- part: is_living_descendant
tenant || '' = @tenant
  AND (@id = ANY(makers) AND revoked_at IS NULL AND coalesce(expires_at > now(), true)) IS TRUE

-- name: count_descendants
SELECT count(*) AS "living!" FROM wakeline.tokens WHERE ${tokens.is_living_descendant};

-- name: descendants
SELECT ${tokens.columns} FROM wakeline.tokens WHERE ${tokens.is_living_descendant}
ORDER BY wakeline.place(created_at, id) DESC LIMIT @most;

-- name: revoke_descendants
UPDATE wakeline.tokens SET revoked_at = now() WHERE ${tokens.is_living_descendant};

-- name: delete_of_tenant
DELETE FROM wakeline.tokens WHERE tenant || '' = @tenant;

-- name: revoke_all_but
-- Gives the starts of ids to keep that do not name one live token. Then it has revoked nothing.
WITH missing AS (
  SELECT kept FROM unnest(@kept::text[]) AS kept
  WHERE (SELECT count(*) FROM wakeline.live_tokens WHERE starts_with(replace(id::text, '-', ''), kept)) <> 1
), revoked AS (
  UPDATE wakeline.tokens SET revoked_at = now()
  WHERE revoked_at IS NULL AND NOT replace(id::text, '-', '') ^@ ANY(@kept) AND NOT EXISTS (SELECT FROM missing)
  RETURNING id)
SELECT ARRAY(SELECT kept FROM missing) AS "missing!", (SELECT count(*) FROM revoked) AS "revoked!";

-- name: prune
DELETE FROM wakeline.tokens t
USING (SELECT id, tenant FROM wakeline.tokens
       WHERE least(expires_at, revoked_at) < now() - @age::interval
       LIMIT @most FOR UPDATE SKIP LOCKED) old
WHERE wakeline.has_key(t.id, t.tenant, old.id, old.tenant);

-- name: list
SELECT ${tokens.columns} FROM wakeline.tokens
WHERE tenant || '' = @tenant AND (id BETWEEN @first_id AND @last_id) IS TRUE
  AND wakeline.place(created_at, id) < wakeline.place(@before_time, @before_id)
ORDER BY wakeline.place(created_at, id) DESC LIMIT @most;

-- name: find_live
SELECT t.hash AS "hash!", t.tenant AS "tenant!", t.id AS "id!", t.name AS "name!",
       t.scopes AS "scopes!", t.hosts AS "hosts!", t.job_id, t.parent_id,
       t.open_jobs, t.open_wakes, t.open_calls
FROM unnest(@hashes::bytea[]) AS wanted,
LATERAL (SELECT * FROM wakeline.live_tokens WHERE hash = wanted LIMIT 1) t;
