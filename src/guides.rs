//! `codumentor guides`: checking a clone's guides, with no server, store or model.

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, Subcommand};
use guides::{FOLDER, Files, Guide, Recording};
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
    },
}

pub fn run(options: Options) -> Result<()> {
    let root = options.workspace.canonicalize().ok().filter(|root| root.is_dir());
    let root = root.with_context(|| format!("{} is no folder. Check --workspace.", options.workspace.display()))?;
    let workspace = Workspace::new(root, Vec::new());
    let may_read = |file: &WorkspacePath| !workspace.is_secret(file.real());
    let mut files = Files::new(&workspace, &may_read);
    match options.action {
        Action::Check { fix } => check(&workspace, &mut files, fix),
        Action::Accept { paths } => paths.iter().try_for_each(|path| accept(&workspace, &mut files, path)),
    }
}

fn check(workspace: &Workspace, files: &mut Files, fixes: bool) -> Result<()> {
    let mut output = std::io::stdout().lock();
    let mut guide_count = 0;
    let mut all: Vec<GuideCitation> = Vec::new();
    for path in files.guide_paths() {
        let Some(guide) = files.guide(&path).ok().with_context(|| unreadable(&path))? else { continue };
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
    if guide_count == 0 {
        return Ok(writeln!(output, "There are no guides in {}.", workspace.root().join(FOLDER).display())?);
    }
    let holding = all.iter().filter(|own| own.holds()).count();
    writeln!(output, "{holding} of {} hold, in {}.", counted(all.len(), "citation"), counted(guide_count, "guide"))?;
    if !fixes && all.iter().any(|own| own.state == CitationState::Moved) {
        writeln!(output, "Pass --fix to renumber those that have moved.")?;
    }
    ensure!(
        holding == all.len(),
        "Correct the text and the links of the others, then run `codumentor guides accept GUIDE`."
    );
    Ok(())
}

fn unreadable(path: &str) -> String {
    format!("{path:?} cannot be read. A guide is text of at most 1 MB.")
}

fn accept(workspace: &Workspace, files: &mut Files, given: &Path) -> Result<()> {
    let real = given.canonicalize().or_else(|_| workspace.root().join(given).canonicalize()).unwrap_or_default();
    let path = workspace.found(real).shown().to_owned();
    let Some(guide) = files.guide(&path).ok().flatten() else {
        bail!("{} is no guide. Name a Markdown file under {FOLDER} that links to lines.", given.display());
    };
    let guide = guide.renumbered(files);
    // Lines that have changed and moved are not where their link points, which would be recorded in their stead.
    let is_astray = |own: &GuideCitation| own.place() != own.label || matches!(own.state, CitationState::Unchecked);
    if let Some(astray) =
        guide.check(files).into_iter().find(|own| is_astray(own) || own.state == CitationState::Missing)
    {
        bail!(
            "{path}:{}: {} {}. Correct or remove that link first.",
            astray.guide_line,
            astray.label,
            astray.verdict()
        );
    }
    write(workspace, &guide.recorded(Recording::All, files))?;
    Ok(writeln!(std::io::stdout(), "{path}: recorded")?)
}

/// With the line ends and the encoding that the file has.
fn write(workspace: &Workspace, guide: &Guide) -> Result<()> {
    let file = workspace.resolve(&guide.path)?;
    let old = file.read()?.and_then(TextFile::decode).with_context(|| unreadable(&guide.path))?;
    let bytes = old.encode(&guide.source()).ok().with_context(|| format!("Save {} as UTF-8 first.", guide.path))?;
    file.write(&bytes).with_context(|| format!("{} cannot be written. Check its permissions.", guide.path))
}
