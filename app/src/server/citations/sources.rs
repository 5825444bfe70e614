//! The texts that citations are compared with: files as they are now, and as they were kept. Each is read once.

use super::renames::{self, Fingerprint};
use crate::server::files::Files;
use crate::server::store::Result;
use approvals::Policy;
use documents::Extracted;
use protocol::{Stored, Verdict};
use std::collections::HashMap;
use std::sync::Arc;
use support::{blocking, digest};
use workspace::Origin;
use workspace::text::TextFile;

/// A larger new file is not taken for a renamed one.
const MAX_RENAMED_BYTES: u64 = 2_000_000;

#[derive(Clone)]
pub struct Source {
    pub text: Arc<str>,
    pub digest: String,
    /// Why its lines are not shown, if reading it takes an approval.
    pub withheld: Option<String>,
}

/// Each reason is a sentence without its last stop.
#[derive(Clone)]
pub enum Unavailable {
    Absent,
    Refused(String),
    /// It may well be there, and can be compared at another time or by another user.
    OutOfReach(String),
}

pub struct Sources<'a> {
    pub files: &'a Files,
    policy: &'a Policy,
    /// Whether the viewer is the conversation's user, who approved what its agent read.
    is_own: bool,
    current: HashMap<String, Result<Source, Unavailable>>,
    kept: HashMap<String, Option<Arc<str>>>,
    /// Asking for the local folder takes a while if no page holds it, so that is done once.
    local_failure: Option<String>,
    new_paths: HashMap<String, Arc<Vec<String>>>,
    fingerprints: HashMap<String, Option<Fingerprint>>,
    new_names: HashMap<(String, String), Option<String>>,
}

impl<'a> Sources<'a> {
    pub fn new(files: &'a Files, policy: &'a Policy, is_own: bool) -> Self {
        Self {
            files,
            policy,
            is_own,
            current: HashMap::new(),
            kept: HashMap::new(),
            local_failure: None,
            new_paths: HashMap::new(),
            fingerprints: HashMap::new(),
            new_names: HashMap::new(),
        }
    }

    pub fn may_view(&self, path: &str) -> bool {
        self.files.workspace().resolve(path).is_ok_and(|path| self.policy.may_view(&path).is_ok())
    }

    /// A file that takes an approval is read only if the agent has seen it, which means that one was given.
    pub async fn current(&mut self, shown: &str, was_seen: bool) -> Result<Source, Unavailable> {
        let path = self.files.workspace().resolve(shown).map_err(|_| Unavailable::Absent)?;
        let reason = self.policy.may_view(&path).err().unwrap_or_default();
        let is_on_disk = *path.origin() == Origin::Disk;
        let withheld = match self.policy.read(&path).verdict {
            Verdict::Allow => None,
            Verdict::Ask if was_seen && self.is_own => Some(reason),
            Verdict::Deny if is_on_disk && self.is_own => return Err(Unavailable::Refused(reason)),
            _ if was_seen => return Err(Unavailable::OutOfReach(reason)),
            _ => return Err(Unavailable::Refused(reason)),
        };
        if let Some(known) = self.current.get(shown) {
            return known.clone();
        }
        let is_local = matches!(path.origin(), Origin::Local(_));
        if let Some(failure) = self.local_failure.as_ref().filter(|_| is_local) {
            return Err(Unavailable::OutOfReach(failure.clone()));
        }
        let found = match self.files.read(&path).await {
            Ok(Some(bytes)) => match self.files.text_of(&path, bytes).await {
                Ok(Extracted { text, .. }) => Ok(Source { digest: digest(&text), text: text.into(), withheld }),
                Err(reason) => Err(Unavailable::Refused(reason)),
            },
            Ok(None) => Err(Unavailable::Absent),
            Err(_) if is_local => {
                let failure = "The local folder can be compared only while a page holds it";
                Err(Unavailable::OutOfReach(self.local_failure.insert(failure.to_owned()).clone()))
            }
            Err(reason) => Err(Unavailable::Refused(reason)),
        };
        self.current.entry(shown.to_owned()).or_insert(found).clone()
    }

    /// `None` if it has been dropped to make room.
    pub async fn kept(&mut self, digest: &str) -> Result<Option<Arc<str>>> {
        if !self.kept.contains_key(digest) {
            let bytes = self.files.log.version(digest).await?;
            let text = bytes.and_then(TextFile::decode).map(|file| file.text().into());
            self.kept.insert(digest.to_owned(), text);
        }
        Ok(self.kept[digest].clone())
    }

    pub async fn workspace_paths(&self) -> Arc<Vec<String>> {
        let workspace = self.files.workspace().clone();
        blocking(move || workspace.paths()).await
    }

    /// What the file that held `version` is called now.
    pub async fn new_name(&mut self, gone: &str, version: &str, census: &Stored) -> Result<Option<String>> {
        let key = (gone.to_owned(), format!("{version}{}", census.digest));
        if let Some(known) = self.new_names.get(&key) {
            return Ok(known.clone());
        }
        let Some(old) = self.kept(version).await? else { return Ok(None) };
        let candidates = renames::candidates(gone, &self.new_paths(census).await?);
        self.take_fingerprints(&candidates).await;
        let own = Fingerprint::of(&old);
        let rate = |path: String| {
            let percent = own.percent_alike(self.fingerprints[&path].as_ref()?);
            Some((path, percent))
        };
        let found = renames::choose(gone, candidates.into_iter().filter_map(rate).collect());
        Ok(self.new_names.entry(key).or_insert(found).clone())
    }

    async fn new_paths(&mut self, census: &Stored) -> Result<Arc<Vec<String>>> {
        if !self.new_paths.contains_key(&census.digest) {
            let paths = match self.files.log.version(&census.digest).await? {
                Some(known) => renames::new_since(&known, &self.workspace_paths().await),
                None => Vec::new(),
            };
            self.new_paths.insert(census.digest.clone(), Arc::new(paths));
        }
        Ok(self.new_paths[&census.digest].clone())
    }

    async fn take_fingerprints(&mut self, paths: &[String]) {
        let mut wanted = Vec::new();
        for shown in paths.iter().filter(|path| !self.fingerprints.contains_key(*path)) {
            let path = self.files.workspace().resolve(&format!("./{shown}")).ok();
            wanted.push((shown.clone(), path.filter(|path| self.policy.may_view(path).is_ok())));
        }
        let fingerprint = |path: workspace::WorkspacePath| {
            let entry = path.entry_within(MAX_RENAMED_BYTES).ok()??;
            Some(Fingerprint::of(&TextFile::decode(&entry.bytes)?.text()))
        };
        let take_all = move || wanted.into_iter().map(|(shown, path)| (shown, path.and_then(fingerprint))).collect();
        let taken: Vec<(String, Option<Fingerprint>)> = blocking(take_all).await;
        self.fingerprints.extend(taken);
    }
}
