//! A command specifier, and the two ways it matches: narrowly to allow, broadly to deny.

use std::collections::BTreeSet;

/// Stands between words when they are matched as one string, so that `'a b'` is not `a b`.
const GAP: char = '\0';
/// An unquoted `*`. Rules hold no control characters, so no literal one collides with it.
const WILDCARD: char = '\u{1}';

#[derive(Clone, Debug, PartialEq)]
pub struct CommandPattern {
    words: Vec<String>,
    /// Ended in `:*`: more words may follow.
    is_prefix: bool,
}

impl CommandPattern {
    pub(super) fn parse(specifier: &str) -> Result<Self, String> {
        let (text, is_prefix) = specifier.strip_suffix(":*").map_or((specifier, false), |text| (text, true));
        let words = split_words(text)?;
        if words.is_empty() {
            return Err(":* needs a command before it, as in Shell(npm run:*).".to_owned());
        }
        if words.iter().any(|word| word.contains(&format!(":{WILDCARD}"))) {
            return Err(":* may stand only at the end. Elsewhere, use * alone, or write \\:*.".to_owned());
        }
        Ok(Self { words: words.iter().map(|word| word.replace('\u{2}', ":")).collect(), is_prefix })
    }

    /// A specifier that matches exactly these words.
    pub fn quote(words: &[&str]) -> String {
        let plain =
            |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./=:@+,%~^".contains(c));
        let quote =
            |word: &&str| if plain(word) { (*word).to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) };
        words.iter().map(quote).collect::<Vec<_>>().join(" ")
    }

    /// Word by word, as written.
    pub fn allows(&self, words: &[&str]) -> bool {
        self.covers(&self.words.iter().map(String::as_str).collect::<Vec<_>>(), words)
    }

    /// Whatever the program's folder, and however the flags are ordered, joined or placed.
    pub fn denies(&self, words: &[&str]) -> bool {
        let Some((program, arguments)) = words.split_first() else { return false };
        let own: Vec<&str> = self.words.iter().map(String::as_str).collect();
        if self.allows(words) {
            return true;
        }
        let wanted = Arguments::of(&own[1..]);
        let given = Arguments::of(arguments);
        let open_ended = self.is_prefix || own.iter().any(|word| word.contains(WILDCARD));
        let has_flags = wanted.flags.iter().all(|flag| given.flags.iter().any(|other| glob(flag, other)));
        if !has_flags || !(open_ended || wanted.flags.len() == given.flags.len()) {
            return false;
        }
        let pattern = [&[file_name(own[0])], wanted.operands.as_slice()].concat();
        // A word after a flag may be that flag's value: `git -C sub push` is a push.
        (0..=given.leading_values)
            .any(|skipped| self.covers(&pattern, &[&[file_name(program)], &given.operands[skipped..]].concat()))
    }

    fn covers(&self, pattern: &[&str], words: &[&str]) -> bool {
        let pattern = pattern.join(&GAP.to_string());
        let words = words.join(&GAP.to_string());
        glob(&pattern, &words) || (self.is_prefix && glob(&format!("{pattern}{GAP}{WILDCARD}"), &words))
    }
}

struct Arguments<'a> {
    flags: BTreeSet<String>,
    operands: Vec<&'a str>,
    /// How many of the first operands each follow a flag.
    leading_values: usize,
}

