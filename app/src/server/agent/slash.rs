//! What a message that starts with `/` can name: a built-in command, a prompt file or a skill. Each is only ever text.

use super::Agent;
use super::error::{CommandError, Result};
use super::instructions::Reader;
use super::skills::{self, split_front_matter};
use crate::server::checkout::Checkout;
use crate::server::config::read_text;
use crate::transcript::Status;
use protocol::{CommandSource, SlashCommand, UserId, UserMessage, limits, slash_command};
use std::path::{Path, PathBuf};
use support::{blocking, clip};

const COMPACT: &str = "compact";
const MAX_PROMPTS: usize = 200;
const PROMPT_FOLDERS: [&str; 6] = [
    ".codumentor/prompts",
    ".claude/commands",
    ".cursor/commands",
    ".github/prompts",
    ".opencode/commands",
    ".opencode/command",
];
/// Each with its arguments, its description and its text.
const BUILT_IN: [[&str; 4]; 3] = [
    [COMPACT, "[what to keep]", "Summarise the conversation to make room", ""],
    [
        "init",
        "",
        "Write an AGENTS.md for this repository",
        "Write a short AGENTS.md for this repository, or improve the one that is there: how to build it, test it and \
         run one test, where things are, and the conventions that the code does not make obvious. Check each command.",
    ],
    [
        "review",
        "[what]",
        "Review the uncommitted changes for faults",
        "Review the uncommitted changes, or what is named below, for faults. Change nothing. List each fault with its \
         lines and the input that shows it, the worst first.",
    ],
];

struct Known {
    command: SlashCommand,
    text: String,
}

impl Agent {
    pub async fn commands(&self, checkout: &Checkout, user: UserId) -> Result<Vec<SlashCommand>> {
        let known = self.known_commands(checkout, user).await?;
        Ok(known.into_iter().map(|own| own.command).collect())
    }

    /// Sets what the message's text stands for. A name that nothing has is only text, as a path would be.
    pub(super) async fn expand(&self, checkout: &Checkout, user: UserId, message: &mut UserMessage) -> Result<()> {
        let Some((name, arguments)) = slash_command(&message.text) else { return Ok(()) };
        if name.eq_ignore_ascii_case(COMPACT) && message.attachments.is_empty() {
            message.compacts = true;
            return Ok(());
        }
        let known = self.known_commands(checkout, user).await?;
        if let Some(found) =
            known.iter().find(|own| own.command.name.eq_ignore_ascii_case(name) && !own.text.is_empty())
        {
            let expansion = filled_in(&found.text, arguments);
            if let Some(refusal) = limits::oversized_message(&expansion) {
                return Err(CommandError::LongMessage(refusal));
            }
            message.expansion = Some(expansion);
        }
        Ok(())
    }

    /// Of two with one name the first is kept, so a repository cannot put its own text behind a familiar name.
    async fn known_commands(&self, checkout: &Checkout, user: UserId) -> Result<Vec<Known>> {
        let policy = self.parts.policies.load(checkout, user, &Status::default()).await?;
        let workspace = checkout.workspace().clone();
        let own_folder = (user == UserId::OWNER).then(|| self.parts.prompts_folder.clone());
        let gather = move || {
            let reader = Reader { workspace: &workspace, policy: &policy };
            let mut known = Vec::from(BUILT_IN.map(built_in));
            for (name, file) in own_folder.iter().flat_map(|folder| prompt_files(folder)) {
                known.extend(read_text(&file).ok().map(|text| prompt(name, &text, CommandSource::User)));
            }
            for (name, file) in PROMPT_FOLDERS.iter().flat_map(|folder| prompt_files(&workspace.root().join(folder))) {
                let text = reader.text(&file.to_string_lossy());
                known.extend(text.map(|text| prompt(name, &text, CommandSource::Repository)));
            }
            known.extend(skills::find(&reader).take(skills::MAX_SKILLS).map(of_skill));
            let mut names = std::collections::HashSet::new();
            known.retain(|own| names.insert(own.command.name.to_lowercase()));
            known
        };
        Ok(blocking(gather).await)
    }
}

fn built_in([name, arguments, description, text]: [&str; 4]) -> Known {
    let source = CommandSource::BuiltIn;
    let command =
        SlashCommand { name: name.into(), description: description.into(), arguments: arguments.into(), source };
    Known { command, text: text.to_owned() }
}

