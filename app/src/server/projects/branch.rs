//! A conversation's own branch: making its checkout, saving what is in it, and putting it away.

use super::{Project, ProjectError, Result, Standing};
use crate::server::checkout::{Checkout, set_aside_planted};
use crate::server::store::{Audience, BranchRecord, Saved};
use approvals::{Exposure, Policy};
use branches::{Author, Beginning, Mirror, Worktree};
use parking_lot::Mutex;
use protocol::{Millis, Topic};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use support::blocking;
use tokio::sync::OwnedMutexGuard;

const MAX_BUNDLE_BYTES: usize = 100_000_000;
const UNLANDED_KEPT_FOR: Millis = 24 * 3_600_000;
const LANDED_KEPT_FOR: Millis = 15 * 60_000;
const UNCOMMITTED: &str = "Work that was not committed yet";

pub struct Branch {
    pub project: Arc<Project>,
    pub worktree: Worktree,
    record: Mutex<BranchRecord>,
    /// Held while its files are made, saved or put away. Work on another thread takes it along, so that it stays held
    /// even if the caller goes away.
    busy: Arc<tokio::sync::Mutex<()>>,
    checkout: Mutex<Option<Arc<Checkout>>>,
    /// Its files have been found or made fit to work in, since the server started.
    is_ready: AtomicBool,
    is_discarded: AtomicBool,
    used_at: AtomicI64,
}

/// Whether a snapshot has to leave a changed file out.
pub fn is_withheld(checkout: &Checkout, policy: &Policy, real: &Path) -> bool {
    policy.may_restrict(real)
        && (checkout.workspace().is_secret(real) || policy.exposure(real, false) == Exposure::Denied)
}

impl Branch {
    pub(super) fn open(project: Arc<Project>, record: BranchRecord) -> Arc<Self> {
        let worktree = project.worktree_in(project.ground.data.join("branches").join(record.conversation.as_str()));
        set_aside_planted(&project.ground.sandbox.own_part(&worktree.folder), &project.ground.data);
        let used_at = project.ground.sandbox.clock.now().into();
        Arc::new(Self {
            project,
            worktree,
            record: record.into(),
            busy: Arc::default(),
            checkout: Mutex::default(),
            is_ready: false.into(),
            is_discarded: false.into(),
            used_at,
        })
    }

    pub fn record(&self) -> BranchRecord {
        self.record.lock().clone()
    }

    /// Whether this server is its conversation's home.
    pub fn is_own(&self) -> bool {
        self.project.ground.store.is_home_of(&self.record.lock().conversation)
    }

    pub fn has_begun(&self) -> bool {
        self.record.lock().saved.is_some()
    }

    pub fn is_on_disk(&self) -> bool {
        self.worktree.root.exists() && !self.worktree.is_shelved()
    }

    pub fn checkout(&self) -> Arc<Checkout> {
        self.checkout.lock().get_or_insert_with(|| self.project.separate_checkout(&self.worktree)).clone()
    }

    /// Blocks.
    pub fn author(&self) -> Author {
        self.project.author(self.record().user_name.as_deref())
    }

    pub fn fetch_command(&self) -> String {
        let name = self.record().name;
        // As a remote branch, so that fetching again replaces no commit of the user's own.
        format!("git fetch {} +{name}:refs/remotes/{name}", quoted(self.worktree.mirror.path()))
    }

