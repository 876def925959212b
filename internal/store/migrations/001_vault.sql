-- +goose Up
-- One row: every sign-in, connection secret and signing key, as one age ciphertext.
CREATE TABLE vault (
  id BIGINT PRIMARY KEY,
  stamp TEXT NOT NULL,  -- changes with every write
  key_id TEXT NOT NULL, -- the fingerprint of the key that opens it
  sealed BYTEA
);

CREATE TABLE sign_in_uses (
  name TEXT NOT NULL,
  origin TEXT NOT NULL,
  used BIGINT NOT NULL,
  PRIMARY KEY (name, origin)
);

-- A room's cookies and storage, as an age ciphertext. Clearing leaves the row, so that a run
-- which began earlier cannot put them back.
CREATE TABLE kept_rooms (
  room TEXT PRIMARY KEY,
  sealed BYTEA,
  saved BIGINT NOT NULL,
  clears BIGINT NOT NULL
);
