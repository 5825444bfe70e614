//! A repository's skills: folders with a SKILL.md, whose description says when to read the rest.

use super::instructions::Reader;
use crate::server::config::parse_yaml;
use support::clip;

const FOLDERS: [&str; 4] = [".agents/skills", ".claude/skills", ".codumentor/skills", "skills"];
pub const MAX_SKILLS: usize = 100;

pub struct Skill {
    pub name: String,
    pub description: String,
    pub path: String,
    pub body: String,
}

#[derive(Default, serde::Deserialize)]
pub struct FrontMatter {
    pub name: Option<String>,
    pub description: Option<String>,
    #[serde(rename = "argument-hint")]
    pub argument_hint: Option<String>,
}

/// A Markdown file's front matter, and the rest of it.
pub fn split_front_matter(text: &str) -> (FrontMatter, &str) {
    let Some((head, rest)) = text.trim_start().strip_prefix("---").and_then(|rest| rest.split_once("\n---")) else {
        return (FrontMatter::default(), text.trim());
    };
    // Descriptions often hold a bare colon, which YAML refuses, and hints look like lists.
    let field = |name: &str| Some(head.lines().find_map(|line| line.strip_prefix(name))?.trim().to_owned());
    let by_lines = || FrontMatter {
        name: field("name:"),
        description: field("description:"),
        argument_hint: field("argument-hint:"),
    };
    (parse_yaml(head).unwrap_or_else(|_| by_lines()), rest.trim())
}

/// In order of their paths, each read when it is asked for. Blocks.
pub fn find<'a>(reader: &'a Reader<'a>) -> impl Iterator<Item = Skill> + 'a {
    let within = |folder: &'static str| {
        let entries = reader.workspace.root().join(folder).read_dir().into_iter().flatten().flatten();
        entries.take(10 * MAX_SKILLS).map(move |entry| format!("{folder}/{}", entry.file_name().to_string_lossy()))
    };
    let mut folders: Vec<String> = FOLDERS.into_iter().flat_map(within).collect();
    folders.sort();
    folders.into_iter().filter_map(|folder| read(reader, &folder))
}

fn read(reader: &Reader, folder: &str) -> Option<Skill> {
    let mut paths = ["SKILL.md", "skill.md"].into_iter().map(|name| format!("{folder}/{name}"));
    let (path, text) = paths.find_map(|path| reader.text(&path).map(|text| (path, text)))?;
    let (FrontMatter { name, description, .. }, body) = split_front_matter(&text);
    let Some(description) = description else {
        tracing::warn!("{path} has no description in its front matter, so it is no skill");
        return None;
    };
    let name = name.unwrap_or_else(|| folder.rsplit('/').next().unwrap_or_default().to_owned());
    let description = clip(description.trim(), 1100).replace('\n', " ");
    Some(Skill { name: clip(&name, 100), description, path, body: body.to_owned() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(seeded::config(300))]

        #[test]
        fn no_front_matter_takes_any_of_the_body(
            head in seeded::text(&["name: ", "description: ", "argument-hint: ", "a", ": ", "[", "\"", "|", "\n"], 8),
            body in seeded::text(&["---", "\n", "name: b", " "], 6),
        ) {
            let text = format!("---\n{head}\n---\n{body}");
            prop_assert_eq!(split_front_matter(&text).1, body.trim());
        }
    }
}
