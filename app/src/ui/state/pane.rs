//! What the pane beside the transcript shows, and which guide is open, as the query of the address.

use protocol::{Citation, MessageId, TurnId, encode};

#[derive(Clone, Debug, PartialEq)]
pub enum Pane {
    /// Without a path, the tree.
    File {
        path: String,
        lines: Option<(usize, usize)>,
        /// The answer's id and the citation's label.
        cited: Option<(MessageId, String)>,
    },
    Changes {
        /// Empty for the changes of all turns.
        turn_id: TurnId,
        /// The file to go to.
        path: Option<String>,
    },
    /// Of this port, or else the first.
    Preview(Option<u16>),
    Jobs,
}

impl Pane {
    pub fn all_changes() -> Self {
        Self::Changes { turn_id: protocol::TurnId::default(), path: None }
    }

    pub fn file(path: &str) -> Self {
        Self::File { path: path.to_owned(), lines: None, cited: None }
    }

    pub fn citation(citation: &Citation) -> Self {
        let Citation { path, start_line, end_line, message_id, label, .. } = citation.clone();
        Self::File { path, lines: Some((start_line, end_line)), cited: Some((message_id, label)) }
    }

    /// With its question mark.
    pub fn query(&self) -> String {
        match self {
            Self::Preview(port) => format!("?preview={}", port.map(|port| port.to_string()).unwrap_or_default()),
            Self::Jobs => "?jobs=".to_owned(),
            Self::Changes { turn_id, path } => {
                let file = path.as_ref().map(|path| format!("&file={}", encode(path))).unwrap_or_default();
                format!("?changes={}{file}", encode(turn_id.as_str()))
            }
            Self::File { path, lines, cited } => {
                let mut query = format!("?file={}", encode(path));
                if let Some((start, end)) = lines {
                    query += &format!("&lines={start}-{end}");
                }
                if let Some((answer, label)) = cited {
                    query += &format!("&answer={}&cited={}", encode(answer.as_str()), encode(label));
                }
                query
            }
        }
    }

    /// From the raw query, since the router's own map decodes a value twice and a path may hold `%20`.
    pub fn parse(query: &str) -> Option<Self> {
        let value = |wanted: &str| value_in(query, wanted);
        if let Some(port) = value("preview") {
            return Some(Self::Preview(port.parse().ok()));
        }
        if value("jobs").is_some() {
            return Some(Self::Jobs);
        }
        if let Some(turn_id) = value("changes") {
            return Some(Self::Changes { turn_id: turn_id.into(), path: value("file") });
        }
        Some(Self::File {
            path: value("file")?,
            lines: value("lines").and_then(|lines| line_range(&lines)),
            cited: value("answer").map(MessageId::from).zip(value("cited")),
        })
    }
}

/// The guide that is shown in the transcript's place.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub path: String,
    /// Of its tour, counted from 0.
    pub step: Option<usize>,
}

impl Reading {
    pub fn parse(query: &str) -> Option<Self> {
        let step = value_in(query, "step").and_then(|step| step.parse::<usize>().ok()?.checked_sub(1));
        Some(Self { path: value_in(query, "guide")?, step })
    }
}

/// With its question mark, unless it is empty.
pub fn query_of(reading: Option<&Reading>, pane: Option<&Pane>) -> String {
    let query = pane.map(Pane::query).unwrap_or_default();
    let Some(Reading { path, step }) = reading else { return query };
    let step = step.map(|step| format!("&step={}", step + 1)).unwrap_or_default();
    format!("?guide={}{step}{}", encode(path), query.replacen('?', "&", 1))
}

fn value_in(query: &str, wanted: &str) -> Option<String> {
    let (_, value) = form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == wanted)?;
    Some(value.into_owned())
}

fn line_range(text: &str) -> Option<(usize, usize)> {
    let (start, end) = text.split_once('-').unwrap_or((text, text));
    Some((start.parse().ok()?, end.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(seeded::config(256))]

        #[test]
        fn a_pane_comes_back_from_its_query(
            path in "[a-z%20 +&=#?/é]{0,12}",
            lines in proptest::option::of((0..999_usize, 0..999_usize)),
            label in proptest::option::of("[a-z:% &-]{1,8}"),
        ) {
            let pane = Pane::File { path, lines, cited: label.map(|label| ("m1".into(), label)) };
            prop_assert_eq!(Pane::parse(&pane.query()[1..]), Some(pane));
        }
    }
}
