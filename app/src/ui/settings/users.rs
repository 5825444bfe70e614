//! Users and API tokens, for the owner.

use crate::api;
use crate::browser::{network::servers_value, on_enter};
use crate::error::Result;
use crate::ui::each::Each;
use crate::ui::state::{Facts, News, Notices, report};
use crate::ui::widgets::{button, confirmed, problem};
use leptos::prelude::*;
use protocol::*;

#[derive(Clone, Copy)]
struct Admin {
    accounts: RwSignal<Accounts>,
    error: RwSignal<Option<String>>,
}

impl Admin {
    async fn load(self) -> Result<()> {
        api::accounts::list().await.map(|accounts| self.accounts.set(accounts))
    }

    /// Makes a change, and then shows the accounts as they are.
    fn change(self, change: impl Future<Output = Result<()>> + 'static) {
        report(self.error, async move {
            change.await?;
            self.load().await
        });
    }
}

fn field(label: &'static str, kind: &'static str, value: RwSignal<String>) -> AnyView {
    let autocomplete = if kind == "password" { "new-password" } else { "off" };
    view! {
        <label class="field">
            <span>{label}</span>
            <input type=kind autocomplete=autocomplete spellcheck="false" bind:value=value />
        </label>
    }
    .into_any()
}

fn roles(current: Role) -> AnyView {
    [(Role::Member, "Member"), (Role::Reader, "Reader")]
        .map(|(role, label)| {
            view! {
                <option value=role.word() selected=role == current>
                    {label}
                </option>
            }
        })
        .into_any()
}

fn chosen_role(event: &web_sys::Event) -> Role {
    if event_target_value(event) == Role::Member.word() { Role::Member } else { Role::Reader }
}

#[component]
pub fn UserSettings() -> impl IntoView {
    let admin = Admin { accounts: RwSignal::default(), error: RwSignal::default() };
    News::get().load(&[Topic::Accounts], admin.error, move || admin.load());
    let name = RwSignal::new(String::new());
    let password = RwSignal::new(String::new());
    let role = StoredValue::new(Role::Member);
    let add = move || {
        let user = NewUser { name: name.get_untracked(), password: password.get_untracked(), role: role.get_value() };
        admin.change(async move {
            api::accounts::add_user(user).await?;
            name.set(String::new());
            password.set(String::new());
            Ok(())
        });
    };
    view! {
        {problem(admin.error)}
        <section aria-label="Users">
            <h3>
                "Users"
                <span class="hint">"A member may approve writes and commands. A reader's agent can only read."</span>
            </h3>
            <ul class="rows">
                <Each each=move || admin.accounts.get().users key=|user| user.id let:user>
                    <UserRow user admin />
                </Each>
            </ul>
            <div class="buttons fields" on:keydown=on_enter(add)>
                {field("Name", "text", name)}
                {field("Password", "password", password)}
                <label class="field">
                    <span>"Role"</span>
                    <select on:change=move |event| role.set_value(chosen_role(&event))>{roles(Role::Member)}</select>
                </label>
                {button("", "Add user", add)}
            </div>
        </section>
        <Tokens admin />
    }
}

#[component]
fn UserRow(user: User, admin: Admin) -> impl IntoView {
    let notices = Notices::get();
    let password = RwSignal::new(String::new());
    let is_changing = RwSignal::new(false);
    let name = StoredValue::new(user.name.clone());
    let save = move || {
        let name = name.get_value();
        let params = UserParams { role: None, password: Some(password.get_untracked()) };
        admin.change(async move {
            api::accounts::change_user(&name, &params).await?;
            password.set(String::new());
            is_changing.set(false);
            notices.announcement.set("Password set.".to_owned());
            Ok(())
        });
    };
    let set_role = move |event| {
        let name = name.get_value();
        let params = UserParams { role: Some(chosen_role(&event)), password: None };
        admin.change(async move { api::accounts::change_user(&name, &params).await });
    };
    let remove = move || {
        let name = name.get_value();
        admin.change(async move { api::accounts::remove_user(&name).await });
    };
    let role = move || {
        let accounts = admin.accounts.read();
        accounts.users.iter().find(|own| own.id == user.id).map_or(user.role, |own| own.role).word()
    };
    let role_label = format!("Role of {}", user.name);
    let is_owner = user.role == Role::Owner;
    let controls = (!is_owner).then(|| {
        view! {
            <select aria-label=role_label prop:value=servers_value(role) on:change=set_role>
                {roles(user.role)}
            </select>
            {confirmed(
                "Remove",
                "Their sessions end, and their conversations are deleted for good.",
                remove,
            )}
        }
    });
    view! {
        <li on:keydown=on_enter(save)>
            <div>
                <strong>{user.name}</strong>
            </div>
            {move || match is_changing.get() {
                true => {
                    view! {
                        {field("New password", "password", password)}
                        {button("", "Save", save)}
                    }
                        .into_any()
                }
                false => button("quiet", "Set password", move || is_changing.set(true)),
            }}
            {controls}
        </li>
    }
}

#[component]
fn Tokens(admin: Admin) -> impl IntoView {
    let facts = Facts::get();
    let notices = Notices::get();
    let label = RwSignal::new(String::new());
    let secret = RwSignal::new(None::<String>);
    let user = StoredValue::new(facts.user_name.get_value());
    let create = move || {
        let params = TokenParams { user: user.get_value(), label: label.get_untracked() };
        admin.change(async move {
            let token = api::accounts::add_token(params).await?;
            label.set(String::new());
            secret.set(token.secret);
            Ok(())
        });
    };
    let row = move |ApiToken { id, user, label, .. }| {
        let id = StoredValue::new(id);
        let revoke = move || {
            let id = id.get_value();
            admin.change(async move { api::accounts::revoke_token(&id).await.map(|()| secret.set(None)) });
        };
        view! {
            <li>
                <div>
                    <strong>{user}</strong>
                    " "
                    <span class="hint">{label}</span>
                </div>
                {confirmed("Revoke", "Programs that use it stop working. This cannot be undone.", revoke)}
            </li>
        }
    };
    let shown = move |secret: String| {
        view! {
            <p class="secret" role="status">
                "Copy it now: it is not shown again. "
                <code>{secret.clone()}</code>
                {button("quiet", "Copy", move || notices.copy(secret.clone(), "Token copied."))}
            </p>
        }
    };
    view! {
        <section aria-label="API tokens">
            <h3>"API tokens"<span class="hint">"A program with one acts as its user, under their rules."</span></h3>
            <ul class="rows">
                <Each each=move || admin.accounts.get().tokens key=|token| token.id.clone() children=row />
            </ul>
            {move || secret.get().map(shown)}
            <div class="buttons fields" on:keydown=on_enter(create)>
                {field("Label", "text", label)}
                <label class="field">
                    <span>"For user"</span>
                    <select on:change=move |event| user.set_value(event_target_value(&event))>
                        <Each each=move || admin.accounts.get().users key=|user| user.id let:user>
                            <option>{user.name}</option>
                        </Each>
                    </select>
                </label>
                {button("", "Create token", create)}
            </div>
        </section>
    }
}
