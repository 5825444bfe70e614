//! Asking git what has changed in a checkout, once for all who ask at the same time.

use super::Checkout;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Instant;
use support::blocking;

const MAX_BYTES: usize = 1_000_000;

/// The latest listing, with when it was begun.
pub type LatestStatus = tokio::sync::Mutex<Option<(Instant, Arc<str>)>>;

impl Checkout {
    /// As `git status --porcelain -z` prints it, and begun no earlier than this call. `top` holds `.git`.
    pub async fn git_status(&self, top: PathBuf) -> Option<Arc<str>> {
        let asked_at = Instant::now();
        let mut latest = self.latest_status.lock().await;
        if let Some((_, listing)) = latest.as_ref().filter(|(begun_at, _)| *begun_at >= asked_at) {
            return Some(listing.clone());
        }
        let begun_at = Instant::now();
        let mut git = tokio::process::Command::from(blocking(move || workspace::without_filters(&top)).await.ok()?);
        git.args(["--literal-pathspecs", "status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all"]);
        git.arg("--").arg(self.workspace.root()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = git.kill_on_drop(true).spawn().ok()?;
        let output = process::exchange(&mut child, &[], MAX_BYTES).await.ok().filter(|own| own.status.success())?;
        let listing: Arc<str> = String::from_utf8_lossy(&output.stdout).into();
        *latest = Some((begun_at, listing.clone()));
        Some(listing)
    }
}
