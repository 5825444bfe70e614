//! Who last changed some lines of a file, and all the commits that have changed them.

use super::repository::{PLAIN_DIFF, PLAIN_LOG, Repository};
use super::{MESSAGE_FORMAT, start_of};
use crate::server::tools::listing::{Excerpt, Listing};
use crate::server::tools::{Outcome, hints};
use imara_diff::{Algorithm, Diff, InternedInput};
use std::collections::HashMap;
use support::{blocking, counted};
use workspace::text::TextFile;

const MAX_LINES: usize = 400;
const MAX_LINE_BYTES: usize = 200;
const MAX_COMMITS: usize = 12;
const MAX_COMMIT_BYTES: usize = 3000;

/// The first and the last, counted from 1.
type Lines = (usize, usize);

/// The lines are those of the file as it is now, or else as of `commit`.
pub async fn trace(repository: &Repository<'_>, (first, last): Lines, commit: Option<&str>) -> Outcome {
    let Repository { context, path, .. } = repository;
    let start = repository.commit(commit.unwrap_or("HEAD")).await?;
    let committed = repository.content_at(&start).await;
    let bytes = match commit {
        Some(_) => committed.clone()?,
        None => match context.files().read(path).await? {
            Some(bytes) => bytes,
            None => return Err(hints::no_such_path(context, path).await),
        },
    };
    let committed = committed.map_err(|_| format!("{} has not been committed, so it has no history.", path.shown()))?;
    let text = TextFile::decode(&bytes).ok_or_else(|| format!("{} is a binary file.", path.shown()))?.text();
    let total = text.lines().count();
    if first > total {
        return Err(format!("{} has only {}.", path.shown(), counted(total, "line")));
    }
    let wanted_last = last.min(total);
    let last = wanted_last.min(first + MAX_LINES - 1);
    let blamed = blame(repository, (first, last), commit.map(|_| start.as_str()), &bytes).await?;

    let mut listing = Listing::new(context.max_bytes() / 2);
    if let Some(commit) = commit {
        listing.add_note(&format!("[These lines as they were at {commit}. For that commit's diff, give no lines.]\n"));
    }
    let mut origin = None;
    for ((number, line), own) in (1..).zip(text.lines()).skip(first - 1).zip(&blamed) {
        let heading = if origin.replace(own) == Some(own) { String::new() } else { format!("{own}\n") };
        let excerpt = Excerpt::of(line, MAX_LINE_BYTES);
        // An old version's lines are no ground for citing the file.
        let fits = match commit {
            Some(_) => listing.add_row(&format!("{heading}{number}\t{excerpt}\n")),
            None => listing.add_line(&format!("{heading}{number}\t"), path.shown(), number, excerpt),
        };
        if !fits {
            listing.add_note(&format!("[Clipped before line {number}.]\n"));
            break;
        }
    }
    if last < wanted_last {
        listing.add_note(&format!("[At most {MAX_LINES} lines are traced. Go on with start_line {}.]\n", last + 1));
    }
    let old_text = TextFile::decode(committed).map(|file| file.text()).unwrap_or_default();
    if let Some(lines) = blocking(move || as_committed(&old_text, &text, (first, last))).await {
        let changes = changes(repository, lines, &start).await?;
        listing.add_note(&format!("\nThe commits that changed these lines, newest first:\n{changes}"));
    }
    Ok(listing.finish(context, format!("lines {first}–{last}")))
}

/// For each line, the commit that last changed it, in words.
async fn blame(
    repository: &Repository<'_>,
    lines: Lines,
    commit: Option<&str>,
    now: &[u8],
) -> Result<Vec<String>, String> {
    let range = format!("-L{},{}", lines.0, lines.1);
    let name = repository.name();
    // The config could name any file as that of revisions to ignore, and git would quote it.
    let options = ["blame", "--porcelain", "--no-textconv", "--no-ignore-revs-file", "-w", "-M", &range];
    let arguments = [&options[..], &[commit.unwrap_or("--contents=-"), "--", &name]].concat();
    let porcelain = repository.git_with_file(&arguments, if commit.is_some() { &[] } else { now }).await?;
    Ok(blamed_in(&porcelain))
}

fn blamed_in(porcelain: &str) -> Vec<String> {
    let mut described: HashMap<&str, String> = HashMap::new();
    let mut blamed = Vec::new();
    let mut id = "";
    for line in porcelain.split('\n') {
        let (key, value) = line.split_once(' ').unwrap_or_default();
        if line.starts_with('\t') {
            let is_new = id.bytes().all(|byte| byte == b'0');
            let words = described.get(id).map_or("", String::as_str);
            blamed.push(if is_new { "Not committed yet".to_owned() } else { format!("{}{words}", &id[..10]) });
            id = "";
        } else if id.is_empty() && key.len() >= 40 {
            id = key;
        } else if key == "author" {
            described.insert(id, format!(" {value}"));
        } else if key == "summary" {
            described.entry(id).or_default().push_str(&format!(": {}", Excerpt::of(value, MAX_LINE_BYTES)));
        }
    }
    blamed
}

