//! Work on untrusted input by large libraries: documents, images and diagrams. It is done in a
//! child process, so that a crash, a loop or a flood costs one request, and its memory goes back.

mod figures;
mod html;
mod image;
mod kind;
pub mod notebook;
mod office;
mod pdf;

pub use kind::Kind;

use process::Helper;
use rustix::process::{Resource, Rlimit, setrlimit};
use std::io::{Read, Write};
use std::process::{ExitCode, Stdio};
use std::time::Duration;
use tokio::sync::Semaphore;

/// The first argument that makes the executable a worker.
pub const WORK: &str = "__work";
const MAX_MEMORY_BYTES: u64 = 1_500_000_000;
const MAX_OUTPUT_BYTES: usize = 20_000_000;
/// The exit code with which the output is a reason for refusing.
const REFUSED: u8 = 3;

#[derive(Clone, Copy, Debug)]
pub enum Job {
    /// These two give JSON of an [`Extracted`].
    Pdf,
    Office,
    /// Takes UTF-8, and gives Markdown.
    Html,
    /// Gives an image that models take.
    Image,
    /// Takes JSON of `RenderParams`, and gives that of `RenderResponse`.
    Figures,
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Extracted {
    pub text: String,
    /// What the text lacks, for the user and the model.
    pub note: Option<String>,
}

impl Extracted {
    fn new(text: String, notes: &[String]) -> Self {
        Self { text, note: (!notes.is_empty()).then(|| notes.join(" ")) }
    }
}

impl Job {
    fn seconds(self) -> u64 {
        if matches!(self, Self::Figures | Self::Html) { 15 } else { 50 }
    }

    /// An error completes the sentence "It cannot be read:".
    pub async fn run(self, helper: &Helper, input: &[u8]) -> Result<Vec<u8>, String> {
        static SLOTS: Semaphore = Semaphore::const_new(3);
        let _slot = SLOTS.acquire().await;
        let start = || {
            let mut command = helper.command();
            command
                .args([WORK, &format!("{self:?}")])
                .env_clear()
                .env("MALLOC_ARENA_MAX", "1")
                .env("RAYON_NUM_THREADS", "1")
                .kill_on_drop(true);
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()
        };
        let mut child = start().map_err(|error| format!("no process could be started for it ({error})"))?;
        let exchange = process::exchange(&mut child, input, MAX_OUTPUT_BYTES);
        match tokio::time::timeout(Duration::from_secs(self.seconds()), exchange).await {
            Ok(Ok(output)) if output.status.success() => Ok(output.stdout),
            Ok(Ok(output)) if output.status.code() == Some(REFUSED.into()) => {
                Err(String::from_utf8_lossy(&output.stdout).into_owned())
            }
            Ok(Err(error)) if error.kind() == std::io::ErrorKind::FileTooLarge => {
                Err("it holds over 20 MB of text. Attach a part of it".to_owned())
            }
            Ok(_) => {
                Err("it is damaged, or needs more than 1.5 GB of memory. Save it again, or try a part of it".to_owned())
            }
            Err(_) => Err(format!("it took longer than {} seconds. Try a part of it", self.seconds())),
        }
    }

    fn work(self, input: &[u8]) -> Result<Vec<u8>, String> {
        let json = |extracted: Extracted| serde_json::to_vec(&extracted).map_err(|error| error.to_string());
        match self {
            Self::Pdf => pdf::extract(input).and_then(json),
            Self::Office => office::extract(input).and_then(json),
            Self::Html => {
                html::to_markdown(&String::from_utf8_lossy(input)).map(Vec::from).map_err(|error| error.to_string())
            }
            Self::Image => image::prepare(input),
            Self::Figures => figures::render(input).map_err(|error| error.to_string()),
        }
    }
}

/// The worker's `main`, given the argument after [`WORK`].
pub fn work(name: &std::ffi::OsStr) -> ExitCode {
    let jobs = [Job::Pdf, Job::Office, Job::Html, Job::Image, Job::Figures];
    let Some(job) = jobs.into_iter().find(|job| *name == *format!("{job:?}")) else { return ExitCode::FAILURE };
    // The limit on time holds here too, in case the server is gone.
    for (resource, most) in
        [(Resource::Data, MAX_MEMORY_BYTES), (Resource::Cpu, job.seconds() + 5), (Resource::Core, 0)]
    {
        let _ = setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
    }
    let answer = || {
        let mut input = Vec::new();
        std::io::stdin().read_to_end(&mut input)?;
        // Libraries print their warnings, which must not end up in the answer.
        let mut output = std::fs::File::from(rustix::io::dup(std::io::stdout())?);
        rustix::stdio::dup2_stdout(std::io::stderr())?;
        // A document or a graph may name a file, which is not to be read for it.
        setrlimit(Resource::Nofile, Rlimit { current: Some(0), maximum: Some(0) })?;
        let (bytes, code) = match job.work(&input) {
            Ok(bytes) => (bytes, 0),
            Err(reason) => (reason.into_bytes(), REFUSED),
        };
        output.write_all(&bytes).map(|()| ExitCode::from(code))
    };
    answer().unwrap_or(ExitCode::FAILURE)
}

/// Rows as a Markdown table, the first as its head.
fn table(rows: &[Vec<String>]) -> String {
    let width = rows.iter().map(Vec::len).max().unwrap_or(0);
    let line = |row: &Vec<String>| {
        let cells = (0..width).map(|column| {
            row.get(column).map_or(String::new(), |cell| cell.trim().replace('|', "\\|").replace('\n', "<br>"))
        });
        format!("| {} |", cells.collect::<Vec<_>>().join(" | "))
    };
    let mut lines: Vec<String> = rows.iter().map(line).collect();
    lines.insert(lines.len().min(1), format!("|{}", " --- |".repeat(width)));
    lines.join("\n")
}
