//! A plugin's event: drawn by its own element, or else by a plain card.

use crate::transcript::{Item, ItemBody};
use crate::ui::bundles;
use crate::ui::state::Cell;
use crate::ui::widgets::icon;
use leptos::prelude::*;
use protocol::PluginEvent;
use serde_json::json;

fn event_of(item: &Item) -> Option<&PluginEvent> {
    if let ItemBody::Plugin(event) = &item.body { Some(event) } else { None }
}

/// An element draws only when it is attached, so each update gets a new one.
async fn draw(host: web_sys::HtmlDivElement, item: RwSignal<Item>) -> Option<web_sys::Element> {
    let plugin_id = item.try_with_untracked(|item| Some(event_of(item)?.plugin_id().to_owned()))??;
    let ui = bundles::ui_of(&plugin_id)
        .await
        .filter(|ui| ui.placements.is_empty() || ui.placements.iter().any(|place| place == "transcript-card"))?;
    let name = ui.custom_elements.first()?;
    bundles::module(&ui).await?;
    let item = item.try_get_untracked()?;
    let own @ PluginEvent { event_type, data } = event_of(&item)?;
    let event = json!({ "type": event_type, "data": data, "seq": item.seq, "turn_id": item.turn_id, "at": item.at });
    host.set_inner_html("");
    bundles::attach(
        &host,
        name,
        &json!({ "event": event, "eventType": event_type, "status": own.status(), "data": data }),
    )
}

#[component]
pub fn PluginCard(cell: Cell) -> impl IntoView {
    let item = RwSignal::from(cell.0);
    let host = NodeRef::<leptos::html::Div>::new();
    let is_drawn = RwSignal::new(false);
    Effect::new(move || {
        item.track();
        if let Some(host) = host.get() {
            leptos::task::spawn_local(async move { is_drawn.set(draw(host, item).await.is_some()) });
        }
    });
    let fallback = move || {
        let event = item.with(|item| event_of(item).cloned()).filter(|_| !is_drawn.get())?;
        let class = match event.status() {
            "success" => "badge good",
            "error" => "badge bad",
            _ => "badge",
        };
        Some(view! {
            <details class="fold fallback">
                <summary>
                    {icon(icondata_lu::LuPuzzle)}<code>{event.event_type.clone()}</code>
                    <span class=class>{event.status().to_owned()}</span>
                </summary>
                <p class="aside">{format!("{:#}", serde_json::Value::Object(event.data.clone()))}</p>
            </details>
        })
    };
    view! {
        <div class="plugin">
            <div node_ref=host></div>
            {fallback}
        </div>
    }
}
