//! History: what git knows of the past.

mod lines;
mod repository;

use super::arguments::{resolve, target};
use super::mending::{Dialects, FILE_PATH};
use super::{Call, Context, Effect, Excerpt, Outcome, Places, Tool, hints};
use approvals::Access;
use protocol::{Heading, ToolIcon};
use repository::{PLAIN_DIFF, PLAIN_LOG, Repository};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use support::counted;
use workspace::{Origin, WorkspacePath};

const MAX_COMMITS: usize = 40;
const MAX_FILES: usize = 200;
const MESSAGE_FORMAT: &str = "commit %h %ad %an%n%B";

pub struct History {
    path: WorkspacePath,
    lines: Option<(usize, usize)>,
    commit: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    path: Option<String>,
    start_line: Option<usize>,
    end_line: Option<usize>,
    /// A commit, or A..B to list a range. Lines are then numbered as they were at it
    commit: Option<String>,
}

impl Tool for History {
    const NAME: &str = "History";
    const DESCRIPTION: &str = "Git's history. Lists the commits of a path; with lines, gives their blame and each \
        change to them; with a commit, its message and diff.";
    const EFFECT: Effect = Effect::Reads;
    const DIALECTS: Dialects = Dialects {
        names: "git_log git_blame git_show git_history",
        arguments: &[
            FILE_PATH,
            ("start_line", "line start line_start"),
            ("end_line", "end line_end"),
            ("commit", "sha hash rev revision ref"),
        ],
        ..Dialects::NONE
    };
    type Arguments = Arguments;

    fn heading(arguments: &Value) -> Heading {
        let lines = ["start_line", "end_line"].iter().filter_map(|name| arguments[name].as_u64());
        let lines: String = [':', '-'].iter().zip(lines).map(|(mark, line)| format!("{mark}{line}")).collect();
        Heading::new(ToolIcon::History, "History", target(arguments, &["commit", "path"]) + &lines)
    }

    fn call(arguments: Arguments, places: &Places) -> Result<Call, String> {
        let path = resolve(places, &arguments.path.unwrap_or_default())?;
        let first = arguments.start_line.filter(|line| *line > 0);
        let last = arguments.end_line.filter(|line| *line > 0).or(first);
        let lines = last.map(|last| (first.unwrap_or(1), last));
        if *path.origin() != Origin::Disk {
            return Err(format!("{} is not in the repository, so it has no history.", path.shown()));
        }
        if lines.is_some_and(|(first, last)| first > last || path.real().is_dir()) {
            return Err("Lines need a file as the path, and an end_line that is not before start_line.".to_owned());
        }
        let commit = arguments.commit.map(|name| name.trim().to_owned()).filter(|name| !name.is_empty());
        let history = Self { path, lines, commit };
        Ok(Call::running(Access::Read(history.path.clone()), |context| history.run(context)))
    }
}

impl History {
    async fn run(self, context: Context) -> Outcome {
        let repository = Repository::around(&context, &self.path)?;
        let commit = self.commit.as_deref();
        if let Some(lines) = self.lines {
            return lines::trace(&repository, lines, commit).await;
        }
        match commit.map(|name| (name, name.split_once(".."))) {
            Some((name, None)) => show(&repository, name).await,
            Some((_, Some((after, until)))) => log(&repository, after, until.trim_start_matches('.')).await,
            None => log(&repository, "", "").await,
        }
    }
}

/// Either end of the range may be empty.
async fn log(repository: &Repository<'_>, after: &str, until: &str) -> Outcome {
    let mut range = repository.commit(if until.is_empty() { "HEAD" } else { until }).await?;
    if !after.is_empty() {
        range = format!("{}..{range}", repository.commit(after).await?);
    }
    let name = repository.name();
    let follow = if repository.path.real().is_dir() { "--no-follow" } else { "--follow" };
    let most = format!("--max-count={}", MAX_COMMITS + 1);
    let mut arguments = [&PLAIN_LOG[..], &["--format=%h %ad %an: %s", follow, &most, &range, "--"]].concat();
    // With a path, git leaves out merges and empty commits.
    arguments.extend((name != ".").then_some(name.as_str()));
    let listed = repository.git(&arguments).await?;
    let mut commits = listed.lines();
    let shown: Vec<String> =
        commits.by_ref().take(MAX_COMMITS).map(|line| format!("{}\n", Excerpt::of(line, 200))).collect();
    let note = match commits.next().and_then(|line| line.split(' ').next()) {
        Some(next) => format!("[For older ones, give commit as {after}..{next}]"),
        None if shown.is_empty() && !repository.path.real().exists() => {
            return Err(hints::no_such_path(repository.context, repository.path).await);
        }
        None if shown.is_empty() => format!("No commit there has changed {:?}.", repository.path.shown()),
        None => repository.shallow_note().to_owned(),
    };
    let text = start_of(&(shown.concat() + &note), repository.context.max_bytes());
    Ok(repository.context.success(text, counted(shown.len(), "commit")))
}

/// A merge is compared with its first parent.
async fn show(repository: &Repository<'_>, name: &str) -> Outcome {
    let max_bytes = repository.context.max_bytes();
    let id = repository.commit(name).await?;
    let format = format!("--format=%P%n{MESSAGE_FORMAT}");
    let described = repository.git(&[&PLAIN_LOG[..], &["--max-count=1", &format, &id, "--"]].concat()).await?;
    let (parents, message) = described.split_once('\n').unwrap_or_default();
    let parent = parents.split_whitespace().next().unwrap_or("--root");
    let compare = [&["diff-tree", "-r", "--no-commit-id"][..], &PLAIN_DIFF, &[parent, &id]].concat();

    let path = repository.name();
    let changed = repository.git(&[&compare[..], &["--name-only", "--no-renames", "-z", "--", &path]].concat()).await?;
    let (mut names, withheld): (Vec<&str>, Vec<&str>) =
        changed.split_terminator('\0').partition(|name| repository.may_show(name));
    // A path stands for all that is under it too, where a file has taken a folder's place.
    names.retain(|name| !withheld.iter().any(|other| std::path::Path::new(other).starts_with(name)));
    let count = names.len();
    names.truncate(MAX_FILES);
    let mut text = start_of(message.trim(), max_bytes / 3) + "\n\n";
    if !withheld.is_empty() {
        text += &format!("[Not shown: {} denied or secret-looking.]\n", counted(withheld.len(), "file"));
    }
    if count > MAX_FILES {
        text += &format!("[Only the first {MAX_FILES} of {count} files are shown. Give a path for the others.]\n");
    }
    if names.is_empty() {
        text += &format!("It changes nothing else in {:?}.", repository.path.shown());
    } else {
        let options = ["--find-renames", "--stat=200", "--stat-graph-width=10", "--patch", "--"];
        let diff = repository.git(&[&compare[..], &options, &names].concat()).await?;
        text += &start_of(&diff, max_bytes.saturating_sub(text.len()));
    }
    Ok(repository.context.success(text, counted(count, "file")))
}

fn start_of(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let kept = &text[..text.floor_char_boundary(max_bytes)];
    let kept = kept.rsplit_once('\n').map_or(kept, |(lines, _)| lines);
    format!("{kept}\n[Clipped. To see more, give the commit and one file as the path.]")
}
