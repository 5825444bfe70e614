//! What the agent remembers for a user.

use super::conversations::known_projects;
use super::database::{Lock, query, query_as, query_scalar};
use super::notices::{News, Notice};
use super::{Audience, Log, Result, Store, StoreError};
use protocol::{AuditKind, Memory, MemoryId, Millis, Topic, TurnId, User, UserId};

const MAX_PER_USER: i64 = 2000;

type Row = (i64, String, bool, String, String, Millis);

fn memory_of((id, text, is_preference, conversation_id, turn_id, at): Row) -> Memory {
    Memory {
        id: MemoryId(id),
        text,
        is_preference,
        conversation_id: conversation_id.into(),
        turn_id: turn_id.into(),
        at,
    }
}

/// The same for two texts that differ only in case, spacing or the stops between their words. A fact of a later
/// project ends with that one's id, so that each project can hold it.
fn essence(text: &str, is_preference: bool, project: &str) -> String {
    let words = text.split_whitespace().map(|word| word.trim_end_matches(['.', ',', ';', ':', '!', '。']));
    let letters = words.flat_map(str::chars).filter(|c| !"\"“”`，".contains(*c));
    let essence: String = letters.flat_map(char::to_lowercase).collect();
    if is_preference || project == protocol::FIRST_PROJECT { essence } else { format!("{essence} {project}") }
}

/// The query for the memories that bear on a message, given that for those which share its words, the best first.
macro_rules! relevant_with {
    ($ranked:literal) => {
        concat!(
            "WITH live AS NOT MATERIALIZED (
                SELECT m.id, text, is_preference, c.id AS source, turn_id, at
                FROM memories m JOIN conversations c ON key = conversation
                WHERE m.user = ?1 AND deleted_at IS NULL AND (is_preference OR c.project = ?4))
            SELECT * FROM live WHERE id IN (SELECT id FROM live WHERE is_preference ORDER BY id DESC LIMIT 8)
                OR id IN (SELECT live.id FROM json_each(?3) CROSS JOIN live WHERE instr(text, value) > 0
                    GROUP BY live.id ORDER BY count(*) DESC LIMIT 6)
                OR id IN (",
            $ranked,
            " LIMIT 6) ORDER BY id"
        )
    };
}

impl Store {
    /// The facts of a project that the user may no longer know of are left out.
    pub async fn memories(&self, user: &User) -> Result<Vec<Memory>> {
        let sql = "SELECT m.id, text, is_preference, c.id, turn_id, at FROM memories m
            JOIN conversations c ON key = conversation WHERE m.user = ?1 AND deleted_at IS NULL
                AND (is_preference OR ?2 IS NULL OR project IN (SELECT value FROM json_each(?2)))
            ORDER BY m.id DESC";
        let rows = query_as(sql).bind(user.id.0).bind(known_projects(user)?).fetch_all(&self.readers).await?;
        Ok(rows.into_iter().map(memory_of).collect())
    }

    /// The newest preferences, which bear on everything, and the facts of the log's project that share most with
    /// `words`.
    pub async fn relevant_memories(&self, log: &Log, words: &[String]) -> Result<Vec<Memory>> {
        let sql = if self.readers.is_postgres() {
            relevant_with!(
                "SELECT id FROM memories JOIN live USING (id), websearch_to_tsquery('english', ?2) AS wanted
                WHERE stems @@ wanted ORDER BY ts_rank(stems, wanted) DESC"
            )
        } else {
            relevant_with!(
                "SELECT id FROM remembered JOIN live ON id = remembered.rowid
                WHERE remembered MATCH ?2 ORDER BY rank"
            )
        };
        let any = format!("\"{}\"", words.join("\" OR \""));
        // FTS5 takes a whole Chinese or Japanese sentence for one word.
        let letters: Vec<char> = words.join(" ").chars().collect();
        let runs = letters.windows(3).filter(|run| run.iter().copied().all(super::search::is_unspaced));
        let runs: Vec<String> = runs.map(String::from_iter).take(100).collect();
        Ok(query_as(sql)
            .bind(log.user().0)
            .bind(any)
            .bind(super::to_json(&runs)?)
            .bind(log.conversation.project.as_str())
            .fetch_all(&self.readers)
            .await?
            .into_iter()
            .map(memory_of)
            .collect())
    }

