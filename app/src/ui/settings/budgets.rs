//! The budgets that bind a user, and for the owner changing them.

use super::users::field;
use crate::api;
use crate::browser::on_enter;
use crate::ui::state::{Facts, News, report};
use crate::ui::widgets::{button, problem};
use leptos::prelude::*;
use protocol::{Budget, Budgets, Period, Role, Spender, Topic, Unit, User, UserId};

#[derive(Clone, Copy)]
struct Editor {
    budgets: RwSignal<Budgets>,
    users: RwSignal<Vec<User>>,
    error: RwSignal<Option<String>>,
}

impl Editor {
    /// On the list as it is now, which another tab may have changed.
    fn change(self, change: impl FnOnce(&mut Vec<Budget>) + 'static) {
        report(self.error, async move {
            let mut fresh = api::records::budgets().await?;
            change(&mut fresh.budgets);
            api::records::save_budgets(fresh).await.map(|saved| self.budgets.set(saved))
        });
    }

    fn name_of(self, spender: Spender) -> String {
        match spender {
            Spender::Server => "All users together".to_owned(),
            Spender::EachUser => "Each user".to_owned(),
            Spender::User(id) => {
                let users = self.users.read();
                let unknown = if users.is_empty() { "You" } else { "A removed user" };
                users.iter().find(|user| user.id == id).map_or(unknown, |user| &user.name).to_owned()
            }
        }
    }
}

fn form(editor: Editor) -> AnyView {
    let spender = RwSignal::new("each".to_owned());
    let amount = RwSignal::new(String::new());
    let unit = RwSignal::new("money".to_owned());
    let period = RwSignal::new("month".to_owned());
    let add = move || {
        let typed = amount.get_untracked();
        let Some(number) = typed.trim().trim_start_matches('$').parse::<f64>().ok().filter(|own| own.is_finite())
        else {
            return editor.error.set(Some("The amount is a plain number, as in 25 or 0.50.".to_owned()));
        };
        let of = match spender.get_untracked().as_str() {
            "server" => Spender::Server,
            other => other.parse().map_or(Spender::EachUser, |id| Spender::User(UserId(id))),
        };
        let unit = if unit.get_untracked() == "money" { Unit::Money } else { Unit::Tokens };
        let period = if period.get_untracked() == "day" { Period::Day } else { Period::Month };
        editor.change(move |budgets| budgets.push(Budget { of, amount: number, unit, period }));
    };
    let user_option = |user: User| view! { <option value=user.id.0>{user.name}</option> };
    view! {
        <div class="buttons fields" on:keydown=on_enter(add)>
            <label class="field">
                <span>"For"</span>
                <select bind:value=spender>
                    <option value="each">"Each user"</option>
                    <option value="server">"All together"</option>
                    {move || editor.users.get().into_iter().map(user_option).collect_view()}
                </select>
            </label>
            {field("Amount", "text", amount)}
            <label class="field">
                <span>"In"</span>
                <select bind:value=unit>
                    <option value="money">"Dollars"</option>
                    <option value="tokens">"Tokens"</option>
                </select>
            </label>
            <label class="field">
                <span>"Per"</span>
                <select bind:value=period>
                    <option value="month">"Month"</option>
                    <option value="day">"Day"</option>
                </select>
            </label>
            {button("", "Set budget", add)}
        </div>
    }
    .into_any()
}

#[component]
pub fn BudgetSettings() -> impl IntoView {
    let is_owner = Facts::get().role == Role::Owner;
    let editor = Editor { budgets: RwSignal::default(), users: RwSignal::default(), error: RwSignal::default() };
    News::get().load(&[Topic::Accounts], editor.error, move || async move {
        if is_owner {
            let users = api::accounts::list().await?.users;
            if editor.users.try_read_untracked().is_some_and(|known| *known != users) {
                editor.users.set(users);
            }
        }
        api::records::budgets().await.map(|fresh| editor.budgets.set(fresh))
    });
    let row = move |(budget, used): (Budget, f64)| {
        let by_whom = if budget.of == Spender::EachUser { " by you" } else { "" };
        let remove = move || editor.change(move |budgets| budgets.retain(|own| *own != budget));
        view! {
            <li>
                <div>
                    <strong>{editor.name_of(budget.of)}</strong> ": " {budget.to_string()} " "
                    <span class="hint">{format!("{} used{by_whom}", budget.in_words(used))}</span>
                </div>
                {is_owner.then(|| button("quiet", "Remove", remove))}
            </li>
        }
    };
    let rows = move || {
        let Budgets { budgets, used } = editor.budgets.get();
        budgets.into_iter().zip(used).map(row).collect_view()
    };
    view! {
        <section aria-label="Budgets" hidden=move || !is_owner && editor.budgets.read().budgets.is_empty()>
            <h3>"Budgets"<span class="hint">"A turn pauses when one is spent. Days and months are in UTC."</span></h3>
            <ul class="rows">{rows}</ul>
            {is_owner.then(|| form(editor))}
            {problem(editor.error)}
        </section>
    }
}
