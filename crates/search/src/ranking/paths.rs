//! What a file's path says: whether it names what is asked for, and whether the file is source or stands beside it.

use super::question::{Question, Word};
use crate::definitions::{ending, is_code};
use crate::words::{identifiers, parts, stem};
use std::path::Path;

/// A shorter word is found in a longer one by chance.
const MIN_CONTAINED: usize = 4;

/// Without its ending. A file that stands for its folder has the folder's.
pub fn file_name(path: &str) -> &str {
    let mut steps = path.rsplit('/');
    let own = steps.next().unwrap_or(path);
    let name = own.rsplit_once('.').map_or(own, |(name, _)| name);
    match name {
        "mod" | "index" | "__init__" | "init" => steps.next().unwrap_or(name),
        _ => name,
    }
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    identifiers(text).flat_map(parts)
}

/// How far a part of a name is the word, and how much of the part that accounts for.
fn likeness(word: &Word, part: &str, term: &str) -> (f32, f32) {
    let weight = word.weight_of(term);
    let own = &word.terms[0].0;
    if weight < 0.5 && own.len() >= MIN_CONTAINED && part.contains(own) {
        return (0.7, (word.typed.len() as f32 / part.len() as f32).min(1.0));
    }
    (weight, weight)
}

#[derive(Default)]
pub struct Overlap {
    /// How much of the question the name has.
    pub asked: f32,
    /// How much of the name the question has.
    pub named: f32,
}

/// `shares` says how much of the question each of its words is.
pub fn overlap(name: &str, question: &Question, shares: &[f32]) -> Overlap {
    let mut found = vec![0.0_f32; shares.len()];
    let mut named = 0.0;
    let mut count = 0;
    for part in words_of(name).map(str::to_lowercase) {
        let term = stem(&part);
        let mut covered = 0.0;
        for (word, found) in question.words.iter().zip(&mut found) {
            let (weight, of_part) = likeness(word, &part, &term);
            *found = found.max(weight);
            covered += of_part;
        }
        named += f32::min(covered, 1.0);
        count += 1;
    }
    let asked = found.iter().zip(shares).map(|(found, share)| found * share).sum();
    Overlap { asked, named: named / count.max(1) as f32 }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Source,
    /// It declares what another file does.
    Header,
    Prose,
    /// A test, an example, a benchmark or another project's code.
    Aside,
    /// Settings, tables and lists of changes.
    Data,
}

/// A question that asks for tests or examples takes them for source.
pub fn standing(path: &str, question: &Question) -> Standing {
    const TESTS: &[&str] = &["test", "tests", "spec", "specs", "testdata", "fixtures", "mocks", "e2e", "selftests"];
    const EXAMPLES: &[&str] = &["example", "examples", "sample", "samples", "demo", "demos", "snippets"];
    const BENCHMARKS: &[&str] = &["bench", "benches", "benchmark", "benchmarks", "fuzz"];
    const OTHERS: &[&str] = &["vendor", "vendored", "third", "thirdparty", "deps", "dist", "legacy", "deprecated"];
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let own_name = name.rsplit_once('.').map_or(name, |(own, _)| own);
    let ends = words_of(own_name).take(1).chain(words_of(own_name).last());
    let words: Vec<String> = words_of(folder).chain(ends).map(str::to_lowercase).collect();
    let is_among =
        |kinds: &[&str]| words.iter().any(|word| kinds.contains(&word.as_str())) && !question.mentions(kinds);
    let ending = ending(Path::new(name));
    if [TESTS, EXAMPLES, BENCHMARKS, OTHERS].into_iter().any(is_among) {
        Standing::Aside
    } else if matches!(ending.as_str(), "h" | "hh" | "hpp" | "pyi") || name.ends_with(".d.ts") {
        Standing::Header
    } else if is_code(Path::new(name)) {
        Standing::Source
    } else if matches!(ending.as_str(), "md" | "mdx" | "rst" | "adoc")
        && !is_among(&["changelog", "changes", "history"])
    {
        Standing::Prose
    } else {
        Standing::Data
    }
}
