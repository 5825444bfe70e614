-- The version of the fold that made `status` and the items. One of another version is made again when it is opened.
ALTER TABLE conversations ADD COLUMN fold_version INTEGER NOT NULL DEFAULT 1;

CREATE INDEX events_showing ON events (conversation, seq)
    WHERE type IN ('tool.completed', 'turn.started', 'turn.steered');
