//! What the agent knows of where it works before it has looked. The first account stays in the system prompt as it was,
//! for the sake of providers' caches, and what changes later comes as news.

use crate::server::checkout::Checkout;
use approvals::Policy;
use chrono::{Local, TimeZone};
use protocol::{Millis, Situation};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use support::{blocking, clip, counted};
use workspace::Workspace;

/// The first answer waits for it, so a slow one is done without.
const STATUS_WITHIN: Duration = Duration::from_millis(250);
const MAX_NAMED: usize = 10;
const MAX_FOLDERS: usize = 200;

/// For the system prompt.
pub fn as_prompt(situation: &Situation) -> String {
    let Situation { date, branch, sandbox, at_start } = situation;
    let lines = [date, branch, at_start, sandbox].into_iter().filter(|line| !line.is_empty());
    format!("\n\nWhen this conversation began:{}", lines.map(|line| format!("\n- {line}")).collect::<String>())
}

/// The sentences that are new, or none.
pub fn changes(known: &Situation, now: &Situation) -> String {
    let parts = [(&known.date, &now.date), (&known.branch, &now.branch), (&known.sandbox, &now.sandbox)];
    parts.iter().filter(|(known, now)| known != now).map(|(_, now)| now.as_str()).collect::<Vec<_>>().join(" ")
}

/// Without what is looked at only once. It starts no process.
pub async fn current(checkout: &Checkout, policy: &Policy, now: Millis) -> Situation {
    let date = Local.timestamp_millis_opt(now).single().map(|time| format!("The date is {}.", time.date_naive()));
    let branch = match checkout.workspace().branch() {
        Some(name) if checkout.workspace().is_separate() => format!(
            "You now work on this conversation's own branch, {:?}, without the user's uncommitted changes. You may \
             commit. The user reviews it and lands it.",
            clip(&name, 200)
        ),
        Some(name) => format!("Git has {:?} checked out.", clip(&name, 200)),
        None => "This is no git repository.".to_owned(),
    };
    let sandbox = if checkout.has_sandbox().await { sandbox_in_words(policy) } else { no_sandbox() };
    Situation { date: date.unwrap_or_default(), branch, sandbox, at_start: String::new() }
}

fn no_sandbox() -> String {
    format!("Commands run on {} with no sandbox.", std::env::consts::OS)
}

fn sandbox_in_words(policy: &Policy) -> String {
    let hosts = policy.allowed_hosts();
    let allowed = if hosts.is_empty() { "none yet".to_owned() } else { clip(&hosts.join(", "), 300) };
    format!(
        "Commands run in a sandbox on {}. They can write only the repository and /tmp, and see no secrets and, of the \
         home folder, only toolchains. Allowed hosts: {allowed}.",
        std::env::consts::OS
    )
}

pub async fn at_start(checkout: &Checkout, policy: Arc<Policy>) -> String {
    let work_tree = tokio::time::timeout(STATUS_WITHIN, work_tree(checkout, &policy));
    let own_workspace = checkout.workspace().clone();
    let own_policy = policy.clone();
    let (work_tree, environments) =
        tokio::join!(work_tree, blocking(move || environments(&own_workspace, &own_policy)));
    [work_tree.ok().flatten(), environments].into_iter().flatten().collect::<Vec<_>>().join(" ")
}

async fn work_tree(checkout: &Checkout, policy: &Policy) -> Option<String> {
    let workspace = checkout.workspace();
    let git = workspace.git_folders()?;
    let listed = checkout.git_status(git.top.clone()).await?;
    let entries: Vec<(&str, &str)> = listed.split('\0').filter_map(|entry| entry.split_at_checked(3)).collect();
    let named = |(code, name): &(&str, &str)| {
        let path = workspace.found(git.top.join(name));
        (!policy.denies_reading(&path)).then(|| format!("{} {:?}", code.trim(), clip(path.shown(), 100)))
    };
    let names: Vec<String> = entries.iter().filter_map(named).take(MAX_NAMED).collect();
    let state = match entries.len() {
        0 => "The work tree was clean.".to_owned(),
        count => format!("The work tree had {} from before you: {}.", counted(count, "change"), names.join(", ")),
    };
    let under_way = workspace::unfinished_operation(&git.own);
    Some(state + &under_way.map(|name| format!(" A {name} was under way.")).unwrap_or_default())
}

/// Those in the workspace's top three levels.
fn environments(workspace: &Workspace, policy: &Policy) -> Option<String> {
    let mut found = Vec::new();
    let mut folders = vec![(workspace.root().to_owned(), 0)];
    for index in 0..MAX_FOLDERS {
        let Some((folder, depth)) = folders.get(index).cloned() else { break };
        let entries = folder.read_dir().into_iter().flatten().flatten().take(5 * MAX_FOLDERS);
        let mut inner: Vec<_> = entries
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
            .map(|entry| entry.path())
            .collect();
        inner.sort();
        for real in inner.into_iter().filter(|real| !real.ends_with(".git")) {
            if folders.len() + found.len() >= MAX_FOLDERS {
                break;
            }
            match environment_kind(&real) {
                Some(kind) => found.push((workspace.found(real), kind)),
                None if depth < 2 => folders.push((real, depth + 1)),
                None => {}
            }
        }
    }
    let readable = found.iter().filter(|(path, _)| !policy.denies_reading(path)).take(MAX_NAMED);
    let named: Vec<String> = readable.map(|(path, kind)| format!("{:?} ({kind})", clip(path.shown(), 100))).collect();
    (!named.is_empty()).then(|| format!("Set up already: {}.", named.join(", ")))
}

fn environment_kind(folder: &Path) -> Option<&'static str> {
    let is_beside = |name: &str| folder.with_file_name(name).exists();
    match folder.file_name()?.to_str()? {
        "node_modules" if is_beside("pnpm-lock.yaml") => Some("pnpm"),
        "node_modules" if is_beside("yarn.lock") => Some("yarn"),
        "node_modules" if is_beside("bun.lock") || is_beside("bun.lockb") => Some("bun"),
        "node_modules" => Some("npm"),
        "target" if is_beside("Cargo.toml") => Some("cargo's builds"),
        "vendor" if is_beside("go.mod") || is_beside("composer.json") || is_beside("Gemfile") => Some("dependencies"),
        _ if folder.join("pyvenv.cfg").exists() => Some("Python; run its bin/python"),
        _ if folder.join("conda-meta").exists() => Some("conda"),
        _ => None,
    }
}
