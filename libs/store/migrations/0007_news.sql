-- None of this reads or rewrites a table: constant defaults are kept in the catalogue.
ALTER TABLE wakeline.jobs
  ADD COLUMN folder    text NOT NULL DEFAULT '',
  -- Set for a job that is news of another. Its key is made of the two, and so finds it.
  ADD COLUMN parent_id uuid,
  ADD COLUMN news_kind text COLLATE "C",
  -- The news that came while it ran. Most jobs have none, and so need no look-up.
  ADD COLUMN check_ins uuid[] NOT NULL DEFAULT '{}';

ALTER TABLE wakeline.runners ADD COLUMN disposable boolean NOT NULL DEFAULT false;

-- All that the dispatcher sees of a job.
CREATE VIEW wakeline.job_envelopes AS
  SELECT j.tenant, j.id AS job_id, j.label, j.command, j.folder, j.parent_id, j.news_kind,
         j.runner_id IS NOT NULL AS has_runner, j.created_at, j.started_at, j.ended_at,
         j.state, j.exit_code, j.signal, j.reason, j.detail, j.duration_ms,
         (SELECT e.evidence FROM wakeline.job_evidence e
          WHERE e.job_id = j.id AND e.tenant = j.tenant) AS evidence
  FROM wakeline.jobs j;

ALTER TABLE wakeline.conversations ADD COLUMN reset_at timestamptz;

-- All that job-events sees of a conversation.
CREATE VIEW wakeline.conversation_resets AS
  SELECT tenant, host, id, reset_at FROM wakeline.conversations;
