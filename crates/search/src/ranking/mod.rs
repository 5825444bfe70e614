//! Putting files and their passages in order. BM25 finds the candidates, and then their paths have a say.

mod kindred;
mod paths;
mod question;
mod tally;

pub use paths::file_name;
pub use question::{Mark, Question};

use crate::store::{FileNumber, IS_GENERATED, IS_GUIDE, IS_PREAMBLE, Store, StoredFile};
use crate::view::View;
use crate::{Request, Result};
use paths::Standing;
use tally::{FileTally, Tally};

/// So many files have their paths looked at.
const CANDIDATES: usize = 150;

pub struct Ranked<'a> {
    pub path: &'a str,
    pub file: StoredFile,
    pub passage: usize,
    pub score: f32,
}

pub fn rank<'a>(store: &Store, view: &'a View, question: &Question, request: &Request) -> Result<Vec<Ranked<'a>>> {
    let mut paths: Vec<&str> = vec![""; store.files.len()];
    for (path, file) in view.files.iter().filter(|(path, _)| is_within(path, request.within)) {
        if let Some(number) = file.number {
            paths[number] = path;
        }
    }
    let is_searched: Vec<bool> = paths.iter().map(|path| !path.is_empty()).collect();
    let tally = Tally::of(store, &is_searched, question)?;
    let scored = tally.files.iter().map(|file| by_contents(file, question)).enumerate();
    let mut files: Vec<(FileNumber, f32)> = scored.filter(|(_, score)| *score > 0.0).collect();
    let best_first = |own: &(FileNumber, f32), other: &(FileNumber, f32)| {
        other.1.total_cmp(&own.1).then_with(|| paths[own.0].cmp(paths[other.0]))
    };
    files.sort_unstable_by(best_first);
    files = files.into_iter().filter(|(number, _)| (request.may_read)(paths[*number])).take(CANDIDATES).collect();
    for (number, score) in &mut files {
        *score += by_path(paths[*number], &store.files[*number], question, &tally.shares);
    }
    files.sort_unstable_by(best_first);
    files.truncate(request.most);
    let ranked = |(number, passage, score): (FileNumber, usize, f32)| Ranked {
        path: paths[number],
        file: store.files[number],
        passage,
        score,
    };
    Ok(best_passages(store, &files, &tally, question, request.most).into_iter().map(ranked).collect())
}

fn is_within(path: &str, within: &str) -> bool {
    within.is_empty() || path.strip_prefix(within).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The weights here and in [`by_path`] are rounded from a fit to labelled queries. docs/performance.md has the method.
fn by_contents(file: &FileTally, question: &Question) -> f32 {
    let words = 6.3 * file.text + 1.3 * file.coverage + 0.9 * file.phrases;
    let passages = 4.0 * file.passage + 1.2 * file.second_passage;
    let names = if question.is_name { 5.0 * file.definition } else { 1.2 * file.definition + 2.0 * file.names };
    words + passages + names
}

fn by_path(path: &str, file: &StoredFile, question: &Question, shares: &[f32]) -> f32 {
    let name = paths::overlap(file_name(path), question, shares);
    let folder = paths::overlap(path.rsplit_once('/').map_or("", |(folder, _)| folder), question, shares);
    let standing = match paths::standing(path, question) {
        _ if file.flags & IS_GUIDE != 0 => return 2.0 * name.asked,
        _ if file.flags & IS_GENERATED != 0 => 4.0,
        Standing::Source => 0.0,
        Standing::Header if question.is_name => 0.0,
        Standing::Header => 1.3,
        Standing::Data => 3.0,
        Standing::Prose => 4.0,
        Standing::Aside => 5.0,
    };
    // A file of a few lines mostly points to others.
    let slightness = if question.is_name { 0.0 } else { 0.5 * (6.5 - (file.length as f32 + 10.0).ln()).max(0.0) };
    0.4 * name.asked + 1.1 * name.named + 2.5 * name.asked * name.named + 2.8 * folder.asked - standing - slightness
}

/// The best passage of each file, and then the next best of them all, as far as there is room.
fn best_passages(
    store: &Store,
    files: &[(FileNumber, f32)],
    tally: &Tally,
    question: &Question,
    most: usize,
) -> Vec<(FileNumber, usize, f32)> {
    let mut is_chosen = vec![false; tally.files.len()];
    files.iter().for_each(|(number, _)| is_chosen[*number] = true);
    let mut passages: Vec<(u32, u32, f32)> =
        tally.passages.iter().filter(|own| is_chosen[own.0 as usize]).copied().collect();
    // BM25 favours what is short, and a reader what does something.
    for (_, passage, score) in &mut passages {
        let (lines, flags) = store.describe(*passage as usize);
        *score *= if question.is_name { 1.0 } else { (0.4 + lines.len() as f32 / 25.0).min(1.0) };
        *score *= if flags & IS_PREAMBLE == 0 { 1.0 } else { 0.5 };
    }
    let start = |passage: u32| store.describe(passage as usize).0.start;
    passages.sort_unstable_by(|own, other| other.2.total_cmp(&own.2).then_with(|| start(own.1).cmp(&start(other.1))));
    let mut best = Vec::new();
    for (number, score) in files {
        if let Some(place) = passages.iter().position(|(file, ..)| *file as usize == *number) {
            best.push((*number, passages.remove(place).1 as usize, *score));
        }
    }
    let lowest = files.last().map_or(0.0, |(_, score)| *score);
    best.extend(passages.iter().map(|(file, passage, _)| (*file as usize, *passage as usize, lowest)));
    best.truncate(most);
    best
}
