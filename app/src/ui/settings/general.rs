//! Theme, notifications, and the session.

use crate::api;
use crate::browser;
use crate::ui::state::{Facts, THEMES, report};
use crate::ui::widgets::{button, problem};
use leptos::prelude::*;
use web_sys::NotificationPermission;

#[component]
pub fn GeneralSettings(account: RwSignal<protocol::Account>) -> impl IntoView {
    let has_password = Memo::new(move |_| account.read().has_password);
    let facts = Facts::get();
    let error = RwSignal::new(None);
    let permission = RwSignal::new(browser::notification_permission());
    let theme = RwSignal::new(
        document().document_element().and_then(|root| root.get_attribute("data-theme")).unwrap_or_default(),
    );
    let option = move |(value, label): (&'static str, &'static str)| {
        let choose = move |_| {
            facts.set_theme(value);
            theme.set(value.to_owned());
        };
        view! {
            <button type="button" aria-pressed=move || (theme.get() == value).to_string() on:click=choose>
                {label}
            </button>
        }
    };
    let ask = move || {
        leptos::task::spawn_local(async move {
            if let Ok(asking) = web_sys::Notification::request_permission() {
                let _ = wasm_bindgen_futures::JsFuture::from(asking).await;
            }
            permission.set(browser::notification_permission());
        });
    };
    let notifications = move || match permission.get() {
        Some(NotificationPermission::Granted) => "Notifications are on.".into_any(),
        Some(NotificationPermission::Denied) => {
            "The browser blocks them. Allow them in its settings for this site.".into_any()
        }
        Some(_) => button("", "Turn on notifications", ask),
        None => "The browser offers them only over HTTPS or on localhost.".into_any(),
    };
    let sign_out = move || {
        report(error, async {
            api::accounts::sign_out().await?;
            let _ = window().location().assign(&browser::base().url("/login"));
            Ok(())
        });
    };
    view! {
        <section>
            <h3>"Theme"</h3>
            <div class="segmented" role="group" aria-label="Theme">
                {THEMES.map(option)}
            </div>
        </section>
        <section>
            <h3>"Notifications"<span class="hint">"When a turn ends or waits, and you are elsewhere."</span></h3>
            <p>{notifications}</p>
        </section>
        {move || has_password.get().then(super::account::password)}
        {(facts.role != protocol::Role::Owner).then(|| super::account::tokens(account))}
        <section>
            <h3>"Signed in as " {facts.user_name.get_value()}</h3>
            {button("", "Sign out", sign_out)}
            {problem(error)}
        </section>
    }
}
