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
    name: String,
    arguments: Map<String, Value>,
}

pub fn call(server: Arc<Server>, name: &str, sent: &Value) -> Result<Call, String> {
    let arguments = sent.as_object().ok_or_else(|| format!("{NOT_AN_OBJECT}. Nothing was run."))?;
    let mcp = Mcp { server, name: name.to_owned(), arguments: arguments.clone() };
    let access = Access::Mcp { name: name.to_owned(), arguments: format!("{sent:#}") };
    Ok(Call::running(access, |context| mcp.run(context)))
}

impl Mcp {
    async fn run(self, context: Context) -> Outcome {
        let Some(result) =
            context.cancel().run_until_cancelled(self.server.call(&self.name, self.arguments)).await.transpose()?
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
            let kind = part["type"].as_str().unwrap_or_default();
            if kind == "image"
                && image.is_none()
                && let Ok(bytes) = STANDARD.decode(part["data"].as_str().unwrap_or_default())
            {
                image = context.store_image(&bytes).await.ok();
            }
            let text = [&part["text"], &part["resource"]["text"], &part["uri"]].into_iter().find_map(Value::as_str);
            texts.push(text.map_or_else(|| format!("[{kind}]"), str::to_owned));
        }
        if texts.is_empty() {
            texts.push(result.get("structuredContent").map_or_else(|| "[No output]".to_owned(), Value::to_string));
        }
        let status = if result["isError"] == true { ToolStatus::Error } else { ToolStatus::Success };
        Ok(ToolCompletion {
            image,
            ..ToolCompletion::new(&context.call_id, status, clip(&texts.join("\n"), context.max_bytes()))
        })
    }
}
