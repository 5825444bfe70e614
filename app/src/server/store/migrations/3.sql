-- A sub-agent's conversation is in no list, and is shared, deleted and erased with its parent.
ALTER TABLE conversations ADD COLUMN parent INTEGER REFERENCES conversations ON DELETE CASCADE;
CREATE INDEX conversations_by_parent ON conversations (parent) WHERE parent IS NOT NULL;

CREATE INDEX events_spending ON events (conversation, seq) WHERE type IN ('assistant.completed', 'model.used');

-- It outlives the conversations and the users that it counts. The day is in UTC.
CREATE TABLE usage_by_day (
    day TEXT NOT NULL,
    user INTEGER NOT NULL,
    model TEXT NOT NULL,
    requests INTEGER NOT NULL,
    usage TEXT NOT NULL,
    PRIMARY KEY (day, user, model)
) STRICT;

-- The first has no root here: it is the workspace that the server is started in, wherever that has been moved.
CREATE TABLE projects (
    id TEXT PRIMARY KEY,
    root TEXT UNIQUE,
    settings TEXT NOT NULL DEFAULT '{}',
    token TEXT
) STRICT;
INSERT INTO projects (id) VALUES ('workspace');
ALTER TABLE conversations ADD COLUMN project TEXT NOT NULL DEFAULT 'workspace';

-- By the id of its conversation, which it outlives when a user is removed. The bundle puts its commits in backups.
CREATE TABLE branches (
    conversation TEXT PRIMARY KEY,
    unlanded INTEGER NOT NULL,
    record TEXT NOT NULL,
    bundle BLOB
) STRICT;

CREATE TABLE check_results (
    conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    name TEXT NOT NULL,
    result TEXT NOT NULL,
    PRIMARY KEY (conversation, name)
) STRICT;

-- Those that have not been sent yet. `digest` names the blob that has the file as it was.
CREATE TABLE review_comments (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    path TEXT NOT NULL,
    line INTEGER NOT NULL,
    text TEXT NOT NULL,
    digest TEXT NOT NULL
) STRICT;
CREATE INDEX review_comments_by_conversation ON review_comments (conversation);
