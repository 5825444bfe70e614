//! Why the agent did not take a command.

use crate::server::attachments::AttachmentError;
use crate::server::store::StoreError;
use protocol::limits::{ANSWER_CHARS, NOTE_CHARS, QUEUED_MESSAGES, TITLE_CHARS};

#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    #[error("The message is empty. Put what to ask in `text`.")]
    EmptyMessage,
    #[error("{0}")]
    LongMessage(String),
    #[error("There is no stopped turn to pick up. Send a message instead.")]
    NothingToResume,
    #[error("{QUEUED_MESSAGES} messages are waiting already. Withdraw one, or wait for the turn to end.")]
    QueueFull,
    #[error("That message has already been sent or withdrawn. Send a new one.")]
    NotQueued,
    #[error("The turn was told to stop, and has not yet. Wait for its ending.")]
    StillStopping,
    #[error("That turn has not ended. Wait for it or stop it, then fork.")]
    TurnRunning,
    #[error("A note has at most {NOTE_CHARS} characters. Send more as a message.")]
    LongNote,
    #[error("{0}")]
    BadRule(String),
    /// The rule is sound, but the list cannot take it.
    #[error("{0}")]
    BadRuleList(String),
    #[error("That request has been answered already, or its turn has ended.")]
    AlreadyAnswered,
    #[error("The rules have changed, and Allow All would now grant others than were shown. Look at the request again.")]
    RequestChanged,
    #[error("That level needs the sandbox and its journal. `codumentor doctor` says which of them is missing.")]
    CannotSandbox,
    #[error("This conversation has no such request. Check the id.")]
    RequestNotFound,
    #[error("This conversation has no such question. Check the id.")]
    QuestionNotFound,
    #[error("That question has been answered already, or its turn has ended.")]
    QuestionClosed,
    #[error("An answer has from 1 to {ANSWER_CHARS} characters. Send more as a message.")]
    BadAnswer,
    #[error("The conversation has gone on since that plan. Look at its end, and start from there.")]
    StalePlan,
    #[error("No call with that id was blocked by the sandbox. Check the id.")]
    CallNotBlocked,
    #[error("A title has from 1 to {TITLE_CHARS} characters.")]
    BadTitle,
    #[error("No model has that id. Choose one of {0:?}.")]
    UnknownModel(Vec<String>),
    #[error("The server is stopping. Try again when it is back.")]
    ShuttingDown,
    #[error(transparent)]
    Attachment(#[from] AttachmentError),
    #[error(transparent)]
    Project(#[from] crate::server::projects::ProjectError),
    #[error("A conversation stays in its project and its checkout. Start a new one.")]
    FixedPlace,
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub type Result<T, E = CommandError> = std::result::Result<T, E>;
