//! Each file as it was before a call first changed it. It is on disk before the change is, and stays there until the
//! call's changes are in the store, so a stop in between loses nothing.
//!
//! A record is one line of JSON, followed by the file's bytes.

use super::recording::Recording;
use super::{MAX_FILE_BYTES, TOO_LARGE, place};
use crate::server::store::{Keeping, Log, Result, TurnLog};
use protocol::{Author, ConversationId, TurnId};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use support::blocking;
use workspace::{Entry, Workspace};

/// Of what one call's files held before and after. It is less than the store keeps.
const MAX_STORED_BYTES: usize = 400_000_000;
const BATCH_BYTES: usize = 4_000_000;
const BATCH_FILES: usize = 500;

/// Changes whenever a file does.
type Stamp = (u64, u64, i64, i64);

#[derive(Serialize, Deserialize)]
enum Before {
    Absent,
    Kept { mode: u32, length: u64 },
    Unkept { why: String, stamp: Option<Stamp> },
}

#[derive(Serialize, Deserialize)]
struct Record {
    path: String,
    /// The ignored folder that it is in, if any.
    group: String,
    before: Before,
    /// Where its bytes start.
    #[serde(skip)]
    offset: u64,
    /// The call cannot have changed its mode, so any other mode is someone else's doing.
    #[serde(skip)]
    keeps_mode: bool,
}

pub struct Spool {
    path: PathBuf,
    /// Locked for as long as it is in use.
    file: File,
    length: u64,
    records: BTreeMap<String, Record>,
}

fn stamp(path: &Path) -> Option<Stamp> {
    let metadata = path.symlink_metadata().ok()?;
    Some((metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec()))
}

