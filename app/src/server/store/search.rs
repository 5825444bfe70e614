//! Full-text search of what was said.
//!
//! Text is split here and not by SQLite, which would drop punctuation, and take a Chinese sentence
//! for one word. A trigram index would do too, at several times the size, and for no shorter query.

use super::conversations::known_projects;
use super::database::{Connection, query, query_as};
use super::fold::from_cache;
use super::values::Raw;
use super::{Result, Store, StoreError, to_json};
use crate::transcript::Item;
use protocol::{SearchHit, SearchResponse, User};
use unicode_normalization::UnicodeNormalization;

pub(super) const MAX_QUERY_CHARS: usize = 500;
const HITS: usize = 30;
const TITLES: usize = 10;

/// Of a script that puts no spaces between its words.
pub(super) fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{2e80}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..)
}

/// Whether a new part of a name starts here, as in `getName`, `HTTPServer` and `sha256Hash`.
fn is_hump(text: &str, at: usize) -> bool {
    let mut rest = text[at..].chars();
    let ends_a_part = |previous: char, next: Option<char>| {
        previous.is_lowercase() || (previous.is_alphanumeric() && next.is_some_and(char::is_lowercase))
    };
    rest.next().is_some_and(char::is_uppercase)
        && text[..at].chars().next_back().is_some_and(|previous| ends_a_part(previous, rest.next()))
}

/// Words in lower case; each mark and each character of a script without spaces is one too.
fn tokens(text: &str, splits_humps: bool) -> String {
    let mut tokens = String::with_capacity(text.len() * 3 / 2);
    for (at, c) in text.char_indices() {
        let c = if matches!(c, '‘' | '’') { '\'' } else { c };
        if c.is_whitespace() {
            tokens.push(' ');
        } else if is_unspaced(c) || !c.is_alphanumeric() {
            // A private-use character, which the tokenizer takes for a letter.
            let mark = if c.is_ascii() { char::from_u32(0xe000 + c as u32) } else { Some(c) };
            tokens.extend([' ', mark.unwrap_or(c), ' ']);
        } else {
            if splits_humps && is_hump(text, at) {
                tokens.push(' ');
            }
            tokens.extend(c.to_lowercase());
        }
    }
    tokens
}

pub(super) async fn index(connection: &mut Connection, key: i64, text: &str) -> Result<()> {
    let has_hump = |word: &&str| word.char_indices().any(|(at, _)| is_hump(word, at));
    let whole: Vec<&str> = text.split(|c: char| !c.is_alphanumeric()).filter(has_hump).collect();
    if connection.is_postgres() {
        let sql = "INSERT INTO said VALUES (?, ?) ON CONFLICT (rowid) DO UPDATE SET words = excluded.words";
        let words = plain(&format!("{} {}", tokens(text, true), whole.join(" "))) + " ";
        return query(sql).bind(key).bind(words).execute(connection).await.map(drop);
    }
    let statement = query("INSERT OR REPLACE INTO said (rowid, words, whole_names) VALUES (?, ?, ?)");
    statement.bind(key).bind(tokens(text, true)).bind(whole.join(" ")).execute(connection).await?;
    Ok(())
}

/// Every word, or phrase in quotes, must occur; each may be the start of a longer word.
fn terms(query: &str) -> Vec<&str> {
    let parts = query.split(['"', '“', '”']).enumerate();
    let terms = parts.flat_map(|(index, part)| part.split(move |c: char| index % 2 == 0 && c.is_whitespace()));
    terms.filter(|term| !term.trim().is_empty()).collect()
}

/// For PostgreSQL, which searches the text itself: without case and accents, and with a space before each token.
fn plain(tokens: &str) -> String {
    let words = tokens.split_whitespace().map(|word| format!(" {}", word.chars().map(fold).collect::<String>()));
    words.collect()
}

/// The index knows neither case nor accents.
fn fold(sign: char) -> char {
    let base = if is_unspaced(sign) { sign } else { sign.nfd().next().unwrap_or(sign) };
    base.to_lowercase().next().unwrap_or(base)
}

