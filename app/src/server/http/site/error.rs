//! The status and the code of each error of the layers below. Their messages are their own.

use crate::error::{ApiError, ErrorEnvelope};
use crate::server::accounts::AccountError;
use crate::server::agent::CommandError;
use crate::server::attachments::AttachmentError;
use crate::server::browse::BrowseError;
use crate::server::budgets::BudgetError;
use crate::server::checkout::UndoError;
use crate::server::plugins::PluginError;
use crate::server::projects::ProjectError;
use crate::server::sso::SsoError;
use crate::server::store::StoreError;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use models::SetupError;
use protocol::Failure;
use std::fmt::Display;

const INVALID: (u16, &str) = (400, "invalid_request");
const TOO_LARGE: (u16, &str) = (413, "too_large");

fn answer((status, code): (u16, &str), error: impl Display) -> ApiError {
    ApiError::new(status, code, error.to_string())
}

pub fn route_not_found() -> ApiError {
    ApiError::new(404, "not_found", "There is no such route. docs/api.md lists them.")
}

pub fn file_not_found(message: &str) -> ApiError {
    ApiError::new(404, "file_not_found", message)
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let challenge = (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (status, challenge, axum::Json(ErrorEnvelope { error: self })).into_response()
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        let kind = match &error {
            StoreError::BadCursor => INVALID,
            StoreError::ConversationNotFound => (404, "conversation_not_found"),
            StoreError::TurnNotFound => (404, "turn_not_found"),
            StoreError::AttachmentNotFound => (404, "attachment_not_found"),
            StoreError::MemoryNotFound => (404, "memory_not_found"),
            StoreError::TokenNotFound => (404, "token_not_found"),
            StoreError::AttachmentSent => (409, "attachment_sent"),
            StoreError::NameTaken(_) => (409, "name_taken"),
            StoreError::StaleRevision => (409, "stale_revision"),
            StoreError::TooManyAttachments | StoreError::TooManyTokens | StoreError::QueryTooLong => TOO_LARGE,
            StoreError::StaleFold | StoreError::Internal => (500, "internal"),
            StoreError::Away => (503, "database_away"),
            StoreError::Moved => (503, "server_changed"),
            StoreError::DiskFull => (507, "disk_full"),
        };
        answer(kind, error)
    }
}

impl From<CommandError> for ApiError {
    fn from(error: CommandError) -> Self {
        let kind = match error {
            CommandError::EmptyMessage
            | CommandError::BadRuleList(_)
            | CommandError::BadTitle
            | CommandError::BadAnswer
            | CommandError::UnknownModel(_) => INVALID,
            CommandError::FixedPlace => INVALID,
            CommandError::Project(cause) => return cause.into(),
            CommandError::BadRule(_) => (400, "invalid_rule"),
            CommandError::RequestNotFound => (404, "request_not_found"),
            CommandError::CallNotBlocked => (404, "call_not_found"),
            CommandError::NothingToResume => (409, "nothing_to_resume"),
            CommandError::NotQueued => (409, "not_queued"),
            CommandError::TurnRunning => (409, "turn_running"),
            CommandError::CannotSandbox => (409, "no_sandbox"),
            CommandError::RequestChanged => (409, "request_changed"),
            CommandError::AlreadyAnswered | CommandError::QuestionClosed => (409, "already_answered"),
            CommandError::QuestionNotFound => (404, "question_not_found"),
            CommandError::StalePlan => (409, "stale_plan"),
            CommandError::LongMessage(_) | CommandError::LongNote => TOO_LARGE,
            CommandError::QueueFull => (429, "queue_full"),
            CommandError::StillStopping => (503, "still_stopping"),
            CommandError::ShuttingDown => (503, "shutting_down"),
            CommandError::Attachment(cause) => return cause.into(),
            CommandError::Store(cause) => return cause.into(),
        };
        answer(kind, error)
    }
}

impl From<AttachmentError> for ApiError {
    fn from(error: AttachmentError) -> Self {
        let kind = match error {
            AttachmentError::Disabled => (403, "plugin_disabled"),
            AttachmentError::JobNotFound => (404, "job_not_found"),
            AttachmentError::PieceOutOfOrder => (409, "piece_out_of_order"),
            AttachmentError::TooLarge(_) | AttachmentError::TooMany => TOO_LARGE,
            AttachmentError::Unreadable { .. } => (422, "unreadable_file"),
            AttachmentError::TooManyUploads => (429, "too_many_uploads"),
            AttachmentError::Io(cause) => return Self::internal(cause),
            AttachmentError::Store(cause) => return cause.into(),
        };
        answer(kind, error)
    }
}