impl Spool {
    pub fn create(folder: &Path, turn: &TurnLog) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let name = format!("{}.{}.{:013}{}", turn.log.id(), turn.id, support::system_millis(), support::random_text(4));
        let path = folder.join(name);
        let file = File::options().read(true).write(true).create_new(true).mode(0o600).open(&path)?;
        file.try_lock()?;
        Ok(Self { path, file, length: 0, records: BTreeMap::new() })
    }

    /// Each spool in the folder, a turn's oldest first.
    pub fn list(folder: &Path) -> Vec<(PathBuf, ConversationId, TurnId)> {
        let mut found = Vec::new();
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            if let [conversation, turn, _] = entry.file_name().to_string_lossy().split('.').collect::<Vec<_>>()[..] {
                found.push((entry.path(), conversation.into(), turn.into()));
            }
        }
        found.sort();
        found
    }

    /// Fails if it is in use. A record that was cut off is of a change that never happened.
    pub fn reopen(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        file.try_lock()?;
        let size = file.metadata()?.len();
        let mut reader = BufReader::new(&file);
        let mut records = BTreeMap::new();
        let mut length = 0;
        loop {
            let mut line = Vec::new();
            length += reader.read_until(b'\n', &mut line)? as u64;
            let Ok(record) = serde_json::from_slice::<Record>(&line) else { break };
            let offset = length;
            if let Before::Kept { length: bytes, .. } = record.before {
                length += bytes;
                reader.seek_relative(bytes as i64)?;
            }
            if length > size {
                break;
            }
            records.insert(record.path.clone(), Record { offset, ..record });
        }
        Ok(Self { path: path.to_owned(), file, length, records })
    }

    pub fn has(&self, path: &str) -> bool {
        self.records.contains_key(path)
    }

    pub fn keep(&mut self, path: &str, group: &str, entry: Option<&Entry>) -> io::Result<()> {
        match entry {
            Some(Entry { bytes, mode }) => {
                self.add(path, group, Before::Kept { mode: *mode, length: bytes.len() as u64 }, bytes)
            }
            None => self.add(path, group, Before::Absent, &[]),
        }
    }

    /// Notes that there is no copy of what is at `real`, and why. That is said only if it changes.
    pub fn pass_over(&mut self, path: &str, real: &Path, why: &str) {
        let before = || Before::Unkept { why: why.to_owned(), stamp: stamp(real) };
        if self.add(path, "", before(), &[]).is_err() {
            let record =
                Record { path: path.to_owned(), group: String::new(), before: before(), offset: 0, keeps_mode: false };
            self.records.insert(path.to_owned(), record);
        }
    }

    pub fn set_keeps_mode(&mut self, path: &str, keeps_mode: bool) {
        if let Some(record) = self.records.get_mut(path) {
            record.keeps_mode = keeps_mode;
        }
    }

    /// Drops the new files for whose path and group `is_dropped` holds.
    pub fn forget_new(&mut self, mut is_dropped: impl FnMut(&str, &str) -> bool) {
        self.records
            .retain(|path, record| !matches!(record.before, Before::Absent) || !is_dropped(path, &record.group));
    }

    fn add(&mut self, path: &str, group: &str, before: Before, bytes: &[u8]) -> io::Result<()> {
        let mut record =
            Record { path: path.to_owned(), group: group.to_owned(), before, offset: 0, keeps_mode: false };
        let mut whole = serde_json::to_vec(&record)?;
        whole.push(b'\n');
        record.offset = self.length + whole.len() as u64;
        whole.extend_from_slice(bytes);
        self.file.write_all_at(&whole, self.length).inspect_err(|_| drop(self.file.set_len(self.length)))?;
        self.length += whole.len() as u64;
        self.records.insert(path.to_owned(), record);
        Ok(())
    }

    pub fn remove(&self) {
        let _ = fs::remove_file(&self.path);
    }

    /// Compares each file with what it is now. Most of the contents go to the store on the way.
    pub async fn collect(self: &Arc<Self>, workspace: &Arc<Workspace>, log: &Log) -> Result<Recording> {
        let mut recording = Recording::new(MAX_STORED_BYTES);
        let mut next = self.records.keys().next().cloned();
        while let Some(from) = next {
            let spool = self.clone();
            let workspace = workspace.clone();
            (recording, next) = blocking(move || {
                let next = spool.collect_batch(&workspace, from, &mut recording);
                (recording, next)
            })
            .await;
            recording.versions.store_if_many(log, Keeping::WhileThereIsRoom).await?;
        }
        Ok(recording)
    }

    /// Gives the path to go on from.
    fn collect_batch(&self, workspace: &Workspace, from: String, recording: &mut Recording) -> Option<String> {
        let mut bytes = 0;
        for (count, (path, record)) in self.records.range(from..).enumerate() {
            if count == BATCH_FILES || bytes > BATCH_BYTES {
                return Some(path.clone());
            }
            let place = place(workspace, path);
            let before = match &record.before {
                Before::Absent => Ok(None),
                Before::Kept { mode, length } => self.read(record.offset, *length, *mode).map(Some),
                Before::Unkept { why, stamp: then } => {
                    match stamp(place.real()) {
                        now if now == *then => {}
                        None => recording.lost(path, why),
                        Some(_) => recording.unsaved(path, why),
                    }
                    continue;
                }
            };
            let Ok(before) = before else {
                recording.unsaved(path, "its copy could not be read");
                continue;
            };
            // The copy of what it was is of use only with what it has become, so that may be larger.
            let limit = if before.is_some() { u64::MAX } else { MAX_FILE_BYTES };
            let mut after = match place.entry_within(limit) {
                Ok(after) => after,
                // A socket or a pipe holds nothing.
                Err(error) if matches!(error.kind(), ErrorKind::NotADirectory | ErrorKind::Unsupported) => None,
                Err(_) if before.is_none() && !record.group.is_empty() => continue,
                Err(_) => {
                    recording.unsaved(path, TOO_LARGE);
                    continue;
                }
            };
            if let Some((before, after)) = before.as_ref().zip(after.as_mut()).filter(|_| record.keeps_mode) {
                after.mode = before.mode;
            }
            bytes += before.iter().chain(&after).map(|entry| entry.bytes.len()).sum::<usize>();
            recording.add(path, before, after, 0, Author::Turn);
        }
        None
    }

    fn read(&self, offset: u64, length: u64, mode: u32) -> io::Result<Entry> {
        let mut bytes = vec![0; length as usize];
        self.file.read_exact_at(&mut bytes, offset)?;
        Ok(Entry { bytes, mode })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    /// A file may hold what looks like a record.
    fn text() -> impl Strategy<Value = String> {
        seeded::text(&["{\"path\":\"inner\",\"group\":\"\",\"before\":\"Absent\"}\n", "\n", "\"", "\\", "a"], 4)
    }

    proptest! {
        #![proptest_config(seeded::config(100))]

        #[test]
        fn a_spool_that_is_cut_anywhere_keeps_its_whole_records_alone(
            files in prop::collection::vec((text(), prop::option::of(text())), 1..6),
            cut in any::<prop::sample::Index>(),
        ) {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("whole");
            let file = File::create(&path).unwrap();
            let mut spool = Spool { path, file, length: 0, records: BTreeMap::new() };
            let mut written = Vec::new();
            for (number, (name, content)) in files.into_iter().enumerate() {
                let name = format!("{number}/{name}");
                let entry = content.map(|content| Entry { bytes: content.into_bytes(), mode: 0o644 });
                spool.keep(&name, "", entry.as_ref()).unwrap();
                written.push((name, entry, spool.length as usize));
            }
            let bytes = fs::read(&spool.path).unwrap();
            let cut = cut.index(bytes.len() + 1);
            fs::write(folder.path().join("cut"), &bytes[..cut]).unwrap();
            let reopened = Spool::reopen(&folder.path().join("cut")).unwrap();
            prop_assert!(!reopened.has("inner"));
            for (name, entry, end) in written {
                let read = reopened.records.get(&name).map(|record| match record.before {
                    Before::Kept { mode, length } => Some(reopened.read(record.offset, length, mode).unwrap()),
                    _ => None,
                });
                // A record without bytes says all that it has to before its line feed.
                let has_bytes = entry.as_ref().is_some_and(|entry| !entry.bytes.is_empty());
                let is_whole = end <= cut + usize::from(!has_bytes);
                prop_assert_eq!(read, is_whole.then_some(entry));
            }
        }
    }
}
