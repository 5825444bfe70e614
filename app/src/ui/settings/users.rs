//! Users and API tokens, for the owner.

use super::report;
use crate::browser::api::{self, Method};
use crate::ui::each::Each;
use crate::ui::session::Session;
use crate::ui::widgets::{button, confirmed, problem};
use leptos::prelude::*;
use protocol::*;
use serde_json::{Value, json};

#[derive(Clone, Copy)]
struct Admin {
    accounts: RwSignal<Accounts>,
    error: RwSignal<Option<String>>,
}

impl Admin {
    async fn load(self) -> api::Result<()> {
        api::get("/ui/users").await.map(|accounts| self.accounts.set(accounts))
    }

    fn send(self, method: Method, path: String, body: Value, done: impl FnOnce(Value) + 'static) {
        report(self.error, async move {
            done(api::send(method, &path, &body).await?);
            self.load().await
        });
    }
}

fn field(label: &'static str, kind: &'static str, value: RwSignal<String>) -> AnyView {
    let autocomplete = if kind == "password" { "new-password" } else { "off" };
    view! { <label class="field"><span>{label}</span><input type=kind autocomplete=autocomplete spellcheck="false" bind:value=value /></label> }.into_any()
}

fn roles(current: Role) -> AnyView {
    [(Role::Member, "Member"), (Role::Reader, "Reader")]
        .map(|(role, label)| view! { <option value=role.word() selected={role == current}>{label}</option> })
        .into_any()
}

#[component]
pub fn UserSettings() -> impl IntoView {
    let admin = Admin { accounts: RwSignal::default(), error: RwSignal::default() };
    Effect::new(move || report(admin.error, admin.load()));
    let (name, password, role) =
        (RwSignal::new(String::new()), RwSignal::new(String::new()), StoredValue::new(Role::Member.word().to_owned()));
    let add = move || {
        let user =
            json!({ "name": name.get_untracked(), "password": password.get_untracked(), "role": role.get_value() });
        admin.send(Method::POST, "/ui/users".to_owned(), user, move |_| {
            [name, password].into_iter().for_each(|field| field.set(String::new()))
        });
    };
    view! {
        {problem(admin.error)}
        <section aria-label="Users">
            <h3>"Users"<span class="hint">"A member may approve writes and commands. A reader's agent can only read."</span></h3>
            <ul class="rows"><Each each=move || admin.accounts.get().users key=|user| user.id let:user><UserRow user admin /></Each></ul>
            <div class="buttons fields">
                {field("Name", "text", name)}
                {field("Password", "password", password)}
                <label class="field"><span>"Role"</span><select on:change=move |event| role.set_value(event_target_value(&event))>{roles(Role::Member)}</select></label>
                {button("", "Add user", add)}
            </div>
        </section>
        <Tokens admin />
    }
}

#[component]
fn UserRow(user: User, admin: Admin) -> impl IntoView {
    let (session, password, is_changing) = (Session::get(), RwSignal::new(String::new()), RwSignal::new(false));
    let path = StoredValue::new(format!("/ui/users/{}", encode(&user.name)));
    let save = move || {
        admin.send(Method::PATCH, path.get_value(), json!({ "password": password.get_untracked() }), move |_| {
            password.set(String::new());
            is_changing.set(false);
            session.announcement.set("Password set.".to_owned());
        });
    };
    let set_role =
        move |event| admin.send(Method::PATCH, path.get_value(), json!({ "role": event_target_value(&event) }), drop);
    let remove = move || admin.send(Method::DELETE, path.get_value(), json!({}), drop);
    let (role_label, is_owner) = (format!("Role of {}", user.name), user.role == Role::Owner);
    view! {
        <li>
            <div><strong>{user.name}</strong></div>
            {move || match is_changing.get() {
                true => view! { {field("New password", "password", password)}{button("", "Save", save)} }.into_any(),
                false => button("quiet", "Set password", move || is_changing.set(true)),
            }}
            {(!is_owner).then(|| view! {
                <select aria-label=role_label on:change=set_role>{roles(user.role)}</select>
                {confirmed("Remove", "Their sessions end, and their conversations are deleted for good.", remove)}
            })}
        </li>
    }
}

#[component]
fn Tokens(admin: Admin) -> impl IntoView {
    let (session, label, secret) = (Session::get(), RwSignal::new(String::new()), RwSignal::new(None::<String>));
    let user = StoredValue::new(session.facts.read_value().user.name.clone());
    let create = move || {
        admin.send(
            Method::POST,
            "/ui/tokens".to_owned(),
            json!({ "user": user.get_value(), "label": label.get_untracked() }),
            move |token| {
                label.set(String::new());
                secret.set(token["secret"].as_str().map(str::to_owned));
            },
        );
    };
    let row = move |ApiToken { id, user, label, .. }| {
        let revoke =
            move || admin.send(Method::DELETE, format!("/ui/tokens/{id}"), json!({}), move |_| secret.set(None));
        view! { <li><div><strong>{user}</strong>" "<span class="hint">{label}</span></div>{button("quiet", "Revoke", revoke)}</li> }
    };
    let shown = move |secret: String| {
        view! {
            <p class="secret" role="status">"Copy it now: it is not shown again. "<code>{secret.clone()}</code>{button("quiet", "Copy", move || session.copy(secret.clone(), "Token copied."))}</p>
        }
    };
    view! {
        <section aria-label="API tokens">
            <h3>"API tokens"<span class="hint">"A program with one acts as its user, under their rules."</span></h3>
            <ul class="rows"><Each each=move || admin.accounts.get().tokens key=|token| token.id.clone() children=row /></ul>
            {move || secret.get().map(shown)}
            <div class="buttons fields">
                {field("Label", "text", label)}
                <label class="field">
                    <span>"For user"</span>
                    <select on:change=move |event| user.set_value(event_target_value(&event))>
                        <Each each=move || admin.accounts.get().users key=|user| user.id let:user><option>{user.name}</option></Each>
                    </select>
                </label>
                {button("", "Create token", create)}
            </div>
        </section>
    }
}
