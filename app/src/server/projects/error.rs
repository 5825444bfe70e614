//! Why something could not be done with a project or a branch.

use crate::server::store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum ProjectError {
    #[error("There is no such project. GET /ui/projects lists them.")]
    NotFound,
    #[error("{0}")]
    Invalid(String),
    #[error(
        "The first project stays. Another can be removed once its conversations and branches are deleted for good."
    )]
    InUse,
    #[error("The conversation's turn has not ended. Wait for it, or stop it.")]
    TurnRunning,
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    ChecksFailed(String),
    #[error("The file has changed since it was shown, so it was left as it is. Look at it again.")]
    StaleFile,
    #[error("{0}")]
    Denied(String),
    #[error("{0}")]
    Remote(String),
    #[error(transparent)]
    Branch(#[from] branches::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<std::io::Error> for ProjectError {
    fn from(error: std::io::Error) -> Self {
        Self::Branch(error.into())
    }
}

pub type Result<T, E = ProjectError> = std::result::Result<T, E>;
