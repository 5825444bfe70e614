//! Taking secrets out of a command: those that this process knows, and what looks like one.

use regex::Regex;
use std::collections::BTreeSet;
use std::sync::{LazyLock, Mutex, PoisonError};

static KNOWN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Each keeps its first group, and loses the rest.
const PATTERNS: [&str; 10] = [
    r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----)[\w\s+/=\\]*",
    r"(://[^/\s:@]*:)[^/\s]+(?<end>@)",
    r"(https?://)[^/\s:@]+(?<end>@)",
    r"(?i)((?:_secret_\w*key|\bset [\w.]*(?:token|password|secret)|authorization: *token) +)[\w.~+/=-]+",
    r"(?i)(\b(?:bearer|basic) +)[\w.~+/=-]{6,}",
    concat!(
        r#"(?i)((?:pass(?:word|wd|phrase)?|pwd|secret|token|key|credentials?|auth|cookie)["']? ?[=:] ?)"#,
        r#"(?:"[^"`(]*"|'[^']*'|[^\s"'&;|$`][^\s"'&;|`]*)"#
    ),
    r#"(?i)(--[\w-]*(?:password|secret|token|key) +)(?:"[^"]*"|'[^']*'|[^\s;|&-][^\s;|&]*)"#,
    r#"((?:\s(?:-u|--user) +["']?[^\s:]+:)|\b(?:mysql\w*|sshpass|login)\b[^;|&\n]* -p ?)[^\s"';|&]+"#,
    r"(\b)(?:sk-|sk_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|npm_|pypi-|hf_|cm_|AIza|AKIA|ASIA|eyJ)[\w.+/=-]{16,}",
    r"(\b)[A-Za-z0-9+]{48,}={0,2}",
];

/// For as long as the process runs.
pub fn note_secret(secret: &str) {
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner).insert(secret.to_owned());
}

pub fn without_likely_secrets(text: &str) -> String {
    let text = crate::without_secrets(text, KNOWN.lock().unwrap_or_else(PoisonError::into_inner).iter());
    static ALL: LazyLock<[Regex; 10]> = LazyLock::new(|| PATTERNS.map(|own| Regex::new(own).expect("it is a pattern")));
    ALL.iter().fold(text, |text, pattern| pattern.replace_all(&text, "${1}[secret]${end}").into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    /// What stands before a secret in a command, and what after it.
    static SURROUNDINGS: [(&str, &str); 7] = [
        ("API_KEY=", " make"),
        ("curl -H 'Authorization: Bearer ", "' host"),
        ("git clone https://ada:", "@host/a"),
        ("curl -u ada:", " host"),
        ("tool --api-token ", " -v"),
        ("mysql -u root -p", ""),
        ("curl host?token=", "&page=2"),
    ];

    #[test]
    fn a_secret_goes_and_its_command_stays() {
        for (before, after) in SURROUNDINGS {
            assert_eq!(without_likely_secrets(&format!("{before}hunter22{after}")), format!("{before}[secret]{after}"));
        }
        assert_eq!(without_likely_secrets(&format!("echo ghp_{}", "a1".repeat(10))), "echo [secret]");
        let plain =
            "mkdir -p src/keys && cargo test token_is_read && git show 0123456789abcdef0123456789abcdef01234567";
        assert_eq!(without_likely_secrets(plain), plain);
    }

    proptest! {
        #![proptest_config(seeded::config(300))]

        #[test]
        fn a_secret_goes_whatever_commands_stand_around_it(
            other in seeded::text(&["key=", "\"", "'", " ", "-u ", "://", ":", "@", "Bearer ", "--key ", "login"], 8),
            (before, after) in prop::sample::select(&SURROUNDINGS),
            secret in "[a-z]{4}[0-9]{4,12}",
        ) {
            let shown = without_likely_secrets(&format!("{other} ; {before}{secret}{after} ; {other}"));
            prop_assert!(!shown.contains(&secret), "{}", shown);
        }
    }
}
