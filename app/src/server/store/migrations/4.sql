-- 'all' for the user's role in every project, or else the role in each that they may know of.
ALTER TABLE users ADD COLUMN projects TEXT NOT NULL DEFAULT '"all"';

-- Who a user is at the identity provider. `checked_at` is when that last vouched for them.
CREATE TABLE identities (
    user INTEGER PRIMARY KEY REFERENCES users ON DELETE CASCADE,
    issuer TEXT NOT NULL,
    subject TEXT NOT NULL,
    refresh_token TEXT,
    checked_at INTEGER NOT NULL,
    tried_at INTEGER NOT NULL,
    UNIQUE (issuer, subject)
) STRICT;

-- By the digest of a name.
CREATE TABLE sign_in_tries (name TEXT PRIMARY KEY, count INTEGER NOT NULL, at INTEGER NOT NULL) STRICT;

CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
INSERT INTO settings SELECT 'audit', '365' WHERE EXISTS (SELECT 1 FROM users WHERE id != 1);

-- It refers to nothing, as it outlives everything.
CREATE TABLE audit (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at INTEGER NOT NULL,
    user_name TEXT NOT NULL,
    kind TEXT NOT NULL,
    project TEXT,
    conversation TEXT,
    detail TEXT NOT NULL,
    allowed_by TEXT NOT NULL
) STRICT;
CREATE INDEX audit_by_time ON audit (at);

-- Each server has rows of its own, so that none waits for another.
CREATE TABLE daily_usage (
    day TEXT NOT NULL,
    user INTEGER NOT NULL,
    model TEXT NOT NULL,
    project TEXT NOT NULL,
    seat INTEGER NOT NULL,
    requests INTEGER NOT NULL,
    usage TEXT NOT NULL,
    PRIMARY KEY (day, user, model, project, seat)
) STRICT;
INSERT INTO daily_usage SELECT day, user, model, '', 0, requests, usage FROM usage_by_day;
DROP TABLE usage_by_day;

-- What counts against budgets, and what requests under way may yet add to that.
CREATE TABLE charges (
    day TEXT NOT NULL,
    user INTEGER NOT NULL,
    tokens REAL NOT NULL,
    money REAL NOT NULL,
    PRIMARY KEY (day, user)
) STRICT;
CREATE TABLE reservations (
    id TEXT PRIMARY KEY,
    server INTEGER NOT NULL,
    day TEXT NOT NULL,
    user INTEGER NOT NULL,
    tokens REAL NOT NULL,
    money REAL NOT NULL
) STRICT;
