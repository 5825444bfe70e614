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
}

#[component]
pub fn Login(form: LoginForm) -> impl IntoView {
    let LoginForm { base, redirect, name, error, has_passwords } = form;
    let shows_token = error.is_some() && name.is_none();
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
            <input type="password" name="token" required autofocus=!has_passwords autocomplete="off" />
        </label>
        <p class="hint">"Open the link that the server printed when it started, or paste the token from it here."</p>
        <button class="primary">{if has_passwords { "Use the token" } else { "Sign in" }}</button>
    };
    let forms = match has_passwords {
        true => view! {
            {post(by_name.into_any())}
            <details open=shows_token>
                <summary>"The owner's token"</summary>
                {post(by_token.into_any())}
            </details>
        }
        .into_any(),
        false => post(by_token.into_any()).into_any(),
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
