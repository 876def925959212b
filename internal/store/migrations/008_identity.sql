-- +goose Up
-- One row. A restore or a move changes it, which stops the writes of all who opened the database before.
CREATE TABLE store_identity (
  generation BIGINT NOT NULL,
  moved_to TEXT NOT NULL -- a Postgres URL, once a SQLite database has moved there
);
INSERT INTO store_identity VALUES (1, '');
