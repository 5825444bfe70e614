//! Asking git about the past. It runs outside the sandbox, so nothing that a repository's config names may run.

use crate::server::tools::Context;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use support::{blocking, clip};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use workspace::WorkspacePath;

const PATIENCE: Duration = Duration::from_secs(30);
/// What git prints after this is not waited for.
const MAX_OUTPUT_BYTES: u64 = 4_000_000;
const MAX_ERROR_BYTES: u64 = 2000;

/// Each of these turns off a program that the config can name, or a setting that changes the form of a diff.
pub const PLAIN_DIFF: [&str; 6] =
    ["--no-ext-diff", "--no-textconv", "--no-color", "--submodule=short", "--src-prefix=a/", "--dst-prefix=b/"];
pub const PLAIN_LOG: [&str; 6] =
    ["log", "--abbrev=10", "--no-show-signature", "--no-notes", "--no-color", "--date=short"];

pub struct Repository<'a> {
    pub context: &'a Context,
    /// What the call was allowed to read.
    pub path: &'a WorkspacePath,
    top: PathBuf,
}

impl<'a> Repository<'a> {
    /// The innermost one that holds the path, which may be a submodule.
    pub fn around(context: &'a Context, path: &'a WorkspacePath) -> Result<Self, String> {
        let top = path.real().ancestors().find(|folder| folder.join(".git").exists());
        let top = top.ok_or_else(|| format!("{} is in no git repository, so it has no history.", path.shown()))?;
        Ok(Self { context, path, top: top.to_owned() })
    }

    /// The call's path, as git names it.
    pub fn name(&self) -> String {
        let within = self.path.real().strip_prefix(&self.top).unwrap_or(Path::new(""));
        if within.as_os_str().is_empty() { ".".to_owned() } else { within.to_string_lossy().into_owned() }
    }

    pub fn shallow_note(&self) -> &'static str {
        let note = "[This is a shallow clone: its oldest commit stands for all that came before.]\n";
        if self.top.join(".git/shallow").exists() { note } else { "" }
    }

    /// Whether the rules let the agent see what a file of this name once held.
    pub fn may_show(&self, name: &str) -> bool {
        let file = self.context.workspace().found(self.top.join(name));
        let is_under_the_path = file.real().starts_with(self.path.real());
        let policy = &self.context.policy;
        if is_under_the_path { policy.may_search(self.path, &file) } else { policy.may_view(&file).is_ok() }
    }

    /// The full id. A name of anything but a commit is refused, as it could be that of a file's content.
    pub async fn commit(&self, name: &str) -> Result<String, String> {
        let wanted = format!("{name}^{{commit}}");
        let id = self.git(&["rev-parse", "--verify", "--quiet", "--end-of-options", &wanted]).await.unwrap_or_default();
        let id = id.trim();
        if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            let remedy =
                if name == "HEAD" { "Nothing has been committed yet" } else { "Leave out commit to list them" };
            return Err(format!("There is no commit {}. {remedy}.", clip(name, 200)));
        }
        Ok(id.to_owned())
    }

    pub async fn git(&self, arguments: &[&str]) -> Result<String, String> {
        let bytes = self.run(workspace::inert_git(&self.top), arguments, &[]).await?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// For a command that takes a file's present content, which git would put through a filter.
    pub async fn git_with_file(&self, arguments: &[&str], content: &[u8]) -> Result<String, String> {
        let top = self.top.clone();
        let git = blocking(move || workspace::without_filters(&top)).await.map_err(cannot_run)?;
        Ok(String::from_utf8_lossy(&self.run(git, arguments, content).await?).into_owned())
    }

    pub async fn content_at(&self, commit: &str) -> Result<Vec<u8>, String> {
        let object = format!("{commit}:{}", self.name());
        self.run(workspace::inert_git(&self.top), &["cat-file", "blob", &object], &[]).await
    }

    async fn run(&self, git: std::process::Command, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>, String> {
        let mut git = tokio::process::Command::from(git);
        git.args(["--literal-pathspecs", "-c", "safe.bareRepository=explicit"]).args(arguments).kill_on_drop(true);
        let mut child =
            git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(cannot_run)?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((mut stdin, stdout), stderr) = pipes.ok_or("git has no pipes.")?;
        let exchange = async {
            // Git reads all of its input before it answers.
            let _ = stdin.write_all(input).await;
            drop(stdin);
            let mut output = Vec::new();
            let length = stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut output).await.map_err(cannot_run)?;
            if length as u64 == MAX_OUTPUT_BYTES || child.wait().await.map_err(cannot_run)?.success() {
                return Ok(output);
            }
            let mut complaint = Vec::new();
            let _ = stderr.take(MAX_ERROR_BYTES).read_to_end(&mut complaint).await;
            Err(format!("git says: {}", String::from_utf8_lossy(&complaint).trim()))
        };
        match tokio::time::timeout(PATIENCE, self.context.cancel().run_until_cancelled(exchange)).await {
            Ok(outcome) => outcome.unwrap_or_else(|| Err("[Stopped by the user.]".to_owned())),
            Err(_) => Err(format!("git took longer than {} seconds. Narrow the path.", PATIENCE.as_secs())),
        }
    }
}

fn cannot_run(error: std::io::Error) -> String {
    format!("git could not be run: {error}.")
}
