//! Keeping the branches, tags and stashes that a command lets go of. They are listed on disk before it changes one,
//! so a stop in between loses none. Their objects stay, as removing one asks.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

const SAVED: &str = "refs/codumentor/saved";
const FILE_PREFIX: &str = "tips-";
const MAX_NAMED: usize = 5;
/// One git command makes many changes in a row. After a pause, the user may have made a branch.
const PAUSE: Duration = Duration::from_secs(1);

/// The ids of commits and tags, each with a name that it had.
type Listing = BTreeSet<(String, String)>;

pub struct Tips {
    file: PathBuf,
    by_repository: BTreeMap<PathBuf, Listing>,
    changed_at: BTreeMap<PathBuf, Instant>,
}

impl Tips {
    pub fn new(folder: &Path) -> Self {
        let file = folder.join(format!("{FILE_PREFIX}{}", support::random_text(16)));
        Self { file, by_repository: BTreeMap::new(), changed_at: BTreeMap::new() }
    }

    /// Saves what the commands of a server that died had let go of. Blocks.
    pub fn recover(folder: &Path) {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(FILE_PREFIX) {
                let bytes = std::fs::read(entry.path()).unwrap_or_default();
                let by_repository = serde_json::from_slice(&bytes).unwrap_or_default();
                Self { file: entry.path(), by_repository, changed_at: BTreeMap::new() }.save_lost();
            }
        }
    }

    /// For when the command is about to change a ref of the repository. Blocks.
    pub(super) fn note(&mut self, repository: &Path) {
        if self.changed_at.get(repository).is_none_or(|time| time.elapsed() > PAUSE) {
            self.by_repository.entry(repository.to_owned()).or_default().extend(list(repository));
            // On a full disk they are still saved from memory.
            let _ = serde_json::to_vec(&self.by_repository).map(|bytes| std::fs::write(&self.file, bytes));
        }
        self.changed_at.insert(repository.to_owned(), Instant::now());
    }

    /// Gives a name to each that would otherwise be lost, and a notice of that. Blocks.
    pub(super) fn save_lost(self) -> Option<String> {
        let mut saved = Vec::new();
        let mut has_failed = false;
        let time = support::system_millis();
        for (repository, before) in &self.by_repository {
            let remaining: BTreeSet<String> = list(repository).into_iter().map(|(id, _)| id).collect();
            let gone: Vec<_> = before.iter().filter(|(id, _)| !remaining.contains(id)).collect();
            if gone.is_empty() {
                continue;
            }
            let ids: String = gone.iter().map(|(id, _)| format!("{id}\n")).collect();
            // One of the command's own commits may have been pruned since it was listed.
            let present = git(repository, &["cat-file", "--batch-check=%(objectname)"], &ids).unwrap_or_default();
            let is_present = |id: &str| present.lines().any(|line| line == id);
            let unreachable = git(repository, &["rev-list", "--ignore-missing", "--stdin", "--not", "--all"], &ids);
            let is_lost = |id: &str, name: &str| {
                name.starts_with("tags/") || unreachable.as_ref().is_none_or(|ids| ids.contains(id))
            };
            let mut orders = String::new();
            for (id, name) in gone.iter().filter(|(id, name)| is_present(id) && is_lost(id, name)) {
                // A name may have stood for several commits in turn.
                let kept_as = format!("{SAVED}/{time}/{name}-{}", &id[..id.len().min(7)]);
                orders += &format!("update {kept_as} {id}\n");
                saved.push(kept_as);
            }
            has_failed |= !orders.is_empty() && git(repository, &["update-ref", "--stdin"], &orders).is_none();
        }
        if has_failed {
            let notice =
                "[Sandbox: what git let go of could not be given a name. That is tried again at the next start.]";
            return Some(notice.to_owned());
        }
        let _ = std::fs::remove_file(&self.file);
        let more = if saved.len() > MAX_NAMED { " and others" } else { "" };
        saved.truncate(MAX_NAMED);
        (!saved.is_empty()).then(|| format!("[Sandbox: what git let go of is kept as {}{more}.]", saved.join(", ")))
    }
}

fn list(repository: &Path) -> Listing {
    let listing = ["for-each-ref", "--format=%(objectname) %(refname:lstrip=1)", "refs/heads", "refs/tags", SAVED];
    let named = git(repository, &listing, "").unwrap_or_default();
    let named =
        named.lines().filter_map(|line| line.split_once(' ')).map(|(id, name)| (id.to_owned(), name.to_owned()));
    let stashes = git(repository, &["rev-list", "--walk-reflogs", "refs/stash", "--"], "").unwrap_or_default();
    named.chain(stashes.lines().map(|id| (id.to_owned(), "stash".to_owned()))).collect()
}

/// What git prints, unless it fails.
fn git(repository: &Path, arguments: &[&str], input: &str) -> Option<String> {
    let mut command = workspace::inert_git(repository);
    command.arg("--git-dir").arg(repository).args(arguments);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let mut stdin = child.stdin.take()?;
    // Git may answer before it has read it all, and would then wait for a full pipe.
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output()
    });
    let output = output.ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}
