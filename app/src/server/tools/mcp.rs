//! A tool of an MCP server.

use super::arguments::NOT_AN_OBJECT;
use super::{Call, Context, Outcome};
use crate::server::plugins::mcp::Server;
use approvals::Access;
use base64::{Engine, engine::general_purpose::STANDARD};
use protocol::{ToolCompletion, ToolStatus};
use serde_json::{Map, Value};
use std::sync::Arc;
use support::clip;

struct Mcp {
    server: Arc<Server>,
    own_name: String,
    arguments: Map<String, Value>,
}

pub fn call(server: Arc<Server>, name: &str, own_name: String, sent: &Value) -> Result<Call, String> {
    let arguments = sent.as_object().ok_or_else(|| format!("{NOT_AN_OBJECT}. Nothing was run."))?;
    let full_names = server.full_names(&own_name);
    let access = Access::Mcp { name: name.to_owned(), full_names, arguments: format!("{sent:#}") };
    let mcp = Mcp { server, own_name, arguments: arguments.clone() };
    Ok(Call::running(access, |context| mcp.run(context)))
}

impl Mcp {
    async fn run(self, context: Context) -> Outcome {
        let Some(result) =
            context.cancel().run_until_cancelled(self.server.call(&self.own_name, self.arguments)).await.transpose()?
        else {
            return Ok(ToolCompletion::new(
                &context.call_id,
                ToolStatus::Cancelled,
                "[Stopped by the user. Its effect is unknown.]",
            ));
        };
        let mut texts = Vec::new();
        let mut image = None;
        for part in result["content"].as_array().into_iter().flatten() {
            let data = part["data"].as_str().or(part["resource"]["blob"].as_str()).unwrap_or_default();
            let is_image = part["type"] == "image" || media_type(part).starts_with("image/") && !data.is_empty();
            let text = match (is_image, &image) {
                (false, _) => as_text(part),
                (true, Some(_)) => "[A further image is left out: a result shows only its first.]".to_owned(),
                (true, None) => match context.store_image(&STANDARD.decode(data).unwrap_or_default()).await {
                    Ok(stored) => {
                        image = Some(stored);
                        "[image]".to_owned()
                    }
                    Err(reason) => format!("[An image is left out: {reason}.]"),
                },
            };
            texts.push(text);
        }
        let is_repeat = |data: &Value| {
            data.get("content")
                .is_some_and(|own| *own == result["content"] && data.as_object().is_some_and(|all| all.len() == 1))
                || texts.iter().any(|text| says_the_same(text, data))
        };
        if let Some(data) = result.get("structuredContent").filter(|data| !is_repeat(data)) {
            texts.push(data.to_string());
        }
        if texts.is_empty() {
            texts.push("[No output]".to_owned());
        }
        let status = if result["isError"] == true { ToolStatus::Error } else { ToolStatus::Success };
        Ok(ToolCompletion {
            image,
            ..ToolCompletion::new(&context.call_id, status, clip(&texts.join("\n"), context.max_bytes()))
        })
    }
}

fn media_type(part: &Value) -> &str {
    part["mimeType"].as_str().or(part["resource"]["mimeType"].as_str()).unwrap_or("of no stated type")
}

fn as_text(part: &Value) -> String {
    let field = |name: &str| part[name].as_str().or(part["resource"][name].as_str()).unwrap_or_default();
    match field("type") {
        "text" => field("text").to_owned(),
        "resource_link" => format!("[A link to {}: {}] {}", field("name"), field("uri"), field("description")),
        "resource" if part["resource"]["text"].is_string() => format!("[{}]\n{}", field("uri"), field("text")),
        kind => format!("[Left out, as it is no text: {kind} {} ({}).]", field("uri"), media_type(part)),
    }
}

/// Servers are asked to repeat their data as text, and some wrap a plain text as their data.
fn says_the_same(text: &str, data: &Value) -> bool {
    let parsed = serde_json::from_str::<Value>(text).ok();
    let wrapped = data.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.values().next());
    [Some(data), wrapped].into_iter().flatten().any(|own| own == text || Some(own) == parsed.as_ref())
}
