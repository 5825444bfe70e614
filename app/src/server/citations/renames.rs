//! Finding the new name of a file that is gone, without git, so that it works before a commit and in a plain folder.
//!
//! It is the file most like the old one among those that have appeared since the answer. A twin that was there all
//! along is never taken for it.

use foldhash::fast::FixedState;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;
use std::path::Path;

/// How many new files are read for one that is gone.
const MAX_CANDIDATES: usize = 500;
/// Git takes the same share for a rename.
const MIN_PERCENT_ALIKE: usize = 50;

/// It is stored, so it has to be the same in every release.
fn checksum(path: &str) -> [u8; 4] {
    let mut sum = flate2::Crc::new();
    sum.update(path.as_bytes());
    sum.sum().to_le_bytes()
}

/// Which files there are, in four bytes each.
pub fn census(paths: &[String]) -> Vec<u8> {
    let mut sums: Vec<[u8; 4]> = paths.iter().filter(|path| !path.ends_with('/')).map(|path| checksum(path)).collect();
    sums.sort_unstable();
    sums.concat()
}

pub fn new_since(census: &[u8], paths: &[String]) -> Vec<String> {
    let known: HashSet<&[u8]> = census.chunks(4).collect();
    paths.iter().filter(|path| !path.ends_with('/') && !known.contains(&checksum(path)[..])).cloned().collect()
}

/// How many parts two paths have in common at their ends.
fn shared_ending(own: &str, other: &str) -> usize {
    own.rsplit('/').zip(other.rsplit('/')).take_while(|(own, other)| own == other).count()
}

/// The new files that are worth a look, those with the same name or of the same kind first.
pub fn candidates(gone: &str, new_paths: &[String]) -> Vec<String> {
    let mut candidates: Vec<&String> = new_paths.iter().collect();
    let is_same_kind = |path: &str| Path::new(path).extension() == Path::new(gone).extension();
    candidates.sort_by_cached_key(|path| Reverse((shared_ending(gone, path), is_same_kind(path))));
    candidates.into_iter().take(MAX_CANDIDATES).cloned().collect()
}

/// How many bytes of a file each of its lines makes up, without their indentation.
pub struct Fingerprint {
    bytes_by_line: HashMap<u64, usize>,
    bytes: usize,
}

impl Fingerprint {
    pub fn of(text: &str) -> Self {
        let mut bytes_by_line = HashMap::<u64, usize>::new();
        let lines = || text.lines().map(str::trim);
        // Unrelated files start with the same licence.
        let is_comment =
            |line: &&str| line.is_empty() || line.starts_with(['#', '/', '*', ';']) || line.starts_with("--");
        let header = lines().position(|line| !is_comment(&line)).unwrap_or(0);
        for line in lines().skip(header) {
            *bytes_by_line.entry(FixedState::default().hash_one(line)).or_default() += line.len();
        }
        Self { bytes: bytes_by_line.values().sum(), bytes_by_line }
    }

    pub fn percent_alike(&self, other: &Self) -> usize {
        let shared = |(line, bytes): (&u64, &usize)| *bytes.min(other.bytes_by_line.get(line).unwrap_or(&0));
        100 * self.bytes_by_line.iter().map(shared).sum::<usize>() / self.bytes.max(other.bytes).max(1)
    }
}

/// The best of the candidates, each with its percentage, unless another is just as good.
pub fn choose(gone: &str, mut alike: Vec<(String, usize)>) -> Option<String> {
    let merit = |(path, percent): &(String, usize)| (shared_ending(gone, path), *percent);
    alike.retain(|(_, percent)| *percent >= MIN_PERCENT_ALIKE);
    alike.sort_by_key(merit);
    let best = alike.pop()?;
    alike.last().is_none_or(|second| merit(second) < merit(&best)).then_some(best.0)
}
