//! From text to the terms that are indexed and looked up.

use foldhash::HashMap;
use frostem::{Algorithm, Stemmer};

/// What is longer is data, such as a digest.
const MAX_IDENTIFIER_BYTES: usize = 64;
const MAX_REMEMBERED: usize = 50_000;

/// Such scripts put no spaces between their words or before their endings, so each sign is taken for one.
fn stands_alone(sign: char) -> bool {
    matches!(sign, '\u{0e00}'..='\u{0eff}' | '\u{2e80}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

/// The runs of letters, digits and underscores.
pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    let is_within = |sign: char| sign == '_' || sign.is_alphanumeric();
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = &rest[rest.find(is_within)?..];
        let end = rest.find(|sign: char| !is_within(sign) || stands_alone(sign)).unwrap_or(rest.len());
        let (identifier, after) = rest.split_at(rest.ceil_char_boundary(end.max(1)));
        rest = after;
        Some(identifier)
    })
}

/// `parseHTTPResponse2` has `parse`, `HTTP`, `Response` and `2`.
pub fn parts(identifier: &str) -> impl Iterator<Item = &str> {
    let mut rest = identifier;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches('_');
        let mut signs = rest.char_indices().peekable();
        let (_, mut previous) = signs.next()?;
        let mut end = rest.len();
        while let Some((at, sign)) = signs.next() {
            // The `s` of `URLs` starts no word.
            let starts_word =
                || signs.clone().next().is_some_and(|(next, own)| own.is_lowercase() && &rest[next..] != "s");
            let changes_case = sign.is_uppercase() && (!previous.is_uppercase() || starts_word());
            if sign == '_' || changes_case || sign.is_ascii_digit() != previous.is_ascii_digit() {
                end = at;
                break;
            }
            previous = sign;
        }
        let (part, after) = rest.split_at(end);
        rest = after;
        Some(part)
    })
}

/// One spelling for `ThreadPool`, `thread_pool` and `threadpool`.
pub fn run_together(identifier: &str) -> String {
    let mut lower = identifier.to_lowercase();
    lower.retain(|sign| sign != '_');
    lower
}

pub fn stem(word: &str) -> String {
    Stemmer::new(Algorithm::English).stem(&word.to_lowercase()).into_owned()
}

/// Whether `thread_pool` gives a term of its own, beside `thread` and `pool`.
#[derive(Clone, Copy, PartialEq)]
pub enum Compounds {
    WholeToo,
    InParts,
}

/// It remembers its work, as code uses the same names again and again.
#[derive(Default)]
pub struct Vocabulary {
    terms: HashMap<Box<str>, Box<str>>,
    stems: HashMap<Box<str>, String>,
}

impl Vocabulary {
    /// Adds the terms of a text, each with a space after it.
    pub fn add_terms(&mut self, text: &str, compounds: Compounds, terms: &mut String) {
        for identifier in identifiers(text).filter(|own| own.len() > 1 && own.len() <= MAX_IDENTIFIER_BYTES) {
            if self.terms.len().max(self.stems.len()) > MAX_REMEMBERED {
                *self = Self::default();
            }
            if compounds == Compounds::InParts {
                self.add_parts(identifier, terms);
                continue;
            }
            if let Some(known) = self.terms.get(identifier) {
                terms.push_str(known);
                continue;
            }

            let start = terms.len();
            if self.add_parts(identifier, terms) > 1 {
                terms.push_str(&stem(&run_together(identifier)));
                terms.push(' ');
            }
            self.terms.insert(identifier.into(), terms[start..].into());
        }
    }

    /// Gives how many it has.
    fn add_parts(&mut self, identifier: &str, terms: &mut String) -> usize {
        if identifier.starts_with("0x") {
            return 0;
        }
        let mut count = 0;
        for part in parts(identifier) {
            count += 1;
            if part.len() == 1 {
                continue;
            }
            if !self.stems.contains_key(part) {
                self.stems.insert(part.into(), stem(part));
            }
            terms.push_str(&self.stems[part]);
            terms.push(' ');
        }
        count
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[track_caller]
    fn check(text: &str, expected: &str) {
        let mut terms = String::new();
        Vocabulary::default().add_terms(text, Compounds::WholeToo, &mut terms);
        assert_eq!(terms.trim_end(), expected);
    }

    #[test]
    fn identifiers_are_split_and_stemmed() {
        check("parseHTTPResponses", "pars http respons parsehttprespons");
        check("thread_pool(ThreadPools)", "thread pool threadpool thread pool threadpool");
        check("__init__ URLs sha256 0xff00 x", "init url sha 256 sha256");
        check("Größe 日本語abc", "größe 日 本 語 abc");
    }

    proptest! {
        #![proptest_config(seeded::config(2000))]

        #[test]
        fn parts_lose_nothing_but_underscores(text in "[a-cA-C0-1_ éÉ日.]{0,30}") {
            let joined: String = identifiers(&text).flat_map(parts).collect();
            prop_assert_eq!(joined, text.replace(['_', ' ', '.'], ""));
        }
    }
}
