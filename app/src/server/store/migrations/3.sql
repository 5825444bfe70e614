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
