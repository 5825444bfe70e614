//! Users and API tokens, for the owner.

use crate::api;
use crate::browser::{network::servers_value, on_enter};
use crate::error::Result;
use crate::ui::each::Each;
use crate::ui::state::{Facts, News, Notices, Projects, report};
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

pub(super) fn field(label: &'static str, kind: &'static str, value: RwSignal<String>) -> AnyView {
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
        let user = NewUser {
            name: name.get_untracked(),
            password: password.get_untracked(),
            role: role.get_value(),
            projects: ProjectAccess::All,
        };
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
        let params = UserParams { password: Some(password.get_untracked()), ..UserParams::default() };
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
        let params = UserParams { role: Some(chosen_role(&event)), ..UserParams::default() };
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
    let projects = Projects::get();
    let shows_projects = RwSignal::new(false);
    let is_local = !user.is_external;
    let access = move || {
        let accounts = admin.accounts.read();
        accounts.users.iter().find(|own| own.id == user.id).map(|own| access_in_words(own, projects))
    };
    let local_controls = (!is_owner && is_local).then(|| {
        let toggle = move || button("quiet", "Projects", move || shows_projects.update(|shows| *shows = !*shows));
        view! {
            {move || projects.are_several().then(toggle)}
            <select aria-label=role_label prop:value=servers_value(role) on:change=set_role>
                {roles(user.role)}
            </select>
        }
    });
    let warning = "Their sessions end, and their conversations are deleted for good. The audit log stays.";
    let password_control = move || match is_changing.get() {
        true => view! { {field("New password", "password", password)} {button("", "Save", save)} }.into_any(),
        false => button("quiet", "Set password", move || is_changing.set(true)),
    };
    view! {
        <li on:keydown=on_enter(save)>
            <div><strong>{user.name}</strong> " " <span class="hint">{access}</span></div>
            {is_local.then_some(password_control)}
            {local_controls}
            {(!is_owner).then(|| confirmed("Remove", warning, remove))}
            {move || shows_projects.get().then(|| project_roles(user.id, admin, projects))}
        </li>
    }
}

pub(super) fn new_secret(secret: RwSignal<Option<String>>) -> AnyView {
    let notices = Notices::get();
    let shown = move |secret: String| {
        view! {
            <p class="secret" role="status">
                "Copy it now: it is not shown again. "
                <code>{secret.clone()}</code>
                {button("quiet", "Copy", move || notices.copy(secret.clone(), "Token copied."))}
            </p>
        }
    };
    (move || secret.get().map(shown)).into_any()
}

/// The user's role in each project.
fn project_roles(id: UserId, admin: Admin, projects: Projects) -> AnyView {
    let user = Memo::new(move |_| admin.accounts.read().users.iter().find(|own| own.id == id).cloned());
    let in_turn = StoredValue::new(std::sync::Arc::new(futures::lock::Mutex::new(())));
    // Each choice is made on the user as the one before has left them. `None` stands for all projects.
    let save = move |choice: Option<(ProjectId, Option<Role>)>| {
        let in_turn = in_turn.get_value();
        let known = projects.list.get_untracked().projects;
        admin.change(async move {
            let _alone = in_turn.lock().await;
            let Some(user) = api::accounts::list().await?.users.into_iter().find(|own| own.id == id) else {
                return Ok(());
            };
            let access = choice.map_or(ProjectAccess::All, |(chosen, role)| {
                let role_in = |project: &ProjectId| if *project == chosen { role } else { user.role_in(project) };
                ProjectAccess::Only(
                    known.into_iter().filter_map(|own| role_in(&own.id).map(|role| (own.id, role))).collect(),
                )
            });
            api::accounts::change_user(&user.name, &UserParams { projects: Some(access), ..UserParams::default() })
                .await
        });
    };
    let picker = move |Project { id, name, .. }: Project| {
        let own = id.clone();
        let role = move || user.read().as_ref().and_then(|user| user.role_in(&own)).map_or("", Role::word);
        let choose = move |event: web_sys::Event| {
            let chosen = (!event_target_value(&event).is_empty()).then(|| chosen_role(&event));
            save(Some((id.clone(), chosen)));
        };
        view! {
            <label class="field">
                <span>{name}</span>
                <select prop:value=servers_value(role) on:change=choose>
                    {roles(Role::Member)} <option value="">"No access"</option>
                </select>
            </label>
        }
    };
    let widen = move || {
        let is_limited = user.read().as_ref().is_some_and(|own| !own.projects.is_all());
        is_limited.then(|| button("quiet", "All projects, later ones too", move || save(None)))
    };
    let pickers = move || projects.list.get().projects.into_iter().map(picker).collect_view();
    view! { <div class="user-projects">{pickers} {widen}</div> }.into_any()
}

fn access_in_words(user: &User, projects: Projects) -> String {
    let source = if user.is_external { "By single sign-on. " } else { "" };
    match &user.projects {
        ProjectAccess::All if user.is_external => format!("{source}A {} of all projects", user.role.word()),
        ProjectAccess::All => String::new(),
        ProjectAccess::Only(roles) if roles.is_empty() => format!("{source}In no project"),
        ProjectAccess::Only(roles) => {
            let each = roles.iter().map(|(id, role)| format!("{}: {}", projects.name_of(id), role.word()));
            format!("{source}{}", each.collect::<Vec<_>>().join(", "))
        }
    }
}

#[component]
fn Tokens(admin: Admin) -> impl IntoView {
    let facts = Facts::get();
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
    view! {
        <section aria-label="API tokens">
            <h3>"API tokens"<span class="hint">"A program with one acts as its user, under their rules."</span></h3>
            <ul class="rows">
                <Each each=move || admin.accounts.get().tokens key=|token| token.id.clone() children=row />
            </ul>
            {new_secret(secret)}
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
