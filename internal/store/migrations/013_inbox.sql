-- +goose Up
ALTER TABLE recorded_runs ADD COLUMN client TEXT NOT NULL DEFAULT '';
ALTER TABLE recorded_runs ADD COLUMN first_page TEXT NOT NULL DEFAULT '';

ALTER TABLE receipts ADD COLUMN approver TEXT NOT NULL DEFAULT '';
-- What a search finds it by, with a space around each word. Empty until the recorder has read an older receipt.
ALTER TABLE receipts ADD COLUMN words TEXT NOT NULL DEFAULT '';
CREATE INDEX receipts_by_approver ON receipts (approver, position, id) WHERE approver <> '';
CREATE INDEX receipts_without_words ON receipts (position) WHERE words = '';

-- An agent's token ends with the person who made it.
DELETE FROM agent_tokens WHERE created_by NOT IN (SELECT name FROM people);
