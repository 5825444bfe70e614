-- The version of the fold that made `status` and the items. One of another version is made again when it is opened.
ALTER TABLE conversations ADD COLUMN fold_version INTEGER NOT NULL DEFAULT 1;

CREATE INDEX events_showing ON events (conversation, seq)
    WHERE type IN ('tool.completed', 'turn.started', 'turn.steered');

-- Files as they were before and after a change, each once. `size` includes the row itself.
CREATE TABLE contents (
    key INTEGER PRIMARY KEY,
    digest TEXT NOT NULL UNIQUE,
    size INTEGER NOT NULL,
    -- An undo took it off the disk, so it is not dropped to make room.
    for_good INTEGER NOT NULL,
    bytes BLOB NOT NULL
) STRICT;

-- The size of those that may be dropped.
CREATE TABLE contents_total (bytes INTEGER NOT NULL) STRICT;
INSERT INTO contents_total VALUES (0);
CREATE TRIGGER count_content AFTER INSERT ON contents WHEN NOT new.for_good BEGIN
    UPDATE contents_total SET bytes = bytes + new.size;
END;
CREATE TRIGGER keep_content AFTER UPDATE OF for_good ON contents WHEN new.for_good AND NOT old.for_good BEGIN
    UPDATE contents_total SET bytes = bytes - old.size;
END;
CREATE TRIGGER drop_content AFTER DELETE ON contents WHEN NOT old.for_good BEGIN
    UPDATE contents_total SET bytes = bytes - old.size;
END;

-- Which conversation may read which content, the newest last. A content goes with its last holding.
CREATE TABLE holdings (
    key INTEGER PRIMARY KEY,
    conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    content INTEGER NOT NULL,
    UNIQUE (conversation, content)
) STRICT;
CREATE INDEX holdings_by_content ON holdings (content);
CREATE TRIGGER release_content AFTER DELETE ON holdings BEGIN
    DELETE FROM contents WHERE key = old.content AND NOT EXISTS (SELECT 1 FROM holdings WHERE content = old.content);
END;

INSERT OR IGNORE INTO contents (digest, size, for_good, bytes)
    SELECT digest, length(bytes) + 200, 0, bytes FROM versions ORDER BY key;
INSERT INTO holdings (conversation, content)
    SELECT conversation, contents.key FROM versions JOIN contents USING (digest) ORDER BY versions.key;
DROP TABLE versions;
UPDATE contents SET for_good = 1 WHERE digest IN (
    SELECT atom FROM events, json_tree(iif(json_valid(data), data, '{}'))
    WHERE events.type = 'turn.undone' AND json_tree.key = 'digest'
);

-- An undo or a redo that has begun and not ended.
CREATE TABLE undos (
    conversation INTEGER PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
    turn_id TEXT NOT NULL,
    plan TEXT NOT NULL
) STRICT;

CREATE INDEX events_cancelling ON events (conversation, turn_id) WHERE type = 'turn.cancelled';
