-- In lower case, whatever the database's locale: for the Latin, Greek and Cyrillic letters of Europe.
CREATE FUNCTION wakeline.folded(words text) RETURNS text LANGUAGE sql IMMUTABLE
  RETURN CASE WHEN octet_length(words) = length(words) THEN lower(words COLLATE "C")
    ELSE translate(lower(words COLLATE "C"),
      'ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÐÑÒÓÔÕÖØÙÚÛÜÝÞĀĂĄĆĈĊČĎĐĒĔĖĘĚĜĞĠĢĤĦĨĪĬĮĲĴĶĹĻĽĿŁŃŅ'
      'ŇŊŌŎŐŒŔŖŘŚŜŞŠŢŤŦŨŪŬŮŰŲŴŶŸŹŻŽȘȚΆΈΉΊΌΎΏΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩΪΫЀ'
      'ЁЂЃЄЅІЇЈЉЊЋЌЍЎЏАБВГДЕЖЗИЙКЛМНОПРСТУФХЦЧШЩЪЫЬЭЮЯҐ',
      'àáâãäåæçèéêëìíîïðñòóôõöøùúûüýþāăąćĉċčďđēĕėęěĝğġģĥħĩīĭįĳĵķĺļľŀłńņ'
      'ňŋōŏőœŕŗřśŝşšţťŧũūŭůűųŵŷÿźżžșțάέήίόύώαβγδεζηθικλμνξοπρστυφχψωϊϋѐ'
      'ёђѓєѕіїјљњћќѝўџабвгдежзийклмнопрстуфхцчшщъыьэюяґ') END;

-- A job with no label goes by its command.
CREATE FUNCTION wakeline.job_name(label text, command text) RETURNS text LANGUAGE sql IMMUTABLE
  RETURN wakeline.folded(CASE label WHEN '' THEN left(command, 256) ELSE label END);

-- What a job is found by, besides its label: the start of its command, and its key as it was given.
CREATE FUNCTION wakeline.other_names(command text, key text, id uuid) RETURNS text LANGUAGE sql IMMUTABLE
  RETURN wakeline.folded(left(command, 256) || E'\n' || CASE WHEN key = id::text THEN ''
    WHEN key ~ '@[0-9a-f]{32}$' THEN left(key, -33) ELSE key END);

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

-- When its turn was last reported in another state.
ALTER TABLE wakeline.deliveries ADD COLUMN turn_changed_at timestamptz;
CREATE INDEX deliveries_with_troubled_turns
  ON wakeline.deliveries ((tenant || ' ' || turn_state), coalesce(turn_changed_at, claimed_at))
  WHERE turn_state IN ('queued', 'errored');
