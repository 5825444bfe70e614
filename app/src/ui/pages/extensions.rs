//! Each plugin, its state, and its switch.

use crate::browser::api::{self, Method};
use crate::browser::extensions::forget_list;
use crate::ui::each::Each;
use crate::ui::session::Session;
use crate::ui::settings::report;
use crate::ui::shell::Header;
use crate::ui::widgets::{button, problem};
use leptos::prelude::*;
use protocol::*;

#[component]
pub fn ExtensionsPage() -> impl IntoView {
    let (session, error, list) = (Session::get(), RwSignal::new(None), RwSignal::new(Vec::<Extension>::new()));
    let accept = move |fresh: ExtensionList| {
        forget_list();
        session.can_attach.set(
            fresh.extensions.iter().any(|extension| extension.plugin_id == CLIENT_FILESYSTEM && extension.enabled),
        );
        list.set(fresh.extensions);
    };
    let load = move || report(error, async move { api::get("/ui/extensions").await.map(accept) });
    Effect::new(load);
    let card = move |id: String| {
        let own = Memo::new(move |_| list.read().iter().find(|extension| extension.plugin_id == id).cloned());
        let Extension { plugin_id, name, .. } = own.get_untracked()?;
        let switch = move |event| {
            let (path, params) = (
                format!("/ui/extensions/{}", encode(&plugin_id)),
                ExtensionParams { enabled: event_target_checked(&event) },
            );
            report(error, async move { api::send(Method::PATCH, &path, &params).await.map(accept) });
        };
        Some(view! {
            <section class="extension" aria-label=name.clone()>
                <label class="switch">
                    <input type="checkbox" role="switch" disabled={session.role() != Role::Owner} prop:checked=move || own.get().is_some_and(|own| own.enabled) on:change=switch />
                    {name.clone()}
                </label>
                {move || own.get().map(details)}
            </section>
        })
    };
    view! {
        <Header title="Extensions">{button("quiet", "Reload", load)}</Header>
        <div class="page">
            <p class="hint">"Plugins are folders under " <code>"plugins.dirs"</code> " or the config folder's " <code>"plugins"</code> ". The owner switches them for everyone."</p>
            {problem(error)}
            <Each each=move || list.with(|list| list.iter().map(|extension| extension.plugin_id.clone()).collect::<Vec<_>>()) key=String::clone children=card />
        </div>
    }
}

fn details(extension: Extension) -> AnyView {
    let (class, state) = match (extension.enabled, &extension.last_error) {
        (false, _) => ("badge", "Off"),
        (true, None) => ("badge good", "On"),
        (true, Some(_)) => ("badge bad", "Error"),
    };
    let languages =
        extension.ui.into_iter().flat_map(|ui| ui.markdown_renderers).map(|renderer| renderer.language).collect();
    let rows: [(&str, Vec<String>); 3] =
        [("Events", extension.event_types), ("Tools", extension.tools), ("Renders", languages)];
    let row = |(name, values): (&'static str, Vec<String>)| {
        (!values.is_empty()).then(|| view! { <div><dt>{name}</dt><dd><code>{values.join(", ")}</code></dd></div> })
    };
    view! {
        <p class="facts"><span class=class>{state}</span><span class="hint">{format!("{}{}", extension.version, if extension.built_in { " · built in" } else { "" })}</span></p>
        <p>{extension.description}</p>
        <dl>{rows.map(row)}</dl>
        {extension.last_error.map(|error| view! { <p class="problem">{error}</p> })}
    }
    .into_any()
}