/// Where lines of the present text are in the committed one. `None` if they are all new.
fn as_committed(old: &str, new: &str, (first, last): Lines) -> Option<Lines> {
    let mut start = first - 1;
    let mut end = last;
    for hunk in Diff::compute(Algorithm::Myers, &InternedInput::new(old, new)).hunks() {
        let [old_start, old_end] = [hunk.before.start as usize, hunk.before.end as usize];
        let [new_start, new_end] = [hunk.after.start as usize, hunk.after.end as usize];
        if new_start < first {
            start = if new_end < first { first - 1 - new_end + old_end } else { old_start };
        }
        if new_start < last {
            end = last.saturating_sub(new_end) + old_end;
        }
    }
    (start < end).then_some((start + 1, end))
}

async fn changes(repository: &Repository<'_>, (first, last): Lines, start: &str) -> Result<String, String> {
    let range = format!("-L{first},{last}:{}", repository.name());
    let most = format!("--max-count={}", MAX_COMMITS + 1);
    let format = format!("--format=%x00{MESSAGE_FORMAT}%x00");
    let log = repository
        .git(&[&PLAIN_LOG[..], &PLAIN_DIFF, &["--no-follow", &most, &format, &range, start]].concat())
        .await?;
    let parts: Vec<&str> = log.split('\0').skip(1).collect();
    let mut text = String::new();
    for (count, pair) in parts.chunks_exact(2).enumerate() {
        let message = start_of(pair[0].trim(), MAX_COMMIT_BYTES / 2);
        // The lines may have come from a file that had another name.
        let is_withheld = |line: &str| {
            let name = line.strip_prefix("--- a/").or_else(|| line.strip_prefix("+++ b/"));
            let is_quoted = line.starts_with("--- \"a/") || line.starts_with("+++ \"b/");
            is_quoted || name.is_some_and(|name| !repository.may_show(name.trim_end_matches('\t')))
        };
        let hunks = match pair[1].find("\n@@") {
            _ if pair[1].lines().any(is_withheld) => "\n[The rules withhold the file as it was named then.]".to_owned(),
            at => start_of(pair[1][at.unwrap_or(0)..].trim_end(), MAX_COMMIT_BYTES / 2),
        };
        if count == MAX_COMMITS || (count > 0 && text.len() + MAX_COMMIT_BYTES > repository.context.max_bytes() / 2) {
            let id = message.split(' ').nth(1).unwrap_or_default();
            text += &format!("\n[There are older ones, from {id} back. Give that as commit to see it.]\n");
            break;
        }
        text += &format!("\n{message}\n{hunks}\n");
    }
    Ok(text + repository.shallow_note())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[track_caller]
    fn check(old: &str, new: &str, lines: Lines, expected: Option<Lines>) {
        let spread = |letters: &str| letters.chars().map(|letter| format!("{letter}\n")).collect::<String>();
        assert_eq!(as_committed(&spread(old), &spread(new), lines), expected);
    }

    #[test]
    fn lines_are_found_in_the_committed_version() {
        check("abcd", "abcd", (2, 3), Some((2, 3)));
        check("abcd", "XYabcd", (4, 5), Some((2, 3)));
        check("abcd", "cd", (1, 1), Some((3, 3)));
        check("abcd", "aXd", (2, 2), Some((2, 3)));
        check("abcd", "ad", (1, 1), Some((1, 1)));
        check("abcd", "abXYcd", (3, 4), None);
        check("abcd", "abXYcd", (2, 5), Some((2, 3)));
    }

    proptest! {
        #![proptest_config(seeded::config(500))]

        #[test]
        fn each_line_is_blamed_on_its_commit_whatever_it_says(
            lines in prop::collection::vec(
                (0..3_usize, seeded::text(&["author ", "summary ", "\t", "\r", " ", "11111111111111111111"], 5)),
                0..8,
            ),
        ) {
            let mut porcelain = String::new();
            let mut expected = Vec::new();
            for (at, (commit, line)) in lines.iter().enumerate() {
                let id = commit.to_string().repeat(40);
                porcelain += &format!("{id} 1 1\n");
                // Git describes a commit only at its first line.
                if lines[..at].iter().all(|(earlier, _)| earlier != commit) {
                    porcelain += &format!("author Ada {commit}\nauthor-mail <a@b>\nsummary Mend é\nfilename a b\n");
                }
                porcelain += &format!("\t{}\n", line.replace('\n', ""));
                let described = format!("{} Ada {commit}: Mend é", &id[..10]);
                expected.push(if *commit == 0 { "Not committed yet".to_owned() } else { described });
            }
            prop_assert_eq!(blamed_in(&porcelain), expected);
        }
    }
}
