-- +goose Up
CREATE TABLE audit_entries (
  seq BIGINT PRIMARY KEY,
  line TEXT NOT NULL -- exactly as it is exported
);

CREATE TABLE audit_checkpoints (
  seq BIGINT PRIMARY KEY,
  signed TEXT NOT NULL
);

-- One row. Every writer locks it, so that daemons on one database extend one chain.
CREATE TABLE audit_head (
  id BIGINT PRIMARY KEY CHECK (id = 1),
  public_key TEXT NOT NULL,
  signed TEXT NOT NULL
);

-- The daemons that may hold entries of reads in memory. One that ends properly takes itself out.
CREATE TABLE audit_daemons (
  daemon BIGINT PRIMARY KEY
);
