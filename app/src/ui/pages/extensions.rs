//! Each plugin, its state, and its switch.

use super::mcp_servers::Servers;
use crate::api;
use crate::browser::network::servers_value;
use crate::ui::bundles;
use crate::ui::each::Each;
use crate::ui::frame::Header;
use crate::ui::state::{Facts, News, Plugins, report};
use crate::ui::widgets::{button, problem};
use leptos::prelude::*;
use protocol::*;

#[component]
pub fn ExtensionsPage() -> impl IntoView {
    let facts = Facts::get();
    let plugins = Plugins::get();
    let error = RwSignal::new(None);
    let list = RwSignal::new(Vec::<Extension>::new());
    let accept = move |fresh: ExtensionList| {
        bundles::forget_list();
        plugins.can_attach.set(
            fresh.extensions.iter().any(|extension| extension.plugin_id == CLIENT_FILESYSTEM && extension.enabled),
        );
        list.set(fresh.extensions);
    };
    let load = move || async move { api::extensions::list().await.map(accept) };
    News::get().load(&[Topic::Plugins], error, load);
    let card = move |id: String| {
        let own = Memo::new(move |_| list.read().iter().find(|extension| extension.plugin_id == id).cloned());
        let Extension { plugin_id, name, .. } = own.get_untracked()?;
        let servers = view! { <Servers extension=own error on_switched=Callback::new(accept) /> };
        let switch = move |event| {
            let plugin_id = plugin_id.clone();
            let enabled = event_target_checked(&event);
            report(error, async move { api::extensions::switch(&plugin_id, None, enabled).await.map(accept) });
        };
        Some(view! {
            <section class="extension" aria-label=name.clone()>
                <label class="switch">
                    <input
                        type="checkbox"
                        role="switch"
                        disabled=facts.role != Role::Owner
                        prop:checked=servers_value(move || own.get().is_some_and(|own| own.enabled))
                        on:change=switch
                    />
                    {name.clone()}
                </label>
                {move || own.get().map(details)}
                {servers}
            </section>
        })
    };
    let ids = move || list.get().into_iter().map(|extension| extension.plugin_id);
    view! {
        <Header title="Extensions">{button("quiet", "Reload", move || report(error, load()))}</Header>
        <div class="page">
            <p class="hint">
                "Plugins are folders under " <code>"plugins.dirs"</code> " or the config folder's "
                <code>"plugins"</code> ". MCP servers come from its " <code>"mcp.json"</code>
                " too. The owner switches them for everyone."
            </p>
            {problem(error)}
            <Each each=ids key=String::clone children=card />
        </div>
    }
}

fn details(extension: Extension) -> AnyView {
    let wants_sign_in = extension.servers.iter().any(|server| server.wants_sign_in);
    let error_class = if wants_sign_in { "hint" } else { "problem" };
    let (class, state) = match (extension.enabled, &extension.last_error) {
        (false, _) => ("badge", "Off"),
        (true, _) if wants_sign_in => ("badge", "Needs sign-in"),
        (true, None) if extension.servers.iter().any(|server| server.is_starting) => ("badge", "Starting"),
        (true, None) => ("badge good", "On"),
        (true, Some(_)) => ("badge bad", "Error"),
    };
    let languages =
        extension.ui.into_iter().flat_map(|ui| ui.markdown_renderers).map(|renderer| renderer.language).collect();
    let rows: [(&str, Vec<String>); 2] = [("Events", extension.event_types), ("Renders", languages)];
    let row = |(name, values): (&'static str, Vec<String>)| {
        (!values.is_empty()).then(|| {
            view! {
                <div>
                    <dt>{name}</dt>
                    <dd>
                        <code>{values.join(", ")}</code>
                    </dd>
                </div>
            }
        })
    };
    view! {
        <p class="facts">
            <span class=class>{state}</span>
            <span class="hint">
                {format!("{}{}", extension.version, if extension.built_in { " · built in" } else { "" })}
            </span>
        </p>
        <p>{extension.description}</p>
        <dl>{rows.map(row)}</dl>
        {extension.last_error.map(|error| view! { <p class=error_class>{error}</p> })}
    }
    .into_any()
}
