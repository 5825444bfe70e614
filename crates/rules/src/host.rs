//! The specifier of a `Host` rule.

use std::net::{Ipv4Addr, Ipv6Addr};

/// Stands for the hosts that packages are downloaded from.
pub const REGISTRIES: &str = "@registries";
const REGISTRY_HOSTS: &str = "registry.npmjs.org registry.yarnpkg.com pypi.org files.pythonhosted.org index.crates.io \
    static.crates.io proxy.golang.org sum.golang.org repo.maven.apache.org repo1.maven.org plugins.gradle.org \
    plugins-artifacts.gradle.org rubygems.org index.rubygems.org api.nuget.org repo.packagist.org";

pub fn is_registry(host: &str) -> bool {
    REGISTRY_HOSTS.split_whitespace().any(|registry| registry == host)
}

#[derive(Clone, Debug, PartialEq)]
pub struct HostPattern {
    /// In lower case. It may start with `*.`, and an IPv6 address is in brackets.
    pub host: String,
    pub port: Option<u16>,
}

impl HostPattern {
    pub fn parse(specifier: &str) -> Result<Self, String> {
        let text = specifier.to_ascii_lowercase();
        if text.contains('/') {
            return Err(
                "A Host rule names a host alone, as in Host(example.org), with no https:// and no path.".to_owned()
            );
        }
        if let Ok(address) = text.trim_matches(['[', ']']).parse::<Ipv6Addr>() {
            return Ok(Self { host: format!("[{address}]"), port: None });
        }
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) => (host, Some(port.parse().map_err(|_| "A port is a number up to 65535.")?)),
            None => (text.as_str(), None),
        };
        if let Ok(address) = host.trim_matches(['[', ']']).parse::<Ipv6Addr>() {
            return Ok(Self { host: format!("[{address}]"), port });
        }
        let host = host.trim_end_matches('.');
        let is_label =
            |label: &str| !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        if !matches!(host, REGISTRIES | "*") && !host.strip_prefix("*.").unwrap_or(host).split('.').all(is_label) {
            return Err(format!(
                "Write a host as example.org, *.example.org, 10.0.0.5:5432 or {REGISTRIES}, in ASCII letters."
            ));
        }
        Ok(Self { host: host.to_owned(), port })
    }

    /// Whether it is for this very host, and not for a set.
    pub fn names(&self, host: &str, port: u16) -> bool {
        self.host == host && self.port.is_none_or(|own| own == port)
    }

    pub fn matches(&self, host: &str, port: u16) -> bool {
        let fits = match self.host.strip_prefix('*') {
            Some(ending) => host.ends_with(ending),
            None => self.host == host || (self.host == REGISTRIES && is_registry(host)),
        };
        fits && self.port.is_none_or(|own| own == port)
    }

    pub fn is_address(&self) -> bool {
        self.host.starts_with('[') || self.host.parse::<Ipv4Addr>().is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_pattern_matches_whole_labels_and_its_port() {
        let matches = |pattern: &str, host: &str| HostPattern::parse(pattern).unwrap().matches(host, 443);
        assert!(matches("Example.ORG.", "example.org") && matches("*.example.org", "a.b.example.org"));
        assert!(!matches("*.example.org", "badexample.org") && !matches("*.example.org", "example.org"));
        assert!(!matches("example.org:80", "example.org") && matches("[0::1]:443", "[::1]"));
        assert!(matches("@registries", "pypi.org") && !matches("@registries", "example.org"));
        for wrong in ["https://example.org", "a*.org", "a b", "a.org:x", "a.org;script-src"] {
            assert!(HostPattern::parse(wrong).is_err(), "{wrong}");
        }
    }

    proptest! {
        #![proptest_config(seeded::config(2000))]

        #[test]
        fn a_pattern_comes_back_from_how_it_is_written(
            text in seeded::text(&["a", "B", ".org", ".", "*.", "*", ":", "::", "1", ":80", "[", "]", REGISTRIES], 5),
        ) {
            if let Ok(pattern) = HostPattern::parse(&text) {
                let port = pattern.port.map(|port| format!(":{port}")).unwrap_or_default();
                let written = format!("{}{port}", pattern.host);
                prop_assert!(written.is_ascii() && !written.contains([' ', ';', '/', '\'']), "{}", written);
                prop_assert_eq!(HostPattern::parse(&written), Ok(pattern));
            }
        }

        #[test]
        fn a_star_stands_for_whole_labels(
            ending in prop::collection::vec("a?b", 1..3),
            labels in prop::collection::vec("a?b", 1..4),
        ) {
            let pattern = HostPattern::parse(&format!("*.{}", ending.join("."))).unwrap();
            let is_below = labels.len() > ending.len() && labels.ends_with(&ending);
            prop_assert_eq!(pattern.matches(&labels.join("."), 443), is_below);
        }
    }
}
