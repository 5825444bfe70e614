//! The sign-in page: a plain form, which needs no script.

use super::widgets::logo;
use leptos::prelude::*;
use protocol::BasePath;

#[derive(Clone)]
pub struct LoginForm {
    pub base: BasePath,
    pub redirect: String,
    pub name: Option<String>,
    pub error: Option<String>,
    /// Whether anyone signs in by name, which single use has no need of.
    pub has_passwords: bool,
    pub tried_token: bool,
    /// The name of the identity provider, if there is one.
    pub provider: Option<String>,
}

#[component]
pub fn Login(form: LoginForm) -> impl IntoView {
    let LoginForm { base, redirect, name, error, has_passwords, tried_token, provider } = form;
    let shows_token = error.is_some() && tried_token;
    let has_only_token = !has_passwords && provider.is_none();
    let by_provider = provider.map(|name| {
        let href = base.url(&format!("/login/sso?redirect={}", protocol::encode(&redirect)));
        view! { <a class="provider" href=href>"Sign in with " {name}</a> }
    });
    let post = |fields: AnyView| {
        view! {
            <form method="post" action=base.url("/login")>
                <input type="hidden" name="redirect" value=redirect.clone() />
                {fields}
            </form>
        }
    };
    let by_name = view! {
        <label class="field">
            <span>"Name"</span>
            <input name="name" value=name required autofocus autocapitalize="off" autocomplete="username" />
        </label>
        <label class="field">
            <span>"Password"</span>
            <input type="password" name="password" required autocomplete="current-password" />
        </label>
        <button class="primary">"Sign in"</button>
    };
    let by_token = view! {
        <label class="field">
            <span>"Token"</span>
            <input type="password" name="token" required autofocus=has_only_token autocomplete="off" />
        </label>
        <p class="hint">"Open the link that the server printed when it started, or paste the token from it here."</p>
        <button class="primary">{if has_only_token { "Sign in" } else { "Use the token" }}</button>
    };
    let forms = match has_only_token {
        false => view! {
            {by_provider}
            {has_passwords.then(|| post(by_name.into_any()))}
            <details open=shows_token>
                <summary>"The owner's token"</summary>
                {post(by_token.into_any())}
            </details>
        }
        .into_any(),
        true => post(by_token.into_any()).into_any(),
    };
    let error = error.map(|error| {
        view! {
            <p class="problem" role="alert">
                {error}
            </p>
        }
    });
    view! {
        <main class="login">
            <h1>{logo()} "Codumentor"</h1>
            {error}
            {forms}
        </main>
    }
}
