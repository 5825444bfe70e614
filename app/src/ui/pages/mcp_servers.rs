//! A plugin's MCP servers: signing in to them, and a switch for each of their tools.

use crate::api;
use crate::browser::network::servers_value;
use crate::ui::each::Each;
use crate::ui::state::{Facts, report};
use crate::ui::widgets::button;
use leptos::prelude::*;
use protocol::{Extension, ExtensionList, McpServer, McpTool, Role};

#[component]
pub fn Servers(
    extension: Memo<Option<Extension>>,
    error: RwSignal<Option<String>>,
    on_switched: Callback<ExtensionList>,
) -> impl IntoView {
    let is_owner = Facts::get().role == Role::Owner;
    let servers = Memo::new(move |_| extension.get().map(|own| own.servers).unwrap_or_default());
    let tools = Memo::new(move |_| servers.get().into_iter().flat_map(|server| server.tools).collect::<Vec<McpTool>>());
    let row = move |name: String| {
        let name = StoredValue::new(name);
        let own = Memo::new(move |_| tools.read().iter().find(|tool| tool.name == *name.read_value()).cloned());
        let switch = move |event| {
            let plugin_id = extension.get_untracked().map(|own| own.plugin_id).unwrap_or_default();
            let enabled = event_target_checked(&event);
            let tool = Some(name.get_value());
            report(error, async move {
                on_switched.try_run(api::extensions::switch(&plugin_id, tool, enabled).await?);
                Ok(())
            });
        };
        let is_on = servers_value(move || own.get().is_some_and(|own| own.enabled));
        let note = move || {
            let tool = own.get()?;
            let original = (!tool.name.ends_with(&tool.own_name)).then(|| format!("On its server: {}", tool.own_name));
            tool.left_out.map(|why| format!("Left out. {why}")).or(original)
        };
        view! {
            <li>
                <label>
                    <input type="checkbox" disabled=!is_owner prop:checked=is_on on:change=switch />
                    <code>{name.get_value()}</code>
                </label>
                <span class="hint">{note}</span>
            </li>
        }
    };
    let counts = move || {
        let tools = tools.read();
        let left_out = tools.iter().filter(|tool| tool.left_out.is_some()).count();
        let offered = tools.iter().filter(|tool| tool.enabled).count() - left_out;
        let rest = if left_out > 0 { format!(", {left_out} left out") } else { String::new() };
        format!("Tools: {offered} of {} offered{rest}", tools.len())
    };
    let names = move || tools.get().into_iter().map(|tool| tool.name);
    view! {
        <details class="mcp-tools" hidden=move || tools.read().is_empty()>
            <summary>{counts}</summary>
            <ul>
                <Each each=names key=String::clone children=row />
            </ul>
        </details>
        {move || servers.get().into_iter().filter(|_| is_owner).map(|server| account(server, error)).collect_view()}
    }
}

fn account(server: McpServer, error: RwSignal<Option<String>>) -> Option<AnyView> {
    let name = StoredValue::new(server.name.clone());
    let sign_in = move || {
        report(error, async move {
            let page = api::extensions::sign_in(&name.get_value()).await?;
            let _ = window().location().assign(&page.url);
            Ok(())
        })
    };
    let sign_out = move || report(error, async move { api::extensions::sign_out(&name.get_value()).await });
    let control = match (server.wants_sign_in, server.is_signed_in) {
        (true, _) => button("primary", format!("Sign in to {}", server.name), sign_in),
        (_, true) => button("", format!("Sign out of {}", server.name), sign_out),
        _ => return None,
    };
    Some(view! { <div class="buttons">{control}</div> }.into_any())
}
