-- +goose Up
-- "position" is a start time in Unix microseconds: calls come faster than one a millisecond.
CREATE TABLE recorded_runs (
  id TEXT PRIMARY KEY,
  position BIGINT NOT NULL,
  ended BIGINT NOT NULL,
  room TEXT NOT NULL,
  door TEXT NOT NULL,
  person TEXT NOT NULL,
  job TEXT NOT NULL,
  state TEXT NOT NULL
);
CREATE INDEX recorded_runs_by_position ON recorded_runs (position, id);
CREATE INDEX recorded_runs_by_room ON recorded_runs (room, position, id);
CREATE INDEX recorded_runs_by_job ON recorded_runs (job, position, id);

CREATE TABLE receipts (
  id TEXT PRIMARY KEY,
  position BIGINT NOT NULL,
  size BIGINT NOT NULL,
  run TEXT NOT NULL,
  room TEXT NOT NULL,
  person TEXT NOT NULL,
  connection TEXT NOT NULL,
  status TEXT NOT NULL,
  attention BIGINT NOT NULL,
  body TEXT NOT NULL -- the whole receipt as JSON; last, so that filters never read it
);
CREATE INDEX receipts_by_position ON receipts (position, id, size);
CREATE INDEX receipts_by_run ON receipts (run, position, id);
-- Each of these ends with the other filters' columns, so that a row is read only if it matches them all.
CREATE INDEX receipts_by_room ON receipts (room, position, id, person, connection, status, attention);
CREATE INDEX receipts_by_person ON receipts (person, position, id, room, connection, status, attention);
CREATE INDEX receipts_by_connection ON receipts (connection, position, id, room, person, status, attention);
CREATE INDEX receipts_by_status ON receipts (status, position, id, room, person, connection, attention);
CREATE INDEX receipts_needing_attention ON receipts (position, id, room, person, connection, status) WHERE attention = 1;

CREATE TABLE recorded_pictures (
  id TEXT PRIMARY KEY,
  position BIGINT NOT NULL,
  size BIGINT NOT NULL,
  run TEXT NOT NULL,
  jpeg BYTEA NOT NULL
);
CREATE INDEX recorded_pictures_by_position ON recorded_pictures (position, size);
CREATE INDEX recorded_pictures_by_run ON recorded_pictures (run, position);
