//! Our own llama-server, which speaks Chat Completions. Its address and key are known once it has started.

use super::chat::Chat;
use super::{Parser, Wire};
use crate::{Endpoint, Prompt};
use protocol::Provider;
use serde_json::Value;

pub struct Local;

impl Wire for Local {
    fn provider(&self) -> Provider {
        Provider::LOCAL
    }

    fn label(&self) -> &'static str {
        "On this machine"
    }

    fn path(&self) -> &'static str {
        Chat.path()
    }

    fn body(&self, endpoint: &Endpoint, prompt: &Prompt<'_>) -> Value {
        Chat.body(endpoint, prompt)
    }

    fn parser(&self) -> Box<dyn Parser> {
        Chat.parser()
    }
}
