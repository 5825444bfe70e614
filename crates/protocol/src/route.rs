//! The page's addresses, and the prefix that a reverse proxy puts before every URL.

use crate::{ConversationId, TurnId};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

/// Empty, or plain segments such as `/team/a`. Every URL that is handed to a browser is made here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BasePath(String);

impl BasePath {
    pub fn parse(prefix: &str) -> Option<Self> {
        let prefix = prefix.trim().strip_suffix('/').unwrap_or(prefix.trim());
        let is_plain = |segment: &str| {
            !segment.trim_matches('.').is_empty()
                && segment.chars().all(|c| c.is_ascii_alphanumeric() || "-_.~".contains(c))
        };
        let is_valid = prefix.is_empty() || (prefix.len() <= 200 && prefix.strip_prefix('/')?.split('/').all(is_plain));
        is_valid.then(|| Self(prefix.to_owned()))
    }

    /// `path` starts with a slash.
    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.0)
    }

    /// The inverse of [`Self::url`].
    pub fn strip<'a>(&self, url: &'a str) -> Option<&'a str> {
        url.strip_prefix(&self.0).filter(|rest| rest.starts_with('/'))
    }

    /// The sign-in page, which then leads back to `path`.
    pub fn login_url(&self, path: &str) -> String {
        self.url(&format!("/login?redirect={}", encode(path)))
    }
}

/// Text as one value of a query.
pub fn encode(text: &str) -> String {
    const KEPT: percent_encoding::AsciiSet = NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, &KEPT).to_string()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Route {
    /// Goes to the last conversation, or a new one.
    Home,
    Conversation {
        id: ConversationId,
        turn: Option<TurnId>,
    },
    Extensions,
    Deleted,
}

impl Route {
    pub fn conversation(id: &ConversationId) -> Self {
        Self::Conversation { id: id.clone(), turn: None }
    }

    pub fn parse(path: &str) -> Option<Self> {
        let segments: Vec<&str> = path.split('?').next()?.split('/').filter(|segment| !segment.is_empty()).collect();
        if !segments.iter().all(|segment| segment.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')) {
            return None;
        }
        match segments[..] {
            [] => Some(Self::Home),
            ["extensions"] => Some(Self::Extensions),
            ["deleted"] => Some(Self::Deleted),
            ["c", id] => Some(Self::conversation(&id.into())),
            ["c", id, "t", turn] => Some(Self::Conversation { id: id.into(), turn: Some(turn.into()) }),
            _ => None,
        }
    }

    pub fn path(&self) -> String {
        match self {
            Self::Home => "/".to_owned(),
            Self::Extensions => "/extensions".to_owned(),
            Self::Deleted => "/deleted".to_owned(),
            Self::Conversation { id, turn: None } => format!("/c/{id}"),
            Self::Conversation { id, turn: Some(turn) } => format!("/c/{id}/t/{turn}"),
        }
    }

    pub fn conversation_id(&self) -> Option<&ConversationId> {
        if let Self::Conversation { id, .. } = self { Some(id) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_prefix_is_plain_segments_or_nothing() {
        for (prefix, url) in [("", "/x"), ("/", "/x"), ("/team/a/", "/team/a/x")] {
            assert_eq!(BasePath::parse(prefix).unwrap().url("/x"), url);
        }
        for prefix in ["team", "//example.org", "/a/../b", "/a\"><script>", "/a b", "/a\\b", "https://example.org"] {
            assert_eq!(BasePath::parse(prefix), None, "{prefix}");
        }
    }

    proptest! {
        #![proptest_config(seeded::config(2000))]

        #[test]
        fn a_route_comes_back_from_its_path(
            start in "(/c/a|/c/a/t/|/)?",
            rest in seeded::text(&["/", "c", "t", "a-1", "_", "extensions", "deleted", "?", "..", "%2F"], 4),
        ) {
            if let Some(route) = Route::parse(&(start + &rest)) {
                prop_assert_eq!(Route::parse(&route.path()), Some(route));
            }
        }

        #[test]
        fn a_prefix_never_leads_to_another_site(
            prefix in seeded::text(&["/", "/a", "/team", ".", "..", "~", " ", "\\", ":", "\""], 5),
        ) {
            if let Some(base) = BasePath::parse(&prefix) {
                let url = base.url("/x");
                prop_assert!(url.starts_with('/') && !url.contains("//") && !url.contains("/../"), "{}", url);
                prop_assert!(url.is_ascii() && !url.contains(['\\', '"', ':', ' ']), "{}", url);
                prop_assert_eq!(base.strip(&url), Some("/x"));
            }
        }
    }
}
