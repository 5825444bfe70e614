//! Finding, listing and deleting conversations.

use super::database::{Lock, query, query_as, query_scalar};
use super::{Audience, Log, Result, Store, StoreError, from_word, to_json};
use crate::transcript::FOLD_VERSION;
use protocol::{
    Activity, AuditKind, CallId, ConversationId, ConversationList, ConversationSummary, Millis, ProjectAccess,
    ProjectId, Topic, User, UserId,
};
use support::digest;

const PAGE: usize = 60;

/// The store's own handle on a conversation, which nothing outside it sees.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key(pub i64);

#[derive(Clone, Debug)]
pub struct Conversation {
    pub id: ConversationId,
    pub user: UserId,
    pub deleted: bool,
    pub shared: bool,
    /// The conversation whose sub-agent this is.
    pub parent: Option<ConversationId>,
    pub project: ProjectId,
}

/// `key, id, user, deleted, shared, parent, project`
type Row = (i64, String, i64, bool, bool, Option<String>, String);

/// The query for each [`Row`] that meets a condition on `own`.
macro_rules! rows_where {
    ($condition:literal) => {
        concat!(
            "SELECT own.key, own.id, own.user, coalesce(parent.deleted_at, own.deleted_at) IS NOT NULL,
                coalesce(parent.shared, own.shared), parent.id, coalesce(parent.project, own.project)
            FROM conversations AS own LEFT JOIN conversations AS parent ON parent.key = own.parent WHERE ",
            $condition
        )
    };
}

/// `key, id, title, created_at, updated_at, activity, shared, project, unlanded`
type SummaryRow = (i64, String, String, Millis, Millis, String, bool, String, bool);

/// The query for each [`SummaryRow`] that meets a condition.
macro_rules! summaries_where {
    ($condition:literal) => {
        concat!(
            "SELECT key, id, title, created_at, updated_at, activity, shared, project, coalesce(unlanded, FALSE)
            FROM conversations LEFT JOIN branches ON conversation = id WHERE ",
            $condition
        )
    };
}

fn summary_of(
    (_, id, title, created_at, updated_at, activity, shared, project, unlanded): SummaryRow,
) -> ConversationSummary {
    let activity = from_word(activity).unwrap_or(Activity::Idle);
    ConversationSummary {
        id: id.into(),
        title,
        created_at,
        updated_at,
        activity,
        shared,
        project: project.into(),
        unlanded,
    }
}

impl Store {
    pub async fn create_conversation(
        &self,
        user: UserId,
        id: ConversationId,
        project: ProjectId,
    ) -> Result<(Log, ConversationSummary)> {
        let at = self.clock.now();
        let sql = "INSERT INTO conversations (id, user, created_at, updated_at, fold_version, project)
            VALUES (?1, ?2, ?3, ?3, ?4, ?5) ON CONFLICT DO NOTHING";
        let statement = query(sql).bind(id.as_str()).bind(user.0).bind(at).bind(FOLD_VERSION);
        let statements = Vec::from_iter([statement.bind(project.to_string())].into_iter().chain(self.first_lease(&id)));
        self.writer.together(Lock::None, &statements).await?;
        let log = self.log(&id).await?.ok_or(StoreError::ConversationNotFound)?;
        let summary = ConversationSummary {
            id: log.id().clone(),
            title: String::new(),
            created_at: at,
            updated_at: at,
            activity: Activity::Idle,
            shared: false,
            project,
            unlanded: false,
        };
        self.announce(Topic::Conversations, Audience::Only(user));
        Ok((log, summary))
    }

    pub async fn log(&self, id: &ConversationId) -> Result<Option<Log>> {
        let sql = rows_where!("own.id = ?");
        let row = query_as(sql).bind(id.as_str()).fetch_optional(&self.readers).await?;
        Ok(row.map(|row| self.log_of(row)))
    }

    /// Those in which a turn runs or waits.
    pub async fn logs_at_work(&self) -> Result<Vec<Log>> {
        let sql = rows_where!("own.activity != 'idle'");
        let rows = query_as(sql).fetch_all(&self.readers).await?;
        Ok(rows.into_iter().map(|row| self.log_of(row)).collect())
    }

    /// A page of a user's live or deleted conversations, newest first.
    pub async fn conversations(&self, user: &User, deleted: bool, cursor: Option<&str>) -> Result<ConversationList> {
        let (before_at, before_key) = match cursor {
            Some(cursor) => parse_cursor(cursor).ok_or(StoreError::BadCursor)?,
            None => (i64::MAX, i64::MAX),
        };
        let sql = summaries_where!(
            "user = ?1 AND parent IS NULL AND (deleted_at IS NOT NULL) = ?2 AND (updated_at, key) < (?3, ?4)
                AND (?5 IS NULL OR project IN (SELECT value FROM json_each(?5)))
            ORDER BY updated_at DESC, key DESC LIMIT ?6"
        );
        let statement = query_as(sql).bind(user.id.0).bind(deleted).bind(before_at).bind(before_key);
        let statement = statement.bind(known_projects(user)?);
        let rows: Vec<SummaryRow> = statement.bind(PAGE as i64 + 1).fetch_all(&self.readers).await?;
        let has_more = rows.len() > PAGE;
        let mut list = ConversationList::default();
        for row in rows.into_iter().take(PAGE) {
            let key = row.0;
            let summary = summary_of(row);
            list.next_cursor = has_more.then(|| format!("{}-{key}", summary.updated_at));
            list.conversations.push(summary);
        }
        Ok(list)
    }

