//! A SQLite database is several files that only make sense together, so they are undone together or not at all.

use super::merge::Conflict;
use super::plan::{Planned, conflicts_in};
use std::collections::HashSet;
use std::path::Path;

const SIDE_FILES: [&str; 2] = ["-wal", "-journal"];

/// The database that a side file belongs to, or else the path itself.
fn database_of(path: &str) -> &str {
    SIDE_FILES.iter().find_map(|ending| path.strip_suffix(ending)).unwrap_or(path)
}

/// Makes a conflict of each file whose database has one, has a file that was not ticked, or is in use.
pub fn keep_together(root: &Path, planned: &mut Planned, unticked: &[String]) {
    let staying: HashSet<String> =
        conflicts_in(planned).chain(unticked).map(|path| database_of(path).to_owned()).collect();
    for (path, change) in planned {
        let database = database_of(path);
        if staying.contains(database) || (database != path && tracer::is_open_for_writing(&root.join(database))) {
            *change = Err(Conflict);
        }
    }
}
