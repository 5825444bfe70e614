//! Why the store did not do what it was asked.

use super::attachments::MAX_PER_CONVERSATION;
use super::search::MAX_QUERY_CHARS;
use super::users::MAX_TOKENS;
use sqlx::postgres::PgDatabaseError;
use std::fmt::Display;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum StoreError {
    #[error("The disk that holds Codumentor's data is full or cannot be written. Free some space, then try again.")]
    DiskFull,
    #[error("There is no such conversation. Check the link, or restore the conversation if it was deleted.")]
    ConversationNotFound,
    #[error("This conversation has no such turn. Check the id.")]
    TurnNotFound,
    #[error("This conversation has no such attachment. Attach the file again.")]
    AttachmentNotFound,
    #[error("That attachment has been sent. To remove it, delete the conversation for good.")]
    AttachmentSent,
    #[error("A conversation holds at most {MAX_PER_CONVERSATION} attachments. Start a new one.")]
    TooManyAttachments,
    #[error("There is no such memory. Fetch the list again.")]
    MemoryNotFound,
    #[error("There is a user named {0} already. Choose another name.")]
    NameTaken(String),
    #[error("There is no token with that id. List them to see their ids.")]
    TokenNotFound,
    #[error("The rules were changed elsewhere. Fetch them again, and make the change to those.")]
    StaleRevision,
    #[error("The cursor is not one that next_cursor gave.")]
    BadCursor,
    #[error("A search has at most {MAX_QUERY_CHARS} characters. Use fewer words.")]
    QueryTooLong,
    /// The stored fold is of another version, or damaged. The store folds the log again, so callers see this only if
    /// that has not helped.
    #[error("The conversation could not be rebuilt from its log. Run codumentor doctor.")]
    StaleFold,
    #[error("A user has at most {MAX_TOKENS} API tokens. Revoke one first.")]
    TooManyTokens,
    #[error("The database cannot be reached. Turns wait for it. Try again in a moment.")]
    Away,
    #[error("Another server is taking this over, and it may not have been done. Try again in a moment.")]
    Moved,
    /// Its cause has been logged, as that may name paths or queries.
    #[error("The server hit an unexpected error. Its log has the cause; try again.")]
    Internal,
}

impl StoreError {
    pub fn internal(cause: impl Display) -> Self {
        tracing::error!("{cause:#}");
        Self::Internal
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        const SQLITE_IOERR: u32 = 10;
        const SQLITE_FULL: u32 = 13;
        const POSTGRES_FULL: &str = "53100";
        // The starts of PostgreSQL's codes for a lost connection, a transaction that was ended, and a standby.
        const PASSING: [&str; 6] = ["08", "57P", "53300", "40", "25P03", "25006"];
        let cause = error.as_database_error();
        let of_postgres = cause.and_then(|own| own.try_downcast_ref::<PgDatabaseError>()).map(|own| own.code());
        let is_cut_off = matches!(error, sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::PoolTimedOut);
        // Nobody is left to hear of it.
        if matches!(error, sqlx::Error::PoolClosed) {
            return Self::Moved;
        }
        if is_cut_off || of_postgres.is_some_and(|code| PASSING.iter().any(|start| code.starts_with(start))) {
            return Self::Away;
        }
        let of_sqlite = cause.filter(|_| of_postgres.is_none()).and_then(|own| own.code()?.parse::<u32>().ok());
        let is_sqlite_full = matches!(of_sqlite.map(|code| code & 0xff), Some(SQLITE_IOERR | SQLITE_FULL));
        if is_sqlite_full || of_postgres == Some(POSTGRES_FULL) {
            tracing::error!("{error}");
            return Self::DiskFull;
        }
        Self::internal(error)
    }
}
