//! The comment at a guide's end, which has a line with a fingerprint for each cited passage.

use crate::fingerprint::Fingerprint;
use crate::is_in_folder;
use crate::place::Place;
use foldhash::{HashMap, HashSet};
use pulldown_cmark::{Event, Parser, Tag};

const START: &str = "<!-- codumentor guides check: a fingerprint of the lines that each link cites";
const END: &str = "-->";
const CONFLICT_MARKS: [&str; 4] = ["<<<<<<<", "|||||||", "=======", ">>>>>>>"];

pub type Record = HashMap<Place, Fingerprint>;

fn entry(line: &str) -> Option<(Place, &str)> {
    let (address, print) = line.trim().split_once(' ').filter(|(_, print)| !print.contains(' '))?;
    Some((Place::of_address(address, "")?, print))
}

/// Each line of the source, and whether it is a record's. A record whose end is lost stops at the first other line, and
/// one in a fenced block is an example.
fn sorted_lines(source: &str) -> Vec<(&str, bool)> {
    let is_fenced = |event: &Event| matches!(event, Event::Start(Tag::CodeBlock(kind)) if kind.is_fenced());
    let fences: Vec<_> = Parser::new(source).into_offset_iter().filter(|(event, _)| is_fenced(event)).collect();
    let mut lines = Vec::new();
    let mut offset = 0;
    let mut is_open = false;
    for line in source.split_inclusive('\n') {
        let bare = line.trim();
        let goes_on =
            bare.is_empty() || entry(bare).is_some() || CONFLICT_MARKS.iter().any(|own| bare.starts_with(own));
        let starts = bare == START && !fences.iter().any(|(_, range)| range.contains(&offset));
        let is_within = starts || (is_open && goes_on);
        lines.push((line, is_within || (is_open && bare == END)));
        is_open = is_within;
        offset += line.len();
    }
    lines
}

/// The text, and its record if it has one. Where a merge has left two fingerprints of one passage, neither counts.
pub fn split(source: &str) -> (String, Option<Record>) {
    let (recorded, text): (Vec<_>, Vec<_>) = sorted_lines(source).into_iter().partition(|(_, is_record)| *is_record);
    let mut record = Record::default();
    let mut disputed = HashSet::default();
    for (place, print) in recorded.iter().filter_map(|(line, _)| entry(line)) {
        let Some(print) = Fingerprint::parse(print, place.lines().len()) else { continue };
        if record.insert(place.clone(), print.clone()).is_some_and(|other| other != print) {
            disputed.insert(place);
        }
    }
    record.retain(|place, _| !disputed.contains(place));
    let text: String = text.into_iter().map(|(line, _)| line).collect();
    (text.trim_end().to_owned() + "\n", (!recorded.is_empty()).then_some(record))
}

pub fn joined<'a>(text: &str, entries: impl Iterator<Item = (&'a Place, &'a Fingerprint)>) -> String {
    let lines: String = entries.map(|(place, print)| format!("{} {print}\n", place.address(""))).collect();
    let with = |closer: &str| format!("{text}{closer}\n{START}\n{lines}{END}\n");
    // A text may have been cut off within a block of code.
    ["", "```\n", "~~~\n"].map(with).into_iter().find(|source| split(source).1.is_some()).unwrap_or_else(|| with(""))
}

/// With blank lines for its record. `None` for a file that has none, or is no guide.
pub fn text_of(path: &str, source: &str) -> Option<String> {
    let lines = is_in_folder(path).then(|| sorted_lines(source))?;
    let text = || lines.iter().map(|(line, is_record)| if *is_record { "\n" } else { line }).collect();
    lines.iter().any(|(_, is_record)| *is_record).then(text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const PROSE: &str = "Some words of the guide.";

    proptest! {
        #![proptest_config(seeded::config(1000))]

        #[test]
        fn a_damaged_record_takes_no_prose_with_it(
            lines in prop::collection::vec(
                prop_oneof![
                    prop::sample::select(vec![START, START, END, "", "```", "=======", PROSE]).prop_map(String::from),
                    "[a-c./]{1,4}#L[0-2](-L(2|4294967295))? [A-B]{34}",
                    seeded::text(&["a.rs", "#L", "1", "-", " ", "%", "../", "?"], 6),
                ],
                0..12,
            ),
        ) {
            let source = lines.join("\n");
            let (text, record) = split(&source);
            prop_assert_eq!(text.matches(PROSE).count(), source.matches(PROSE).count());
            if record.is_none() {
                prop_assert_eq!(text.trim_end(), source.trim_end());
            }
            for (place, print) in record.unwrap_or_default() {
                prop_assert_eq!(print.marks.len(), place.lines().len());
            }
        }
    }
}
