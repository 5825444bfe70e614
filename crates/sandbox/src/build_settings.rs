//! The settings of package managers and build tools as a command gets them: with their mirrors, without their logins.

use super::git_config::lines_without_credentials;
use std::path::Path;

/// Logins go by any name inside these.
const MAVEN_PRIVATE: [&str; 3] = ["servers", "proxies", "properties"];
/// Any other property is a project's own, which is where signing keys and tokens are kept.
const GRADLE_PUBLIC: [&str; 3] = ["org.gradle.", "kotlin.", "android."];

pub fn without_credentials(file: &Path, text: &str) -> String {
    let public = if file.ends_with("settings.xml") {
        public_part_of_maven(text)
    } else if file.ends_with("gradle.properties") {
        text.split_inclusive('\n').filter(|line| is_public_to_gradle(line.trim_start())).collect()
    } else {
        text.to_owned()
    };
    lines_without_credentials(&public)
}

fn public_part_of_maven(text: &str) -> String {
    let Ok(document) = roxmltree::Document::parse(text) else { return "<settings/>\n".to_owned() };
    let is_private = |node: &roxmltree::Node| node.is_comment() || MAVEN_PRIVATE.contains(&node.tag_name().name());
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

fn is_public_to_gradle(line: &str) -> bool {
    GRADLE_PUBLIC.iter().any(|prefix| line.starts_with(prefix)) && !line.starts_with("org.gradle.project.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn maven_keeps_its_mirrors_and_loses_its_servers() {
        let mirrors = "<mirrors><mirror><url>https://mirror/</url></mirror></mirrors>";
        let servers = "<servers><server><id>x</id><!-- old --><passphrase>\nhidden\n</passphrase></server></servers>";
        let text = format!("<settings>{servers}{mirrors}<!-- hidden --></settings>");
        assert_eq!(without_credentials("settings.xml".as_ref(), &text), format!("<settings>{mirrors}</settings>"));
        assert_eq!(without_credentials("settings.xml".as_ref(), "<settings>hidden"), "<settings/>\n");
    }

    #[test]
    fn gradle_keeps_only_its_own_properties() {
        let text = "gpr.key=hidden\norg.gradle.caching=true\nsigningKey=a\\\n  hidden\norg.gradle.project.key=hidden\n";
        assert_eq!(without_credentials("gradle.properties".as_ref(), text), "org.gradle.caching=true\n");
    }
}
