//! One guide's file: its text, its links to lines, and the record at its end.

use crate::files::{Files, Unavailable};
use crate::fingerprint::Fingerprint;
use crate::lines::Lines;
use crate::place::Place;
use crate::{follow, record};
use foldhash::{HashMap, HashSet};
use protocol::{CitationState, GuideCitation};
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};
use std::ops::Range;

const MAX_TITLE_CHARS: usize = 200;

pub struct Guide {
    pub path: String,
    /// Without the record.
    pub text: String,
    pub title: String,
    pub links: Vec<Link>,
    record: Option<record::Record>,
}

pub struct Link {
    pub place: Place,
    /// As the text has it.
    pub address: String,
    /// Both are within the text. A reference's address is in its definition.
    whole: Range<usize>,
    address_at: Option<Range<usize>>,
}

/// Where the quoted value of each `href` is, among the tags in a part of the text. One in a comment is no link.
fn addresses_in_html(text: &str, part: Range<usize>) -> Vec<Range<usize>> {
    let html = text[part.clone()].to_ascii_lowercase();
    let value_after = |(at, mark): (usize, &str)| {
        let quoted = &html[at + mark.len()..];
        let quote = quoted.chars().next().filter(|sign| matches!(sign, '"' | '\''))?;
        let start = part.start + at + mark.len() + 1;
        Some(start..start + quoted[1..].find(quote)?)
    };
    if html.trim_start().starts_with("<!--") {
        return Vec::new();
    }
    let mut found: Vec<Range<usize>> = html.match_indices(" href=").filter_map(value_after).collect();
    found.dedup_by(|next, before| next.start < before.end);
    found
}

impl Guide {
    /// `source` has LF line ends.
    pub fn parse(path: &str, source: &str) -> Self {
        let (text, record) = record::split(source);
        let mut guide = Self { path: path.to_owned(), text, title: String::new(), links: Vec::new(), record };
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
                    // The address may stand in the link's words or in its title too.
                    let said = &self.text[within.clone()];
                    let words_end = said.find("](").or(said.find("]:")).unwrap_or(0);
                    let start = said[words_end..].find(&*dest_url).map(|at| within.start + words_end + at);
                    let address_at = start.map(|start| start..start + dest_url.len());
                    self.links.push(Link { place, address: dest_url.to_string(), whole, address_at });
                }
                Event::Html(_) | Event::InlineHtml(_) => {
                    for address_at in addresses_in_html(&self.text, whole) {
                        let address = self.text[address_at.clone()].to_owned();
                        let Some(place) = Place::of_address(&address, &self.path) else { continue };
                        self.links.push(Link {
                            place,
                            address,
                            whole: address_at.clone(),
                            address_at: Some(address_at),
                        });
                    }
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
        let mut addresses: HashMap<&Place, Vec<String>> = HashMap::default();
        for link in &self.links {
            addresses.entry(&link.place).or_default().push(link.address.clone());
        }
        let mut citations = Vec::new();
        let mut line = 1;
        let mut counted = 0;
        for link in self.distinct_links() {
            line += self.text[counted..link.whole.start].matches('\n').count();
            counted = link.whole.start;
            let (state, Place { path, first, last }) = self.judge(&link.place, files);

            citations.push(GuideCitation {
                label: link.place.to_string(),
                addresses: addresses.remove(&link.place).unwrap_or_default(),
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
        let unwritable: HashSet<&Place> =
            self.links.iter().filter(|own| own.address_at.is_none()).map(|own| &own.place).collect();
        let mut moves: HashMap<Place, Place> = HashMap::default();
        let mut staying: HashSet<Place> = HashSet::default();
        for link in self.distinct_links() {
            match self.judge(&link.place, files) {
                (CitationState::Moved, now) if !unwritable.contains(&link.place) => {
                    drop(moves.insert(link.place.clone(), now))
                }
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

    /// If the link's words end with its numbers, as `a.rs:3-9`, `a.rs#L3-L9` and `lines 3-9` do.
    fn words_to_change(&self, link: &Link, now: &Place) -> Option<(Range<usize>, String)> {
        let start = link.whole.start + 1;
        let rest = self.text[link.whole.clone()].strip_prefix('[')?;
        let words = &rest[..rest.find("](").or(rest.find("]["))?];
        let bare = words.trim_matches('`');
        let anchor = |place: &Place| format!("L{}", place.numbers().replace('-', "-L"));
        let forms = [(anchor(&link.place), anchor(now)), (link.place.numbers(), now.numbers())];
        let (head, numbers) = forms.into_iter().find_map(|(old, new)| Some((bare.strip_suffix(&old)?, new)))?;
        let is_said = ["line ", "lines "].iter().any(|word| head.to_lowercase().ends_with(word));
        let new = match head.ends_with([':', '#']) {
            true if now.path != link.place.path => now.to_string(),
            false if !head.is_empty() && !is_said => return None,
            _ => format!("{head}{numbers}"),
        };
        let start = start + words.find(bare)?;
        Some((start..start + bare.len(), new))
    }

    /// With the lines that are wanted recorded as they are now. Those that cannot be lose their fingerprint.
    pub fn recorded(mut self, is_wanted: impl Fn(&Place) -> bool, files: &mut Files) -> Self {
        let mut record = self.record.take().unwrap_or_default();
        for Link { place, .. } in self.distinct_links().filter(|link| is_wanted(&link.place)) {
            match follow::record(place, files) {
                Some(print) => record.insert(place.clone(), print),
                None => record.remove(place),
            };
        }
        Self { record: Some(record), ..self }
    }

    /// What it cites by links that `earlier` lacks. An old link is on a line that reads the same, or in the same place
    /// among as many links, since a link that was renumbered by hand may have got another's address.
    pub fn newly_cited(&self, earlier: &Self) -> Vec<Place> {
        let known: HashSet<(&Place, &str)> =
            earlier.links.iter().map(|own| (&own.place, earlier.line_of(own))).collect();
        let is_new = |(number, link): &(usize, &Link)| {
            let is_in_order = self.links.len() == earlier.links.len() && earlier.links[*number].place == link.place;
            !is_in_order && !known.contains(&(&link.place, self.line_of(link)))
        };
        self.links.iter().enumerate().filter(is_new).map(|(_, link)| link.place.clone()).collect()
    }

    fn line_of(&self, link: &Link) -> &str {
        let start = self.text[..link.whole.start].rfind('\n').map_or(0, |at| at + 1);
        self.text[start..].lines().next().unwrap_or_default()
    }

    /// What its file holds. Fingerprints that no link needs are left out.
    pub fn source(&self) -> String {
        if !self.has_record() {
            return self.text.clone();
        }
        let entries = self.distinct_links().filter_map(|link| Some((&link.place, self.fingerprint(&link.place)?)));
        record::joined(&self.text, entries)
    }
}