impl<'a> Arguments<'a> {
    fn of(words: &[&'a str]) -> Self {
        let mut parsed = Self { flags: BTreeSet::new(), operands: Vec::new(), leading_values: 0 };
        let mut after_flag = false;
        let mut flags_ended = false;
        for &word in words {
            let is_flag = !flags_ended && word.len() > 1 && word.starts_with('-');
            if !is_flag {
                // Bounded, as each one costs another match of the whole command.
                if after_flag && parsed.leading_values == parsed.operands.len() && parsed.leading_values < 32 {
                    parsed.leading_values += 1;
                }
                parsed.operands.push(word);
            } else if word == "--" {
                flags_ended = true;
            } else if word.starts_with("--") || word.contains(WILDCARD) {
                parsed.flags.insert(word.to_owned());
            } else {
                parsed.flags.extend(word.chars().skip(1).map(|letter| format!("-{letter}")));
            }
            after_flag = is_flag;
        }
        parsed
    }
}

fn file_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

fn glob(pattern: &str, text: &str) -> bool {
    let Some((head, rest)) = pattern.split_once(WILDCARD) else { return pattern == text };
    let (middle, tail) = rest.rsplit_once(WILDCARD).unwrap_or(("", rest));
    let inner = text.strip_prefix(head).and_then(|text| text.strip_suffix(tail));
    let after = |text, piece| str::split_once(text, piece).map(|(_, after)| after);
    inner.and_then(|inner| middle.split(WILDCARD).try_fold(inner, after)).is_some()
}

/// Splits as a shell would. A quoted `*` is a plain star, and a quoted colon becomes U+0002 so
/// that the caller can tell it from a misplaced `:*`.
fn split_words(text: &str) -> Result<Vec<String>, String> {
    let mut words = Vec::new();
    let mut word = None::<String>;
    let mut quote = None;
    let literal = |c: char| if c == ':' { '\u{2}' } else { c };
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some(_), _) => word.get_or_insert_default().push(literal(c)),
            (None, '\'' | '"') => {
                quote = Some(c);
                word.get_or_insert_default();
            }
            (None, '\\') => word.get_or_insert_default().push(literal(chars.next().ok_or("A \\ ends the command.")?)),
            (None, '*') => word.get_or_insert_default().push(WILDCARD),
            (None, '&' | '|' | ';' | '<' | '>') => {
                return Err(format!("A rule matches one command, so it cannot hold {c}. Write a rule for each part."));
            }
            (None, _) if c.is_whitespace() => words.extend(word.take()),
            (None, _) => word.get_or_insert_default().push(c),
        }
    }
    if quote.is_some() {
        return Err("A quote is not closed.".to_owned());
    }
    words.extend(word);
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn allowing_is_narrow_and_denying_is_broad() {
        for (specifier, command, allows, denies) in [
            ("npm:*", "npm install", true, true),
            ("npm:*", "npmx", false, false),
            ("git *", "git", false, false),
            ("git * --stat", "git diff HEAD --stat", true, true),
            ("rm '*'", "rm a", false, false),
            ("rm -rf:*", "/bin/rm build -v -fr", false, true),
            ("rm -rf:*", "rm -r -- -f", false, false),
            ("rm -rf *", "rm -f -r a b", false, true),
            ("rm -rf /", "rm -fr /", false, true),
            ("rm -rf /", "rm -rf build", false, false),
            ("git push:*", "git -C sub -c a=b push origin", false, true),
            ("git push:*", "git commit -m push", false, false),
            ("git push --force:*", "git push origin main --force", false, true),
            ("git push --force:*", "git push origin", false, false),
            ("npm run test\\:*x", "npm run test:unix", true, true),
        ] {
            let pattern = CommandPattern::parse(specifier).unwrap();
            let words = command.split(' ').collect::<Vec<_>>();
            assert_eq!((pattern.allows(&words), pattern.denies(&words)), (allows, denies), "{specifier} on {command}");
        }
    }

    proptest! {
        #![proptest_config(seeded::config(1000))]

        #[test]
        fn a_quoted_command_matches_itself_alone(
            words in prop::collection::vec("[ab*:' \"\\\\;]{0,3}", 1..4),
            other in prop::collection::vec("[ab*:' ]{0,3}", 1..4),
        ) {
            let words: Vec<&str> = words.iter().map(String::as_str).collect();
            let other: Vec<&str> = other.iter().map(String::as_str).collect();
            let pattern = CommandPattern::parse(&CommandPattern::quote(&words)).unwrap();
            prop_assert!(pattern.allows(&words));
            prop_assert_eq!(pattern.allows(&other), other == words);
        }
    }
}
