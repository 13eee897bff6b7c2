-- The copy of a job's log. It is written before the job's end, in a transaction of its own, and no
-- step of a wake reads it.
CREATE TABLE wakeline.job_logs (
  job_id     uuid NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now(),
  tenant     text COLLATE "C" NOT NULL,
  log        bytea NOT NULL, -- length-delimited wakeline.v1.LogPiece messages, compressed by zlib
  PRIMARY KEY (job_id, tenant),
  FOREIGN KEY (job_id, tenant) REFERENCES wakeline.jobs ON DELETE CASCADE
);
ALTER TABLE wakeline.job_logs ALTER COLUMN log SET STORAGE EXTERNAL;

-- What each tenant's logs take. The row's lock keeps two replicas from both taking the last room.
CREATE TABLE wakeline.log_usage (
  tenant text COLLATE "C" PRIMARY KEY,
  bytes  bigint NOT NULL
) WITH (fillfactor = 50);

CREATE FUNCTION wakeline.count_log() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO wakeline.log_usage AS u
  VALUES (coalesce(NEW.tenant, OLD.tenant),
          coalesce(octet_length(NEW.log), 0) - coalesce(octet_length(OLD.log), 0))
  ON CONFLICT (tenant) DO UPDATE SET bytes = u.bytes + excluded.bytes;
  RETURN NULL;
END $$;

CREATE TRIGGER logs_are_counted AFTER INSERT OR UPDATE OR DELETE ON wakeline.job_logs
  FOR EACH ROW EXECUTE FUNCTION wakeline.count_log();

ALTER TABLE wakeline.quotas ADD COLUMN log_mib integer CHECK (log_mib >= 0);

-- A check-in's detail is a line of its job's output, so a purge may empty it, and change nothing else.
CREATE FUNCTION wakeline.refuse_all_but_a_purge() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF OLD.news_kind IN ('ready', 'quiet') AND to_jsonb(NEW) = to_jsonb(OLD) || '{"detail": ""}' THEN
    RETURN NULL;
  END IF;
  RAISE integrity_constraint_violation USING MESSAGE = 'a job''s outcome is final';
END $$;

DROP TRIGGER outcome_is_final ON wakeline.jobs;
CREATE TRIGGER outcome_is_final AFTER UPDATE ON wakeline.jobs
  FOR EACH ROW WHEN (OLD.ended_at IS NOT NULL) EXECUTE FUNCTION wakeline.refuse_all_but_a_purge();