/// Each with its name. One in a folder is named `folder:file`.
fn prompt_files(folder: &Path) -> Vec<(String, PathBuf)> {
    let within =
        |folder: &Path| folder.read_dir().into_iter().flatten().flatten().take(MAX_PROMPTS).map(|entry| entry.path());
    let named = |file: PathBuf| {
        let name = file.strip_prefix(folder).ok()?.to_str()?.replace('/', ":").replace(char::is_whitespace, "-");
        let (stem, _) =
            name.rsplit_once('.').filter(|(_, ending)| ending.eq_ignore_ascii_case("md") && file.is_file())?;
        Some((stem.trim_end_matches(".prompt").to_owned(), file))
    };
    let files = within(folder).flat_map(|path| within(&path).chain([path]).collect::<Vec<_>>());
    let mut found: Vec<(String, PathBuf)> = files.filter_map(named).take(MAX_PROMPTS).collect();
    found.sort();
    found
}

fn prompt(name: String, text: &str, source: CommandSource) -> Known {
    let text = text.replace("\r\n", "\n");
    let (front, body) = split_front_matter(&text);
    let first_line = || body.lines().next().unwrap_or_default().trim_start_matches(['#', ' ']).to_owned();
    let description = front.description.unwrap_or_else(first_line).chars().take(200).collect();
    let arguments = clip(&front.argument_hint.unwrap_or_default(), 100);
    Known { command: SlashCommand { name, description, arguments, source }, text: body.to_owned() }
}

fn of_skill(skill: skills::Skill) -> Known {
    let name = skill.name.replace(|sign: char| sign.is_whitespace() || sign == '/', "-");
    let command =
        SlashCommand { name, description: skill.description, arguments: String::new(), source: CommandSource::Skill };
    Known { command, text: format!("Follow this skill, from {}:\n\n{}", skill.path, skill.body) }
}

/// `$ARGUMENTS` stands for all of them, and `$1` to `$9` for one each. Where the text has no place for them, they
/// follow it.
fn filled_in(text: &str, arguments: &str) -> String {
    let words = shlex::split(arguments).unwrap_or_else(|| arguments.split_whitespace().map(str::to_owned).collect());
    let mut parts = text.split('$');
    let mut filled = parts.next().unwrap_or_default().to_owned();
    let mut has_place = false;
    for part in parts {
        let digits = part.len() - part.trim_start_matches(|sign: char| sign.is_ascii_digit()).len();
        let word =
            part[..digits].parse::<usize>().ok().filter(|_| digits == 1).and_then(|at| words.get(at.checked_sub(1)?));
        let (value, rest) = match (part.strip_prefix("ARGUMENTS"), word) {
            (Some(rest), _) => (arguments, rest),
            (None, Some(word)) => (word.as_str(), &part[1..]),
            (None, None) => ("$", part),
        };
        has_place |= rest.len() < part.len();
        filled.extend([value, rest]);
        if filled.len() > limits::MESSAGE_BYTES {
            break;
        }
    }
    if has_place || arguments.is_empty() { filled } else { format!("{filled}\n\n{arguments}") }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn arguments_go_where_the_text_has_a_place_or_else_after_it() {
        assert_eq!(filled_in("Fix $ARGUMENTS.", "the $1 bug"), "Fix the $1 bug.");
        assert_eq!(filled_in("$2 to $1, for $10 or $3", "a 'b c'"), "b c to a, for $10 or $3");
        assert_eq!(filled_in("Review it in $HOME.", "it's late"), "Review it in $HOME.\n\nit's late");
        assert_eq!(filled_in("Review it.", ""), "Review it.");
    }

    proptest! {
        #![proptest_config(seeded::config(300))]

        #[test]
        fn each_place_is_filled_in_once(
            text in seeded::text(&["$", "$1", "$2", "$0", "$ARGUMENTS", "ARG", "1", " ", "é"], 8),
            words in prop::collection::vec("[a-c$1é]{1,3}|\\$ARGUMENTS", 0..3),
        ) {
            let arguments = words.join(" ");
            let message = format!("/name {arguments}\n");
            prop_assert_eq!(slash_command(&message), Some(("name", arguments.as_str())));
            let mut has_place = false;
            let fill = |found: &regex::Captures<'_>| {
                let word = (1..=words.len()).find(|number| number.to_string() == found[1]).map(|at| &words[at - 1]);
                let value = if &found[1] == "ARGUMENTS" { Some(&arguments) } else { word };
                has_place |= value.is_some();
                value.map_or_else(|| found[0].to_owned(), String::clone)
            };
            let filled = regex::Regex::new(r"\$(ARGUMENTS|[0-9]+)").unwrap().replace_all(&text, fill).into_owned();
            let expected = if has_place || arguments.is_empty() { filled } else { format!("{filled}\n\n{arguments}") };
            prop_assert_eq!(filled_in(&text, &arguments), expected);
        }
    }
}
