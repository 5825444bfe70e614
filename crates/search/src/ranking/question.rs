//! What a query asks for: its words, the other ways in which code spells each, and the names that it mentions.

use super::kindred::{self, is_filler};
use crate::words::{identifiers, parts, run_together, stem};

/// Further words add nothing but time.
const MAX_WORDS: usize = 24;
const AGENT_WEIGHT: f32 = 0.9;

/// The ways in which a definition's name is indexed whole.
#[derive(Clone, Copy)]
pub enum Mark {
    Spelled,
    /// A method's, apart from case and underscores.
    Method,
    /// The same for a type or another function.
    Prominent,
    /// The file only hands it on.
    Exported,
}

impl Mark {
    pub fn term(self, name: &str) -> String {
        match self {
            Self::Spelled => format!("={name}"),
            Self::Exported => format!(">{name}"),
            Self::Method => format!("~{}", run_together(name)),
            Self::Prominent => format!("^{}", run_together(name)),
        }
    }
}

pub struct Word {
    /// In lower case.
    pub typed: String,
    /// Each with how far it counts as this word. The first is its own.
    pub terms: Vec<(String, f32)>,
}

impl Word {
    fn new(typed: &str) -> Self {
        let typed = typed.to_lowercase();
        let own = stem(&typed);
        let mut word = Self { terms: vec![(own.clone(), 1.0)], typed: typed.clone() };
        // The stemmer keeps a parser apart from parsing, and a logger from logs.
        match own.strip_suffix("er").or_else(|| own.strip_suffix("or")).filter(|verb| verb.len() >= 3) {
            Some(verb) => {
                word.add(stem(&format!("{verb}ing")), AGENT_WEIGHT);
            }
            None if own.len() >= 3 => {
                let root = own.trim_end_matches('e');
                let doubled: String = root.chars().chain(root.chars().last()).collect();
                for noun in [format!("{root}er"), format!("{doubled}er"), format!("{root}or")] {
                    word.add(stem(&noun), AGENT_WEIGHT);
                }
            }
            None => {}
        }
        for (term, weight) in kindred::of(&own) {
            word.add(term, weight);
        }

        word
    }

    fn add(&mut self, term: String, weight: f32) {
        match self.terms.iter_mut().find(|(own, _)| *own == term) {
            Some((_, own)) => *own = own.max(weight),
            None => self.terms.push((term, weight)),
        }
    }

    /// How far a term counts as this word.
    pub fn weight_of(&self, term: &str) -> f32 {
        self.terms.iter().find(|(own, _)| own == term).map_or(0.0, |(_, weight)| *weight)
    }
}

pub struct Question {
    pub words: Vec<Word>,
    /// The terms of the identifiers that neighbouring words would make.
    pub phrases: Vec<String>,
    /// What is written as code is.
    pub names: Vec<String>,
    /// It is nothing but a name.
    pub is_name: bool,
}

impl Question {
    pub fn new(query: &str) -> Self {
        let query = query.trim();
        let is_name = !query.contains(char::is_whitespace);
        let typed: Vec<&str> = identifiers(query).take(4 * MAX_WORDS).collect();
        let has_substance = typed.iter().any(|own| !is_filler(own));
        let mut question = Self { words: Vec::new(), phrases: Vec::new(), names: Vec::new(), is_name };
        let mut previous: Option<&str> = None;
        for (place, identifier) in typed.iter().copied().enumerate() {
            if has_substance && !is_name && is_filler(identifier) {
                previous = None;
                continue;
            }
            let is_compound = parts(identifier).count() > 1;
            let is_capitalised = place > 0 && identifier.starts_with(char::is_uppercase);
            let is_member = query.contains(&format!(".{identifier}")) || query.contains(&format!("::{identifier}"));
            let is_code = is_compound || is_capitalised || is_member;
            // Of `Store::open`, it is `open` that is looked for.
            let is_wanted = if is_name { place + 1 == typed.len() } else { is_code };
            if is_wanted {
                question.names.push(identifier.to_owned());
            }
            for part in parts(identifier).filter(|part| part.len() > 1 || !is_compound) {
                question.add_word(part);
            }
            if is_compound {
                question.add_word(&run_together(identifier));
            }
            if let Some(first) = previous {
                question.add_phrase(first, identifier);
            }
            previous = Some(identifier);
        }
        question.names.truncate(MAX_WORDS);
        question.phrases.truncate(MAX_WORDS);
        question
    }

    fn add_word(&mut self, typed: &str) {
        let word = Word::new(typed);
        if self.words.len() < MAX_WORDS && self.words.iter().all(|own| own.terms[0].0 != word.terms[0].0) {
            self.words.push(word);
        }
    }

    /// `threadpool` stands for each word of "thread pool".
    fn add_phrase(&mut self, first: &str, second: &str) {
        let term = stem(&run_together(&format!("{first}{second}")));
        for word in &mut self.words {
            if word.typed.eq_ignore_ascii_case(first) || word.typed.eq_ignore_ascii_case(second) {
                word.add(term.clone(), 1.0);
            }
        }
        self.phrases.push(term);
    }

    pub fn mentions(&self, words: &[&str]) -> bool {
        self.words.iter().any(|word| words.contains(&word.terms[0].0.as_str()))
    }

    /// The first of the lines that have the most of its names and words.
    pub fn best_line(&self, lines: &[String]) -> usize {
        let merit = |line: &String| {
            let line = &line[..line.floor_char_boundary(1000)];
            let lower = line.to_lowercase();
            let is_comment = line.trim_start().starts_with(['/', '*', '#']);
            let names = identifiers(line).filter(|own| self.names.iter().any(|name| name == own)).take(1).count();
            let words = self.words.iter().filter(|word| lower.contains(&word.terms[0].0)).count();
            (names + words, !is_comment)
        };
        let merits = lines.iter().map(merit).enumerate().rev();
        merits.max_by_key(|(_, merit)| *merit).map_or(0, |(place, _)| place)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use std::collections::HashSet;

    proptest! {
        #![proptest_config(seeded::config(300))]

        #[test]
        fn any_query_gives_few_words_each_once_and_names_from_itself(
            query in seeded::text(
                &["the ", "parser", "Store", "::", ".", "_", " ", " ", "HTTP", "logs", "2", "İ", "日本", "error"],
                70,
            ),
        ) {
            let question = Question::new(&query);
            let stems: HashSet<&String> = question.words.iter().map(|word| &word.terms[0].0).collect();
            prop_assert_eq!(stems.len(), question.words.len());
            prop_assert!(stems.len().max(question.names.len()).max(question.phrases.len()) <= MAX_WORDS);
            prop_assert!(question.names.iter().all(|name| query.contains(name.as_str())));
        }
    }
}
