//! What the scripted model does for one request.

use super::{Request, Value, json};
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

#[derive(Clone, Default)]
pub struct Step {
    pub text: String,
    pub reasoning: String,
    /// Each with a tool's name and the arguments. Arguments that are a string are sent as they are.
    pub calls: Vec<(String, Value)>,
    /// A `finish_reason`, such as "length" or "content_filter".
    pub stop: Option<&'static str>,
    /// Waited for after the text, and before the reply ends.
    pub hold: Option<Hold>,
    /// Drops the connection after the text.
    pub is_cut: bool,
    /// An HTTP status and body instead of a reply.
    pub error: Option<(u16, Value)>,
    pub headers: Vec<(&'static str, String)>,
    /// Makes the real step when the request is there.
    pub decide: Option<Decide>,
}

type Decide = Arc<dyn Fn(&Request) -> Step + Send + Sync>;

/// Keeps a reply open until it is released.
#[derive(Clone, Default)]
pub struct Hold(pub(super) CancellationToken);

impl Hold {
    pub fn release(&self) {
        self.0.cancel();
    }
}

impl Step {
    pub fn saying(self, text: &str) -> Self {
        Self { text: text.to_owned(), ..self }
    }

    pub fn stopped_by(self, reason: &'static str) -> Self {
        Self { stop: Some(reason), ..self }
    }

    pub fn held(self, hold: &Hold) -> Self {
        Self { hold: Some(hold.clone()), ..self }
    }
}

pub fn say(text: &str) -> Step {
    Step::default().saying(text)
}

pub fn call(tool: &str, arguments: Value) -> Step {
    Step { calls: vec![(tool.to_owned(), arguments)], ..Step::default() }
}

/// One step that makes the calls of several.
pub fn together(steps: impl IntoIterator<Item = Step>) -> Step {
    Step { calls: steps.into_iter().flat_map(|step| step.calls).collect(), ..Step::default() }
}

pub fn http_error(status: u16, body: Value) -> Step {
    Step { error: Some((status, body)), ..Step::default() }
}

pub fn deciding(decide: impl Fn(&Request) -> Step + Send + Sync + 'static) -> Step {
    Step { decide: Some(Arc::new(decide)), ..Step::default() }
}

pub fn shell(command: &str) -> Step {
    call("Shell", json!({ "command": command }))
}

pub fn glob(pattern: &str) -> Step {
    call("Glob", json!({ "pattern": pattern }))
}

pub fn read(path: &str) -> Step {
    call("Read", json!({ "path": path }))
}

pub fn write(path: &str, content: &str) -> Step {
    call("Write", json!({ "path": path, "content": content }))
}

pub fn edit(path: &str, old_text: &str, new_text: &str) -> Step {
    call("Edit", json!({ "path": path, "old_text": old_text, "new_text": new_text }))
}

/// A text whose lines all differ: `line 1`, `line 2` and so on.
pub fn numbered(count: usize) -> String {
    (1..=count).map(|number| format!("line {number}\n")).collect()
}

pub fn read_lines(path: &str, offset: u32, limit: u32) -> Step {
    call("Read", json!({ "path": path, "offset": offset, "limit": limit }))
}
