-- +goose Up
-- What a blocked host would need: 'asset' or 'site'.
ALTER TABLE blocked_assets ADD COLUMN access TEXT NOT NULL DEFAULT 'asset';
