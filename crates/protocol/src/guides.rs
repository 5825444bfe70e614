//! Guides, and how their citations stand.

use crate::CitationState;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct GuideCitation {
    /// What the guide cites, as `path:3-9`.
    pub label: String,
    /// Of its links, as the guide has them.
    pub addresses: Vec<String>,
    /// Where the guide first cites it.
    pub guide_line: usize,
    /// `unread` if the guide has no fingerprint of it.
    pub state: CitationState,
    /// Where it is now.
    pub path: String,
    pub start_line: usize,
    pub end_line: usize,
}

impl GuideCitation {
    pub fn holds(&self) -> bool {
        matches!(self.state, CitationState::Unchanged | CitationState::Moved)
    }

    /// Not merely unchecked.
    pub fn is_stale(&self) -> bool {
        matches!(self.state, CitationState::Changed | CitationState::Missing)
    }

    /// As in `path:3-9`.
    pub fn place(&self) -> String {
        let Self { path, start_line, end_line, .. } = self;
        if start_line == end_line { format!("{path}:{start_line}") } else { format!("{path}:{start_line}-{end_line}") }
    }

    /// What follows its label in a sentence.
    pub fn verdict(&self) -> String {
        match self.state {
            CitationState::Unchanged => "is unchanged".to_owned(),
            CitationState::Moved => format!("has moved to {}", self.place()),
            CitationState::Changed if self.place() == self.label => "has changed".to_owned(),
            CitationState::Changed => format!("has changed, and is now at {}", self.place()),
            CitationState::Missing => "is gone".to_owned(),
            CitationState::Unread => "has no fingerprint, so nothing says that it holds".to_owned(),
            CitationState::Unchecked => "cannot be read, and so cannot be checked".to_owned(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Guide {
    pub path: String,
    pub title: String,
    /// Markdown.
    pub text: String,
    pub citations: Vec<GuideCitation>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct GuideList {
    pub guides: Vec<GuideSummary>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct GuideSummary {
    pub path: String,
    pub title: String,
    pub citations: usize,
    /// How many of them are unchanged, or have only moved.
    pub holding: usize,
}

impl GuideSummary {
    pub fn of(path: &str, title: &str, citations: &[GuideCitation]) -> Self {
        let holding = citations.iter().filter(|own| own.holds()).count();
        Self { path: path.to_owned(), title: title.to_owned(), citations: citations.len(), holding }
    }

    /// `Changed` unless every citation holds.
    pub fn state(&self) -> CitationState {
        if self.holding < self.citations { CitationState::Changed } else { CitationState::Unchanged }
    }

    pub fn tally(&self) -> String {
        match (self.holding, self.citations) {
            (_, 0) => "No citations".to_owned(),
            (holding, 1) => format!("{holding} of 1 citation holds"),
            (holding, all) => format!("{holding} of {all} citations hold"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct StaleGuide {
    pub path: String,
    /// Those that held before the conversation's changes, and no longer do.
    pub citations: Vec<GuideCitation>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct SaveGuideParams {
    /// Its last answer is saved, unless `seq` names another of its items.
    pub turn_id: crate::TurnId,
    pub seq: Option<i64>,
}
