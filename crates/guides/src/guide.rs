//! One guide's file: its text, its links to lines, and the record at its end.

use crate::files::{Files, Unavailable};
use crate::fingerprint::Fingerprint;
use crate::lines::Lines;
use crate::place::Place;
use crate::{follow, is_in_folder};
use foldhash::{HashMap, HashSet};
use protocol::{CitationState, GuideCitation};
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};
use std::ops::Range;

const RECORD_START: &str = "<!-- codumentor guides check: a fingerprint of the lines that each link cites";
const RECORD_END: &str = "-->";
const MAX_TITLE_CHARS: usize = 200;

pub struct Guide {
    pub path: String,
    /// Without the record.
    pub text: String,
    pub title: String,
    pub links: Vec<Link>,
    record: Option<HashMap<Place, Fingerprint>>,
}

pub struct Link {
    pub place: Place,
    /// As the text has it.
    pub address: String,
    /// Both are within the text. A reference's address is in its definition.
    whole: Range<usize>,
    address_at: Option<Range<usize>>,
}

/// Which citations are recorded as their lines are now.
#[derive(Clone, Copy)]
pub enum Recording<'a> {
    /// Those that have no fingerprint yet, but for these.
    New {
        except: &'a [Place],
    },
    All,
}

/// A guide that has the line twice shows the first in its text, as an example.
fn record_in(source: &str) -> Option<Range<usize>> {
    let start = source.rfind(RECORD_START).filter(|at| *at == 0 || source[..*at].ends_with('\n'))?;
    Some(start..source[start..].find(RECORD_END).map_or(source.len(), |at| start + at + RECORD_END.len()))
}

/// With blank lines for its record. `None` for a file that has none, or is no guide.
pub fn text_of(path: &str, source: &str) -> Option<String> {
    let record = is_in_folder(path).then(|| record_in(source))??;
    Some(format!(
        "{}{}{}",
        &source[..record.start],
        "\n".repeat(source[record.clone()].matches('\n').count()),
        &source[record.end..]
    ))
}

fn recorded_line(line: &str) -> Option<(Place, Fingerprint)> {
    let (address, print) = line.trim().split_once(' ')?;
    let place = Place::of_address(address, "")?;
    let print = Fingerprint::parse(print, place.lines().len())?;
    Some((place, print))
}

impl Guide {
    /// `source` has LF line ends.
    pub fn parse(path: &str, source: &str) -> Self {
        let place = record_in(source);
        let record = place.clone().map(|place| source[place].lines().filter_map(recorded_line).collect());
        let text = match place {
            Some(place) => format!("{}\n{}", source[..place.start].trim_end(), &source[place.end..]),
            None => source.to_owned(),
        };
        let mut guide = Self {
            path: path.to_owned(),
            text: text.trim_end().to_owned() + "\n",
            title: String::new(),
            links: Vec::new(),
            record,
        };
        guide.read_text();
        guide
    }

    fn read_text(&mut self) {
        let mut events =
            Parser::new_ext(&self.text, Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES).into_offset_iter();
        let mut is_title = false;
        while let Some((event, whole)) = events.next() {
            match event {
                Event::Start(Tag::Heading { .. }) => is_title = self.title.is_empty(),
                Event::End(TagEnd::Heading(_)) => is_title = false,
                Event::Text(words) | Event::Code(words) if is_title => self.title += &words,
                Event::Start(Tag::Link { dest_url, link_type, id, .. }) => {
                    let Some(place) = Place::of_address(&dest_url, &self.path) else { continue };
                    let definition = events.reference_definitions().get(&id).filter(|_| link_type != LinkType::Inline);
                    let within = definition.map_or(whole.clone(), |own| own.span.clone());
                    let start = self.text[within.clone()].rfind(&*dest_url).map(|at| within.start + at);
                    let address_at = start.map(|start| start..start + dest_url.len());
                    self.links.push(Link { place, address: dest_url.to_string(), whole, address_at });
                }
                _ => {}
            }
        }
        if self.title.is_empty() {
            self.title = self.path.rsplit('/').next().unwrap_or_default().to_owned();
        }
        self.title = self.title.chars().take(MAX_TITLE_CHARS).collect();
    }

    pub fn has_record(&self) -> bool {
        self.record.is_some()
    }

    /// For a guide that has been written anew without its record, which would else vouch for what had changed.
    pub fn or_record_of(self, earlier: Self) -> Self {
        Self { record: self.record.or(earlier.record), ..self }
    }

    /// The folder may hold other documents too.
    pub(crate) fn is_checkable(&self) -> bool {
        self.has_record() || !self.links.is_empty()
    }

    /// The first link to each passage.
    fn distinct_links(&self) -> impl Iterator<Item = &Link> {
        let mut known = HashSet::default();
        self.links.iter().filter(move |link| known.insert(&link.place))
    }

    fn fingerprint(&self, place: &Place) -> Option<&Fingerprint> {
        self.record.as_ref()?.get(place)
    }

