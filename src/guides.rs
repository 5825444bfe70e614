//! `codumentor guides`: checking a clone's guides, with no server, store or model.

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Args, Subcommand};
use guides::{FOLDER, Files, Guide};
use protocol::{CitationState, GuideCitation};
use std::io::Write;
use std::path::{Path, PathBuf};
use support::counted;
use workspace::text::TextFile;
use workspace::{Workspace, WorkspacePath};

#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    action: Action,
    /// The repository
    #[arg(long, global = true, value_name = "DIR", default_value = ".")]
    workspace: PathBuf,
}

#[derive(Subcommand)]
enum Action {
    /// Name each citation that no longer holds, and exit with 1 if there is one
    Check {
        /// Renumber the citations that have only moved
        #[arg(long)]
        fix: bool,
    },
    /// Record the lines that a guide's links point at now, once you have read that it is right about them
    Accept {
        #[arg(required = true, value_name = "GUIDE")]
        paths: Vec<PathBuf>,
        /// Also where the lines that were cited seem to be elsewhere now
        #[arg(long)]
        as_is: bool,
    },
}

pub fn run(options: Options) -> Result<()> {
    let root = options.workspace.canonicalize().ok().filter(|root| root.is_dir());
    let root = root.with_context(|| format!("{} is no folder. Check --workspace.", options.workspace.display()))?;
    // It may be run in any folder of a repository.
    let top = root.ancestors().find(|folder| folder.join(FOLDER).is_dir() || folder.join(".git").exists());
    let workspace = Workspace::new(top.unwrap_or(&root).to_owned(), Vec::new());
    let may_read = |file: &WorkspacePath| !workspace.is_secret(file.real());
    let mut files = Files::new(&workspace, &may_read);
    match options.action {
        Action::Check { fix } => check(&workspace, &mut files, fix),
        Action::Accept { paths, as_is } => {
            paths.iter().try_for_each(|path| accept(&workspace, &mut files, path, as_is))
        }
    }
}

fn check(workspace: &Workspace, files: &mut Files, fixes: bool) -> Result<()> {
    let mut output = std::io::stdout().lock();
    let mut guide_count = 0;
    let mut problems = Vec::new();
    let mut all: Vec<GuideCitation> = Vec::new();
    for path in files.guide_paths() {
        let Ok(found) = files.guide(&path) else {
            problems.push(unreadable(&path));
            continue;
        };
        let Some(guide) = found else { continue };
        let mut citations = guide.check(files);
        let differing = citations.iter().filter(|own| own.state != CitationState::Unchanged);
        for citation in differing {
            // A name in a clone may hold signs that a terminal would obey.
            let line = format!("{path}:{}: {} {}", citation.guide_line, citation.label, citation.verdict());
            writeln!(output, "{}", line.replace(char::is_control, "\u{fffd}"))?;
        }
        if fixes && citations.iter().any(|own| own.state == CitationState::Moved) {
            let fixed = guide.renumbered(files);
            write(workspace, &fixed)?;
            writeln!(output, "{}: renumbered", path.replace(char::is_control, "\u{fffd}"))?;
            citations = fixed.check(files);
        }
        guide_count += 1;
        all.extend(citations);
    }
    if guide_count == 0 && problems.is_empty() {
        return Ok(writeln!(output, "There are no guides in {}.", workspace.root().join(FOLDER).display())?);
    }
    let holding = all.iter().filter(|own| own.holds()).count();
    writeln!(output, "{holding} of {} hold, in {}.", counted(all.len(), "citation"), counted(guide_count, "guide"))?;
    if !fixes && all.iter().any(|own| own.state == CitationState::Moved) {
        writeln!(output, "Pass --fix to renumber those that have moved.")?;
    }
    if holding < all.len() {
        problems.push(
            "Correct the text and the links of the others, then run `codumentor guides accept GUIDE`.".to_owned(),
        );
    }
    ensure!(problems.is_empty(), problems.join("\n"));
    Ok(())
}

fn unreadable(path: &str) -> String {
    format!("{path:?} cannot be read. A guide is text of at most 1 MB.")
}

fn accept(workspace: &Workspace, files: &mut Files, given: &Path, as_is: bool) -> Result<()> {
    let real = given.canonicalize().or_else(|_| workspace.root().join(given).canonicalize()).unwrap_or_default();
    let path = workspace.found(real).shown().to_owned();
    let Some(guide) = files.guide(&path).ok().flatten() else {
        bail!("{} is no guide. Name a Markdown file under {FOLDER} that links to lines.", given.display());
    };
    let refuse = |citation: &GuideCitation, remedy: &str| {
        Err(anyhow!("{path}:{}: {} {}. {remedy}.", citation.guide_line, citation.label, citation.verdict()))
    };
    // Other code has taken the place of such lines, and would be recorded in their stead.
    let is_astray = |own: &&GuideCitation| match own.state {
        CitationState::Moved => true,
        CitationState::Changed => !own.label.starts_with(&format!("{}:", own.path)) || !starts_at_link(&guide, own),
        _ => false,
    };
    if let Some(astray) = guide.check(files).iter().find(is_astray).filter(|_| !as_is) {
        return refuse(astray, "Run `guides check --fix`, or correct that link first. If it is right, pass --as-is");
    }
    let guide = guide.recorded(|_| true, files);
    if let Some(unrecorded) = guide.check(files).iter().find(|own| !own.holds()) {
        return refuse(unrecorded, "Link to at most 2,000 lines that are in a text file");
    }
    write(workspace, &guide)?;
    Ok(writeln!(std::io::stdout(), "{path}: recorded")?)
}

/// Whether a changed passage still starts where its link does.
fn starts_at_link(guide: &Guide, citation: &GuideCitation) -> bool {
    let link = guide.links.iter().find(|link| link.place.to_string() == citation.label);
    link.is_some_and(|link| link.place.first == citation.start_line)
}

/// With the line ends and the encoding that the file has.
fn write(workspace: &Workspace, guide: &Guide) -> Result<()> {
    let file = workspace.resolve(&guide.path)?;
    let old = file.read()?.and_then(TextFile::decode).with_context(|| unreadable(&guide.path))?;
    let bytes = old.encode(&guide.source()).ok().with_context(|| format!("Save {} as UTF-8 first.", guide.path))?;
    file.write(&bytes).with_context(|| format!("{} cannot be written. Check its permissions.", guide.path))
}
