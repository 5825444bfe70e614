//! `/` at the start of a message lists the commands, the prompt files and the skills.

use crate::api;
use crate::error::Result;
use crate::markdown::escape;
use crate::ui::choices::{Choice, Choices};
use crate::ui::draft;
use crate::ui::state::Chat;
use leptos::html::Textarea;
use leptos::prelude::*;
use protocol::{CommandSource, ConversationParams, Mode, Role, SlashCommand, TurnParams, slash_command};

const LONGEST_NAME: usize = 100;
const SHOWN: usize = 50;
/// These change the conversation's mode, and send what follows them. The server knows the other commands.
const MODES: [(&str, Mode, &str); 3] = [
    ("ask", Mode::Ask, "Switch to Ask mode"),
    ("plan", Mode::Plan, "Switch to Plan mode"),
    ("work", Mode::Work, "Switch to Work mode"),
];

#[derive(Clone, Copy)]
pub struct Commands {
    pub chat: Chat,
    pub known: StoredValue<Option<Vec<SlashCommand>>>,
}

impl Commands {
    /// Says whether the field holds the start of a command, and nothing else.
    pub fn suggest(self, choices: Choices, field: NodeRef<Textarea>) -> bool {
        let short = field.get_untracked().filter(|field| field.text_length() as usize <= LONGEST_NAME);
        let text = short.map(|field| field.value()).unwrap_or_default();
        let Some(typed) = text.strip_prefix('/').filter(|name| !name.contains(|c: char| c.is_whitespace() || c == '/'))
        else {
            self.known.set_value(None);
            return false;
        };
        let typed = typed.to_lowercase();
        choices.fetch(async move {
            let mut fitting = self.all().await;
            fitting.retain(|command| command.name.to_lowercase().contains(&typed));
            fitting
                .sort_by_key(|command| (!command.name.eq_ignore_ascii_case(&typed), !command.name.starts_with(&typed)));
            fitting.into_iter().take(SHOWN).map(|command| choice(command, field)).collect()
        });
        true
    }

    async fn all(self) -> Vec<SlashCommand> {
        if let Some(known) = self.known.try_get_value().flatten() {
            return known;
        }
        let of_mode = |(name, _, description): &(&str, Mode, &str)| SlashCommand {
            name: (*name).to_owned(),
            description: (*description).to_owned(),
            arguments: "[message]".to_owned(),
            source: CommandSource::BuiltIn,
        };
        let mut all: Vec<SlashCommand> =
            MODES.iter().filter(|_| self.chat.facts.role != Role::Reader).map(of_mode).collect();
        let mut others = api::extensions::commands(Some(self.chat.id())).await.unwrap_or_default().commands;
        others.retain(|other| mode_named(&other.name).is_none());
        all.append(&mut others);
        self.known.try_set_value(Some(all.clone()));
        all
    }
}

fn choice(command: SlashCommand, field: NodeRef<Textarea>) -> Choice {
    let source = match command.source {
        CommandSource::BuiltIn => "",
        CommandSource::User => "Yours: ",
        CommandSource::Repository => "Repository: ",
        CommandSource::Skill => "Skill: ",
    };
    let label = format!("/{} {}", command.name, command.arguments);
    let complete = move || {
        if let Some(field) = field.get_untracked() {
            field.set_value(&format!("/{} ", command.name));
            draft::announce_input(&field);
        }
    };
    Choice::new(label.trim_end(), &format!("{source}{}", escape(&command.description)), complete)
}

fn mode_named(name: &str) -> Option<Mode> {
    MODES.iter().find(|(own, ..)| own.eq_ignore_ascii_case(name)).map(|(_, mode, _)| *mode)
}

/// Does the page's part of a message, and gives what is left to send. A mode that comes with a message waits for it.
pub async fn run_in_page(chat: Chat, params: TurnParams) -> Result<Option<TurnParams>> {
    let command = slash_command(&params.text).and_then(|(name, rest)| Some((mode_named(name)?, rest.to_owned())));
    let Some((mode, text)) = command else { return Ok(Some(params)) };
    if !text.is_empty() {
        return Ok(Some(TurnParams { text, mode: Some(mode), ..params }));
    }
    chat.api().configure(&ConversationParams { mode: Some(mode), ..ConversationParams::default() }).await?;
    Ok(None)
}