    /// `None` unless it is the user's own, and not deleted.
    pub async fn summary(&self, user: UserId, id: &ConversationId) -> Result<Option<ConversationSummary>> {
        let sql = summaries_where!("id = ? AND user = ? AND deleted_at IS NULL AND parent IS NULL");
        Ok(query_as(sql).bind(id.as_str()).bind(user.0).fetch_optional(&self.readers).await?.map(summary_of))
    }

    /// The newest of the user's conversations whose titles have each of the words, in any case.
    pub(super) async fn titled(&self, user: &User, words: &[&str], most: usize) -> Result<Vec<ConversationSummary>> {
        let sql = summaries_where!(
            "user = ? AND deleted_at IS NULL AND parent IS NULL AND instr(lower(title), ?) > 0
            ORDER BY updated_at DESC"
        );
        // The databases agree on the cases of ASCII alone, so they look only for the longest run of that.
        let runs = words.iter().flat_map(|word| word.split(|sign: char| !sign.is_ascii()));
        let run = runs.max_by_key(|run| run.len()).unwrap_or_default().to_lowercase();
        let rows: Vec<SummaryRow> = query_as(sql).bind(user.id.0).bind(run).fetch_all(&self.readers).await?;
        let fits = |summary: &ConversationSummary| {
            let title = summary.title.to_lowercase();
            user.may_know(&summary.project) && words.iter().all(|word| title.contains(&word.to_lowercase()))
        };
        Ok(rows.into_iter().map(summary_of).filter(fits).take(most).collect())
    }

    /// Only one request gets it: a second with the same history is a branch.
    pub async fn take_thread(&self, user: UserId, thread: &str) -> Result<Option<Log>> {
        let sql = "UPDATE conversations SET thread = NULL
            WHERE thread = ?1 AND key = (SELECT key FROM conversations
                WHERE thread = ?1 AND user = ?2 AND deleted_at IS NULL AND activity = 'idle' LIMIT 1)
            RETURNING key, id, user, FALSE, shared, NULL, project";
        let mut rows = query_as(sql).bind(thread).bind(user.0).fetch_all(&self.writer).await?;
        Ok(rows.pop().map(|row| self.log_of(row)))
    }

    fn log_of(&self, (key, id, user, deleted, shared, parent, project): Row) -> Log {
        let parent = parent.map(ConversationId::from);
        let conversation =
            Conversation { id: id.into(), user: UserId(user), deleted, shared, parent, project: project.into() };
        Log { store: self.clone(), key: Key(key), conversation }
    }
}

/// As a JSON list. `None` stands for all.
pub(super) fn known_projects(user: &User) -> Result<Option<String>> {
    let ProjectAccess::Only(roles) = &user.projects else { return Ok(None) };
    to_json(&roles.keys().collect::<Vec<_>>()).map(Some)
}

fn parse_cursor(cursor: &str) -> Option<(Millis, i64)> {
    let (at, key) = cursor.split_once('-')?;
    Some((at.parse().ok()?, key.parse().ok()?))
}

impl Log {
    /// The conversation of a call's sub-agent, which is made if need be. Its id follows from the call, so that a turn
    /// which goes on after a crash finds it again.
    pub async fn child(&self, call_id: &CallId) -> Result<Log> {
        let id = &digest(format!("{} {call_id}", self.id()))[..20];
        let sql = "INSERT INTO conversations (id, user, created_at, updated_at, fold_version, parent)
            VALUES (?1, ?2, ?3, ?3, ?4, ?5) ON CONFLICT DO NOTHING";
        let statement = query(sql).bind(id).bind(self.user().0).bind(self.store.clock.now()).bind(FOLD_VERSION);
        statement.bind(self.key.0).execute(&self.store.writer).await?;
        self.store.log(&id.into()).await?.ok_or(StoreError::ConversationNotFound)
    }

    pub async fn set_shared(&self, shared: bool) -> Result<()> {
        let statement = query("UPDATE conversations SET shared = ? WHERE key = ?");
        let entry = self.entry(AuditKind::Access, if shared { "Share the conversation" } else { "Stop sharing it" });
        self.store.writer.together(Lock::None, &[statement.bind(shared).bind(self.key.0), entry]).await?;
        self.store.announce(Topic::Conversations, Audience::Only(self.user()));
        self.store.announce_access();
        Ok(())
    }

    pub async fn set_thread(&self, thread: &str) -> Result<()> {
        let statement = query("UPDATE conversations SET thread = ? WHERE key = ?");
        statement.bind(thread).bind(self.key.0).execute(&self.store.writer).await?;
        Ok(())
    }

    /// As it is now, and not when this was opened.
    pub async fn is_deleted(&self) -> Result<bool> {
        let statement = query_scalar("SELECT deleted_at IS NOT NULL FROM conversations WHERE key = ?");
        Ok(statement.bind(self.key.0).fetch_optional(&self.store.readers).await?.unwrap_or(true))
    }

    pub async fn set_deleted(&self, deleted: bool) -> Result<()> {
        let deleted_at = deleted.then(|| self.store.clock.now());
        let statement = query("UPDATE conversations SET deleted_at = ? WHERE key = ?");
        statement.bind(deleted_at).bind(self.key.0).execute(&self.store.writer).await?;
        self.store.announce(Topic::Conversations, Audience::Only(self.user()));
        self.store.announce(Topic::Memories, Audience::Only(self.user()));
        self.store.announce_access();
        Ok(())
    }
}
