-- +goose Up
CREATE TABLE job_schedules (
  job TEXT PRIMARY KEY,
  spec TEXT NOT NULL,       -- the schedule and zone that "next" comes from
  next BIGINT NOT NULL,     -- 0 without a schedule
  reckoned BIGINT NOT NULL, -- when "next" was worked out
  paused_by TEXT NOT NULL
);

-- The truth about runs. River only hands their ids to daemons, and may do so more than once.
CREATE TABLE job_runs (
  id TEXT PRIMARY KEY,
  job TEXT NOT NULL,
  cause TEXT NOT NULL,
  state TEXT NOT NULL,
  queued BIGINT NOT NULL,
  started BIGINT NOT NULL DEFAULT 0,
  ended BIGINT NOT NULL DEFAULT 0,
  daemon BIGINT NOT NULL DEFAULT 0,
  run TEXT NOT NULL DEFAULT '',
  stopped_by TEXT NOT NULL DEFAULT '',
  overlaps_left_out BIGINT NOT NULL DEFAULT 0,
  summary TEXT NOT NULL DEFAULT '',
  input_tokens BIGINT NOT NULL DEFAULT 0,
  output_tokens BIGINT NOT NULL DEFAULT 0,
  cost TEXT NOT NULL DEFAULT '0'
);
CREATE UNIQUE INDEX job_runs_never_overlap ON job_runs (job) WHERE ended = 0;
CREATE INDEX job_runs_by_job ON job_runs (job, id);

-- The rows that a loop with once_per has dealt with.
CREATE TABLE job_rows_done (
  job TEXT NOT NULL,
  digest TEXT NOT NULL,
  card TEXT NOT NULL, -- empty if for good; otherwise only until this card ends with nothing done
  PRIMARY KEY (job, digest, card)
);
CREATE INDEX job_rows_on_cards ON job_rows_done (card) WHERE card <> '';

-- How each receiver's last notification went.
CREATE TABLE notification_results (
  receiver TEXT PRIMARY KEY,
  tried BIGINT NOT NULL,
  problem TEXT NOT NULL
);
