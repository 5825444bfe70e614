//! A turn's events as a script wants them: the answer on standard output, and the rest on standard error.

use anyhow::{anyhow, ensure};
use protocol::{EventBody, Heading, ToolStatus};
use std::io::{IsTerminal, Write};

const LINE_CHARS: usize = 200;

pub struct Printer {
    is_json: bool,
    /// Of the latest reply. It is the answer unless a call follows.
    text: String,
    /// Words that came with nothing but a last update of the to-do list.
    beside_todo: String,
    /// The turn is one of `/compact`, which has no answer.
    has_compacted: bool,
}

impl Printer {
    pub fn new(is_json: bool) -> Self {
        Self { is_json, text: String::new(), beside_todo: String::new(), has_compacted: false }
    }

    pub fn print(&mut self, event: &EventBody, json: &str) {
        if self.is_json {
            // A reader that has had enough is no reason to leave the turn half done.
            let _ = writeln!(std::io::stdout(), "{json}");
        }
        match event {
            EventBody::AssistantDelta { text, .. } => self.text += text,
            EventBody::AssistantReplaced { .. } => self.text.clear(),
            EventBody::ToolStarted { name, arguments, heading, parent, .. } => {
                if name != "Todo" {
                    self.beside_todo.clear();
                } else if !self.text.trim().is_empty() {
                    self.beside_todo.clone_from(&self.text);
                }
                self.flush_aside();
                let Heading { verb, target, .. } = heading.clone().unwrap_or_else(|| Heading::plain(name, arguments));
                let indent = if parent.is_some() { "  " } else { "" };
                say(&format!("{indent}> {verb} {}", one_line(&target)));
            }
            EventBody::ToolCompleted(done) if done.status == ToolStatus::Denied => say(&format!("  {}", done.result)),
            EventBody::ToolCompleted(done) => {
                for note in done.result.lines().filter(|line| line.starts_with("[Sandbox: ")) {
                    say(&format!("  {note}"));
                }
                if done.status != ToolStatus::Success {
                    say(&format!("  {}", one_line(done.result.lines().last().unwrap_or_default())));
                }
            }
            EventBody::TurnStarted(message) => self.has_compacted = message.compacts,
            EventBody::TurnQueued { .. } => say("Waiting for the conversation's running turn"),
            EventBody::ModelWaiting(waiting) => say(&waiting.message),
            EventBody::Notice { text } => say(text),
            EventBody::Reminded { .. } | EventBody::TurnFailed(_) | EventBody::TurnCancelled { .. } => {
                self.flush_aside()
            }
            _ => {}
        }
    }

    /// Words that turn out not to be the answer are progress.
    fn flush_aside(&mut self) {
        let text = std::mem::take(&mut self.text);
        if !text.trim().is_empty() {
            say(text.trim());
        }
    }

    pub fn finish(self) -> anyhow::Result<()> {
        let answer = if self.text.trim().is_empty() { self.beside_todo.trim() } else { self.text.trim() };
        ensure!(!answer.is_empty() || self.has_compacted, "There is no answer. Ask again with --continue.");
        if self.is_json || answer.is_empty() {
            return Ok(());
        }
        let mut output = std::io::stdout();
        let answer = if output.is_terminal() { harmless(answer) } else { answer.to_owned() };
        match writeln!(output, "{answer}") {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
                Err(anyhow!("The answer cannot be written ({error}). It is in the conversation."))
            }
            _ => Ok(()),
        }
    }
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(LINE_CHARS).collect()
}

/// Without the signs that a terminal would take for orders.
pub fn harmless(text: &str) -> String {
    text.replace(|sign: char| sign.is_control() && !matches!(sign, '\n' | '\t'), "")
}

pub fn say(text: &str) {
    let _ = writeln!(std::io::stderr(), "{}", harmless(text));
}
