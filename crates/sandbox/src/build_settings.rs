//! The settings of package managers and build tools as a command gets them: with their mirrors, without their logins.

use super::git_config::{lines_without_credentials, names_a_secret};
use std::path::Path;

/// Logins go by any name inside these.
const MAVEN_PRIVATE: [&str; 2] = ["servers", "proxies"];
/// Any other property is a project's own, which is where signing keys and tokens are kept.
const GRADLE_PUBLIC: [&str; 3] = ["org.gradle.", "kotlin.", "android."];

pub fn without_credentials(file: &Path, text: &str) -> String {
    let public = if file.ends_with("settings.xml") {
        public_part_of_maven(text)
    } else if file.ends_with("gradle.properties") {
        text.replace("\\\r\n", "").replace("\\\n", "").lines().filter_map(public_part_of_gradle).collect()
    } else {
        text.to_owned()
    };
    lines_without_credentials(&public)
}

fn public_part_of_maven(text: &str) -> String {
    let Ok(document) = roxmltree::Document::parse(text) else { return "<settings/>\n".to_owned() };
    let is_private = |node: &roxmltree::Node| {
        let name = node.tag_name().name();
        let is_property =
            node.is_element() && node.parent().is_some_and(|parent| parent.tag_name().name() == "properties");
        let starts_an_address = text.contains(&format!("<url>${{{name}}}"));
        node.is_comment() || MAVEN_PRIVATE.contains(&name) || (is_property && !starts_an_address)
    };
    let mut public = String::new();
    let mut position = 0;
    for private in document.descendants().filter(is_private).map(|node| node.range()) {
        if private.start >= position {
            public += &text[position..private.start];
            position = private.end;
        }
    }
    public + &text[position..]
}

/// The arguments for Java may hold a proxy's password.
fn public_part_of_gradle(line: &str) -> Option<String> {
    let (key, value) = line.trim_start().split_once('=')?;
    let is_public =
        GRADLE_PUBLIC.iter().any(|prefix| key.starts_with(prefix)) && !key.starts_with("org.gradle.project.");
    let words: Vec<&str> = value.split_whitespace().filter(|word| !names_a_secret(word)).collect();
    is_public.then(|| format!("{key}={}\n", words.join(" ")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn maven_keeps_its_mirrors_and_loses_its_servers() {
        let mirrors = "<mirrors><mirror><url>https://mirror/</url></mirror></mirrors>";
        let servers = "<servers><server><id>x</id><!-- old --><passphrase>\nhidden\n</passphrase></server></servers>";
        let text = format!("<settings>{servers}{mirrors}<!-- hidden --></settings>");
        assert_eq!(without_credentials("settings.xml".as_ref(), &text), format!("<settings>{mirrors}</settings>"));
        assert_eq!(without_credentials("settings.xml".as_ref(), "<settings>hidden"), "<settings/>\n");
    }

    #[test]
    fn maven_keeps_only_the_properties_that_start_an_address() {
        let with =
            |more: &str| format!("<a><properties><base>https://m</base>{more}</properties><url>${{base}}/x</url></a>");
        assert_eq!(without_credentials("settings.xml".as_ref(), &with("<gpg>hidden</gpg>")), with(""));
    }

    #[test]
    fn gradle_keeps_the_arguments_for_java_less_a_password() {
        let text = "org.gradle.jvmargs=-Xmx2g \\\r\n  -Dhttps.proxyPassword=hidden -Xss1m\r\nkotlin.a=b\r\n";
        let public = "org.gradle.jvmargs=-Xmx2g -Xss1m\nkotlin.a=b\n";
        assert_eq!(without_credentials("gradle.properties".as_ref(), text), public);
    }

    #[test]
    fn gradle_keeps_only_its_own_properties() {
        let text = "gpr.key=hidden\norg.gradle.caching=true\nsigningKey=a\\\n  hidden\norg.gradle.project.key=hidden\n";
        assert_eq!(without_credentials("gradle.properties".as_ref(), text), "org.gradle.caching=true\n");
    }

    proptest! {
        #![proptest_config(seeded::config(500))]

        #[test]
        fn no_private_part_of_mavens_settings_is_left(
            parts in prop::collection::vec(
                prop::sample::select(vec![
                    "<servers><server><id>hidden</id><!-- é --></server></servers>",
                    "<proxies>\n<proxy>hidden</proxy>\n</proxies>",
                    "<properties><a>hidden</a><b/></properties>",
                    "<!-- hidden -->",
                    "<url>https://me:hidden@mirror/é</url>",
                    "<mirrors>",
                    "</mirrors>",
                    "\n",
                ]),
                0..6,
            ),
        ) {
            let text = format!("<settings>{}</settings>", parts.concat());
            let public = without_credentials("settings.xml".as_ref(), &text);
            prop_assert!(!public.contains("hidden") && roxmltree::Document::parse(&public).is_ok(), "{}", public);
        }

        #[test]
        fn only_gradles_own_properties_are_left(
            text in seeded::text(&["org.gradle.", "project.", "kotlin.", "a", "=", " ", "\n", "\\\n", "\r\n"], 14),
        ) {
            for line in without_credentials("gradle.properties".as_ref(), &text).lines() {
                prop_assert!(GRADLE_PUBLIC.iter().any(|prefix| line.starts_with(prefix)), "{}", line);
                prop_assert!(!line.starts_with("org.gradle.project."), "{}", line);
            }
        }
    }
}
