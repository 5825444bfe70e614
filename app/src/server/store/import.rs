//! Bringing in what another workspace's store holds.

use super::database::{Pool, query_scalar};
use super::writer::Change;
use super::{Audience, Store, schema};
use protocol::{ProjectId, RuleSettings, Topic, UserId};
use sqlx::Connection;
use std::path::Path;

/// The owner's conversations stay the owner's. Others' go to the user of the same name, or else are not brought in.
/// Those that are here already are passed over, so it can be done twice.
const COPY: &str = "
    CREATE TEMP TABLE moved AS
        SELECT old.key AS old_key, own.id AS user,
            old.key + (SELECT coalesce(max(seq), 0) FROM main.sqlite_sequence WHERE name = 'conversations') AS key
        FROM other.conversations AS old JOIN other.users AS theirs ON theirs.id = old.user
        JOIN main.users AS own ON iif(theirs.id = 1, own.id = 1, own.id != 1 AND own.name = theirs.name)
        WHERE old.project = 'workspace' AND old.id NOT IN (SELECT id FROM main.conversations)
            AND old.id NOT IN (SELECT conversation FROM other.branches)
            AND coalesce((SELECT id FROM other.conversations WHERE key = old.parent), '')
                NOT IN (SELECT conversation FROM other.branches);
    INSERT INTO main.conversations
        (key, id, user, created_at, updated_at, deleted_at, title, fold_version, parent, project)
        SELECT moved.key, id, moved.user, created_at, updated_at, deleted_at, title, 0,
            (SELECT above.key FROM moved AS above WHERE above.old_key = old.parent), ?
        FROM moved JOIN other.conversations AS old ON old.key = old_key ORDER BY moved.key;
    INSERT INTO main.events SELECT moved.key, seq, type, turn_id, at, data
        FROM moved JOIN other.events ON conversation = old_key;
    INSERT INTO main.blobs SELECT moved.key, digest, bytes FROM moved JOIN other.blobs ON conversation = old_key;
    INSERT INTO main.attachments SELECT moved.key, id, name, description, text
        FROM moved JOIN other.attachments ON conversation = old_key;
    INSERT OR IGNORE INTO main.contents (digest, size, for_good, bytes) SELECT digest, size, for_good, bytes
        FROM other.contents WHERE key IN (SELECT content FROM other.holdings JOIN moved ON conversation = old_key);
    INSERT INTO main.holdings (conversation, content) SELECT moved.key, own.key
        FROM moved JOIN other.holdings AS held ON held.conversation = old_key
        JOIN other.contents AS theirs ON theirs.key = held.content JOIN main.contents AS own USING (digest);
    INSERT OR IGNORE INTO main.memories (user, conversation, turn_id, text, essence, is_preference, at)
        SELECT moved.user, moved.key, turn_id, text,
            essence || iif(is_preference, '', ' ' || (SELECT project FROM main.conversations WHERE key = moved.key)),
            is_preference, at
        FROM moved JOIN other.memories ON conversation = old_key;
    DROP TABLE moved";

impl Store {
    /// From the store in `folder`, which stays as it is. Gives its owner's rules.
    pub async fn import(&self, folder: &Path, project: &ProjectId) -> anyhow::Result<RuleSettings> {
        let Pool::Sqlite(writer) = &self.writer else {
            anyhow::bail!("That works on SQLite alone. Bring it in before the store is copied to PostgreSQL.");
        };
        let scratch = tempfile::tempdir_in(self.reserve.parent().unwrap_or(folder))?;
        let copy = scratch.path().join(schema::FILE_NAME);
        schema::backup(folder, None, &copy).await?;
        let upgraded = Self::open(scratch.path(), None, self.clock.clone()).await?;
        let rules = upgraded.rules(UserId::OWNER).await?;
        upgraded.close().await;

        let mut connection = writer.acquire().await?;
        // The next one starts without the other store attached, however this ends.
        connection.close_on_drop();
        sqlx::query("ATTACH ? AS other").bind(copy.to_string_lossy()).execute(&mut *connection).await?;
        let mut writing = connection.begin_with("BEGIN IMMEDIATE").await?;
        sqlx::query(COPY).bind(project.as_str()).execute(&mut *writing).await?;
        writing.commit().await?;
        drop(connection);

        let unfolded = query_scalar::<String>("SELECT id FROM conversations WHERE fold_version = 0");
        for id in unfolded.fetch_all(&self.readers).await? {
            if let Some(log) = self.log(&id.into()).await? {
                log.submit(Change::Refold).await?;
            }
        }
        self.announce(Topic::Conversations, Audience::Everyone);
        Ok(rules)
    }
}
