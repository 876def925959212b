-- +goose Up
-- What came of each connection's latest contact with its service.
CREATE TABLE connection_results (
  connection TEXT PRIMARY KEY,
  settings TEXT NOT NULL, -- a digest: a result says nothing of other settings
  state TEXT NOT NULL,
  problem TEXT NOT NULL,
  at BIGINT NOT NULL
);

INSERT INTO connection_results (connection, settings, state, problem, at)
SELECT connection, '', event, detail, at FROM connection_events AS latest
WHERE event = 'revoked' AND position = (SELECT MAX(position) FROM connection_events WHERE connection = latest.connection);
