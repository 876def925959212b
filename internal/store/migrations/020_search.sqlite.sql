-- +goose Up
-- One document for each position, so that the index gives matches in the order of time.
CREATE VIRTUAL TABLE search_receipts USING fts5 (words, content = '', contentless_delete = 1, detail = none, tokenize = "ascii tokenchars '_'");

-- The positions whose documents are out of date. The recorder renews many in one statement,
-- which costs a fraction of what a trigger would that wrote each to the index.
CREATE TABLE search_backlog (position BIGINT NOT NULL);
CREATE TRIGGER receipt_added AFTER INSERT ON receipts BEGIN INSERT INTO search_backlog VALUES (NEW.position); END;
CREATE TRIGGER receipt_changed AFTER UPDATE ON receipts BEGIN INSERT INTO search_backlog VALUES (NEW.position); END;
CREATE TRIGGER receipt_deleted AFTER DELETE ON receipts BEGIN INSERT INTO search_backlog VALUES (OLD.position); END;
