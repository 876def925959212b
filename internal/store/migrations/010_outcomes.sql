-- +goose Up
-- A keyed fingerprint that is equal for two payments that look the same.
ALTER TABLE cards ADD COLUMN same TEXT NOT NULL DEFAULT '';
ALTER TABLE cards ADD COLUMN in_page BIGINT NOT NULL DEFAULT 0;
CREATE INDEX cards_by_same ON cards (same) WHERE same <> '';

-- Each changing request that left a browser. It is stored before it leaves, as unknown.
CREATE TABLE sent_requests (
  id TEXT PRIMARY KEY,
  card TEXT NOT NULL, -- empty if none covered it
  receipt TEXT NOT NULL,
  run TEXT NOT NULL,
  same TEXT NOT NULL,
  created BIGINT NOT NULL,
  ended TEXT NOT NULL,
  entry TEXT NOT NULL, -- how the audit entry of its answer begins
  answer TEXT NOT NULL,
  request TEXT NOT NULL
);
CREATE INDEX sent_by_card ON sent_requests (card);
CREATE INDEX sent_by_receipt ON sent_requests (receipt);
CREATE INDEX sent_by_run ON sent_requests (run);
CREATE INDEX sent_by_same ON sent_requests (same) WHERE same <> '';

-- The last error of each rule that could not be evaluated.
CREATE TABLE rule_failures (
  id TEXT PRIMARY KEY,
  body TEXT NOT NULL
);
