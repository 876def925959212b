-- +goose Up
ALTER TABLE recorded_runs ADD COLUMN confined BIGINT NOT NULL DEFAULT 0;

-- One row for each home that uses this database.
CREATE TABLE accepted_settings (
  home TEXT PRIMARY KEY,
  accepted BIGINT NOT NULL, -- the number of the last acceptance that was made in this home
  follows BIGINT NOT NULL,  -- and of the one that its settings start from
  body TEXT NOT NULL
);
