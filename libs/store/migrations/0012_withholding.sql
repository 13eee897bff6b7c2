-- A pending wake is withheld while its conversation waits for the result in a call, or while other
-- jobs of its group run. The claim decides that, so nothing has to be written when either ends.
ALTER TABLE wakeline.continuations
  ADD COLUMN deferred_until timestamptz,
  ADD COLUMN group_name text COLLATE "C",
  ADD COLUMN fail_fast boolean NOT NULL DEFAULT false,
  ADD COLUMN ends_group boolean NOT NULL DEFAULT false; -- it is to fail fast, and its job has failed

CREATE FUNCTION wakeline.group_hash(tenant text, host text, conversation_id text, group_name text)
  RETURNS bigint LANGUAGE sql IMMUTABLE
  RETURN hashtextextended(tenant || chr(1) || host || chr(1) || conversation_id || chr(1) || group_name, 0);

-- The stage is spelt in a way of its own, or a plan that was made for an empty table might read the
-- whole index of open wakes instead.
CREATE INDEX continuations_of_group ON wakeline.continuations
  (wakeline.group_hash(tenant, host, conversation_id, group_name), (stage || ''), ends_group, deferred_until)
  WHERE group_name IS NOT NULL AND (stage || '' = 'waiting' OR stage || '' = 'ready');

-- A group's wakes that are at one stage. It is inlined, and can use only that index.
CREATE FUNCTION wakeline.in_group(
  of_tenant text, of_host text, of_conversation text, of_group text, at_stage text)
  RETURNS SETOF wakeline.continuations LANGUAGE sql STABLE AS $$
  SELECT * FROM wakeline.continuations
  WHERE wakeline.group_hash(tenant, host, conversation_id, group_name)
        = wakeline.group_hash(of_tenant, of_host, of_conversation, of_group)
    AND group_name IS NOT NULL AND stage || '' = at_stage
    AND ((tenant, host, conversation_id, group_name) = (of_tenant, of_host, of_conversation, of_group)) IS TRUE
$$;

-- These two are not inlined, so that a wake with no group pays nothing for them.
CREATE FUNCTION wakeline.group_is_running(tenant text, host text, conversation_id text, group_name text)
  RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN (EXISTS (SELECT FROM wakeline.in_group($1, $2, $3, $4, 'waiting'))
          OR EXISTS (SELECT FROM wakeline.in_group($1, $2, $3, $4, 'ready') c
                     WHERE c.ends_group = ANY('{false, true}') AND c.deferred_until > now()))
    AND NOT EXISTS (SELECT FROM wakeline.in_group($1, $2, $3, $4, 'ready') c
                    WHERE c.ends_group AND (c.state = 'pending') IS TRUE
                      AND (c.deferred_until > now()) IS NOT TRUE);
END $$;

-- Whether a turn would leave out a due wake of one of its groups, because that is locked just now.
CREATE FUNCTION wakeline.splits_group(
  tenant text, host text, conversation_id text, group_names text[], members uuid[])
  RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN EXISTS (
    SELECT FROM unnest($4) AS g (name), wakeline.in_group($1, $2, $3, g.name, 'ready') c
    WHERE (c.state = 'pending' AND c.id <> ALL($5) AND c.due_at <= greatest(now(), c.pending_since)) IS TRUE
      AND (c.deferred_until > now()) IS NOT TRUE);
END $$;

-- Why a pending wake is withheld, or NULL if it is not.
CREATE FUNCTION wakeline.withheld_for(
  tenant text, host text, conversation_id text, group_name text, deferred_until timestamptz)
  RETURNS text LANGUAGE sql STABLE
  RETURN CASE WHEN deferred_until > now() THEN 'deferred'
              WHEN group_name IS NULL THEN NULL
              WHEN wakeline.group_is_running(tenant, host, conversation_id, group_name) THEN 'group' END;
