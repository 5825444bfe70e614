//! Characters that a server has cut in two. JSON spells an emoji as two `\u` escapes, and servers
//! that count in UTF-16 may send them in separate events, neither of which is valid text.

const ESCAPE_BYTES: usize = 6;
const REPLACEMENT: &[u8] = br"\ufffd";

#[derive(Default)]
pub struct Joiner {
    /// The first half of a character that ended a string in an earlier event.
    first_half: Option<[u8; ESCAPE_BYTES]>,
}

#[derive(PartialEq)]
enum Half {
    First,
    Second,
}

fn half_at(json: &[u8]) -> Option<(Half, [u8; ESCAPE_BYTES])> {
    let escape: [u8; ESCAPE_BYTES] = *json.first_chunk()?;
    let digits = std::str::from_utf8(escape.strip_prefix(br"\u")?).ok()?;
    match u16::from_str_radix(digits, 16).ok()? {
        0xd800..=0xdbff => Some((Half::First, escape)),
        0xdc00..=0xdfff => Some((Half::Second, escape)),
        _ => None,
    }
}

impl Joiner {
    /// The event's JSON with whole characters only.
    pub fn mend(&mut self, json: Vec<u8>) -> Vec<u8> {
        if !json.windows(3).any(|bytes| bytes.eq_ignore_ascii_case(br"\ud")) {
            return json;
        }
        let mut mended = Vec::with_capacity(json.len());
        let mut rest = &json[..];
        while !rest.is_empty() {
            let taken = match half_at(rest) {
                Some((half, escape)) => self.take_half(half, escape, &rest[ESCAPE_BYTES..], &mut mended),
                None => {
                    // What follows a backslash starts no escape, even if it is a backslash itself.
                    let length = if rest[0] == b'\\' { rest.len().min(2) } else { 1 };
                    mended.extend(&rest[..length]);
                    length
                }
            };
            rest = &rest[taken..];
        }
        mended
    }

    /// Gives the number of bytes that it has dealt with.
    fn take_half(&mut self, half: Half, escape: [u8; ESCAPE_BYTES], after: &[u8], mended: &mut Vec<u8>) -> usize {
        match (half, half_at(after)) {
            (Half::First, Some((Half::Second, second))) => {
                mended.extend([escape, second].concat());
                return 2 * ESCAPE_BYTES;
            }
            (Half::First, _) if after.starts_with(b"\"") => self.first_half = Some(escape),
            (Half::First, _) => mended.extend(REPLACEMENT),
            (Half::Second, _) => match self.first_half.take() {
                Some(first) => mended.extend([first, escape].concat()),
                None => mended.extend(REPLACEMENT),
            },
        }
        ESCAPE_BYTES
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn text_of(events: &[String]) -> String {
        let mut joiner = Joiner::default();
        let read = |event: &String| serde_json::from_slice::<String>(&joiner.mend(event.clone().into())).unwrap();
        events.iter().map(read).collect()
    }

    #[test]
    fn a_half_without_its_other_half_is_marked() {
        assert_eq!(text_of(&[r#""a\ud83db\uDE00c""#.to_owned()]), "a\u{fffd}b\u{fffd}c");
    }

    #[test]
    fn text_that_only_looks_like_an_escape_stays() {
        assert_eq!(text_of(&[r#""\\ud83d""#.to_owned()]), r"\ud83d");
    }

    proptest! {
        #![proptest_config(seeded::config(500))]

        #[test]
        fn text_cut_at_any_unit_comes_out_whole(text in "[a\\\\é😀𝄞]{0,12}", units_per_event in 1usize..5) {
            let units: Vec<String> = text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
            let events: Vec<String> =
                units.chunks(units_per_event).map(|units| format!("\"{}\"", units.concat())).collect();
            prop_assert_eq!(text_of(&events), text);
        }
    }
}