/// One or two letters start too many words to mean any.
fn may_be_a_start(tokens: &str) -> bool {
    tokens.rsplit(' ').next().is_some_and(|last| last.len() > 2)
}

/// For SQLite's index.
fn expression(term: &str) -> String {
    let split = tokens(term, true);
    let whole = tokens(term, false);
    let prefix = if may_be_a_start(&split) { "*" } else { "" };
    if split == whole {
        format!("\"{split}\"{prefix}")
    } else {
        format!("(\"{split}\"{prefix} OR \"{whole}\"{prefix})")
    }
}

/// The same for PostgreSQL.
fn pattern(term: &str) -> String {
    let split = tokens(term, true);
    let end = if may_be_a_start(&split) { "" } else { " " };
    format!("({}|{}){end}", regex::escape(&plain(&split)), regex::escape(&plain(&tokens(term, false))))
}

fn snippet(text: &str, term: &str) -> Vec<String> {
    let folded: String = text.chars().map(fold).collect();
    let found = folded.find(&term.chars().map(fold).collect::<String>());
    let offset = |signs: usize| text.char_indices().nth(signs).map_or(text.len(), |(at, _)| at);
    let first_sign = found.map_or(0, |at| folded[..at].chars().count());
    let start = offset(first_sign);
    let end = if found.is_some() { offset(first_sign + term.chars().count()) } else { start };
    let from = text.ceil_char_boundary(start.saturating_sub(50));
    let to = text.floor_char_boundary(end + 130);
    let before = format!("{}{}", if from > 0 { "…" } else { "" }, &text[from..start]);
    vec![before, text[start..end].to_owned(), text[end..to].to_owned()]
}

/// The query for the items whose words meet a condition. In SQLite, a cross join fixes the order of the tables.
macro_rules! said_where {
    ($condition:literal) => {
        concat!(
            "SELECT conversations.id, title, item FROM said CROSS JOIN items CROSS JOIN conversations WHERE ",
            $condition,
            " AND items.key = said.rowid AND conversations.key = conversation AND user = ?2 AND deleted_at IS NULL
                AND parent IS NULL AND (?3 IS NULL OR project IN (SELECT value FROM json_each(?3)))
            ORDER BY said.rowid DESC LIMIT ?4"
        )
    };
}

impl Store {
    /// Newest first.
    pub async fn search(&self, user: &User, typed: &str) -> Result<SearchResponse> {
        if typed.chars().count() > MAX_QUERY_CHARS {
            return Err(StoreError::QueryTooLong);
        }
        let terms = terms(typed);
        let Some(first) = terms.first() else { return Ok(SearchResponse::default()) };
        let found = if self.readers.is_postgres() {
            let patterns: Vec<String> = terms.iter().map(|term| pattern(term)).collect();
            query_as(said_where!("words ~ ALL (ARRAY(SELECT value FROM json_each(?1)))")).bind(to_json(&patterns)?)
        } else {
            let expressions: Vec<String> = terms.iter().map(|term| expression(term)).collect();
            query_as(said_where!("said MATCH ?1")).bind(expressions.join(" AND "))
        };
        let found = found.bind(user.id.0).bind(known_projects(user)?).bind(HITS as i64 + 1);
        let rows: Vec<(String, String, Raw)> = found.fetch_all(&self.readers).await?;
        let has_more = rows.len() > HITS;
        let mut hits = Vec::new();
        for (conversation_id, title, item) in rows.into_iter().take(HITS) {
            // Its conversation may not have been opened, and so folded again, since an upgrade.
            let Ok(item) = from_cache::<Item>(&item) else { continue };
            hits.push(SearchHit {
                conversation_id: conversation_id.into(),
                snippet: snippet(item.said().unwrap_or_default(), first),
                turn_id: item.turn_id.unwrap_or_default(),
                title,
                at: item.at,
                seq: item.seq,
            });
        }
        Ok(SearchResponse { hits, has_more, titled: self.titled(user, &terms, TITLES).await? })
    }
}