    fn judge(&self, place: &Place, files: &mut Files) -> (CitationState, Place) {
        if let Some(print) = self.fingerprint(place) {
            return follow::follow(place, print, files);
        }
        let state = match files.lines(&place.path) {
            Ok(lines) if place.last <= lines.count() => CitationState::Unread,
            Err(Unavailable::Unreadable) => CitationState::Unchecked,
            _ => CitationState::Missing,
        };
        (state, place.clone())
    }

    /// One for each passage, in the order of the text.
    pub fn check(&self, files: &mut Files) -> Vec<GuideCitation> {
        let mut citations = Vec::new();
        let mut line = 1;
        let mut counted = 0;
        for link in self.distinct_links() {
            line += self.text[counted..link.whole.start].matches('\n').count();
            counted = link.whole.start;
            let (state, Place { path, first, last }) = self.judge(&link.place, files);
            let is_same = |other: &&Link| other.place == link.place;
            citations.push(GuideCitation {
                label: link.place.to_string(),
                addresses: self.links.iter().filter(is_same).map(|own| own.address.clone()).collect(),
                guide_line: line,
                state,
                path,
                start_line: first,
                end_line: last,
            });
        }
        citations
    }

    /// Whether the citation with this label held in an earlier version of its file.
    pub fn held_in(&self, label: &str, earlier: &str) -> bool {
        let link = self.links.iter().find(|link| link.place.to_string() == label);
        let recorded = link.and_then(|link| Some((&link.place, self.fingerprint(&link.place)?)));
        recorded.is_some_and(|(place, print)| follow::intact_in(&Lines::of(earlier), place, print).is_some())
    }

    /// With the links of passages that have only moved pointing at where they are now.
    pub fn renumbered(self, files: &mut Files) -> Self {
        let mut moves: HashMap<Place, Place> = HashMap::default();
        let mut staying: HashSet<Place> = HashSet::default();
        for link in self.distinct_links() {
            let can_rewrite = self.links.iter().all(|own| own.place != link.place || own.address_at.is_some());
            match self.judge(&link.place, files) {
                (CitationState::Moved, now) if can_rewrite => drop(moves.insert(link.place.clone(), now)),
                (CitationState::Unchanged, _) => {}
                _ => drop(staying.insert(link.place.clone())),
            }
        }
        // The record has one line for each address, so none may move onto that of a citation which has changed.
        while let Some(blocked) = moves.iter().find(|(_, now)| staying.contains(*now)).map(|(then, _)| then.clone()) {
            moves.remove(&blocked);
            staying.insert(blocked);
        }
        let mut record = self.record.clone().unwrap_or_default();
        record.retain(|place, _| !moves.contains_key(place));
        for (then, now) in &moves {
            record.extend(
                follow::record(now, files).or_else(|| self.fingerprint(then).cloned()).map(|own| (now.clone(), own)),
            );
        }
        let text = self.with_links_moved(&moves);
        Self { record: self.has_record().then_some(record), ..Self::parse(&self.path, &text) }
    }

    fn with_links_moved(&self, moves: &HashMap<Place, Place>) -> String {
        let mut edits: Vec<(Range<usize>, String)> = Vec::new();
        for link in &self.links {
            let Some((now, address_at)) = moves.get(&link.place).zip(link.address_at.clone()) else { continue };
            edits.extend(self.words_to_change(link, now));
            edits.push((address_at, now.address(&self.path)));
        }
        edits.sort_by_key(|(range, _)| range.start);
        edits.dedup();
        let mut text = self.text.clone();
        for (range, new) in edits.into_iter().rev() {
            text.replace_range(range, &new);
        }
        text
    }

    /// If the link's words are its place, as in `a.rs:3-9` or `3-9`.
    fn words_to_change(&self, link: &Link, now: &Place) -> Option<(Range<usize>, String)> {
        let start = link.whole.start + 1;
        let words = &self.text[start
            ..start + self.text[start..link.whole.end].rfind("](").or(self.text[start..link.whole.end].rfind("]["))?];
        let bare = words.trim_matches('`');
        let head = bare.strip_suffix(&link.place.numbers()).filter(|head| head.is_empty() || head.ends_with(':'))?;
        let new = if now.path == link.place.path { format!("{head}{}", now.numbers()) } else { now.to_string() };
        let start = start + words.find(bare)?;
        Some((start..start + bare.len(), new))
    }

    pub fn recorded(mut self, recording: Recording, files: &mut Files) -> Self {
        let mut record = self.record.take().unwrap_or_default();
        for Link { place, .. } in self.distinct_links() {
            let is_wanted = match recording {
                Recording::New { except } => !record.contains_key(place) && !except.contains(place),
                Recording::All => true,
            };
            if let Some(print) = is_wanted.then(|| follow::record(place, files)).flatten() {
                record.insert(place.clone(), print);
            }
        }
        Self { record: Some(record), ..self }
    }

    /// What its file holds. Fingerprints that no link needs are left out.
    pub fn source(&self) -> String {
        if !self.has_record() {
            return self.text.clone();
        }
        let line = |link: &Link| Some(format!("{} {}\n", link.place.address(""), self.fingerprint(&link.place)?));
        let lines: String = self.distinct_links().filter_map(line).collect();
        format!("{}\n{RECORD_START}\n{lines}{RECORD_END}\n", self.text)
    }
}
