-- +goose Up
CREATE TABLE people (
  name TEXT PRIMARY KEY,
  role TEXT NOT NULL,
  password TEXT NOT NULL, -- argon2id, in PHC format
  created BIGINT NOT NULL
);

CREATE TABLE people_tokens (
  hash TEXT PRIMARY KEY,  -- SHA-256 of the token
  person TEXT NOT NULL REFERENCES people (name) ON DELETE CASCADE,
  kind TEXT NOT NULL,     -- browser, device, api or metrics
  key_hash TEXT NOT NULL, -- SHA-256 of a browser's page key
  expires BIGINT NOT NULL
);
CREATE INDEX people_tokens_by_person ON people_tokens (person);
