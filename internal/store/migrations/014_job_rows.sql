-- +goose Up
-- How far each row of a job's loops has come. A run's outermost steps are a row too.
CREATE TABLE job_rows (
  job TEXT NOT NULL,
  digest TEXT NOT NULL,
  parent TEXT NOT NULL DEFAULT '',
  siblings TEXT NOT NULL DEFAULT '', -- the same for the rows of one loop
  run TEXT NOT NULL DEFAULT '',      -- that last took it up
  label TEXT NOT NULL DEFAULT '',
  lasts BIGINT NOT NULL,             -- beyond its run
  state TEXT NOT NULL,
  cards TEXT NOT NULL,               -- whose end would change it, with spaces between them
  due BIGINT NOT NULL DEFAULT 0,     -- an answer lets it go on
  changed BIGINT NOT NULL DEFAULT 0,
  version BIGINT NOT NULL DEFAULT 0,
  record TEXT NOT NULL,
  PRIMARY KEY (job, digest)
);
CREATE INDEX job_rows_watched ON job_rows (job) WHERE cards <> '' OR due = 1;
CREATE INDEX job_rows_by_loop ON job_rows (job, siblings, state);
CREATE INDEX job_rows_in_doubt ON job_rows (job) WHERE state = 'unknown';
CREATE INDEX job_rows_by_run ON job_rows (job, lasts, run);

INSERT INTO job_rows (job, digest, lasts, state, cards, record)
  SELECT job, digest, 1, 'through', '', '{"ended":true}' FROM job_rows_done WHERE card = '';
INSERT INTO job_rows (job, digest, lasts, state, cards, record)
  SELECT job, digest, 1, 'waiting', string_agg(card, ' '),
    '{"ended":true,"steps":{' || string_agg('"' || card || '":{"state":"waiting","tool":"A step","card":"' || card || '"}', ',') || '}}'
  FROM job_rows_done GROUP BY job, digest HAVING MIN(card) <> '';
DROP TABLE job_rows_done;

-- How many rows each outermost loop had in its last run.
CREATE TABLE job_loops (
  job TEXT NOT NULL,
  step TEXT NOT NULL,
  found BIGINT NOT NULL,
  PRIMARY KEY (job, step)
);

-- The run whose answered cards this one goes on with.
ALTER TABLE job_runs ADD COLUMN follows TEXT NOT NULL DEFAULT '';
ALTER TABLE job_runs ADD COLUMN attended BIGINT NOT NULL DEFAULT 0;
ALTER TABLE job_runs ADD COLUMN skipped BIGINT NOT NULL DEFAULT 0; -- steps that left no card
ALTER TABLE job_runs ADD COLUMN went_on BIGINT NOT NULL DEFAULT 0; -- it reached its end without some steps
ALTER TABLE job_runs ADD COLUMN cards TEXT NOT NULL DEFAULT '';     -- that it left, until they have ended
CREATE INDEX job_runs_with_cards ON job_runs (id) WHERE cards <> '';
CREATE INDEX job_runs_by_recording ON job_runs (run);

-- The permits that belay.yaml has given. One that is here and not among the grants was revoked.
CREATE TABLE permits_given (
  scope TEXT PRIMARY KEY
);