    /// Runs blocking work while no other can run on this branch.
    async fn alone<T: Send + 'static>(
        self: &Arc<Self>,
        held: OwnedMutexGuard<()>,
        work: impl FnOnce(&Self, &Mirror) -> branches::Result<T> + Send + 'static,
    ) -> Result<(T, OwnedMutexGuard<()>)> {
        let mirror = self.project.mirror().await?;
        let branch = self.clone();
        Ok(blocking(move || work(&branch, &mirror).map(|value| (value, held))).await?)
    }

    /// Makes its checkout, or brings it back from the shelf or from a backup.
    pub async fn make_ready(self: &Arc<Self>) -> Result<()> {
        self.used_at.store(self.project.ground.sandbox.clock.now(), Relaxed);
        if self.is_ready.load(Relaxed) && self.worktree.root.exists() {
            return Ok(());
        }
        let held = self.busy.clone().lock_owned().await;
        if self.is_discarded.load(Relaxed) {
            return Err(ProjectError::Invalid("This conversation has been deleted for good.".to_owned()));
        }
        let store = &self.project.ground.store;
        let is_lost = !self.worktree.root.exists();
        let bundle = if is_lost { store.bundle(&self.record().conversation).await? } else { Vec::new() };
        let can_share = self.project.in_place.missing_journal().await.is_none();
        let (saved, _held) = self.alone(held, move |branch, mirror| branch.furnish(mirror, bundle, can_share)).await?;
        if !self.has_begun() {
            let begin = |record: &mut BranchRecord| {
                record.taken = Some(saved.head.clone());
                record.saved = Some(saved);
            };
            self.change(begin, None).await?;
        }
        self.is_ready.store(true, Relaxed);
        Ok(())
    }

    fn furnish(&self, mirror: &Mirror, bundle: Vec<u8>, can_share: bool) -> branches::Result<Saved> {
        let record = self.record();
        let newest = || mirror.newest(self.project.origin(), &record.target);
        let saved = match record.saved.clone() {
            Some(saved) => saved,
            None => {
                self.project.origin().check_contents()?;
                // It is kept, as a store from an older backup may not know of work that was done in it.
                let _ = std::fs::rename(
                    &self.worktree.root,
                    self.worktree.folder.join(format!("earlier-{}", support::random_text(6))),
                );
                let head = newest()?;
                Saved { tree: mirror.tree_of(&head)?, commit: head.clone(), head }
            }
        };
        if !self.worktree.root.exists() {
            let tip = newest()?;
            if !bundle.is_empty() && !mirror.has(&saved.commit)? {
                mirror.unbundle(bundle)?;
            }
            let target = Some((record.target.as_str(), tip.as_str()));
            let beginning = Beginning {
                branch: &record.name,
                head: &saved.head,
                files: &saved.commit,
                target,
                author: &self.author(),
            };
            self.project.sharing(None, |shared| self.worktree.make(&beginning, shared))?;
            mirror.set_branch(&record.name, &saved.commit)?;
        } else if self.worktree.is_shelved() {
            self.project.sharing(None, |shared| self.worktree.unshelve(shared))?;
        }
        if !can_share || self.is_prepared_for_editor() {
            branches::unshare_all(self.checkout().workspace())?;
        }
        Ok(saved)
    }

    /// Gives it its own copy of all that it shares, from now on, since an editor's writes cannot be heard in time.
    pub async fn prepare_for_editor(self: &Arc<Self>) -> Result<()> {
        self.make_ready().await?;
        let held = self.busy.clone().lock_owned().await;
        let unshare = |branch: &Self, _: &Mirror| {
            branches::unshare_all(branch.checkout().workspace())?;
            Ok(std::fs::write(branch.editor_mark(), "")?)
        };
        self.alone(held, unshare).await.map(drop)
    }

    pub fn is_prepared_for_editor(&self) -> bool {
        self.editor_mark().exists()
    }

    fn editor_mark(&self) -> PathBuf {
        self.worktree.folder.join("for-editor")
    }

    /// Puts its files as they are now into the mirror and the store. It has to be ready.
    pub async fn save(self: &Arc<Self>, policy: Arc<Policy>) -> Result<Standing> {
        let held = self.busy.clone().lock_owned().await;
        let before = self.record();
        let look = move |branch: &Self, mirror: &Mirror| branch.save_in_mirror(mirror, &policy);
        let ((standing, bundle), _held) = self.alone(held, look).await?;
        let has_turned = standing.has_unlanded_work != before.unlanded;
        if bundle.is_some() || has_turned || before.taken.as_ref() != Some(&standing.ancestry.taken) {
            let update = |record: &mut BranchRecord| {
                record.saved = Some(standing.saved.clone());
                record.taken = Some(standing.ancestry.taken.clone());
                record.unlanded = standing.has_unlanded_work;
            };
            self.change(update, bundle).await?;
        }
        if has_turned {
            self.project.ground.store.announce(Topic::Conversations, Audience::Everyone);
        }
        Ok(standing)
    }

    /// With a new bundle for backups, if anything has changed.
    fn save_in_mirror(&self, mirror: &Mirror, policy: &Policy) -> branches::Result<(Standing, Option<Vec<u8>>)> {
        let known = self.record();
        let checkout = self.checkout();
        let head = self.worktree.head(&known.name)?;
        let snapshot = self.worktree.snapshot(Some(&head), |real| is_withheld(&checkout, policy, real))?;
        let same = known.saved.clone().filter(|own| own.head == head && own.tree == snapshot.tree);
        let is_same = same.is_some();
        let saved = match same {
            Some(same) => same,
            None => {
                let commit = mirror.commit_on(&head, &snapshot.tree, UNCOMMITTED, &self.author())?;
                mirror.set_branch(&known.name, &commit)?;
                Saved { commit, tree: snapshot.tree, head }
            }
        };
        let tip = mirror.newest(self.project.origin(), &known.target)?;
        let standing = Standing::of(mirror, &known, saved, snapshot.left_out, tip)?;
        // Work whose landing has been taken back is the branch's alone again.
        if is_same && (known.unlanded || !standing.has_unlanded_work) {
            return Ok((standing, None));
        }
        let is_in_target = mirror.is_ancestor(&standing.saved.commit, &standing.tip)?;
        let mut bundle = if is_in_target { Vec::new() } else { mirror.bundle(&known.name, &standing.tip)? };
        if bundle.len() > MAX_BUNDLE_BYTES {
            bundle = Vec::new();
            tracing::warn!("The branch {} has over 100 MB of changes, so a backup lacks it", known.name);
        }
        Ok((standing, Some(bundle)))
    }

    pub async fn note_look(&self, tree: String) -> Result<()> {
        let _held = self.busy.lock().await;
        self.change(|record| record.looked = Some(tree), None).await
    }

    async fn change(&self, change: impl FnOnce(&mut BranchRecord), bundle: Option<Vec<u8>>) -> Result<()> {
        let mut record = self.record();
        change(&mut record);
        self.project.ground.store.confirm_leases().await?;
        self.project.ground.store.save_branch(&record, bundle).await?;
        *self.record.lock() = record;
        Ok(())
    }

    /// For once the project's set-up command has run to its end here.
    pub fn set_up_mark(&self) -> PathBuf {
        self.worktree.folder.join("set-up")
    }

    async fn is_idle(self: &Arc<Self>, now: Millis) -> bool {
        let used_at = self.used_at.load(Relaxed);
        let is_in_use = self.record().unlanded || self.is_prepared_for_editor();
        let kept_for = if is_in_use { UNLANDED_KEPT_FOR } else { LANDED_KEPT_FOR };
        if !self.has_begun() || !self.is_on_disk() || now - used_at < kept_for {
            return false;
        }
        // A later change is of the user's editor, and has not landed.
        let branch = self.clone();
        let changed_at = blocking(move || branch.worktree.changed_at()).await;
        changed_at <= used_at || now - changed_at >= UNLANDED_KEPT_FOR
    }

    /// Unless anything holds its checkout, as a turn or a job does.
    pub(super) async fn shelve_if_idle(self: &Arc<Self>, now: Millis) -> Result<()> {
        let used_at = self.used_at.load(Relaxed);
        if !self.is_idle(now).await {
            return Ok(());
        }
        let held = self.busy.clone().lock_owned().await;
        // First, so that whoever comes from now on waits for the lock.
        let was_ready = self.is_ready.swap(false, Relaxed);
        let is_held = self.checkout.lock().as_ref().is_some_and(|checkout| Arc::strong_count(checkout) > 1);
        if is_held || self.used_at.load(Relaxed) != used_at || !self.is_on_disk() {
            self.is_ready.store(was_ready, Relaxed);
            return Ok(());
        }
        *self.checkout.lock() = None;
        let shelve = |branch: &Self, _: &Mirror| {
            for name in ["sandbox", "seats"] {
                support::remove_tree(&branch.worktree.folder.join(name));
            }
            branch.project.sharing(None, |shared| branch.worktree.shelve(shared))
        };
        self.alone(held, shelve).await.map(drop)
    }

    pub(super) async fn discard(self: &Arc<Self>) -> Result<()> {
        let _held = self.busy.lock().await;
        self.is_discarded.store(true, Relaxed);
        let branch = self.clone();
        blocking(move || {
            support::remove_tree(&branch.worktree.folder);
            let _ = branch.worktree.mirror.remove_branch(&branch.record().name);
        })
        .await;
        Ok(self.project.ground.store.remove_branch(&self.record().conversation).await?)
    }
}

/// For a shell.
pub fn quoted(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).map(String::from).unwrap_or_default()
}
