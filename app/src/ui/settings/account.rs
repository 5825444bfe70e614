//! A user's own password and API tokens.

use super::users::{field, new_secret};
use crate::api;
use crate::browser::on_enter;
use crate::ui::state::{Facts, report};
use crate::ui::widgets::{button, confirmed, problem};
use leptos::prelude::*;
use protocol::{Account, ApiToken, PasswordParams, TokenParams};

pub(super) fn password() -> AnyView {
    let error = RwSignal::new(None);
    let current = RwSignal::new(String::new());
    let new = RwSignal::new(String::new());
    let outcome = RwSignal::new("");
    let save = move || {
        let params = PasswordParams { current: current.get_untracked(), new: new.get_untracked() };
        outcome.set("");
        report(error, async move {
            api::accounts::change_password(params).await?;
            current.set(String::new());
            new.set(String::new());
            outcome.set("It is changed, and your other sessions have ended.");
            Ok(())
        });
    };
    view! {
        <section aria-label="Password">
            <h3>"Password"</h3>
            <div class="buttons fields" on:keydown=on_enter(save)>
                <label class="field">
                    <span>"Current password"</span>
                    <input type="password" autocomplete="current-password" bind:value=current />
                </label>
                {field("New password", "password", new)}
                {button("", "Change password", save)}
            </div>
            <p class="hint" role="status">{outcome}</p>
            {problem(error)}
        </section>
    }
    .into_any()
}

pub(super) fn tokens(account: RwSignal<Account>) -> AnyView {
    let facts = Facts::get();
    let error = RwSignal::new(None);
    let label = RwSignal::new(String::new());
    let secret = RwSignal::new(None::<String>);
    let create = move || {
        let params = TokenParams { user: facts.user_name.get_value(), label: label.get_untracked() };
        report(error, async move {
            secret.set(api::accounts::add_token(params).await?.secret);
            label.set(String::new());
            api::accounts::own().await.map(|fresh| account.set(fresh))
        });
    };
    let row = move |ApiToken { id, label, .. }| {
        let name = if label.is_empty() { id.to_string() } else { label };
        let id = StoredValue::new(id);
        let revoke = move || {
            report(error, async move {
                api::accounts::revoke_token(&id.get_value()).await?;
                secret.set(None);
                api::accounts::own().await.map(|fresh| account.set(fresh))
            });
        };
        view! { <li><div>{name}</div> {confirmed("Revoke", "Programs that use it stop working.", revoke)}</li> }
    };
    let tokens = Memo::new(move |_| account.read().tokens.clone());
    view! {
        <section aria-label="Your API tokens">
            <h3>"Your API tokens"<span class="hint">"A program with one acts as you."</span></h3>
            <ul class="rows">{move || tokens.get().into_iter().map(row).collect_view()}</ul>
            {new_secret(secret)}
            <div class="buttons fields" on:keydown=on_enter(create)>
                {field("Label", "text", label)}
                {button("", "Create token", create)}
            </div>
            {problem(error)}
        </section>
    }
    .into_any()
}
