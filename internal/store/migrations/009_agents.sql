-- +goose Up
CREATE TABLE agent_tokens (
  name TEXT PRIMARY KEY,
  hash BYTEA NOT NULL UNIQUE,
  room TEXT NOT NULL,
  created_by TEXT NOT NULL,
  created BIGINT NOT NULL,
  used BIGINT NOT NULL
);

CREATE TABLE notes (
  room TEXT NOT NULL,
  name TEXT NOT NULL,
  body TEXT NOT NULL,
  saved BIGINT NOT NULL,
  PRIMARY KEY (room, name)
);
