//! A checkout's guides as one user may see them, and keeping them checkable when the agent writes one. The crate
//! `guides` has their format. Everything here blocks.

mod linking;
mod saving;

pub use saving::{SaveError, save};

use crate::citations::Mention;
use approvals::Policy;
use guides::{Files, Guide, Place};
use linking::Target;
use protocol::{GuideCitation, GuideList, GuideSummary};
use std::ops::RangeBounds;
use workspace::{Workspace, WorkspacePath};

const MAX_NAMED: usize = 20;

pub fn with_files<T>(workspace: &Workspace, policy: &Policy, work: impl FnOnce(&mut Files) -> T) -> T {
    // A fingerprint of a short line gives the line away to whoever guesses at it.
    let may_read = |file: &WorkspacePath| policy.may_view(file).is_ok() && !workspace.is_secret(file.real());
    work(&mut Files::new(workspace, &may_read))
}

pub fn list(workspace: &Workspace, policy: &Policy) -> GuideList {
    with_files(workspace, policy, |files| {
        let guides = files.guides();
        let summary = |guide: &Guide| GuideSummary::of(&guide.path, &guide.title, &guide.check(files));
        GuideList { guides: guides.iter().map(summary).collect() }
    })
}

pub fn read(workspace: &Workspace, policy: &Policy, path: &str) -> Option<protocol::Guide> {
    with_files(workspace, policy, |files| {
        let guide = files.guide(path).ok()??;
        let citations = guide.check(files);
        Some(protocol::Guide { path: guide.path, title: guide.title, text: guide.text, citations })
    })
}

/// A line on how far a guide can still be relied on. It is empty for any other file. Only the citations in
/// `lines` are named.
pub fn note_for_agent(workspace: &Workspace, policy: &Policy, path: &str, lines: impl RangeBounds<usize>) -> String {
    let Some(guide) = guides::is_in_folder(path).then(|| read(workspace, policy, path)).flatten() else {
        return String::new();
    };
    let tally = GuideSummary::of(path, &guide.title, &guide.citations).tally();
    let mut differing: Vec<&GuideCitation> =
        guide.citations.iter().filter(|own| own.place() != own.label || !own.holds()).collect();
    differing.retain(|own| lines.contains(&own.guide_line));
    differing.sort_by_key(|own| own.holds());
    let sentence = |own: &&GuideCitation| format!(" {} {}.", own.label, own.verdict());
    let sentences: String = differing.iter().take(MAX_NAMED).map(sentence).collect();
    format!("[A guide, which may be wrong like any text. {tally}.{sentences} Read code before you cite it.]\n")
}

/// What is written in place of the agent's `text` for a file. In a guide, citations become links, those that have
/// moved are renumbered, and new ones get their fingerprints.
pub fn completed(workspace: &Workspace, policy: &Policy, path: &str, old: &str, text: String) -> String {
    if !guides::is_in_folder(path) || text.len() as u64 > guides::MAX_GUIDE_BYTES {
        return text;
    }
    let before = Guide::parse(path, old);
    if !old.is_empty() && !before.has_record() {
        return text;
    }
    with_files(workspace, policy, |files| {
        let mut cited_anew = Vec::new();
        let linked = linking::with_links(&text.replace("\r\n", "\n"), path, |label| {
            let Mention { path, lines, .. } = Mention::of_label(label);
            let (first, last) = lines.filter(|(first, _)| *first > 0)?;
            let path = path.trim_start_matches("./");
            files
                .line_count(path)
                .filter(|count| last <= *count && path.split('/').all(|step| !matches!(step, "" | "..")))?;
            let place = Place { path: path.to_owned(), first, last };
            cited_anew.push(place.clone());
            Some(Target::Lines(place))
        });
        let guide = Guide::parse(path, &linked);
        if guide.links.is_empty() && !guide.has_record() {
            return text;
        }
        cited_anew.extend(guide.newly_cited(&before));
        guide.or_record_of(before).recorded(|place| cited_anew.contains(place), files).renumbered(files).source()
    })
}
