-- What a job is found by, besides its label: the start of its command, and its key as it was given.
CREATE FUNCTION wakeline.other_names(command text, key text, id uuid) RETURNS text LANGUAGE sql IMMUTABLE
  RETURN lower((left(command, 256) || E'\n' || CASE WHEN key = id::text THEN ''
    WHEN key ~ '@[0-9a-f]{32}$' THEN left(key, -33) ELSE key END) COLLATE "default");

-- The names of a tenant's jobs in one span of time, each once and on a line of its own. A search reads
-- these, and then only the jobs of the spans that have its words. They are written in the background, so
-- a job pays nothing for them, as it would for an index of trigrams, and no extension is needed.
CREATE TABLE wakeline.job_names (
  since   timestamptz NOT NULL, -- it has the jobs that were created after this,
  until   timestamptz NOT NULL, -- and no later than this
  tenant  text COLLATE "C" NOT NULL,
  labels  text NOT NULL,
  others  text NOT NULL,
  folders text NOT NULL,        -- each ends in a slash
  PRIMARY KEY (tenant, since)
);
ALTER TABLE wakeline.job_names ALTER COLUMN labels SET STORAGE EXTERNAL,
  ALTER COLUMN others SET STORAGE EXTERNAL, ALTER COLUMN folders SET STORAGE EXTERNAL;
CREATE INDEX job_names_by_age ON wakeline.job_names (until);

CREATE FUNCTION wakeline.trace_id(trace text) RETURNS text LANGUAGE sql IMMUTABLE RETURN substr(trace, 4, 32);
CREATE INDEX jobs_of_trace ON wakeline.jobs (hashtext(wakeline.trace_id(trace))) WHERE trace IS NOT NULL;
CREATE INDEX continuations_of_trace ON wakeline.continuations (hashtext(wakeline.trace_id(trace)))
  WHERE trace IS NOT NULL;

CREATE INDEX deliveries_with_troubled_turns ON wakeline.deliveries ((tenant || ' ' || turn_state), claimed_at)
  WHERE turn_state IN ('queued', 'errored');
