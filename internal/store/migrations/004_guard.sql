-- +goose Up
CREATE TABLE cards (
  id TEXT PRIMARY KEY,
  state TEXT NOT NULL,
  daemon BIGINT NOT NULL, -- who holds its action; 0 while any daemon can describe it again
  run TEXT NOT NULL,
  room TEXT NOT NULL,
  digest TEXT NOT NULL,
  call_key TEXT NOT NULL, -- set while the same call, from any run, may collect its result
  background BIGINT NOT NULL,
  created BIGINT NOT NULL,
  expires BIGINT NOT NULL,
  signature TEXT NOT NULL,
  decided BIGINT NOT NULL DEFAULT 0,
  seen BIGINT NOT NULL DEFAULT 0,
  answer TEXT NOT NULL DEFAULT '{}',
  outcome TEXT NOT NULL DEFAULT '{}',
  terms TEXT NOT NULL -- what the signature covers
);
CREATE INDEX cards_by_state ON cards (state, id);
CREATE INDEX cards_by_run ON cards (run, id);
CREATE INDEX cards_by_call ON cards (call_key);
CREATE INDEX cards_by_digest ON cards (digest);
CREATE UNIQUE INDEX cards_kept_once ON cards (digest) WHERE daemon = 0 AND state = 'pending';

CREATE TABLE card_pictures (
  card TEXT PRIMARY KEY,
  taken BIGINT NOT NULL,
  jpeg BYTEA NOT NULL
);

-- One row. Its version rises with each change of a grant, a switch or a rule.
CREATE TABLE guard_state (
  id BIGINT PRIMARY KEY,
  version BIGINT NOT NULL,
  watched BIGINT NOT NULL
);
INSERT INTO guard_state (id, version, watched) VALUES (1, 0, 0);

CREATE TABLE grants (
  id TEXT PRIMARY KEY,
  scope TEXT NOT NULL UNIQUE,
  last_used BIGINT NOT NULL,
  body TEXT NOT NULL
);

CREATE TABLE offers (
  id TEXT PRIMARY KEY, -- the scope of the grant that it would give
  approvals BIGINT NOT NULL,
  never BIGINT NOT NULL,
  body TEXT NOT NULL
);

CREATE TABLE switches (
  id TEXT PRIMARY KEY,
  body TEXT NOT NULL
);

CREATE TABLE rules (
  id TEXT PRIMARY KEY,
  body TEXT NOT NULL
);

CREATE TABLE blocked_assets (
  id TEXT PRIMARY KEY,
  room TEXT NOT NULL,
  site TEXT NOT NULL,
  asset TEXT NOT NULL,
  times BIGINT NOT NULL,
  last_seen BIGINT NOT NULL,
  dismissed BIGINT NOT NULL DEFAULT 0
);

-- The runs and questions of each daemon, for the others on the same database to show.
CREATE TABLE daemon_items (
  id TEXT PRIMARY KEY,
  kind TEXT NOT NULL,
  daemon BIGINT NOT NULL,
  body TEXT NOT NULL
);

-- What a person asked of one daemon, on its way to the daemon that holds the run.
CREATE TABLE daemon_errands (
  id TEXT PRIMARY KEY,
  daemon BIGINT NOT NULL,
  body TEXT NOT NULL,
  signature TEXT NOT NULL,
  taken BIGINT NOT NULL DEFAULT 0,
  reply TEXT NOT NULL DEFAULT ''
);
