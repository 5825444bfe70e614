//! Trying a model with what a real turn sends, as far as a call and its result.

use crate::{AssistantMessage, Endpoint, ErrorKind, Exchange, Message, ModelError, Prompt, ToolSpec};
use protocol::Spending;
use std::collections::HashMap;
use std::time::Instant;

const REQUEST: &str = "This is a test of the connection. Call the Glob tool with the pattern *, and then answer OK.";

impl Endpoint {
    /// Gives the milliseconds that the first reply took, and what was spent. No call is run.
    pub async fn test(&self, system: &str, tools: &[ToolSpec]) -> Result<(u64, Vec<Spending>), ModelError> {
        self.probe().await;
        let images = HashMap::new();
        let prompt = Prompt { system, messages: &[], tools, images: &images, cache_key: Some("test"), may_wait: true };
        let mut messages = vec![Message::User { text: REQUEST.to_owned(), images: Vec::new() }];
        let start = Instant::now();
        let (pieces, first) = self.whole_reply(&Prompt { messages: &messages, ..prompt }).await?;
        let millis = start.elapsed().as_millis() as u64;
        if first.calls.is_empty() {
            return Err(ModelError::new(
                ErrorKind::NoCall,
                format!("it said: {}", support::clip(pieces.text.trim(), 200)),
            ));
        }
        let answered = |(number, call): (usize, &crate::RequestedCall)| Exchange {
            result: "README.md".to_owned(),
            ..Exchange::new(format!("call_{number}").into(), call.name.clone(), call.parsed_arguments())
        };
        let calls = first.calls.iter().enumerate().map(answered).collect();
        let replay = first.replay.map(|data| self.replay(data));
        messages.push(Message::Assistant(AssistantMessage {
            text: pieces.text,
            reasoning: pieces.reasoning,
            calls,
            replay,
        }));
        let (_, second) = self.whole_reply(&Prompt { messages: &messages, ..prompt }).await?;
        let mut spent = Vec::new();
        for usage in [first.usage, second.usage] {
            spent.extend(self.priced(usage, true).await.map(|usage| Spending { usage, model: self.id.clone() }));
        }
        Ok((millis, spent))
    }
}
