-- A sub-agent's conversation is in no list, and is shared, deleted and erased with its parent.
ALTER TABLE conversations ADD COLUMN parent INTEGER REFERENCES conversations ON DELETE CASCADE;
CREATE INDEX conversations_by_parent ON conversations (parent) WHERE parent IS NOT NULL;