impl From<AccountError> for ApiError {
    fn from(error: AccountError) -> Self {
        let kind = match error {
            AccountError::BadName | AccountError::BadPassword | AccountError::LongLabel => INVALID,
            AccountError::UnknownProject(_) => INVALID,
            AccountError::WrongCurrentPassword => (403, "wrong_password"),
            AccountError::External => (409, "external_account"),
            AccountError::WrongPassword => (401, "unauthorized"),
            AccountError::UserNotFound => (404, "user_not_found"),
            AccountError::OneOwner => (409, "one_owner"),
            AccountError::Throttled { .. } => (429, "throttled"),
            AccountError::Store(cause) => return cause.into(),
        };
        answer(kind, error)
    }
}

impl From<SsoError> for ApiError {
    fn from(error: SsoError) -> Self {
        match error {
            SsoError::Unreachable(_) => answer((503, "provider_away"), error),
            SsoError::Refused(_) => answer((403, "forbidden"), error),
            SsoError::Store(cause) => cause.into(),
        }
    }
}

impl From<BudgetError> for ApiError {
    fn from(error: BudgetError) -> Self {
        match error {
            BudgetError::Refused(failure) => Self::new(429, &failure.code, failure.message),
            BudgetError::Store(cause) => cause.into(),
        }
    }
}

impl From<UndoError> for ApiError {
    fn from(error: UndoError) -> Self {
        let kind = match error {
            UndoError::AlreadyUndone => (409, "already_undone"),
            UndoError::NotUndone => (409, "not_undone"),
            UndoError::TurnRunning => (409, "turn_running"),
            UndoError::Store(cause) => return cause.into(),
        };
        answer(kind, error)
    }
}

impl From<BrowseError> for ApiError {
    fn from(error: BrowseError) -> Self {
        let kind = match error {
            BrowseError::BadPath(_) => INVALID,
            BrowseError::NotShown(_) => (403, "not_shown"),
            BrowseError::NotFound(_) => (404, "file_not_found"),
            BrowseError::Unreadable(_) => (422, "unreadable_file"),
        };
        answer(kind, error)
    }
}

impl From<ProjectError> for ApiError {
    fn from(error: ProjectError) -> Self {
        let kind = match error {
            ProjectError::NotFound => (404, "project_not_found"),
            ProjectError::Invalid(_) => INVALID,
            ProjectError::Denied(_) => (403, "forbidden"),
            ProjectError::InUse => (409, "project_in_use"),
            ProjectError::TurnRunning => (409, "turn_running"),
            ProjectError::Conflict(_) => (409, "conflict"),
            ProjectError::ChecksFailed(_) => (409, "checks_failed"),
            ProjectError::StaleFile => (409, "stale_file"),
            ProjectError::Branch(branches::Error::Unsuitable(_)) => (409, "no_checkout"),
            ProjectError::Branch(_) => (500, "checkout_failed"),
            ProjectError::Remote(_) => (424, "remote_failed"),
            ProjectError::Store(cause) => return cause.into(),
        };
        answer(kind, error)
    }
}

impl From<PluginError> for ApiError {
    fn from(error: PluginError) -> Self {
        match error {
            PluginError::NotFound | PluginError::NoSuchServer => answer((404, "plugin_not_found"), error),
            PluginError::SignIn(_) => answer((424, "sign_in_failed"), error),
            PluginError::Store(cause) => cause.into(),
        }
    }
}

impl From<SetupError> for ApiError {
    fn from(error: SetupError) -> Self {
        let kind = match error {
            SetupError::Invalid(_) => INVALID,
            SetupError::TooMany => TOO_LARGE,
            SetupError::Damaged { .. } | SetupError::Unreadable { .. } => (500, "models_damaged"),
            SetupError::Unusable(failure) => return failure.into(),
            SetupError::Unwritable(cause) => return Self::internal(cause),
        };
        answer(kind, error)
    }
}

/// A model's server is at fault, not this one.
impl From<Failure> for ApiError {
    fn from(failure: Failure) -> Self {
        Self::new(424, &failure.code, failure.message)
    }
}
