-- +goose Up
CREATE INDEX receipts_by_words ON receipts USING GIN (string_to_array(words, ' '));
