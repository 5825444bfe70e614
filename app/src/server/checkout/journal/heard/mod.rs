//! Recording a command by hearing of each of its writes before it happens.

mod guard;
mod keeper;
mod losses;
mod recorder;
mod tips;

pub use guard::{Confinement, Guard};
pub use losses::Losses;
pub use tips::Tips;

use super::spool::Spool;
use crate::server::store::{Result, TurnLog};
use keeper::Keeper;
use process::Supervised;
use protocol::Author;
use recorder::Recorder;
use std::io::{self, PipeWriter};
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use support::blocking;
use tokio::process::Command;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tracer::{Answer, Intent, Listener, Others, Reads, Root, Writers};
use workspace::Workspace;

/// Dropping it ends the listening, after which the command can write nothing more.
pub struct Hearing {
    workspace: Arc<Workspace>,
    stopper: PipeWriter,
    ended: oneshot::Receiver<(Recorder, Others, Listener)>,
}

pub async fn spawn_heard(workspace: &Workspace, reads: Reads, command: Command) -> io::Result<(Supervised, Listener)> {
    let root = Root { real: workspace.root().to_owned(), seen_at: workspace.seen_at().to_owned() };
    let runtime = Handle::current();
    let spawn = move || {
        let _in_runtime = runtime.enter();
        Supervised::spawn(command)
    };
    blocking(move || tracer::trace(root, reads, spawn)).await
}

/// In a separate checkout, gives a file that is shared with others its own copy before a call changes it.
pub fn unshare(workspace: &Workspace, intent: &Intent) -> io::Result<()> {
    match intent {
        Intent::Open { path, .. } | Intent::Truncate(path) | Intent::SetMode(path) | Intent::SetTimes(path)
            if workspace.is_separate() && path.starts_with(workspace.root()) =>
        {
            workspace.found(path.clone()).unshare()
        }
        _ => Ok(()),
    }
}

/// Runs a command that opens /dev/null for writing, and fails unless that is heard and goes through.
pub async fn probe(workspace: &Workspace, mut trial: Command) -> io::Result<()> {
    trial.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (stop, stopper) = io::pipe()?;
    let (mut process, mut listener) = spawn_heard(workspace, Reads::None, trial).await?;
    let listening = tokio::task::spawn_blocking(move || {
        let mut is_heard = false;
        listener.serve(&stop, &mut Others::default(), |intent, _| {
            is_heard |= matches!(intent, Intent::Open { path, .. } if path == Path::new("/dev/null"));
            Answer::Allow
        });
        is_heard
    });
    let status = process.0.wait().await?;
    drop(stopper);
    match listening.await? {
        _ if !status.success() => Err(io::Error::other("a command does not start while its writes are reported")),
        false => Err(io::Error::other("the server may not read a command's memory")),
        true => Ok(()),
    }
}

impl Hearing {
    pub fn start(workspace: Arc<Workspace>, spool: Spool, guard: Guard, mut listener: Listener) -> io::Result<Self> {
        let (stop, stopper) = io::pipe().inspect_err(|_| spool.remove())?;
        let mut recorder = Recorder::new(Keeper::new(workspace.clone(), spool), guard);
        let (done, ended) = oneshot::channel();
        // Not in the runtime's pool, of which an hour's commands would use up the threads.
        std::thread::Builder::new().name("journal".to_owned()).spawn(move || {
            let mut others = Others::default();
            listener.serve(&stop, &mut others, |intent, others| recorder.hear(intent, others));
            let _ = done.send((recorder, others, listener));
        })?;
        Ok(Self { workspace, stopper, ended })
    }

    /// Stores the changes. If that fails, the spool stays, and they are stored later.
    pub async fn finish(self, turn: &TurnLog) -> (Result<()>, Guard, Listener) {
        drop(self.stopper);
        let (recorder, mut others, listener) = self.ended.await.expect("the listener does not panic");
        let Recorder { keeper, guard } = recorder;
        let (spool, gaps) = blocking(move || keeper.finish()).await;
        let spool = Arc::new(spool);
        let store = async {
            let mut recording = spool.collect(&self.workspace, &turn.log).await?;
            // After the files have been read, so that whatever they held by then is accounted for.
            others.conclude();
            recording.attribute(|change| match others.writers(&self.workspace.root().join(&change.path)) {
                Writers::OnlyTheCommand => Author::Turn,
                Writers::OthersToo => Author::Shared,
                Writers::Unknown => Author::Unknown,
            });
            recording.note_moves(gaps.moves);
            recording.is_partial |= gaps.is_partial;
            for (what, why) in &gaps.unsaved {
                recording.unsaved(what, why);
            }
            for folder in &gaps.lost {
                recording.lost(folder, "part of it, as too much of an ignored folder changed");
            }
            recording.store(turn).await?;
            spool.remove();
            Ok(())
        };
        let stored = store.await;
        tokio::task::spawn_blocking(move || drop(others));
        (stored, guard, listener)
    }
}
