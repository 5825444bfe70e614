//! Running hooks: one JSON object in, JSON lines out.

use super::{Hook, Launcher, Plugin, Plugins};
use crate::server::config::is_id;
use crate::server::store::Audience;
use process::Supervised;
use protocol::{EventBody, PluginEvent, Topic, limits};
use serde::Deserialize;
use serde_json::{Map, Value};
use std::io;
use std::process::Stdio;
use std::time::Duration;
use support::clip;

const DEFAULT_SECONDS: u32 = 10;
const MAX_SECONDS: u32 = 300;
const MAX_OUTPUT_BYTES: usize = 500_000;
const MAX_LINES: usize = 100;
const MAX_CONTEXT_BYTES: usize = 20_000;

#[derive(Default)]
pub struct Outcome {
    /// The plugins' own, the context that they add, and a notice for each failure.
    pub events: Vec<EventBody>,
    pub blocked: Option<String>,
    pub failed: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    event: Option<Emitted>,
    context: Option<String>,
    block: Option<String>,
}

#[derive(Deserialize)]
struct Emitted {
    r#type: String,
    #[serde(default)]
    data: Map<String, Value>,
}

impl Plugins {
    /// Runs every plugin's hook side by side. `input` is called only if there is one.
    pub async fn run_hooks(&self, hook: Hook, input: impl FnOnce() -> Value) -> Outcome {
        let mut plugins = self.enabled();
        let mut outcome = Outcome::default();
        plugins.retain(|plugin| plugin.manifest.hooks.contains_key(&hook));
        if plugins.is_empty() {
            return outcome;
        }
        let mut input = input();
        let name = serde_json::to_value(hook).unwrap_or_default();
        input["hook"] = name.clone();
        let input = format!("{input}\n");
        let outputs =
            futures::future::join_all(plugins.iter().map(|plugin| plugin.run(&self.launcher, hook, &input))).await;
        for (plugin, output) in plugins.iter().zip(outputs) {
            let id = &plugin.manifest.plugin_id;
            let name = name.as_str().unwrap_or_default();
            let taken = output.and_then(|output| outcome.take(id, hook, &output));
            let failure = taken.err().map(|reason| format!("The {name} hook of the plugin {id} failed: {reason}"));
            let before = match &failure {
                Some(text) => plugin.failures.lock().insert(hook, text.clone()),
                None => plugin.failures.lock().remove(&hook),
            };
            if before != failure {
                self.launcher.store.announce(Topic::Plugins, Audience::Everyone);
            }
            if let Some(text) = failure {
                tracing::warn!("{text}");
                outcome.events.push(EventBody::Notice { text: text.clone() });
                outcome.failed = Some(text);
            }
        }
        outcome
    }
}

impl Plugin {
    async fn run(&self, launcher: &Launcher, hook: Hook, input: &str) -> Result<String, String> {
        let words = &self.manifest.hooks[&hook];
        let seconds = self.manifest.hook_timeout_s.unwrap_or(DEFAULT_SECONDS).min(MAX_SECONDS);
        let exchange = async {
            let mut command = launcher.command(&words[0]);
            command.args(&words[1..]).current_dir(self.folder().ok_or(io::ErrorKind::NotFound)?);
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());

            process::exchange(&mut Supervised::spawn(command)?.0, input.as_bytes(), MAX_OUTPUT_BYTES).await
        };
        match tokio::time::timeout(Duration::from_secs(seconds.into()), exchange).await {
            Err(_) => Err(format!("it timed out after {seconds} s. If it needs longer, raise hook_timeout_s.")),
            Ok(Err(error)) if error.kind() == io::ErrorKind::FileTooLarge => Err("it printed over 500 KB.".to_owned()),
            Ok(Err(error)) => Err(format!("{error}.")),
            Ok(Ok(output)) if output.status.success() => Ok(encoding_rs::UTF_8.decode(&output.stdout).0.into_owned()),
            Ok(Ok(output)) => {
                Err(format!("{}. {}", output.status, clip(String::from_utf8_lossy(&output.stderr).trim(), 600)))
            }
        }
    }
}

impl Outcome {
    /// What came before a bad line counts.
    fn take(&mut self, id: &str, hook: Hook, output: &str) -> Result<(), String> {
        for (index, line) in output.lines().filter(|line| !line.trim().is_empty()).enumerate() {
            if index == MAX_LINES {
                return Err(format!("it printed over {MAX_LINES} lines."));
            }
            let Line { event, context, block } = serde_json::from_str(line).map_err(|error| {
                format!("line {} of its output is not an event, context or block ({error}).", index + 1)
            })?;
            if let Some(reason) = block {
                if hook != Hook::BeforeTool {
                    return Err("only a before_tool hook can block.".to_owned());
                }
                self.blocked = Some(format!("Blocked by the plugin {id}: {}", clip(&reason, 1000)));
            }
            if let Some(text) = context {
                let text = clip(&text, MAX_CONTEXT_BYTES);
                self.events.push(EventBody::ContextAdded { source: id.to_owned(), text });
            }
            if let Some(event) = event {
                self.events.push(own_event(id, event)?);
            }
        }
        Ok(())
    }
}

fn own_event(id: &str, Emitted { r#type: event_type, mut data }: Emitted) -> Result<EventBody, String> {
    let name = event_type.strip_prefix(&format!("plugin.{id}.")).filter(|name| name.split('.').all(is_id));
    name.ok_or_else(|| format!("its events' types must be plugin.{id}.NAME."))?;
    if data.values().any(|value| limits::is_nested_beyond(value, limits::NESTING)) {
        return Err(format!("the data of its event is nested over {} levels deep.", limits::NESTING));
    }
    if !matches!(data.get("status").and_then(Value::as_str), Some("pending" | "success" | "error")) {
        tracing::warn!("{event_type} has no status of pending, success or error, so it counts as pending");
        data.insert("status".to_owned(), "pending".into());
    }
    Ok(EventBody::Plugin(PluginEvent { event_type, data }))
}
