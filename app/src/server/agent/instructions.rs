//! What a repository says to agents: AGENTS.md, and its skills. They are only ever text.

use crate::server::config::parse_yaml;
use approvals::Policy;
use support::clip;
use workspace::Workspace;
use workspace::text::TextFile;

const SKILL_FOLDERS: [&str; 4] = [".agents/skills", ".claude/skills", ".codumentor/skills", "skills"];
const MAX_SKILLS: usize = 100;

#[derive(serde::Deserialize)]
struct Skill {
    name: Option<String>,
    description: String,
}

impl Skill {
    fn parse(text: &str) -> Option<Self> {
        let head = text.trim_start().strip_prefix("---")?.split_once("\n---")?.0;
        // Descriptions often hold a bare colon, which YAML refuses.
        let field = |name: &str| Some(head.lines().find_map(|line| line.strip_prefix(name))?.trim().to_owned());
        parse_yaml(head).ok().or_else(|| Some(Self { name: field("name:"), description: field("description:")? }))
    }
}

/// An addition to the system prompt, of about `max_bytes` at most. Blocks.
pub fn gather(workspace: &Workspace, policy: &Policy, max_bytes: usize) -> String {
    let read = |path: &str| {
        workspace.root().join(path).is_file().then_some(())?;
        let path = workspace.resolve(path).ok().filter(|path| policy.may_view(path).is_ok())?;
        let file = TextFile::decode(path.read().ok()??);
        if file.is_none() {
            tracing::warn!("{} is not text, so the model does not get it", path.shown());
        }
        Some(file?.text()).filter(|text| !text.trim().is_empty())
    };
    let spellings = ["AGENTS.md", "agents.md", "Agents.md", "AGENTS.MD", "CLAUDE.md", "claude.md", "Claude.md"];
    let instructions = spellings.into_iter().find_map(|name| Some((name, read(name)?)));
    let mut text = String::new();
    if let Some((name, content)) = instructions {
        let content = clip(content.trim(), max_bytes * 2 / 3);
        text = format!("\n\nThe repository's instructions for you, from {name}:\n\n{content}");
    }

    let skill = |folder: String| {
        let mut paths = ["SKILL.md", "skill.md"].into_iter().map(|name| format!("{folder}/{name}"));
        let (path, text) = paths.find_map(|path| read(&path).map(|text| (path, text)))?;
        let Some(Skill { name, description }) = Skill::parse(&text) else {
            tracing::warn!("{path} has no description in its front matter, so it is no skill");
            return None;
        };
        let name = name.unwrap_or_else(|| folder.rsplit('/').next().unwrap_or_default().to_owned());
        Some(format!("\n- {} ({path}): {}", clip(&name, 100), clip(description.trim(), 1100).replace('\n', " ")))
    };
    let within = |folder: &'static str| {
        let entries = workspace.root().join(folder).read_dir().into_iter().flatten().flatten().take(10 * MAX_SKILLS);
        entries.map(move |entry| format!("{folder}/{}", entry.file_name().to_string_lossy()))
    };
    let mut folders: Vec<String> = SKILL_FOLDERS.into_iter().flat_map(within).collect();
    folders.sort();
    let mut found = folders.into_iter().filter_map(skill);
    let mut skills: String = found.by_ref().take(MAX_SKILLS).collect();
    if found.next().is_some() {
        skills += &format!("\nThere are more than these {MAX_SKILLS}. Find them with Glob and **/SKILL.md.");
    }
    if !skills.is_empty() {
        text += &format!(
            "\n\nSkills. When one fits the task, Read its file first:{}",
            clip(&skills, max_bytes.saturating_sub(text.len()))
        );
    }
    text
}
