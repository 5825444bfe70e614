//! Our own llama-server, which speaks Chat Completions. Its address and key are known once it has started.

use super::chat::Chat;
use super::{Parser, Wire};
use crate::endpoint::Facts;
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

    fn path(&self, endpoint: &Endpoint) -> String {
        Chat.path(endpoint)
    }

    fn body(&self, endpoint: &Endpoint, prompt: &Prompt<'_>, facts: &Facts) -> Value {
        Chat.body(endpoint, prompt, facts)
    }

    fn parser(&self) -> Box<dyn Parser> {
        Chat.parser()
    }
}
