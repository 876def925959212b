-- +goose Up
CREATE TABLE connection_events (
  connection TEXT NOT NULL,
  position BIGINT NOT NULL,
  event TEXT NOT NULL,
  actor TEXT NOT NULL,
  detail TEXT NOT NULL,
  at BIGINT NOT NULL,
  PRIMARY KEY (connection, position)
);

-- Each approved change to QuickBooks, stored before anything is sent.
CREATE TABLE quickbooks_writes (
  id TEXT PRIMARY KEY,
  connection TEXT NOT NULL,
  digest TEXT NOT NULL,
  state TEXT NOT NULL,
  journal TEXT NOT NULL,
  told BIGINT NOT NULL, -- 1 once its card is known to show the last word
  updated BIGINT NOT NULL
);
CREATE INDEX quickbooks_writes_told ON quickbooks_writes (connection, told, updated);
CREATE INDEX quickbooks_writes_digest ON quickbooks_writes (digest);

-- One row for each distinct message that was drafted or sent. A sent one's text is not kept.
CREATE TABLE email_drafts (
  connection TEXT NOT NULL,
  id TEXT NOT NULL,
  message TEXT NOT NULL,
  state TEXT NOT NULL,
  note TEXT NOT NULL,
  tries BIGINT NOT NULL, -- how often it was, or may have been, sent
  updated BIGINT NOT NULL,
  PRIMARY KEY (connection, id)
);
CREATE INDEX email_drafts_state ON email_drafts (connection, state, updated);

CREATE TABLE mcp_marks (
  connection TEXT NOT NULL,
  tool TEXT NOT NULL,
  version TEXT NOT NULL,
  mark TEXT NOT NULL,
  PRIMARY KEY (connection, tool)
);
