//! What a request would do, and why it asks.

use crate::ui::state::Chat;
use crate::ui::widgets::{Diff, icon, revealed};
use icondata_lu as icons;
use leptos::prelude::*;
use protocol::{Concern, PermissionRequest, PermissionType};

/// Of a longer command or diff, the rest has to be scrolled to.
const LINES_IN_VIEW: usize = 8;

#[component]
pub fn Details(request: PermissionRequest) -> impl IntoView {
    let chat = Chat::get();
    let (glyph, title) = match request.permission_type {
        PermissionType::ShellCommand if !request.holds_a_call() => (icons::LuShieldAlert, "Let this command go on?"),
        PermissionType::NetworkHost => (icons::LuGlobe, "Connect to this host?"),
        PermissionType::ShellCommand => (icons::LuSquareTerminal, "Run this command?"),
        PermissionType::FileWrite => (icons::LuFilePen, "Change this file?"),
        PermissionType::FileRead => (icons::LuFileText, "Read this file?"),
        PermissionType::McpTool => (icons::LuPlug, "Call this MCP tool?"),
    };
    let badge = |glyph, label: &'static str| view! { <span class="badge warning">{icon(glyph)} {label}</span> };
    let others = move || {
        let count = chat.status.read().pending_permissions.len().saturating_sub(1);
        (count > 0).then(|| view! { <span class="badge">{format!("{count} more waiting")}</span> })
    };
    let mut reasons: Vec<String> = request.concerns.iter().map(|concern| with_code(&concern.reason)).collect();
    reasons.dedup();
    if let Some(command) = request.running_command.as_ref().filter(|command| **command != request.target) {
        reasons.push(format!(
            "<code>{}</code> waits for your answer, which holds for as long as it runs",
            revealed(command)
        ));
    } else if !request.holds_a_call() {
        reasons.push("If you allow it, that holds for whatever else it goes on to change".to_owned());
    }
    let lines = request.diff.as_ref().unwrap_or(&request.target).lines().count();
    let length = (lines > LINES_IN_VIEW).then(|| view! { <span class="badge">{format!("{lines} lines")}</span> });
    let reasons = reasons.into_iter().map(|html| view! { <li inner_html=html></li> }).collect_view();
    view! {
        <div class="approval-title">
            <h2>{icon(glyph)} {title}</h2>
            {request.network.then(|| badge(icons::LuGlobe, "Wants the network"))}
            {request.unsandboxed.then(|| badge(icons::LuShieldOff, "Outside the sandbox"))}
            {length}
            {others}
        </div>
        <div class="approval-body" tabindex="0">
            <pre id="approval-target" class="command" inner_html=marked(&request.target, &request.concerns)></pre>
            <ul class="reasons">{reasons}</ul>
            {request.no_sandbox.map(|reason| view! { <p class="caution">{reason}</p> })}
            {request.diff.map(|diff| view! { <Diff diff /> })}
        </div>
    }
}

/// A reason as HTML, with what stands in backquotes as code.
fn with_code(reason: &str) -> String {
    let mut html = String::new();
    for (index, part) in revealed(reason).split('`').enumerate() {
        if index % 2 == 1 {
            html += &format!("<code>{part}</code>");
        } else {
            html += part;
        }
    }
    html
}

/// The command as HTML, with the parts that need approval marked.
fn marked(command: &str, concerns: &[Concern]) -> String {
    let mut spans: Vec<(usize, usize)> = concerns.iter().filter_map(|concern| concern.span).collect();
    spans.sort_unstable();
    let mut html = String::new();
    let mut done = 0;
    for (start, end) in spans {
        let start = start.max(done);
        if let Some(before) = command.get(done..start)
            && let Some(part) = command.get(start..end)
            && !part.is_empty()
        {
            html += &format!("{}<mark>{}</mark>", revealed(before), revealed(part));
            done = end;
        }
    }
    html + &revealed(&command[done..])
}
