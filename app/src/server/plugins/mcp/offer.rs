//! Which of a server's tools the model gets, and calling them.

use super::tools::Tool;
use super::{Server, State};
use crate::server::store::Audience;
use models::ToolSpec;
use protocol::{McpServer, McpTool, Topic};
use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, ErrorCode};
use serde_json::{Map, Value};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

const DEFAULT_CALL_SECONDS: u32 = 120;

impl Server {
    fn each_tool<T>(&self, pick: impl FnMut(&Tool) -> Option<T>) -> Vec<T> {
        let Some(connection) = self.connection() else { return Vec::new() };
        connection.service.service().tools.lock().iter().filter_map(pick).collect()
    }

    fn switch_key(&self, tool: &Tool) -> String {
        format!("tool:{}:{}", self.name, tool.own_name)
    }

    /// What the store keeps while the tool is switched off.
    pub fn switch_of(&self, name: &str) -> Option<String> {
        self.each_tool(|tool| (tool.spec.name == name).then(|| self.switch_key(tool))).pop()
    }

    pub fn note_switches(&self, switched_off: &[String]) {
        *self.switched_off.lock() = switched_off.to_vec();
    }

    fn is_switched_on(&self, tool: &Tool) -> bool {
        !self.switched_off.lock().contains(&self.switch_key(tool))
    }

    fn why_left_out(&self, tool: &Tool) -> Option<String> {
        let is_disabled = self.config.disabled_tools.contains(&tool.own_name);
        tool.problem.clone().or(is_disabled.then(|| "The server's entry has it in disabledTools.".to_owned()))
    }

    fn is_offered(&self, tool: &Tool) -> bool {
        self.is_switched_on(tool) && self.why_left_out(tool).is_none()
    }

    pub fn tools(&self) -> Vec<ToolSpec> {
        self.each_tool(|tool| self.is_offered(tool).then(|| tool.spec.clone()))
    }

    /// The name on the server of a tool that is offered.
    pub fn own_name(&self, name: &str) -> Option<String> {
        self.each_tool(|tool| (tool.spec.name == name && self.is_offered(tool)).then(|| tool.own_name.clone())).pop()
    }

    /// What rules may call a tool, besides the name that the model has for it.
    pub fn full_names(&self, own_name: &str) -> Vec<String> {
        let is_unmistakable = |server: &&String| !format!("{server}_").contains("__");
        [&self.name, &self.given_name]
            .into_iter()
            .filter(is_unmistakable)
            .map(|server| format!("mcp__{server}__{own_name}"))
            .collect()
    }

    pub fn describe(&self) -> McpServer {
        let refused = self.launcher.models.refused_tools();
        let describe = |tool: &Tool| {
            let refusal = refused.iter().find(|(name, _)| *name == tool.spec.name);
            let by_model =
                refusal.map(|(_, model)| format!("The server of {model} refuses its schema, or so many tools."));
            let enabled = self.is_switched_on(tool);
            let left_out = self.why_left_out(tool).or(by_model).filter(|_| enabled);
            Some(McpTool { name: tool.spec.name.clone(), own_name: tool.own_name.clone(), enabled, left_out })
        };
        let state = self.state.borrow().clone();
        let wants_sign_in = matches!(state, State::WantsSignIn(_)) || self.was_refused.load(Relaxed);
        McpServer {
            name: self.name.clone(),
            is_starting: matches!(state, State::Starting(_)),
            wants_sign_in,
            is_signed_in: !wants_sign_in && self.token_file().is_some_and(|file| file.exists()),
            tools: self.each_tool(describe),
        }
    }

    /// The result, as MCP's JSON has it.
    pub async fn call(&self, own_name: &str, arguments: Map<String, Value>) -> Result<Value, String> {
        let connection = self.connection().ok_or_else(|| format!("The MCP server {} is not running.", self.name))?;
        let call = CallToolRequestParams::new(own_name.to_owned()).with_arguments(arguments);
        let seconds = self.config.timeout_s.unwrap_or(DEFAULT_CALL_SECONDS);
        let answer =
            tokio::time::timeout(Duration::from_secs(seconds.into()), connection.service.call_tool(call)).await;
        let answer = answer.map_err(|_| {
            format!("The MCP server {} did not answer within {seconds} s, so the effect is unknown.", self.name)
        })?;
        // Some servers list their tools to anyone, and ask who it is only at a call.
        let is_refusal = |text: String| ["Auth required", "HTTP 401"].iter().any(|sign| text.contains(sign));
        let is_refused = matches!(&answer, Err(ServiceError::TransportSend(error)) if is_refusal(error.to_string()));
        if self.was_refused.swap(is_refused, Relaxed) != is_refused {
            self.launcher.store.announce(Topic::Plugins, Audience::Everyone);
        }
        if is_refused {
            return Err(format!(
                "The MCP server {} wants the owner to sign in, on Extensions. Nothing was done.",
                self.name
            ));
        }
        // A server that has restarted no longer knows the session.
        let is_cut_off = match &answer {
            Err(ServiceError::McpError(error)) => {
                error.code != ErrorCode::INVALID_PARAMS && error.message.to_lowercase().contains("session")
            }
            other => matches!(other, Err(ServiceError::TransportSend(_))),
        };
        if is_cut_off && self.config.url.is_some() {
            connection.service.cancellation_token().cancel();
        }
        // The call may have changed the tools, and the next step should have the new ones.
        tokio::task::yield_now().await;
        drop(connection.service.service().listing.lock().await);
        let result = answer
            .map_err(|error| format!("The MCP server {} failed: {}.", self.name, self.in_words(&error.into())))?;
        serde_json::to_value(result).map_err(|error| error.to_string())
    }
}