    /// False if it is known already. Past the limit, the oldest goes.
    pub async fn remember(&self, log: &Log, turn_id: &TurnId, text: &str, is_preference: bool) -> Result<bool> {
        let insert = "INSERT INTO memories (user, conversation, turn_id, text, essence, is_preference, at)
            SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7 WHERE NOT EXISTS (
                SELECT 1 FROM memories JOIN conversations ON key = conversation
                WHERE memories.user = ?1 AND text = ?4 AND deleted_at IS NULL AND (is_preference OR project = ?8))
            ON CONFLICT (user, essence) DO UPDATE SET conversation = excluded.conversation, turn_id = excluded.turn_id
            WHERE memories.conversation IN (SELECT key FROM conversations WHERE deleted_at IS NOT NULL)";
        let insert = query(insert).bind(log.user().0).bind(log.key.0).bind(turn_id.as_str()).bind(text).bind(essence(
            text,
            is_preference,
            log.conversation.project.as_str(),
        ));
        let insert = insert.bind(is_preference).bind(self.clock.now()).bind(log.conversation.project.as_str());
        let is_new = insert.execute(&self.writer).await? > 0;
        let trim = "DELETE FROM memories 
            WHERE id IN (SELECT id FROM memories WHERE user = ? ORDER BY id DESC LIMIT 1000000 OFFSET ?)";
        query(trim).bind(log.user().0).bind(MAX_PER_USER).execute(&self.writer).await?;
        self.announce(Topic::Memories, Audience::Only(log.user()));
        Ok(is_new)
    }

    /// Whether it is a preference, and its project.
    async fn find_memory(&self, user: &User, id: MemoryId) -> Result<(bool, String)> {
        let sql = "SELECT is_preference, project FROM memories JOIN conversations ON key = conversation
            WHERE memories.id = ? AND memories.user = ?";
        let row: Option<(bool, String)> =
            query_as(sql).bind(id.0).bind(user.id.0).fetch_optional(&self.readers).await?;
        let may_know =
            |(is_preference, project): &(bool, String)| *is_preference || user.may_know(&project.as_str().into());
        row.filter(may_know).ok_or(StoreError::MemoryNotFound)
    }

    pub async fn edit_memory(&self, user: &User, id: MemoryId, text: &str) -> Result<()> {
        let (is_preference, project) = self.find_memory(user, id).await?;
        let user = user.id;
        let essence = essence(text, is_preference, &project);
        let statements = [
            query("UPDATE memories SET text = ? WHERE user = ? AND id = ?").bind(text).bind(user.0).bind(id.0),
            query("DELETE FROM memories WHERE user = ? AND essence = ? AND id != ?")
                .bind(user.0)
                .bind(&essence)
                .bind(id.0),
            query("UPDATE memories SET essence = ? WHERE id = ?").bind(&essence).bind(id.0),
        ];
        let exists = self.writer.together(Lock::Settings, &statements).await?;
        self.announce(Topic::Memories, Audience::Only(user));
        found(exists.into())
    }

    pub async fn forget(&self, user: &User, id: MemoryId) -> Result<()> {
        self.find_memory(user, id).await?;
        let user = user.id;
        let statement = query("DELETE FROM memories WHERE user = ? AND id = ?");
        let done = statement.bind(user.0).bind(id.0).execute(&self.writer).await?;
        self.announce(Topic::Memories, Audience::Only(user));
        found(done)
    }

    pub async fn disabled_plugins(&self) -> Result<Vec<String>> {
        query_scalar("SELECT id FROM disabled_plugins").fetch_all(&self.readers).await
    }

    pub async fn set_plugin_enabled(&self, id: &str, enabled: bool) -> Result<()> {
        let sql = if enabled {
            "DELETE FROM disabled_plugins WHERE id = ?"
        } else {
            "INSERT INTO disabled_plugins VALUES (?) ON CONFLICT DO NOTHING"
        };
        let detail = format!("Switch {id} {}", if enabled { "on" } else { "off" });
        let statements = [query(sql).bind(id), self.entry(UserId::OWNER, AuditKind::Settings, &detail)];
        self.writer.together(Lock::Settings, &statements).await?;
        self.tell_others(Notice::News(News::Plugins));
        self.announce(Topic::Plugins, Audience::Everyone);
        Ok(())
    }
}

fn found(rows: u64) -> Result<()> {
    if rows == 0 { Err(StoreError::MemoryNotFound) } else { Ok(()) }
}
