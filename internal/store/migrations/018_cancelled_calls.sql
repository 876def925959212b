-- +goose Up
-- 1 while the call that raised a pending card is cancelled, and no other waits for it.
ALTER TABLE cards ADD COLUMN cancelled BIGINT NOT NULL DEFAULT 0;
