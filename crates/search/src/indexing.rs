//! Reading changed files, and storing the passages of those versions that are new.

use crate::definitions::has_grammar;
use crate::entries::File;
use crate::store::{Store, Version, Writer};
use crate::view::{self, Changed, KnownFile, View};
use crate::words::Vocabulary;
use crate::{Progress, Result};
use parking_lot::Mutex;
use rayon::prelude::*;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use workspace::{Workspace, text};

/// A grammar reads about this much in a third of a second. The largest files beyond it are split by their layout.
const MAX_PARSED_BYTES: u64 = 2_000_000;
const MAX_PARSED_FILE_BYTES: u64 = 200_000;

pub fn update(
    store: &mut Store,
    view: &mut View,
    workspace: &Workspace,
    changed: Changed,
    progress: &Progress,
) -> Result<()> {
    progress.start(changed.len());
    let bytes = changed.iter().map(|(_, stamp)| stamp.bytes).sum();
    let largest_parsed = largest_parsed(&changed);
    // A writer starts threads, and a checkout often has no version that the store lacks.
    let writer: Mutex<Option<Arc<Writer>>> = Mutex::default();
    let open_writer = || -> Result<Arc<Writer>> {
        let mut writer = writer.lock();
        let own = match writer.take() {
            Some(own) => own,
            None => Arc::new(store.writer(bytes)?),
        };
        Ok(writer.insert(own).clone())
    };
    let index_file = |vocabulary: &mut Vocabulary, path: &str| -> Result<Option<Version>> {
        progress.done.fetch_add(1, Relaxed);
        let Some((version, bytes)) = view::read(workspace, path) else { return Ok(None) };
        if store.has(version) {
            return Ok(Some(version));
        }
        let Some((source, _)) = text::decode(&bytes) else { return Ok(None) };
        let file = File { path, version, source: &source, uses_grammar: bytes.len() as u64 <= largest_parsed };
        file.write(vocabulary, &*open_writer()?).map(|()| Some(version))
    };
    let versions: Vec<Option<Version>> = changed
        .par_iter()
        .map(|(path, _)| VOCABULARY.with_borrow_mut(|vocabulary| index_file(vocabulary, path)))
        .collect::<Result<_>>()?;
    rayon::broadcast(|_| VOCABULARY.take());
    if let Some(writer) = writer.into_inner().and_then(Arc::into_inner) {
        store.commit(writer)?;
    }
    for ((path, stamp), version) in changed.into_iter().zip(versions) {
        view.files.insert(path, KnownFile { stamp, number: version.map(|own| store.number_of(own)) });
    }
    Ok(())
}

thread_local! {
    static VOCABULARY: std::cell::RefCell<Vocabulary> = std::cell::RefCell::default();
}

fn largest_parsed(changed: &Changed) -> u64 {
    let parsable = changed.iter().filter(|(path, _)| has_grammar(Path::new(&**path)));
    let mut sizes: Vec<u64> = parsable.map(|(_, stamp)| stamp.bytes).collect();
    sizes.sort_unstable();
    let mut total = 0;
    for size in sizes {
        total += size;
        if total > MAX_PARSED_BYTES {
            return (size - 1).min(MAX_PARSED_FILE_BYTES);
        }
    }
    MAX_PARSED_FILE_BYTES
}
